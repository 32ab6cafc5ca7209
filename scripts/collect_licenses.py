"""Writes the licence texts of the crates that the release artifacts link, since redistribution requires them."""

import argparse
import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

RELEASED_CRATES = {"mtqe", "mtqe-c", "mtqe-python"}
LICENSE_PREFIXES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")


def list_dependencies(target: str) -> list[dict[str, Any]]:
    """Returns the third-party packages that RELEASED_CRATES reach through normal dependencies."""
    command = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", target]
    metadata = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    pending = [package["id"] for package in metadata["packages"] if package["name"] in RELEASED_CRATES]
    visited = set(pending)
    while pending:
        for edge in edges[pending.pop()]:
            if edge["pkg"] not in visited and any(kind["kind"] is None for kind in edge["dep_kinds"]):
                visited.add(edge["pkg"])
                pending.append(edge["pkg"])
    return [package for package in metadata["packages"] if package["id"] in visited and package["source"]]


def read_license_texts(package: dict[str, Any]) -> list[str]:
    directory = Path(package["manifest_path"]).parent
    # The second level has the licences of vendored C code, such as zstd's.
    paths = sorted([*directory.glob("*"), *directory.glob("*/*")])
    paths = [path for path in paths if path.is_file() and path.name.upper().startswith(LICENSE_PREFIXES)]
    texts = [path.read_text("utf-8", errors="replace").strip() for path in paths]
    return texts or [f"The crate has no licence file. Its source is at {package['repository']}."]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="a target triple, such as x86_64-unknown-linux-gnu")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    crates_by_text = defaultdict(list)
    for package in list_dependencies(arguments.target):
        for text in read_license_texts(package):
            crates_by_text[text].append(f"{package['name']} {package['version']} ({package['license']})")
    sections = ["\n".join(["=" * 80, *crates, "", text, ""]) for text, crates in crates_by_text.items()]
    arguments.output.write_text("\n".join(sections), "utf-8")


if __name__ == "__main__":
    main()
