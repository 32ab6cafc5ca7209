//! A report of rows that `mtqe score` has already scored.

use mtqe_estimate::{ErrorSpan, Estimate, Fields, Issue, OutputMut, Span, Verdict};
use serde::Deserialize;

use super::{ReportWriter, write_segment};
use crate::formats::results::error_spans::ErrorSpanRecord;
use crate::formats::results::{FILE_FIELD, find_result_columns, parse_issues};
use crate::formats::{classes, numbers};
use crate::{Error, ErrorKind, Input, Output, Result, Row, Rows, Sink};

/// `rows` are those of `input`, a table that `mtqe score` wrote. Only JSONL has word offsets. `update_issues` is
/// called with each row's stored issues. See [`ReportWriter::write_header`] for `languages`.
pub fn report_scored(
    input: &Input,
    rows: Rows,
    output: Output,
    score_is_effort: bool,
    languages: &str,
    update_issues: impl Fn(&Row, &mut Vec<Issue>),
) -> Result<()> {
    let mut rows = rows.peekable();
    let first = rows.peek().and_then(|row| row.as_ref().ok());
    let has = |name| first.is_none_or(|row| Record::new("", row).get_text(name).is_some());
    let score_is_effort = score_is_effort || first.is_some_and(is_stored_score_effort);
    let fields = Fields { score: has("score"), score_is_effort, hter: has("hter"), ..Fields::default() };
    let mut writer = ReportWriter::write_header(output, &[], fields, None, languages)?;
    for row in rows {
        let row = row?;
        let mut estimate = parse_stored_estimate(&input.locate_translation(&row, 0).0, &row)?;
        update_issues(&row, &mut estimate.issues);
        let system = row.fields.iter().find(|field| field.name.eq_ignore_ascii_case(FILE_FIELD));
        write_segment(
            &mut writer.output,
            &row,
            0,
            system.map_or("", |field| field.value.as_text()),
            &estimate,
        )?;
    }
    writer.finish()
}

/// The estimate in a row of `file`, which `mtqe score` wrote.
pub fn parse_stored_estimate(file: &str, row: &Row) -> Result<Estimate> {
    Record::new(file, row).parse_estimate()
}

/// Whether a row that `mtqe score` wrote says that a lower score is better.
pub fn is_stored_score_effort(row: &Row) -> bool {
    let text = Record::new("", row).get_text("lower_is_better");
    text.and_then(classes::parse_critical_label_or_digit) == Some(true)
}

#[derive(Debug, thiserror::Error)]
enum RecordError {
    #[error(
        "expected a `score`, `hter` or `p_critical` field before the `overlong` field, as `mtqe score` writes them"
    )]
    NoMainOutput,
    #[error("has {name} that do not fit its text: the offsets must be sorted, and at most {char_count}")]
    InvalidOffsets { name: String, char_count: usize },
}

struct Record<'a> {
    file: &'a str,
    row: &'a Row,
    /// The indices of the fields that `mtqe score` wrote. Others with the same names came from its input, such as gold
    /// labels.
    estimate_columns: Vec<usize>,
}

#[derive(Deserialize)]
struct Word {
    start: usize,
    end: usize,
    tag: String,
    p_bad: f32,
}

impl<'a> Record<'a> {
    fn new(file: &'a str, row: &'a Row) -> Self {
        Self {
            file,
            row,
            estimate_columns: find_result_columns(&Vec::from_iter(
                row.fields.iter().map(|field| field.name.to_lowercase()),
            )),
        }
    }

