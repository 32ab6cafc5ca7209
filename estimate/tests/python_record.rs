//! Python's type checkers read source text, so the Python record type is generated from the output table.

use std::path::Path;

use mtqe_estimate::{RecordField, ValueType};

const HEADER: &str = r#""""The type of a record.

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
"#;

fn generate_module() -> String {
    let mut module = HEADER.to_owned();
    for field in RecordField::list_json() {
        let annotation = match field.value_type() {
            ValueType::Number => "float",
            ValueType::Boolean => "bool",
            ValueType::Words | ValueType::Gaps => "list[Span]",
            ValueType::Tags => "str",
            ValueType::ErrorSpans => "list[ErrorSpan]",
            ValueType::Issues => "list[Issue]",
        };
        module += &format!("    {}: {annotation}\n", field.name());
    }
    module += "\n\n";
    for (constant, value_type) in [("WORD_FIELDS", ValueType::Words), ("GAP_FIELDS", ValueType::Gaps)] {
        let fields = RecordField::list_json().filter(|field| field.value_type() == value_type);
        module += &format!("{constant}: list[str] = {:?}\n", Vec::from_iter(fields.map(RecordField::name)));
    }
    module
}

#[test]
fn python_record_matches_output_table() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bindings/python/mtqe/record.py");
    if std::env::var_os("MTQE_WRITE_RECORD").is_some() {
        std::fs::write(&path, generate_module()).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), generate_module());
}
