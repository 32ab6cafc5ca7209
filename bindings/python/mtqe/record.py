"""The type of a record.

Generated from estimate/src/output.rs. To regenerate: MTQE_WRITE_RECORD=1 cargo test -p mtqe-estimate
"""

from typing import Literal, TypedDict


class Span(TypedDict, total=False):
    """A word, or a gap, which has no text. `text[start:end]` is the word."""

    text: str
    start: int
    end: int
    tag: Literal["OK", "BAD"]
    p_bad: float


class ErrorSpan(TypedDict):
    """An error that xCOMET marks. `mt[start:end]` is its text."""

    text: str
    start: int
    end: int
    severity: str
    confidence: float


class Issue(TypedDict):
    """A finding of a check. `mt[start:end]` is the offending text, which is empty if something is missing."""

    check: str
    severity: Literal["error", "warning"]
    message: str
    start: int
    end: int


class Record(TypedDict, total=False):
    """As a line of `mtqe score --format jsonl`, with the outputs that the model has."""

    src: str
    mt: str
    score: float
    rating: float
    std: float
    lower_is_better: bool
    hter: float
    critical: bool
    p_critical: float
    mt_words: list[Span]
    src_words: list[Span]
    gaps: list[Span]
    error_spans: list[ErrorSpan]
    issues: list[Issue]
    overlong: bool


WORD_FIELDS: list[str] = ["mt_words", "src_words"]
GAP_FIELDS: list[str] = ["gaps"]
