"""Times every feature: on `base` against a baseline, and on a tiny model from one row to 100,000, in each interface.

    cargo build --release -p mtqe -p mtqe-c && pip install ./bindings/python sacrebleu
    python -m benches.cpu.features MLQE_PE_DIR WORK_DIR

Commands are timed as whole processes, and Python and C with model loading. Run it on an idle machine.
"""

import argparse
import asyncio
import random
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sacrebleu.metrics import TER

from benches.common import fixtures, pairs
from benches.common.machine import BEST_BASELINES
from benches.common.process import MTQE, run_command, time_call
from benches.common.results import print_header, print_row, select_fastest
from benches.common.server import start_server
from benches.cpu.interfaces import score_with_c, score_with_http, score_with_python
from benches.cpu.score import export_merged_model, run_baseline

SIZES = [1, 100, 10_000, 100_000]


def write_ensemble(model: object, other: object, work_directory: Path) -> Path:
    (work_directory / "two.toml").write_text(f'models = ["{model}", "{other}"]\n')
    return work_directory / "two.toml"


def compare_with_baselines(mlqe_pe: Path, work_directory: Path) -> None:
    sampled, directory = pairs.sample_pairs(mlqe_pe, 256), export_merged_model("base", work_directory)
    table = pairs.write_pairs(sampled, work_directory / "pairs.tsv")
    jobs: list[tuple[str, float, list[object]]] = [
        ("Word tags and all other outputs", 1, ["score", "--format", "jsonl"]),
        ("filter", 1, ["filter", "--min-score", 0]),
        ("report", 1, ["report", "-o", work_directory / "report.html"]),
        ("An ensemble of two", 2, ["score", "--model", write_ensemble("base", directory, work_directory)]),
        ("MC dropout, 4 passes", 4, ["score", "--mc-dropout", 4]),
        (
            "30 passes of the last 2 layers",
            10 / 12 + 30 * 2 / 12,
            ["score", "--mc-dropout", 30, "--mc-layers", 2],
        ),
    ]
    one_pair, one_pass = (
        pairs.write_pairs(sampled[:1], work_directory / "one.tsv"),
        select_fastest(run_baseline(name, directory, table, 1) for name in BEST_BASELINES),
    )
    print_header("On base", "Pairs/s", f"{one_pass.name}, the encoder's passes alone")
    for name, passes, (command, *flags) in jobs:
        run_command(MTQE, command, one_pair, *flags, "--device", "cpu")
        seconds = run_command(MTQE, command, table, *flags, "--device", "cpu").seconds
        print_row(name, f"{len(sampled) / seconds:.1f}", f"{len(sampled) / one_pass.seconds / passes:.1f}")

    mt, pe = (mlqe_pe / f"post-editing/train/ro-en-train/train.{side}" for side in ("mt", "pe"))
    mtqe_seconds = run_command(
        MTQE, "label", "--mt", mt, "--pe", pe, "--out", work_directory / "labelled"
    ).seconds
    mts, pes = (file.read_text("utf-8").split("\n")[:-1] for file in (mt, pe))
    sacrebleu_seconds = time_call(lambda: TER().corpus_score(mts[:1000], [pes[:1000]]))[0]
    print(
        f"\n`label` does {len(mts) / mtqe_seconds:,.0f} rows a second, and sacreBLEU's TER {1000 / sacrebleu_seconds:,.0f}."
    )


