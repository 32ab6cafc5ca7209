//! The two outputs of `comet-score`.

use std::fmt::Write;
use std::path::PathBuf;

use mtqe_estimate::{ErrorSpan, Estimate};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::error_spans::list_comet_errors;
use super::json::to_json_string;
use crate::io::spill_file::SpillFile;
use crate::row::get_reference_name;
use crate::{Output, Result, Row, Sink};

/// A line for each segment and system, and then each system's mean.
pub struct CometWriter {
    output: Output,
    /// Each system's name, and the sum of its scores.
    systems: Vec<(String, f64)>,
    only_systems: bool,
    row_count: u64,
}

impl CometWriter {
    /// `systems` are the files of a row's translations.
    pub fn new(output: Output, systems: &[PathBuf], only_systems: bool) -> Self {
        let systems = systems.iter().map(|path| (path.display().to_string(), 0.0)).collect();
        Self { output, systems, only_systems, row_count: 0 }
    }
}

impl Sink for CometWriter {
    fn write(&mut self, _: &Row, results: &[Estimate]) -> Result<()> {
        for ((name, sum), result) in self.systems.iter_mut().zip(results) {
            *sum += f64::from(result.main());
            if !self.only_systems {
                let line = format!("{name}\tSegment {}\tscore: {:.4}\n", self.row_count, result.main());
                self.output.write(line.as_bytes())?;
            }
        }
        self.row_count += 1;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        // The mean of zero rows is undefined.
        for (name, sum) in self.systems.iter().filter(|_| self.row_count > 0) {
            self.output.write(format!("{name}\tscore: {:.4}\n", sum / self.row_count as f64).as_bytes())?;
        }
        self.output.finish()
    }
}

/// `{FILE: [{"src", "mt", "ref", "COMET", "errors"}]}`, formatted as Python's `json.dump` does. Each system's list is buffered in
/// a spill file.
pub struct CometJsonWriter {
    output: Output,
    /// Each system's index in a row's translations, its name and its list.
    systems: Vec<(usize, String, SpillFile)>,
    has_rows: bool,
}

impl CometJsonWriter {
    pub fn new(output: Output, systems: &[PathBuf]) -> Result<Self> {
        // JSON object keys must be unique.
        let distinct = systems.iter().enumerate().filter(|(index, path)| {
            !systems[..*index].iter().any(|earlier| earlier.as_os_str() == path.as_os_str())
        });
        let system = |(index, path): (usize, &PathBuf)| {
            Ok((index, path.display().to_string(), SpillFile::create_beside(&output)?))
        };
        Ok(Self { systems: distinct.map(system).collect::<Result<_>>()?, output, has_rows: false })
    }
}

/// Indented as a value of a row. The offsets index the trimmed `translation`, as it is written.
fn format_errors(spans: &[ErrorSpan], translation: &str) -> String {
    let (trimmed, indent) = (translation.trim(), translation.len() - translation.trim_start().len());
    let shift = |offset: usize| offset.saturating_sub(indent).min(trimmed.len());
    let shift_span = |span: &ErrorSpan| ErrorSpan {
        bytes: shift(span.bytes.start)..shift(span.bytes.end),
        ..span.clone()
    };
    let errors = list_comet_errors(&Vec::from_iter(spans.iter().map(shift_span)), trimmed);
    let mut serializer = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
    errors.serialize(&mut serializer).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&serializer.into_inner()).replace('\n', "\n            ")
}

impl Sink for CometJsonWriter {
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        for (index, _, list) in &mut self.systems {
            let mut object = format!("{}\n        {{\n", if self.has_rows { "," } else { "" });
            let (translation, result) = (&row.translations[*index], &results[*index]);
            let references =
                row.references.iter().enumerate().map(|(index, text)| (get_reference_name(index), text));
            for (key, text) in
                [("src".into(), &row.source), ("mt".into(), translation)].into_iter().chain(references)
            {
                let _infallible = writeln!(object, "            \"{key}\": {},", to_json_string(text.trim()));
            }
            let score = serde_json::Value::from(f64::from(result.main()));
            let _infallible = write!(object, "            \"COMET\": {score}");
            if let Some(spans) = result.error_spans.as_deref().filter(|spans| !spans.is_empty()) {
                object += &format!(",\n            \"errors\": {}", format_errors(spans, translation));
            }
            object += "\n        }";
            list.write(object.as_bytes())?;
        }
        self.has_rows = true;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        for (index, name, list) in &mut self.systems {
            let before = if *index == 0 { '{' } else { ',' };
            self.output.write(format!("{before}\n    {}: [", to_json_string(name)).as_bytes())?;
            list.open_reader()?.copy_to(&mut self.output)?;
            self.output.write(if self.has_rows { b"\n    ]" } else { b"]" })?;
        }
        self.output.write(b"\n}")?;
        self.output.finish()
    }
}
