"""Runs the CPU benchmarks, and rebuilds docs/performance.md and its chart. Run it on an idle machine.

    python -m benches.performance_page DATA_DIR WORK_DIR [SECTION ...]

DATA_DIR holds mlqe-pe and wmt18-de-en. Each section replaces the text between its two markers in the page.
"""

import argparse
import re
import sys
from pathlib import Path

from matplotlib import pyplot

from benches.common.machine import BEST_BASELINES
from benches.common.process import REPOSITORY, run_module
from benches.common.results import SPEEDUP_PATTERN

PAGE = REPOSITORY / "docs/performance.md"
TASKS = ["da", "post-edit", "critical", "mlm"]


def list_commands(data: Path, work_directory: Path) -> dict[str, list[object]]:
    mlqe_pe = data / "mlqe-pe"
    base, large = (
        ["cpu.score", name, mlqe_pe, work_directory / name, "--repeats", 1, "--rounds", 1]
        for name in ("base", "large")
    )
    best_baselines = ["--baselines", *BEST_BASELINES]
    return {
        "machine": ["common.machine"],
        "base": [*base, "--pairs", 256, "--start"],
        "large": [*large, "--pairs", 96, *best_baselines, "ort-f32"],
        "first-use": ["cpu.first_use", mlqe_pe, work_directory],
        "short": [*base, "--tokens", 10, *best_baselines, "--rounds", 0],
        "long": [*base, "--tokens", 500, "--pairs", 24, *best_baselines, "--rounds", 0],
        "xl": ["cpu.large_models", "xl", mlqe_pe, work_directory, "--pairs", 24],
        **{name: ["cpu.large_models", name, mlqe_pe, work_directory] for name in ("metricx", "t5", "mbr")},
        "interfaces": ["cpu.interfaces", mlqe_pe, work_directory / "base", "--pairs", 512, "--repeats", 1],
        "features": ["cpu.features", mlqe_pe, work_directory / "base", "--only", "baselines"],
        "scaling": ["cpu.features", mlqe_pe, work_directory / "scaling", "--only", "scaling"],
        "memory": ["cpu.memory"],
        "training": ["cpu.train", mlqe_pe, "FacebookAI/xlm-roberta-base", "--steps", 8, "--tasks", *TASKS],
        "brain": ["cpu.qe_brain", data / "wmt18-de-en", work_directory / "brain"],
    }


def draw_chart() -> None:
    speedups = SPEEDUP_PATTERN.findall(PAGE.read_text())[::-1]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mtqe", "axes.spines.right": False})
    figure, axes = pyplot.subplots(figsize=(8, 1 + 0.3 * len(speedups)), layout="constrained")
    bars = axes.barh(
        [job for job, _, _ in speedups], [float(ratio) for _, ratio, _ in speedups], color="#1f60a0"
    )
    axes.bar_label(bars, [f"{ratio}x {baseline}" for _, ratio, baseline in speedups], padding=4)
    axes.axvline(1, color="grey")
    axes.margins(x=0.45, y=0.02)
    axes.set_xlabel("mtqe's speed over that of the fastest faithful baseline")
    figure.savefig(PAGE.parent / "images/performance.svg", metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("sections", nargs="*", help=f"default: {' '.join(list_commands(Path(), Path()))}")
    args = parser.parse_args()
    commands = list_commands(args.data, args.work_directory)
    if unknown := set(args.sections) - set(commands):
        parser.error(f"no such section: {', '.join(unknown)}")
    for section in args.sections or commands:
        module, *arguments = commands[section]
        result = run_module(str(module), *arguments)
        print(f"{section}, {result.seconds:.0f} s:\n{result.output}", file=sys.stderr)
        before, _, after = re.split(f"<!-- /?{section} -->", PAGE.read_text())
        PAGE.write_text(
            f"{before}<!-- {section} -->\n\n{result.output.strip()}\n\n<!-- /{section} -->{after}"
        )
    draw_chart()


if __name__ == "__main__":
    main()
