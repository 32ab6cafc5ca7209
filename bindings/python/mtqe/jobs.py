"""`mtqe filter` and `mtqe rank` on files."""

import json
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _native
from .scorer import CheckNames, CheckSettings, Scorer

FilePath = str | os.PathLike[str]
FilePaths = FilePath | Sequence[FilePath]


@dataclass(frozen=True)
class FilterSummary:
    rows: int
    kept: int
    rejected: dict[str, int]
    """The number of rejected rows for each reason that occurred."""
    thresholds: dict[float, int]
    """Other thresholds on the model's main number, each with the number of rows that it would keep."""
    inferred_src_lang: str | None
    """The inferred language that sources were checked against, if any."""
    inferred_tgt_lang: str | None


@dataclass(frozen=True)
class RankSummary:
    sources: int
    candidates: int
    sources_with_errors: int
    """The sources of which every candidate has an error-severity issue."""
    inferred_src_lang: str | None
    inferred_tgt_lang: str | None


def filter(
    input: FilePaths,
    output: FilePaths,
    *,
    rejected: FilePaths = (),
    reasons: FilePath | None = None,
    min_score: float | None = None,
    max_hter: float | None = None,
    no_critical: bool = False,
    top: float | None = None,
    scored: bool = False,
    lower_is_better: bool = False,
    on_bad_row: Literal["error", "reject"] = "error",
    scorer: Scorer | None = None,
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    skip_checks: CheckNames | None = None,
    src_column: str | int | None = None,
    mt_column: str | int | None = None,
    no_header: bool = False,
    encoding: str = "utf-8",
) -> FilterSummary:
    """Runs `mtqe filter`. `input` is a table, or a source file and its translation file.

    Without a threshold, or with `scored`, no model runs. Otherwise `scorer` defaults to `Scorer()`.
    """
    if min_score is not None and not math.isfinite(min_score):
        raise ValueError(f"min_score must be finite, but is {min_score}")
    if max_hter is not None and not 0 <= max_hter <= 1:
        raise ValueError(f"max_hter must be from 0 to 1, but is {max_hter}")
    if top is not None and not 0 < top <= 1:
        raise ValueError(f"top must be above 0 and at most 1, but is {top}")
    if on_bad_row not in ("error", "reject"):
        raise ValueError(f"on_bad_row must be 'error' or 'reject', but is {on_bad_row!r}")
    if lower_is_better and not scored:
        raise ValueError("lower_is_better needs scored=True")
    checks = _merge_checks(scorer, src_lang, tgt_lang, skip_checks)
    input_settings = _create_input_settings(input, src_column, mt_column, no_header, encoding, checks)
    settings = {
        "output": _list_paths(output),
        "rejected": _list_paths(rejected),
        "reasons": reasons,
        "min_score": min_score,
        "max_hter": max_hter,
        "no_critical": no_critical,
        "top": top,
        "scored": scored,
        "lower_is_better": lower_is_better,
        "rejects_malformed_rows": on_bad_row == "reject",
    }
    all_outputs = max_hter is not None or no_critical
    needs_model = not scored and (all_outputs or min_score is not None or top is not None)
    native_scorer = (scorer or Scorer())._open(all_outputs) if needs_model else None
    summary = _parse_summary(_native.run_filter(input_settings, settings, native_scorer))
    return FilterSummary(**{**summary, "thresholds": dict(summary["thresholds"])})


def rank(
    input: FilePaths,
    output: FilePath,
    *,
    candidates: int | None = None,
    mbr: bool = False,
    top_k: int | None = None,
    qe_scorer: Scorer | None = None,
    scorer: Scorer | None = None,
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    skip_checks: CheckNames | None = None,
    src_column: str | int | None = None,
    mt_column: str | int | None = None,
    no_header: bool = False,
    encoding: str = "utf-8",
) -> RankSummary:
    """Runs `mtqe rank`. `input` is a table, or a source file and its translation files.

    The extension of `output` selects its format. `scorer` defaults to `Scorer()`, and with `mbr` to
    `Unbabel/wmt22-comet-da`. `top_k` first prunes the candidates by `qe_scorer`, which defaults to `Scorer()`.
    """
    for name, count in (("candidates", candidates), ("top_k", top_k)):
        if count is not None and count < 1:
            raise ValueError(f"{name} must be None, or 1 or more, but is {count}")
    if (top_k is not None and not mbr) or (qe_scorer is not None and top_k is None):
        raise ValueError("qe_scorer needs top_k, and top_k needs mbr")
    checks = _merge_checks(scorer, src_lang, tgt_lang, skip_checks)
    input_settings = _create_input_settings(input, src_column, mt_column, no_header, encoding, checks)
    scorer = scorer or Scorer("Unbabel/wmt22-comet-da" if mbr else None)
    native_scorer = scorer._open(_native.is_record_path(output), mbr)
    pruning = None if top_k is None else ((qe_scorer or Scorer())._open(all_outputs=False), top_k)
    return RankSummary(
        **_parse_summary(_native.run_rank(input_settings, output, candidates, native_scorer, pruning))
    )


def _list_paths(paths: FilePaths) -> list[FilePath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _merge_checks(
    scorer: Scorer | None, src_lang: str | None, tgt_lang: str | None, skip_checks: CheckNames | None
) -> CheckSettings:
    """An argument that is None has the value of `scorer`."""
    base = scorer._settings.checks if scorer else CheckSettings(None, None, None)
    return CheckSettings.from_arguments(
        base.src_lang if src_lang is None else src_lang,
        base.tgt_lang if tgt_lang is None else tgt_lang,
        base.skip_checks if skip_checks is None else skip_checks,
    )


def _create_input_settings(
    input: FilePaths,
    src_column: str | int | None,
    mt_column: str | int | None,
    no_header: bool,
    encoding: str,
    checks: CheckSettings,
) -> dict[str, object]:
    paths = _list_paths(input)
    if len(paths) > 1 and (src_column is not None or mt_column is not None or no_header):
        raise ValueError(
            f"src_column, mt_column and no_header need one table, but input has {len(paths)} paths"
        )
    return {
        "paths": paths,
        "src_column": None if src_column is None else str(src_column),
        "mt_column": None if mt_column is None else str(mt_column),
        "no_header": no_header,
        "encoding": encoding,
        "checks": checks,
    }


def _parse_summary(text: str) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(text)
    for message in summary.pop("warnings"):
        warnings.warn(message, stacklevel=3)
    return summary
