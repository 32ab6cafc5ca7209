//! Rows and records as one JSON array in memory, for the interfaces that have no files.

use mtqe_checks::{CheckOptionError, CheckOptions, CheckOverrides};
use mtqe_estimate::{Estimate, Fields, Output};
use serde_json::value::RawValue;

use crate::formats::columns::ambiguity::{is_certain_translation, is_output_name};
use crate::formats::columns::{ColumnError, ColumnKind, ColumnSpec, resolve_columns};
use crate::formats::json_object::parse_object_fields;
use crate::formats::results::Formatter;
use crate::formats::results::error_spans::list_comet_errors;
use crate::{Field, Format, Row, Value};

#[derive(Debug, thiserror::Error)]
pub enum ArrayError {
    #[error(r#"expected an array such as [{{"src": "...", "mt": "..."}}]: {0}"#)]
    NotArray(serde_json::Error),
    #[error("item {index}: {cause}")]
    Item { index: usize, cause: Box<dyn std::error::Error + Send + Sync> },
}

/// Each one multiplies the work for an item.
const MAX_REFERENCES: usize = 16;

#[derive(Debug, thiserror::Error)]
enum ItemError {
    #[error(transparent)]
    NotObject(#[from] serde_json::Error),
    #[error(transparent)]
    Column(#[from] ColumnError),
    #[error("{0:?} must be a string")]
    NotString(String),
    #[error("{0:?} must be a string or a list of strings")]
    NotStrings(String),
    #[error("it has {0} references, more than the limit of {MAX_REFERENCES}")]
    TooManyReferences(usize),
    #[error(r#""skip_checks" must be a string or a list of strings"#)]
    InvalidSkipChecks,
    #[error(transparent)]
    CheckOption(#[from] CheckOptionError),
}

/// Splits an array without parsing its items, so that they can be counted first.
pub fn split_items(json: &[u8]) -> Result<Vec<&RawValue>, ArrayError> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        .map_err(ArrayError::NotArray)
}

/// Fields are resolved by the same names as table columns. The reference and `amt` (each a string or a list of strings) are
/// read if requested and present. An item with `src_lang`, `tgt_lang` or `skip_checks` gets `checks` with those
/// replaced as its [`Row::check_options`].
pub fn parse_rows(
    items: &[&RawValue],
    reads_reference: bool,
    reads_amt: bool,
    checks: &CheckOptions,
) -> Result<Vec<Row>, ArrayError> {
    let parse_item = |(index, item): (usize, &&RawValue)| {
        parse_row(item, reads_reference, reads_amt)
            .and_then(|row| {
                Ok(Row { check_options: parse_check_options(&row.fields, checks)?.map(Into::into), ..row })
            })
            .map_err(|cause| ArrayError::Item { index, cause: cause.into() })
    };
    items.iter().enumerate().map(parse_item).collect()
}

fn parse_row(item: &RawValue, reads_reference: bool, reads_amt: bool) -> Result<Row, ItemError> {
    let mut fields = parse_object_fields(item.get())?;
    let names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
    let text = |field: &Field| match &field.value {
        Value::Text(text) => Ok(text.clone()),
        _ => Err(ItemError::NotString(field.name.to_string())),
    };
    let list_texts = |field: Option<&Field>| match field {
        None => Ok(Vec::new()),
        Some(Field { name, value: Value::Json(list) }) => {
            serde_json::from_str(list.get()).map_err(|_| ItemError::NotStrings(name.to_string()))
        }
        Some(field) => Ok(vec![text(field)?]),
    };
    let reference_index = ColumnSpec::new(ColumnKind::Reference).find_optional(&names);
    let references =
        if reads_reference { list_texts(reference_index?.map(|index| &fields[index]))? } else { Vec::new() };
    if references.len() > MAX_REFERENCES {
        return Err(ItemError::TooManyReferences(references.len()));
    }
    let amts = list_texts(fields.iter().find(|field| reads_amt && &*field.name == "amt"))?;
    let columns = [ColumnKind::Source, ColumnKind::Translation].map(ColumnSpec::new);
    let indices = resolve_columns(&columns, &names)?;
    // An item is judged by its names alone, so that a client's requests do not fail depending on their text.
    if !is_certain_translation(&columns[1], &names[indices[1]])
        && let Some(output) =
            fields.iter().find(|field| matches!(field.value, Value::Text(_)) && is_output_name(&field.name))
    {
        let candidates = vec![names[indices[1]].to_string(), output.name.to_string()];
        return Err(ColumnError::Ambiguous { content: "translation", candidates, option: None }.into());
    }
    let row = Row::new(text(&fields[indices[0]])?, vec![text(&fields[indices[1]])?], 0);
    (fields[indices[0]].value, fields[indices[1]].value) = (Value::Source, Value::Translation);
    Ok(Row { fields, references, amts, ..row })
}

fn parse_check_options(fields: &[Field], base: &CheckOptions) -> Result<Option<CheckOptions>, ItemError> {
    let find_value = |name: &str| {
        let value = &fields.iter().find(|field| &*field.name == name)?.value;
        (!matches!(value, Value::Json(json) if json.get() == "null")).then_some(value)
    };
    let get_language = |name: &str| match find_value(name) {
        Some(Value::Json(_)) => Err(ItemError::NotString(name.into())),
        value => Ok(value.map(Value::as_text).filter(|tag| !tag.is_empty())),
    };
    let skip_checks = match find_value("skip_checks") {
        Some(Value::Json(list)) => Some(
            serde_json::from_str::<Vec<String>>(list.get())
                .map_err(|_| ItemError::InvalidSkipChecks)?
                .join(","),
        ),
        value => value.map(|value| value.as_text().to_owned()),
    };
    let overrides = CheckOverrides {
        src_lang: get_language("src_lang")?,
        tgt_lang: get_language("tgt_lang")?,
        skip_checks: skip_checks.as_deref(),
    };
    Ok((overrides != CheckOverrides::default()).then(|| overrides.apply_to(base)).transpose()?)
}

/// About how many bytes [`format_records`] adds to the JSON of the rows for `estimates`.
pub fn estimate_result_bytes(estimates: &[Estimate]) -> usize {
    const BYTES_PER_RECORD: usize = 192;
    // A word's keys, tag, probability and two 6-digit offsets. A gap has fewer.
    const BYTES_PER_SPAN: usize = 68;
    const BYTES_PER_ISSUE: usize = 88;
    let count_bytes = |estimate: &Estimate| {
        let spans = Output::ALL.into_iter().flat_map(|output| estimate.get(output).as_spans());
        let issue_bytes: usize =
            estimate.issues.iter().map(|issue| BYTES_PER_ISSUE + issue.message.len()).sum();
        let error_bytes: usize =
            estimate.error_spans.iter().flatten().map(|span| BYTES_PER_ISSUE + span.bytes.len()).sum();
        BYTES_PER_RECORD
            + issue_bytes
            + error_bytes
            + spans.map(|span| BYTES_PER_SPAN + span.bytes.len()).sum::<usize>()
    };
    estimates.iter().map(count_bytes).sum()
}

/// An array with the `issues` of each of `estimates`.
pub fn format_issue_lists(estimates: &[Estimate]) -> String {
    serde_json::to_string(&Vec::from_iter(estimates.iter().map(|estimate| &estimate.issues)))
        .expect("an issue has only strings and integers")
}

/// An array with what COMET's `metadata` has for each of `estimates`, whose `translations` are given.
pub fn format_comet_metadata<'a>(
    translations: impl Iterator<Item = &'a str>,
    estimates: &[Estimate],
) -> String {
    let to_json = |(translation, estimate): (&str, &Estimate)| {
        let scores = estimate.comet_scores.as_deref().copied().unwrap_or_default();
        let mut metadata = serde_json::json!({
            "src_scores": scores.source,
            "ref_scores": scores.reference,
            "unified_scores": scores.unified,
            "mqm_scores": scores.mqm,
            "error_spans": estimate.error_spans.as_ref().map(|spans| list_comet_errors(spans, translation)),
        });
        metadata.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
        metadata
    };
    serde_json::Value::from_iter(translations.zip(estimates).map(to_json)).to_string()
}

/// The JSONL records as one array. Each row has one translation.
pub fn format_records(rows: &[Row], estimates: &[Estimate], fields: Fields) -> String {
    let mut formatter = Formatter::new(Format::Jsonl, &[], fields);
    // The records are appended in place, since one can take 100 MB.
    let mut text = String::with_capacity(estimate_result_bytes(estimates));
    text.push('[');
    for (index, (row, estimate)) in rows.iter().zip(estimates).enumerate() {
        text.extend((index > 0).then_some(','));
        formatter.select_fields(&mut text, row).expect("JSON takes any fields");
        formatter.append_row(&mut text, row, std::slice::from_ref(estimate));
        text.pop();
    }
    text.push(']');
    text
}
