//! Writing estimates beside the rows that they belong to.

mod comet;
pub(crate) mod error_spans;
mod fields;
pub(crate) mod formatter;
mod issues;
pub(crate) mod json;
pub(crate) mod parallel;
pub(crate) mod typed;

use std::path::PathBuf;

pub use comet::{CometJsonWriter, CometWriter};
pub(crate) use fields::{FILE_FIELD, find_result_columns, is_result_header, is_result_name};
pub(crate) use formatter::Formatter;
use formatter::field_names;
pub use issues::parse_issues;
use mtqe_estimate::{Estimate, Fields};
use rayon::ThreadPool;
use typed::RecordWriter;

use crate::formats::results::parallel::format_rows;

use crate::{ErrorKind, Format, Output, Result, Row, ScoredRow, Sink, SourceFormat};

/// Writes rows with their estimates.
pub struct ResultWriter {
    output: Output,
    format: Format,
    formatter: Formatter,
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    source_format: Option<SourceFormat>,
    /// For a binary format, once it is started.
    record_writer: Option<Box<dyn RecordWriter>>,
}

impl ResultWriter {
    /// `translation_files` are named in the records if there are several.
    pub fn new(output: Output, format: Format, translation_files: &[PathBuf], fields: Fields) -> Self {
        let formatter = Formatter::new(format, translation_files, fields);
        Self { output, format, formatter, source_format: None, record_writer: None }
    }

    /// Keeps the column types of a Parquet input in a Parquet output. All rows must come from that input.
    pub fn with_source_format(self, source_format: &SourceFormat) -> Self {
        Self { source_format: Some(source_format.clone()), ..self }
    }

    fn is_binary(&self) -> bool {
        matches!(self.format, Format::Parquet | Format::Xlsx)
    }

    fn take_record_writer(&mut self) -> Result<Box<dyn RecordWriter>> {
        match (self.record_writer.take(), self.format) {
            (Some(writer), _) => Ok(writer),
            #[cfg(feature = "parquet")]
            (None, Format::Parquet) => super::binary::parquet::create_record_writer(
                &mut self.formatter,
                self.source_format.as_ref(),
                &self.output,
            ),
            #[cfg(feature = "xlsx")]
            (None, Format::Xlsx) => super::binary::xlsx::create_record_writer(&self.formatter, &self.output),
            (None, format) => {
                let extension = if format == Format::Xlsx { "xlsx" } else { "parquet" };
                Err(self.output.create_error(ErrorKind::OutputFormat(extension.into())))
            }
        }
    }

    fn write_typed_records(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        // A row without translations still names the columns.
        self.formatter.assign_output_names(field_names(row));
        let writer = self.take_record_writer()?;
        let writer = self.record_writer.insert(writer);
        results.iter().enumerate().try_for_each(|(index, result)| {
            writer.write_record(
                row,
                &self.formatter.create_typed_record(row, index, result),
                &mut self.output,
            )
        })
    }

    /// Writes only the fields of each row.
    pub fn without_estimates(output: Output, format: Format) -> Self {
        Self {
            formatter: Formatter::without_estimates(format),
            ..Self::new(output, format, &[], Fields::default())
        }
    }

    /// Completes the content, for a caller that finishes the [`output`](Self::output) itself.
    pub fn write_footer(&mut self) -> Result<()> {
        let is_header_pending =
            if self.is_binary() { self.record_writer.is_none() } else { self.formatter.is_header_pending() };
        if is_header_pending {
            // A table with no rows still has a header.
            self.write(&Row::new(String::new(), Vec::new(), 0), &[])?;
        }
        self.record_writer.take().map_or(Ok(()), |mut writer| writer.write_footer(&mut self.output))
    }

    /// For [`Output::finish_all`].
    pub fn output(&mut self) -> &mut Output {
        &mut self.output
    }
}

impl Sink for ResultWriter {
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        if self.is_binary() {
            return self.write_typed_records(row, results);
        }
        let text =
            self.formatter.format_row(row, results).map_err(|cause| self.output.create_error(cause))?;
        self.output.write(text.as_bytes())
    }

    fn write_all(&mut self, rows: &[ScoredRow], pool: Option<&ThreadPool>) -> Result<()> {
        if self.is_binary() {
            return rows.iter().try_for_each(|(row, results)| self.write_typed_records(row, results));
        }
        for rows in rows.chunk_by(|(left, _), (right, _)| field_names(left).eq(field_names(right))) {
            let mut header = String::new();
            self.formatter
                .select_fields(&mut header, rows[0].0)
                .map_err(|cause| self.output.create_error(cause))?;
            self.output.write(header.as_bytes())?;
            let formatter = &self.formatter;
            let texts =
                format_rows(rows, pool, |text, (row, results)| formatter.append_row(text, row, results));
            texts.iter().try_for_each(|text| self.output.write(text.as_bytes()))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.write_footer()?;
        self.output.finish()
    }
}
