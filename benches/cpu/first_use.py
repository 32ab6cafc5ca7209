"""Times each built-in model's first score with an empty cache, and its bulk rate afterwards.

    python -m benches.cpu.first_use MLQE_PE_DIR WORK_DIR

The encoders must have been downloaded. Run it on an idle machine.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benches.common.pairs import sample_pairs, write_pairs
from benches.common.process import MTQE, run_command
from benches.common.results import print_header, print_row

PAIR_COUNTS = {"small": 1024, "base": 512, "large": 128}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mlqe_pe", type=Path)
    parser.add_argument("work_directory", type=Path)
    args = parser.parse_args()
    one_pair = write_pairs(sample_pairs(args.mlqe_pe, 1), args.work_directory / "one.tsv")
    print_header("Model", "First use", "In warm pairs", "Its peak memory", "A later start", "Pairs/s")
    for model, count in PAIR_COUNTS.items():
        table = write_pairs(sample_pairs(args.mlqe_pe, count), args.work_directory / "pairs.tsv")
        with tempfile.TemporaryDirectory(dir=args.work_directory) as cache_directory:
            os.environ["MTQE_CACHE"] = cache_directory
            first, later, bulk = (
                run_command(MTQE, "score", path, "--model", model, "--device", "cpu")
                for path in (one_pair, one_pair, table)
            )
        rate = count / bulk.seconds
        cells = f"{first.seconds:.1f} s", f"{first.seconds * rate:.0f}", f"{first.peak_mb:.0f} MB"
        print_row(
            f"`{model}`", *cells, f"{1e3 * later.seconds:.0f} ms, {later.peak_mb:.0f} MB", f"{rate:.1f}"
        )


if __name__ == "__main__":
    main()
