"""Scoring from Python."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, overload

from . import _native
from .record import Issue, Record

CheckNames = str | Iterable[str]


@dataclass(frozen=True)
class CheckSettings:
    """The values of `--src-lang`, `--tgt-lang` and `--skip-checks`. None keeps the scorer's value."""

    src_lang: str | None
    tgt_lang: str | None
    skip_checks: str | None

    @classmethod
    def from_arguments(
        cls, src_lang: str | None, tgt_lang: str | None, skip_checks: CheckNames | None
    ) -> "CheckSettings":
        names = skip_checks if skip_checks is None or isinstance(skip_checks, str) else ",".join(skip_checks)
        for name, tag in (("src_lang", src_lang), ("tgt_lang", tgt_lang)):
            if not isinstance(tag, str | None):
                raise TypeError(f"{name} is {type(tag).__name__}, not str")
        settings = cls(src_lang, tgt_lang, names)
        _native.validate_checks(settings)
        return settings


@dataclass(frozen=True)
class Settings:
    model: str | None
    device: str
    precision: str
    threads: int | None
    overlong: str
    pretokenized: bool
    enable_context: bool
    mc_dropout: int | None
    mc_layers: int | None
    checks: CheckSettings
    mbr: bool = False


Column = str | Iterable[str]
References = str | Iterable[str | Sequence[str]]


class Scorer:
    """A model, opened with the options of `mtqe score`. Threads may share it, and it can be pickled."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        overlong: Literal["window", "truncate", "error"] = "window",
        pretokenized: bool = False,
        enable_context: bool = False,
        mc_dropout: int | None = None,
        mc_layers: int | None = None,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> None:
        if mc_layers is not None and mc_dropout is None:
            raise ValueError("mc_layers needs mc_dropout")
        if any(count is not None and count < 1 for count in (threads, mc_dropout, mc_layers)):
            raise ValueError("threads, mc_dropout and mc_layers must be None, or 1 or more")
        # It may be opened again, after the working directory has changed.
        name = (
            None if model is None else os.path.abspath(model) if os.path.exists(model) else os.fspath(model)
        )
        checks = CheckSettings.from_arguments(src_lang, tgt_lang, skip_checks)
        self._settings = Settings(
            name,
            device,
            precision,
            threads,
            overlong,
            pretokenized,
            enable_context,
            mc_dropout,
            mc_layers,
            checks,
        )
        self._opened: dict[tuple[int, bool, bool], _native.Scorer] = {}
        self._reported_languages: set[str] = set()
        self._warn_of_languages(self._open(all_outputs=False), checks)

    def __getstate__(self) -> dict[str, object]:
        return {"_settings": self._settings, "_opened": {}, "_reported_languages": self._reported_languages}

    def _open(self, all_outputs: bool, mbr: bool = False) -> _native.Scorer:
        # A forked process has none of its parent's threads, so it needs a scorer of its own.
        key = (os.getpid(), all_outputs, mbr)
        if key not in self._opened:
            self._opened[key] = _native.Scorer(replace(self._settings, mbr=mbr), all_outputs)
        return self._opened[key]

    def _warn_of_languages(self, scorer: _native.Scorer, checks: CheckSettings) -> None:
        for name in scorer.list_unsupported_languages(checks):
            if name not in self._reported_languages:
                self._reported_languages.add(name)
                message = f"the model's encoder was not pretrained on {name}, so its scores for that language are unreliable"
                warnings.warn(message, stacklevel=3)

    @property
    def lower_is_better(self) -> bool:
        """Whether a lower result of `score` means a better translation, as for a model that predicts HTER."""
        return self._open(all_outputs=False).is_lower_better()

    @overload
    def score(  # type: ignore[overload-overlap]
        self,
        src: str,
        mt: str,
        ref: str | None = None,
        amt: str | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> float: ...
    @overload
    def score(
        self,
        src: Column,
        mt: Iterable[str],
        ref: References | None = None,
        amt: Column | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> list[float]: ...
    def score(
        self,
        src: Column,
        mt: Column,
        ref: References | None = None,
        amt: Column | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> float | list[float]:
        """The main number of one translation, or of each. A single source, reference or AMT serves them all.

        An item of `ref` may be a list of references, which gives the mean score.

        `src_lang`, `tgt_lang` and `skip_checks` replace the scorer's own for this call.
        """
        scorer, checks = (
            self._open(all_outputs=False),
            CheckSettings.from_arguments(src_lang, tgt_lang, skip_checks),
        )
        self._warn_of_languages(scorer, checks)
        numbers = scorer.main_numbers(_rows(src, mt, ref, amt), checks)
        return numbers[0] if isinstance(mt, str) else numbers

    @overload
    def estimate(  # type: ignore[overload-overlap]
        self,
        src: str,
        mt: str,
        ref: str | None = None,
        amt: str | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> Record: ...
    @overload
    def estimate(
        self,
        src: Column,
        mt: Iterable[str],
        ref: References | None = None,
        amt: Column | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> list[Record]: ...
    def estimate(
        self,
        src: Column,
        mt: Column,
        ref: References | None = None,
        amt: Column | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        skip_checks: CheckNames | None = None,
    ) -> Record | list[Record]:
        """As `score`, with the issues and all that the model gives: bad words, HTER and critical errors."""
        scorer, checks = (
            self._open(all_outputs=True),
            CheckSettings.from_arguments(src_lang, tgt_lang, skip_checks),
        )
        self._warn_of_languages(scorer, checks)
        records: list[Record] = json.loads(scorer.records_as_json(_rows(src, mt, ref, amt), checks))
        return records[0] if isinstance(mt, str) else records

    def _score_with_metadata(
        self, src: Column, mt: Column, ref: References | None
    ) -> tuple[list[float], list[dict[str, Any]]]:
        """As `score`, with each pair's part of COMET's `metadata`."""
        numbers, metadata = self._open(all_outputs=False).score_with_metadata(_rows(src, mt, ref, None))
        return numbers, json.loads(metadata)

    def _score_with_issues(
        self, src: Column, mt: Column, ref: References | None, amt: Column | None
    ) -> tuple[list[float], list[list[Issue]]]:
        """As `score`, with each pair's issues. Unlike `estimate`, it computes no other output."""
        numbers, issues = self._open(all_outputs=False).score_with_issues(_rows(src, mt, ref, amt))
        return numbers, json.loads(issues)


def _rows(
    src: Column, mt: Column, ref: References | None, amt: Column | None
) -> list[tuple[str, str, list[str], list[str]]]:
    count = len(translations := [mt] if isinstance(mt, str) else list(mt))

    def checked(name: str, column: Column) -> list[str]:
        texts = [column] * count if isinstance(column, str) else list(column)
        if len(texts) != count:
            raise ValueError(f"{name} has {len(texts)} texts, but mt has {count}")
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"{name}[{index}] is {type(text).__name__}, not str")
        return texts

    amts = [[]] * count if amt is None else [[text] for text in checked("amt", amt)]
    items: list[Any] = [[]] * count if ref is None else [ref] * count if isinstance(ref, str) else list(ref)
    if len(items) != count:
        raise ValueError(f"ref has {len(items)} texts, but mt has {count}")
    references: list[list[Any]] = [list(item) if isinstance(item, list | tuple) else [item] for item in items]
    for index, texts in enumerate(references):
        for text in texts:
            if not isinstance(text, str):
                raise TypeError(f"ref[{index}] is {type(text).__name__}, not str")
    return list(zip(checked("src", src), checked("mt", translations), amts, references, strict=True))