def create_scaling_jobs(size: int, model: Path, work_directory: Path) -> dict[str, Callable[[], object]]:
    rng = random.Random(0)
    # Distinct, and with the same mix of digits at every size.
    numbers = rng.sample(range(100_000, 1_000_000), size)
    rows: pairs.Pairs = [(f"Satz {number} ist gut .", f"Line {number} is good .") for number in numbers]
    columns = {
        "src": [src for src, _ in rows],
        "mt": [mt for _, mt in rows],
        "pe": [f"Sentence {number} is fine ." for number in numbers],
        "gold": [str(rng.random()) for _ in rows],
        "predicted": [str(rng.random()) for _ in rows],
    }
    for name, lines in columns.items():
        (work_directory / f"{name}-{size}").write_text("".join(line + "\n" for line in lines))
    src, mt, pe, gold, predicted = (work_directory / f"{name}-{size}" for name in columns)

    def create_scoring_job(command: str, *flags: object, model: Path = model) -> Callable[[], object]:
        return partial(
            run_command, MTQE, command, "-s", src, "-t", mt, *flags, "--model", model, "--device", "cpu"
        )

    def run_http_job(model: Path) -> object:
        with start_server("--model", model, "--brief", "--device", "cpu") as server:
            return asyncio.run(score_with_http(server, rows, 16))

    corpus = [
        "--corpus-src",
        work_directory / "heads/edits.src",
        "--corpus-tgt",
        work_directory / "heads/edits.pe",
    ]
    return {
        "score": create_scoring_job("score"),
        "Word tags": create_scoring_job("score", "--format", "jsonl"),
        "MC dropout": create_scoring_job("score", "--mc-dropout", 2),
        "An ensemble": create_scoring_job(
            "score", model=write_ensemble(model, work_directory / "tiny-xlmr", work_directory)
        ),
        "A COMET checkpoint": create_scoring_job("score", model=work_directory / "comet/referenceless"),
        "xCOMET with a reference": create_scoring_job(
            "score", "-r", pe, "--format", "jsonl", model=work_directory / "comet/xcomet"
        ),
        "MetricX": create_scoring_job(
            "score", "--format", "metricx", "--qe", model=work_directory / "comet/metricx"
        ),
        "MBR over 3": create_scoring_job("rank", pe, src, "--mbr", model=work_directory / "comet/regression"),
        "QE Brain": create_scoring_job("score", model=work_directory / "brain"),
        "filter": create_scoring_job(
            "filter", "--top", "0.5", "-o", work_directory / "kept.src", work_directory / "kept.mt"
        ),
        "rank": create_scoring_job("rank", pe),
        "report": create_scoring_job("report", "-o", work_directory / "report.html"),
        "Python": partial(score_with_python, rows, str(model)),
        "C": partial(score_with_c, rows, str(model)),
        "HTTP, with its start": partial(run_http_job, model),
        "xCOMET from Python": partial(score_with_python, rows, str(work_directory / "comet/xcomet")),
        "MetricX from C": partial(score_with_c, rows, str(work_directory / "comet/metricx")),
        "xCOMET over HTTP": partial(run_http_job, work_directory / "comet/xcomet"),
        "label": partial(
            run_command,
            MTQE,
            "label",
            "--src",
            src,
            "--mt",
            mt,
            "--pe",
            pe,
            "--out",
            work_directory / "labelled",
        ),
        "features": partial(run_command, MTQE, "features", "-s", src, "-t", mt, *corpus),
        "eval": partial(run_command, MTQE, "eval", "-p", predicted, "-g", gold),
    }


def report_scaling(work_directory: Path, job_names: list[str]) -> None:
    fixtures.copy_fixtures(work_directory)
    model, data = (
        work_directory / "tiny",
        [work_directory / name for name in ("train.tsv", "heads/edits", "heads/critical.tsv")],
    )
    start = ["--task", "da,post-edit,critical", "--encoder", work_directory / "tiny-xlmr", "--train", *data]
    run_command(
        MTQE, "train", *start, "--max-steps", 5, "--set", "estimator_size=8", "--out", model, "--overwrite"
    )
    jobs = {size: create_scaling_jobs(size, model, work_directory) for size in SIZES}
    # The two largest sizes get equal total time and are interleaved, so that drift in machine speed affects both.
    run_order = [*SIZES[:-1] * 5, SIZES[-1], *SIZES[:-1] * 5]
    seconds: dict[str, list[float]] = {}
    for name, warm_up in jobs[SIZES[0]].items():
        if job_names and name not in job_names:
            continue
        warm_up()
        runs = [(size, time_call(jobs[size][name])[0]) for size in run_order]
        seconds[name] = [
            statistics.fmean(time for run_size, time in runs if run_size == size) for size in SIZES
        ]
    print_header(
        "Seconds with tiny models, by rows", *(f"{size:,}" for size in SIZES), "The last over the one before"
    )
    for name, times in seconds.items():
        print_row(name, *(f"{each:.3f}" for each in times), f"{times[-1] / times[-2]:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mlqe_pe", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--only", choices=["baselines", "scaling"])
    parser.add_argument("--jobs", nargs="+", default=[], help="the rows of the scaling table; default: all")
    args = parser.parse_args()
    args.work_directory.mkdir(parents=True, exist_ok=True)
    if args.only != "scaling":
        compare_with_baselines(args.mlqe_pe, args.work_directory.resolve())
    if args.only != "baselines":
        report_scaling(args.work_directory.resolve(), args.jobs)
