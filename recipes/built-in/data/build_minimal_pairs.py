"""Writes mix/meaning.tsv: the errors of meaning that the models learn most slowly, beside their correct originals.

    python build_minimal_pairs.py DATA_DIRECTORY [--binary MTQE]

The rows come from `mtqe perturb`, and are labelled by rule.
"""

import argparse
import csv
import json
import random
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tables import Example, Record, create_correct_example, write_examples

DRAW_COUNTS = {"sentences": 100_000, "reviewed": 60_000, "interface": 25_000}
# The fraction of each kind's rows that is kept. Other kinds are learnt quickly at their usual frequency.
KEPT_FRACTIONS = {"antonym": 1.0, "unit": 1.0, "entity": 0.55, "word_class": 0.35, "number": 0.25}
ORIGINAL_FRACTION = 0.6
# A long row costs more to train on, and still has one error.
MAX_TRANSLATION_LENGTH = 200
# It only ranks the row below its original: the recipes give the file a `score_weight` of 0.
WRONG_RATING = 25.0


def select_examples(records: Iterable[Record], generator: random.Random) -> Iterator[Example]:
    for record in records:
        is_kept = generator.random() < KEPT_FRACTIONS.get(record["kind"], 0)
        if not is_kept or len(record["mt"]) > MAX_TRANSLATION_LENGTH:
            continue
        # An error made in the source has no spans.
        spans = tuple(map(tuple, json.loads(record["spans"]))) if record["spans"] else None
        yield Example(record["lp"], record["src"], record["mt"], WRONG_RATING, is_critical=True, spans=spans)
        if generator.random() < ORIGINAL_FRACTION:
            yield create_correct_example(record["lp"], record["intact_src"], record["intact_mt"])


def draw_perturbed_rows(binary: str, mix_directory: Path) -> Iterator[Record]:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory) / "perturbed.tsv"
        for name, row_count in DRAW_COUNTS.items():
            flags = [
                f"--rows={row_count}",
                f"--lexicon={mix_directory / 'lexicon.tsv'}",
                f"--output={output}",
            ]
            subprocess.run([binary, "perturb", mix_directory / f"{name}.tsv", *flags], check=True)
            with output.open(encoding="utf-8", newline="") as file:
                yield from csv.DictReader(file, delimiter="\t")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path, help="holds mix/")
    parser.add_argument("--binary", default="mtqe")
    arguments = parser.parse_args()
    mix_directory = arguments.data_directory / "mix"
    records = draw_perturbed_rows(arguments.binary, mix_directory)
    write_examples(mix_directory / "meaning.tsv", select_examples(records, random.Random(0)))


if __name__ == "__main__":
    main()
