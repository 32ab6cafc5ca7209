"""Compares mtqe with the reference programs on the largest architectures, and on MBR.

    python -m benches.cpu.large_models {t5,metricx,xl,mbr} MLQE_PE_DIR WORK_DIR

t5       google/flan-t5-base's real weights, read as MetricX-24. One row of lm_head is scaled into the score range
metricx  MetricX-24 large's shapes with random weights, in sharded pickles
xl       CometKiwi-XL's shapes with random weights. It needs 16 GB of memory and 32 GB of disk
mbr      `comet-mbr` in f32, on XLM-R large under a random estimator, with 64 distinct candidates per source

mtqe is timed as a whole process with a warm cache, and a reference program without its startup. Run it on an idle machine.
"""

import argparse
import gc
import json
import os
import random
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from transformers import (
    AutoTokenizer,
    MT5Config,
    MT5ForConditionalGeneration,
    T5ForConditionalGeneration,
    XLMRobertaXLConfig,
)

from benches.baselines.comet_checkpoint import build_model, save_large_checkpoint
from benches.baselines.metricx import predict_scores
from benches.common.pairs import Pairs, sample_pairs, write_pairs
from benches.common.process import MTQE, CommandResult, run_command, run_module, time_call
from benches.common.results import Result, compute_fidelity, print_header, print_row

PRECISIONS = ["auto", "int8"]
T5_MODEL = "google/flan-t5-base"
T5_EXTRA_ID_10 = 32_089
MBR_SOURCE_COUNT, MBR_CANDIDATE_COUNT = 3, 64


def fetch_files(model: str, *names: str) -> Path:
    return Path(snapshot_download(model, allow_patterns=list(names)))


def label_precision(precision: str, run: CommandResult) -> str:
    """Adds the precision that `auto` chose."""
    return f"auto ({run.errors.split('scoring in ')[1].split()[0]})" if precision == "auto" else precision


def compare_with_mtqe(job: str, directory: Path, pairs: Pairs, reference: Result) -> None:
    # The reference model is no longer needed, and may hold most of the memory.
    gc.collect()
    table, one_pair = (
        write_pairs(pairs, directory / "pairs.tsv"),
        write_pairs(pairs[:1], directory / "one.tsv"),
    )
    print_header(job, "Pairs/s", "Speedup", "r", "Mean error, sd", "First use", "Its peak memory")
    print_row(f"{reference.name}, f32", f"{len(pairs) / reference.seconds:.2f}", *[""] * 5)
    for precision in PRECISIONS:
        flags = ["--model", directory, "--precision", precision, "--device", "cpu"]
        with tempfile.TemporaryDirectory(dir=directory) as cache_directory:
            os.environ["MTQE_CACHE"] = cache_directory
            # A direct child would inherit the peak memory of this process.
            first_run = run_command("time", "--format", "%M", MTQE, "score", one_pair, *flags)
            run = run_command(MTQE, "score", table, *flags)
        name = f"mtqe {label_precision(precision, run)}"
        result = Result(name, run.seconds, [float(line) for line in run.output.split()])
        correlation, mean_error, _ = compute_fidelity(result, reference.scores)
        print_row(
            name,
            f"{len(pairs) / run.seconds:.2f}",
            f"{reference.seconds / run.seconds:.2f}x",
            f"{correlation:.5f}",
            f"{mean_error:.3f}",
            f"{first_run.seconds:.0f} s",
            f"{int(first_run.errors.split()[-1]) * 1024 / 1e9:.1f} GB",
        )
        if name == "mtqe auto (int8)":
            break


