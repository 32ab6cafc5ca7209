//! Writing the files of a WMT21 quality-estimation submission.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use mtqe_estimate::{Estimate, Fields, Span};

use crate::error::quote_excerpt;
use crate::formats::classes;
use crate::{Error, ErrorKind, Location, Output, Result, Row, Sink, row};

#[derive(Debug, thiserror::Error)]
enum SubmissionError {
    #[error("the {parameter} {actual:?} must be one word that starts with a letter or digit")]
    InvalidName { parameter: &'static str, actual: String },
    #[error("a submission is for one translation file, but {0} were given")]
    SeveralSystems(usize),
    #[error("{location} of the input has the id {}, which cannot name a segment", quote_excerpt(id))]
    InvalidId { location: Location, id: String },
    #[error(
        "{location} of the input has the id {}, as {earlier} has; each segment needs its own",
        quote_excerpt(id)
    )]
    DuplicateId { location: Location, id: String, earlier: Location },
    #[error("{0} of the input has no estimate")]
    MissingEstimate(Location),
}

impl From<SubmissionError> for ErrorKind {
    fn from(error: SubmissionError) -> Self {
        Self::Row(error.into())
    }
}

#[derive(Debug, Clone)]
pub struct Submission {
    /// Such as `en-de`.
    pub pair: String,
    pub method: String,
    pub model_bytes: u64,
    pub parameters: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Score,
    /// The task expects that higher is better.
    NegatedScore,
    Hter,
    Critical,
    MtWords,
    Gaps,
    SourceWords,
}

/// Writes one file per model output.
pub struct SubmissionWriter {
    directory: String,
    /// The pair and the method, which start every line.
    prefix: String,
    outputs: Vec<(Task, Output)>,
    row_count: u64,
    /// The location of each id so far.
    ids: HashMap<String, Location>,
}

impl SubmissionWriter {
    /// Creates `directory` if it is missing. None of its files may be one of `inputs`.
    pub fn create(
        directory: &Path,
        submission: Submission,
        fields: Fields,
        inputs: &[&Path],
    ) -> Result<Self> {
        let Submission { pair, method, model_bytes, parameters } = submission;
        let name = directory.display().to_string();
        for (parameter, text) in [("language pair", &pair), ("method", &method)] {
            if !text.starts_with(char::is_alphanumeric) || text.contains(|c| c == ' ' || is_cell_delimiter(c))
            {
                return Err(Error::in_file(
                    &name,
                    SubmissionError::InvalidName { parameter, actual: text.clone() },
                ));
            }
        }
        std::fs::create_dir_all(directory).map_err(|error| Error::in_file(&name, error))?;
        // The shared task names each of the first three predictions.txt, but here they are in one directory.
        let files = [
            (
                fields.score,
                if fields.score_is_effort { Task::NegatedScore } else { Task::Score },
                "predictions_da.txt",
            ),
            (fields.hter, Task::Hter, "predictions_hter.txt"),
            (fields.critical, Task::Critical, "predictions_critical.txt"),
            (fields.mt_words, Task::MtWords, "predictions_mt.txt"),
            (fields.gaps, Task::Gaps, "predictions_gaps.txt"),
            (fields.src_words, Task::SourceWords, "predictions_src.txt"),
        ];
        let mut outputs = Vec::new();
        for (_, task, file) in files.into_iter().filter(|file| file.0) {
            let mut output = Output::create(&directory.join(file), inputs)?;
            output.write(format!("{model_bytes}\n{parameters}\n").as_bytes())?;
            outputs.push((task, output));
        }
        Ok(Self {
            directory: name,
            prefix: format!("{pair}\t{method}"),
            outputs,
            row_count: 0,
            ids: HashMap::new(),
        })
    }

    /// See [`Output::partial_path`].
    pub fn partial_paths(&self) -> Vec<&Path> {
        self.outputs.iter().filter_map(|(_, output)| output.partial_path()).collect()
    }

    fn validate_id<'a>(&mut self, row: &'a Row) -> Result<Option<&'a str>> {
        let Some(id) = row::find_id(&row.fields) else { return Ok(None) };
        let location = row.location.clone();
        let error = if id.is_empty() || id.contains(is_cell_delimiter) {
            SubmissionError::InvalidId { location, id: id.into() }
        } else if let Some(earlier) = self.ids.insert(id.into(), location.clone()) {
            SubmissionError::DuplicateId { location, id: id.into(), earlier }
        } else {
            return Ok(Some(id));
        };
        Err(Error::in_file(&self.directory, error))
    }
}

impl Sink for SubmissionWriter {
    /// Writes the next segment, which has one translation.
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        let ([translation], [result]) = (&row.translations[..], results) else {
            return Err(Error::in_file(&self.directory, SubmissionError::SeveralSystems(results.len())));
        };
        let needs_id = self.outputs.iter().any(|(task, _)| *task == Task::Critical);
        let id = if needs_id { self.validate_id(row)? } else { None };
        let (prefix, segment) = (&self.prefix, self.row_count);
        let number = |value: Option<f32>| value.map(|value| format!("{prefix}\t{segment}\t{value:.6}\n"));
        let words = |kind, spans: &Option<Vec<Span>>, text| {
            spans
                .as_ref()
                .map(|spans| format_word_lines(&format!("{prefix}\t{kind}\t{segment}"), spans, text))
        };
        for (task, output) in &mut self.outputs {
            let lines = match task {
                Task::Score => number(result.score),
                Task::NegatedScore => number(result.score.map(|score| -score)),
                Task::Hter => number(result.hter),
                Task::Critical => result.critical.map(|verdict| {
                    let id = id.map_or_else(|| segment.to_string(), String::from);
                    format!("{prefix}\t{id}\t{}\n", if verdict.is_bad { "ERR" } else { "NOT" })
                }),
                Task::MtWords => words("mt", &result.mt_words, Some(translation.as_str())),
                Task::Gaps => words("gap", &result.gaps, None),
                Task::SourceWords => words("source", &result.src_words, Some(&row.source)),
            };
            let missing = || output.create_error(SubmissionError::MissingEstimate(row.location.clone()));
            let lines = lines.ok_or_else(missing)?;
            output.write(lines.as_bytes())?;
        }
        self.row_count += 1;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Output::finish_all(self.outputs.iter_mut().map(|(_, output)| output))
    }
}

/// Gaps have no `text`.
fn format_word_lines(start: &str, spans: &[Span], text: Option<&str>) -> String {
    let mut lines = String::new();
    for (index, span) in spans.iter().enumerate() {
        let word = text.map_or("gap", |text| &text[span.bytes.clone()]).replace(is_cell_delimiter, "_");
        let _infallible =
            writeln!(lines, "{start}\t{index}\t{word}\t{}", classes::tag_name(span.verdict.is_bad));
    }
    lines
}

/// The format has no quoting.
fn is_cell_delimiter(c: char) -> bool {
    c.is_control() || c.is_whitespace() && c != ' '
}