    fn get_text(&self, name: &str) -> Option<&'a str> {
        let mut fields = self.estimate_columns.iter().map(|&index| &self.row.fields[index]);
        fields.find(|field| field.name.eq_ignore_ascii_case(name)).map(|field| field.value.as_text())
    }

    fn parse_estimate(&self) -> Result<Estimate> {
        let number =
            |name| self.parse_value(name, "a number", |text| Some(numbers::parse_number(text)? as f32));
        let flag = |name| self.parse_value(name, "true or false", classes::parse_critical_label_or_digit);
        let (source, translation) = (&self.row.source, &self.row.translations[0]);
        let mut estimate = Estimate {
            rating: number("rating")?,
            std: number("std")?,
            error_spans: self.parse_error_spans(translation)?,
            issues: self.parse_issue_list(translation)?,
            overlong: flag("overlong")?.unwrap_or(false),
            ..Estimate::default()
        };
        for output in mtqe_estimate::Output::ALL {
            let spec = output.spec();
            match estimate.get_mut(output) {
                OutputMut::Scalar(value) => *value = number(spec.name)?,
                OutputMut::Verdict(verdict) => {
                    let values = number(spec.probability_name)?.zip(flag(spec.name)?);
                    *verdict = values.map(|(probability, is_bad)| Verdict { probability, is_bad });
                }
                OutputMut::Spans(spans) => {
                    *spans =
                        self.parse_spans(spec.name, spec.granularity.select_side(source, translation))?;
                }
            }
        }
        if estimate.main().is_finite() {
            return Ok(estimate);
        }
        Err(self.create_error(RecordError::NoMainOutput))
    }

    fn parse_value<T>(&self, name: &str, kind: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>> {
        let parse = |text| {
            parse(text).ok_or_else(|| classes::invalid_value_error(self.file, &self.row.location, text, kind))
        };
        self.get_text(name).map(parse).transpose()
    }

    /// Empty for a record that has no `issues`.
    fn parse_issue_list(&self, translation: &str) -> Result<Vec<Issue>> {
        let issues = self.parse_value("issues", "a list of issues", parse_issues)?.unwrap_or_default();
        let char_count = if issues.is_empty() { 0 } else { translation.chars().count() };
        if issues.iter().any(|issue| issue.start > issue.end || issue.end > char_count) {
            return Err(self.create_error(RecordError::InvalidOffsets { name: "issues".into(), char_count }));
        }
        Ok(issues)
    }

    fn parse_error_spans(&self, translation: &str) -> Result<Option<Vec<ErrorSpan>>> {
        const NAME: &str = "error_spans";
        let parse_list = |text: &str| serde_json::from_str::<Vec<ErrorSpanRecord>>(text).ok();
        let Some(records) = self.parse_value(NAME, "a list of spans", parse_list)? else { return Ok(None) };
        let starts = list_character_offsets(translation);
        let to_span = |ErrorSpanRecord { start, end, severity, confidence, .. }| match starts.get(start..=end)
        {
            Some([first, ..]) => {
                Ok(ErrorSpan { bytes: *first..starts[end], severity, confidence: confidence as f32 })
            }
            _ => Err(self.create_error(RecordError::InvalidOffsets {
                name: NAME.into(),
                char_count: starts.len() - 1,
            })),
        };
        records.into_iter().map(to_span).collect::<Result<_>>().map(Some)
    }

    fn parse_spans(&self, name: &str, text: &str) -> Result<Option<Vec<Span>>> {
        let Some(words) =
            self.parse_value(name, "a list of words", |text| serde_json::from_str::<Vec<Word>>(text).ok())?
        else {
            return Ok(None);
        };
        let starts = list_character_offsets(text);
        let edges = || words.iter().flat_map(|word| [word.start, word.end]);
        if !edges().is_sorted() || edges().any(|edge| edge >= starts.len()) {
            return Err(self.create_error(RecordError::InvalidOffsets {
                name: name.into(),
                char_count: starts.len() - 1,
            }));
        }
        let span = |word: &Word| Span {
            bytes: starts[word.start]..starts[word.end],
            verdict: Verdict { probability: word.p_bad, is_bad: word.tag == classes::tag_name(true) },
        };
        Ok(Some(words.iter().map(span).collect()))
    }

    fn create_error(&self, error: RecordError) -> Error {
        Error::at(self.file, &self.row.location, ErrorKind::Row(error.into()))
    }
}

/// The byte offset of each character, and the length.
fn list_character_offsets(text: &str) -> Vec<usize> {
    text.char_indices().map(|(offset, _)| offset).chain([text.len()]).collect()
}