def compare_t5(job: str, model: Any, pairs: Pairs, directory: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(fetch_files(T5_MODEL, "tokenizer*.json", "config.json"))
    rows = [{"source": source, "hypothesis": translation} for source, translation in pairs]
    model.train(False)
    inputs = tokenizer(
        [f"source: {source} candidate: {mt}" for source, mt in pairs[:2]], padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        logits = model(**inputs, decoder_input_ids=torch.zeros(2, 1, dtype=torch.long)).logits
        model.lm_head.weight[T5_EXTRA_ID_10] *= 12 / logits[:, 0, T5_EXTRA_ID_10].mean()
    model.config.score_token_id = T5_EXTRA_ID_10
    model.save_pretrained(directory, safe_serialization=False, max_shard_size="2GB")
    model.config.architectures = ["MT5ForRegression"]
    model.config.save_pretrained(directory)
    shutil.copy(Path(tokenizer.name_or_path) / "tokenizer.json", directory)
    seconds, scores = time_call(lambda: predict_scores(model, tokenizer, rows, is_qe=True, batch_size=8))
    compare_with_mtqe(job, directory, pairs, Result("transformers", seconds, scores, 8))


def run_xl_reference(pairs: Pairs, directory: Path) -> Result:
    sizes = {
        "hidden_size": 2560,
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
        "intermediate_size": 10240,
    }
    XLMRobertaXLConfig(vocab_size=250_880, **sizes).save_pretrained(directory)
    shutil.copy(fetch_files("FacebookAI/xlm-roberta-base", "tokenizer.json") / "tokenizer.json", directory)
    settings = {"input_segments": ["mt", "src"], "layer_norm": False, "hidden_sizes": [2560, 1280]}
    model = build_model(
        "unified_metric",
        str(directory),
        encoder_model="XLM-RoBERTa-XL",
        load_pretrained_weights=False,
        **settings,
    )
    save_large_checkpoint(model, directory)
    rows = [{"src": source, "mt": translation} for source, translation in pairs]
    seconds, prediction = time_call(
        lambda: model.predict(rows, gpus=0, batch_size=4, num_workers=0, progress_bar=False)
    )
    return Result("COMET", seconds, prediction.scores, 4)


def create_candidates(translation: str, generator: random.Random) -> list[str]:
    """Distinct variants, each with one word removed and two exchanged."""
    candidates = {translation: None}
    while len(candidates) < MBR_CANDIDATE_COUNT:
        words = translation.split()
        words.pop(generator.randrange(len(words)))
        first, second = generator.sample(range(len(words)), 2)
        words[first], words[second] = words[second], words[first]
        candidates[" ".join(words)] = None
    return list(candidates)


def compare_mbr(pairs: Pairs, directory: Path) -> None:
    encoder = fetch_files(
        "FacebookAI/xlm-roberta-large", "config.json", "tokenizer.json", "model.safetensors"
    )
    checkpoint = save_large_checkpoint(build_model("regression_metric", str(encoder)), directory)
    pairs, generator = (
        [pair for pair in pairs if len(pair[1].split()) >= 10][:MBR_SOURCE_COUNT],
        random.Random(0),
    )
    (directory / "src").write_text("".join(f"{source}\n" for source, _ in pairs), "utf-8")
    lines = [
        f"{candidate}\n"
        for _, translation in pairs
        for candidate in create_candidates(translation, generator)
    ]
    (directory / "mt").write_text("".join(lines), "utf-8")
    flags = [
        "-s",
        directory / "src",
        "-t",
        directory / "mt",
        "--num_samples",
        MBR_CANDIDATE_COUNT,
        "--model",
        checkpoint,
    ]
    expected = run_module("baselines.comet_mbr", *flags, "-o", directory / "best")
    expected_choices, working_seconds = (
        (directory / "best").read_text("utf-8").splitlines(),
        json.loads(expected.output),
    )
    print_header(
        f"MBR, {len(pairs)} sources", "Seconds", "Speedup", "Without COMET's startup", "Equal choices"
    )
    print_row("comet-mbr, f32", f"{expected.seconds:.1f}", "", "", "")
    for precision in PRECISIONS:
        command = [MTQE, "rank", "--mbr", "--skip-checks", "all", "--precision", precision, *flags]
        _, run = (run_command(*command) for _ in range(2))
        choices = zip(run.output.splitlines(), expected_choices, strict=True)
        print_row(
            f"mtqe {label_precision(precision, run)}",
            f"{run.seconds:.1f}",
            *(f"{seconds / run.seconds:.2f}x" for seconds in (expected.seconds, working_seconds)),
            str(sum(actual == expected for actual, expected in choices)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["t5", "metricx", "xl", "mbr"])
    parser.add_argument("mlqe_pe", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--pairs", type=int, default=32)
    args = parser.parse_args()
    pairs, directory = sample_pairs(args.mlqe_pe, args.pairs), args.work_directory.resolve() / args.model
    torch.manual_seed(0)
    if args.model == "t5":
        model = T5ForConditionalGeneration.from_pretrained(
            fetch_files(T5_MODEL, "config.json", "model.safetensors")
        )
        compare_t5("flan-t5-base", model, pairs, directory)
    elif args.model == "metricx":
        model = MT5ForConditionalGeneration(MT5Config(d_model=1024, d_ff=2816, num_heads=16, num_layers=24))
        compare_t5("MetricX-24 large", model, pairs, directory)
    elif args.model == "xl":
        compare_with_mtqe("CometKiwi-XL", directory, pairs, run_xl_reference(pairs, directory))
    else:
        compare_mbr(pairs, directory)


if __name__ == "__main__":
    main()
