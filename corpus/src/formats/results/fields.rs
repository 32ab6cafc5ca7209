//! The result fields of a record: finding them among a table's columns, and formatting their values.

use mtqe_estimate::{Estimate, Fields, Granularity, OutputRef, RecordField, Span, Verdict};

use super::error_spans::{CharacterCounter, list_error_records};
use super::issues::push_issues;
use super::json::{push_integer, push_number, push_string};
use crate::formats::classes;

/// Names the translation's file, when there are several.
pub(crate) const FILE_FIELD: &str = "mt_file";

/// They describe `score`, so those of an earlier model must not pass through under their names.
const SCORE_ATTRIBUTES: [RecordField; 2] = [RecordField::LowerIsBetter, RecordField::ErrorSpans];

fn list_all_names() -> impl DoubleEndedIterator<Item = &'static str> {
    RecordField::list_all().iter().map(|field| field.name())
}

/// The names that a pass-through field may not have. A `score` marks where the result fields begin. Without one, an
/// input `hter` could not be told from a predicted one. A predicted `rating` always follows `score`.
pub(super) fn list_reserved_names(fields: Fields, is_json: bool) -> Vec<&'static str> {
    // A training table has no predicted field, so its `hter` is a label.
    if fields.score || fields == Fields::default() {
        RecordField::list_present(fields, is_json).chain(SCORE_ATTRIBUTES).map(RecordField::name).collect()
    } else {
        list_all_names().filter(|&name| name != "rating").collect()
    }
}

pub(crate) fn is_result_name(name: &str) -> bool {
    list_all_names().any(|result_name| result_name == name)
}

/// Whether a table with these columns is the output of `mtqe score`.
pub(crate) fn is_result_header(names: &[String]) -> bool {
    !find_result_columns(names).is_empty()
}

/// The indices of the result columns, if `mtqe score` wrote the table: the consecutive result names, in record order,
/// that end at `overlong`. If another program has reordered the columns, they are found by name.
pub(crate) fn find_result_columns(names: &[String]) -> Vec<usize> {
    let Some(end) = names.iter().rposition(|name| name == "overlong") else { return Vec::new() };
    let mut earlier = list_all_names().rev();
    let run = (0..=end).rev().take_while(|&index| earlier.any(|name| name == names[index]));
    let mut indices: Vec<usize> = run
        .filter(|&index| {
            names[index] != "rating" || names[..index].last().is_some_and(|name| name == "score")
        })
        .collect();
    let find_column = |expected: &str| names.iter().position(|name| name == expected);
    let is_reordered = find_column("score").is_some_and(|index| !indices.contains(&index));
    // A gold table may have `hter`, `critical` or tags, which pass through a model that only scores, but not `p_critical`.
    if is_reordered && find_column("p_critical").is_some() {
        return list_all_names().filter_map(find_column).collect();
    }
    let unambiguous = [RecordField::Issues].into_iter().chain(SCORE_ATTRIBUTES);
    indices.extend(unambiguous.map(RecordField::name).chain(["score"]).filter_map(find_column));
    indices
}

/// Appends the value of `field`: tags as text, issues as text unless `is_json`, and all else as JSON.
pub(super) fn push_value(
    text: &mut String,
    field: RecordField,
    estimate: &Estimate,
    source: &str,
    translation: &str,
    is_json: bool,
) {
    let format_bool = |value: bool| if value { "true" } else { "false" };
    match field {
        RecordField::Value(output) => match estimate.get(output) {
            OutputRef::Scalar(value) => push_number(text, *value),
            OutputRef::Verdict(verdict) => {
                text.push_str(verdict.map_or("null", |verdict| format_bool(verdict.is_bad)));
            }
            value @ OutputRef::Spans(_) => {
                let granularity = output.spec().granularity;
                let segment = granularity.select_side(source, translation);
                push_spans(text, value.as_spans(), segment, granularity != Granularity::Gap);
            }
        },
        RecordField::Probability(output) => push_number(text, estimate.get(output).to_scalar()),
        RecordField::Tags(output) => {
            let spans = estimate.get(output).as_spans();
            text.push_str(&classes::join_tags(spans.iter().map(|span| span.verdict.is_bad)));
        }
        RecordField::Rating => push_number(text, estimate.rating),
        RecordField::StdDev => push_number(text, estimate.std),
        RecordField::LowerIsBetter => text.push_str("true"),
        RecordField::ErrorSpans => {
            let records =
                list_error_records(estimate.error_spans.as_deref().unwrap_or_default(), translation);
            text.push_str(
                &serde_json::to_string(&records).expect("a span has only strings and finite numbers"),
            );
        }
        RecordField::Issues => push_issues(text, &estimate.issues, is_json),
        RecordField::Overlong => text.push_str(format_bool(estimate.overlong)),
    }
}

/// `spans` are byte ranges of `segment`. They are written with character offsets.
fn push_spans(text: &mut String, spans: &[Span], segment: &str, with_text: bool) {
    let mut counter = CharacterCounter::new(segment);
    text.push('[');
    for (index, Span { bytes, verdict: Verdict { probability, is_bad } }) in spans.iter().enumerate() {
        text.push_str(if index == 0 { "{" } else { ",{" });
        if with_text {
            text.push_str(r#""text":"#);
            push_string(text, &segment[bytes.clone()]);
            text.push(',');
        }
        text.push_str(r#""start":"#);
        push_integer(text, counter.count_to(bytes.start));
        text.push_str(r#","end":"#);
        push_integer(text, counter.count_to(bytes.end));
        text.extend([r#","tag":""#, classes::tag_name(*is_bad), r#"","p_bad":"#]);
        push_number(text, Some(*probability));
        text.push('}');
    }
    text.push(']');
}
