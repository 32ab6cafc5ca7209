"""Prints the tables of docs/filtering.md, and fails if a target is missed.

    pip install opusfilter "py3langid<0.4"
    python -m benches.crawl target/release/mtqe DATA_DIRECTORY/sources

recipes/built-in/data/fetch_sources.py writes the sources.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from benches.common.process import run_command
from benches.common.results import print_header, print_row
from benches.crawl import baseline
from benches.crawl.dataset import CLEAN, DIRECTIONS, NOISE_FUNCTIONS, Row, build_crawl, read_groups

MIN_CLEAN_KEPT = 0.95
MAX_NOISE_KEPT = 0.05
MAX_TIME_RATIO = 11
MAX_SCORE = 1.5
CANDIDATE_THRESHOLDS = [step / 20 for step in range(-50, 31)]
REPORTED_THRESHOLDS = [-1.5, -1.0, -0.5, 0.0, 0.5]


class Outcome(NamedTuple):
    kind: str
    direction: str
    # -inf if a check rejects the row.
    score: float
    is_kept_by_baseline: bool


def write_crawl(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"src": row.source, "mt": row.translation}) + "\n" for row in rows)


def score_crawl(command: Sequence[object], path: Path, rows: list[Row], direction: str) -> list[Outcome]:
    """The highest threshold makes `--reasons` list the score of every row below it."""
    write_crawl(path, rows)
    reasons_path = path.with_suffix(".reasons.jsonl")
    run_command(*command, path, "--min-score", MAX_SCORE, "--reasons", reasons_path)
    scores = [MAX_SCORE] * len(rows)
    for record in map(json.loads, reasons_path.read_bytes().splitlines()):
        scores[record["line"] - 1] = record["score"] if record["reason"] == "min_score" else -math.inf
    decisions = baseline.filter_rows(rows, direction)
    return [
        Outcome(row.kind, direction, score, is_kept)
        for row, score, is_kept in zip(rows, scores, decisions, strict=True)
    ]


def compute_kept_fraction(outcomes: Iterable[Outcome], threshold: float | None) -> float:
    """A `threshold` of None selects the baseline."""
    kept = [each.is_kept_by_baseline if threshold is None else each.score >= threshold for each in outcomes]
    return sum(kept) / len(kept)


def split_outcomes(outcomes: list[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
    """Returns the clean and the noisy rows."""
    return [each for each in outcomes if each.kind == CLEAN], [
        each for each in outcomes if each.kind != CLEAN
    ]


def compute_margin(outcomes: list[Outcome], threshold: float) -> float:
    """The distance to the nearer of the two targets. It is negative if one is missed."""
    clean_kept, noise_kept = (compute_kept_fraction(rows, threshold) for rows in split_outcomes(outcomes))
    return min(clean_kept - MIN_CLEAN_KEPT, MAX_NOISE_KEPT - noise_kept)


def print_quality_tables(outcomes: list[Outcome], threshold: float) -> None:
    clean, noise = split_outcomes(outcomes)
    checks_only = -sys.float_info.max
    settings = {"OpusFilter's rules": None, "Checks alone": checks_only}
    threshold_settings = {
        f"`--min-score {value:g}`": value for value in sorted({*REPORTED_THRESHOLDS, threshold})
    }
    print_header("Filter", "Clean rows kept (recall)", "Noise kept", "Precision")
    for name, value in (settings | threshold_settings).items():
        recall, noise_kept = compute_kept_fraction(clean, value), compute_kept_fraction(noise, value)
        precision = recall * len(clean) / max(recall * len(clean) + noise_kept * len(noise), 1)
        print_row(
            f"**{name}**" if value == threshold else name,
            *(f"{x:.1%}" for x in (recall, noise_kept, precision)),
        )

    settings[f"`--min-score {threshold:g}`"] = threshold
    print_header("Kind", "Rows", *settings)
    for kind in (CLEAN, *NOISE_FUNCTIONS):
        rows = [each for each in outcomes if each.kind == kind]
        print_row(
            kind, len(rows), *(f"{compute_kept_fraction(rows, value):.0%}" for value in settings.values())
        )

    directions = list(dict.fromkeys(each.direction for each in outcomes))
    print_header("Kept", *directions)
    for name, rows in (("Clean", clean), ("Noise", noise)):
        subsets = ([each for each in rows if each.direction == direction] for direction in directions)
        print_row(name, *(f"{compute_kept_fraction(subset, threshold):.0%}" for subset in subsets))


def measure_quality(
    command: Sequence[object], sources: Path, directions: Sequence[str], directory: Path
) -> bool:
    """Selects the threshold on the dev part. Returns whether it meets the targets on the held-out part."""
    outcomes: dict[str, list[Outcome]] = {"dev": [], "held-out": []}
    for part, part_outcomes in outcomes.items():
        groups = read_groups(sources, part)
        for direction in directions:
            rows = build_crawl(groups, direction, part)
            part_outcomes += score_crawl(command, directory / f"{part}.{direction}.jsonl", rows, direction)
    threshold = max(CANDIDATE_THRESHOLDS, key=lambda value: compute_margin(outcomes["dev"], value))
    for part, part_outcomes in outcomes.items():
        clean, noise = split_outcomes(part_outcomes)
        print(
            f"{part}: `--min-score {threshold:g}` keeps {compute_kept_fraction(clean, threshold):.1%} of {len(clean)} "
            f"clean rows and {compute_kept_fraction(noise, threshold):.1%} of {len(noise)} noisy rows"
        )
    # The tables are derived from scores, so one crawl confirms that the documented command agrees with them.
    output = run_command(
        *command, directory / f"held-out.{directions[0]}.jsonl", "--min-score", threshold
    ).output
    expected = sum(
        each.score >= threshold for each in outcomes["held-out"] if each.direction == directions[0]
    )
    if (actual := output.count("\n")) != expected:
        sys.exit(f"the command kept {actual} rows of {directions[0]}, but the scores imply {expected}")
    print_quality_tables(outcomes["held-out"], threshold)
    return compute_margin(outcomes["held-out"], threshold) >= 0


def measure_scaling(binary: Path, sources: Path, row_count: int, directory: Path) -> bool:
    """Runs the checks alone on one thread. Returns whether ten times the rows meets `MAX_TIME_RATIO`."""
    rows, path, cpu_seconds = (
        build_crawl(read_groups(sources, "dev"), "en-de", "dev"),
        directory / "large.tsv",
        [],
    )
    print_header("Rows", "CPU seconds", "Rows per CPU second")
    for count in (row_count, 10 * row_count):
        with path.open("w", encoding="utf-8") as file:
            file.write("src\tmt\n")
            for index in range(count):
                # A number on both sides makes each repetition of the crawl distinct.
                (_, source, translation), prefix = rows[index % len(rows)], f"{index // len(rows)}: "
                file.write(f"{prefix}{source}\t{prefix}{translation}\n")
        result = run_command(binary, "filter", path, "--threads", 1, "-o", directory / "kept.tsv")
        cpu_seconds.append(result.cpu_seconds)
        print_row(f"{count:,}", f"{result.cpu_seconds:.1f}", f"{count / result.cpu_seconds:,.0f}")
    print(f"\nTen times the rows takes {cpu_seconds[1] / cpu_seconds[0]:.1f} times as long.\n")
    return cpu_seconds[1] <= MAX_TIME_RATIO * cpu_seconds[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, help="the mtqe executable")
    parser.add_argument(
        "sources", type=Path, help="the directory with ntrex.tsv, tico19.tsv, xquad.tsv and tatoeba.tsv"
    )
    parser.add_argument("--model", default="base", help="the model to filter with")
    parser.add_argument(
        "--directions", nargs="*", default=DIRECTIONS, help="the crawls to filter; none skips them"
    )
    parser.add_argument(
        "--scaling-rows", type=int, default=100_000, help="rows of the smaller timed run; 0 skips both"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        missed = []
        if arguments.scaling_rows and not measure_scaling(
            arguments.binary, arguments.sources, arguments.scaling_rows, Path(name)
        ):
            missed.append(f"at most {MAX_TIME_RATIO} times as long")
        command = [arguments.binary, "filter", "--model", arguments.model]
        if arguments.directions and not measure_quality(
            command, arguments.sources, arguments.directions, Path(name)
        ):
            missed.append(
                f"at least {MIN_CLEAN_KEPT:.0%} of clean rows and at most {MAX_NOISE_KEPT:.0%} of noise"
            )
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
