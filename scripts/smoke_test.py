"""Checks a release's binary and C library, and the installed wheel, on the tiny fixture model."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import mtqe

REPOSITORY = Path(__file__).resolve().parents[1]
MODEL = REPOSITORY / "tests/fixtures/tiny-xlmr"
# Its third column is PyTorch's score.
RECORDED_SCORES = REPOSITORY / "tests/fixtures/scores.tsv"
F32_TOLERANCE = 1e-4
MIN_QUANTIZED_CORRELATION = 0.99


def run_command(*arguments: str | Path) -> list[str]:
    return subprocess.check_output(arguments, encoding="utf-8").splitlines()


def check_scores(name: str, actual: list[float], expected: list[float]) -> None:
    errors = [abs(left - right) for left, right in zip(actual, expected, strict=True)]
    if not all(error <= F32_TOLERANCE for error in errors):
        sys.exit(f"{name}: expected the scores {expected}, but got {actual}")
    print(f"{name}: {len(errors)} scores, maximum error {max(errors):.1e}")


def check_binary(binary: Path, expected: list[float]) -> None:
    for precision in ["f32", "bf16", "int8"]:
        options = ["--model", str(MODEL), "--overlong", "truncate", "--precision", precision]
        actual = [float(line) for line in run_command(binary, "score", RECORDED_SCORES, *options)]
        if precision == "f32":
            check_scores("binary", actual, expected)
        elif not (correlation := statistics.correlation(actual, expected)) >= MIN_QUANTIZED_CORRELATION:
            sys.exit(f"binary: the {precision} scores correlate {correlation} with PyTorch's")
    run_command(binary, "selftest", "--device", "cpu")


def check_c_library(package: Path, build_directory: Path) -> None:
    program, libraries = build_directory / "score.exe", package / "lib"
    arguments = [REPOSITORY / "examples/score.c", "-I", package / "include", "-o", program]
    if sys.platform == "win32":
        run_command("clang", *map(str, arguments), libraries / "mtqe.dll.lib")
        os.environ["PATH"] = f"{package / 'bin'}{os.pathsep}{os.environ['PATH']}"
    else:
        run_command("cc", *map(str, arguments), "-L", libraries, "-lmtqe", f"-Wl,-rpath,{libraries}")
    # ASCII, since a Windows program does not receive its arguments in UTF-8.
    source, translation = "Es regnet.", "It rains."
    actual = float(run_command(program, source, translation, MODEL)[0])
    check_scores("C library", [actual], [mtqe.Scorer(MODEL).score(source, translation)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="the directory with bin, include and lib")
    package = parser.parse_args().package.resolve()

    rows = [line.split("\t") for line in RECORDED_SCORES.read_text("utf-8").rstrip("\n").split("\n")[1:]]
    sources, translations, scores = zip(*rows, strict=True)
    expected = [float(score) for score in scores]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        os.environ.update(MTQE_CACHE=directory, HF_HUB_OFFLINE="1")
        check_binary(package / "bin" / ("mtqe.exe" if sys.platform == "win32" else "mtqe"), expected)
        scorer = mtqe.Scorer(MODEL, precision="f32", overlong="truncate")
        check_scores("wheel", scorer.score(sources, translations), expected)
        check_c_library(package, Path(directory))


if __name__ == "__main__":
    main()
