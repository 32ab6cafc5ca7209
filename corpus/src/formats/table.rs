//! Opens a table in any registered format, and converts its records to rows.

use std::collections::VecDeque;
use std::mem;
use std::path::Path;

use super::FORMATS;
use super::columns::ambiguity::{self, SampledColumn};
use super::columns::{ColumnKind, ColumnSpec, ResolvedColumns};
use super::record::Record;
use super::traits::{ReadRequest, RowReader};
use crate::error::quote_excerpt;
use crate::io::file_type::check_extension;
use crate::io::lines::LineReader;
use crate::{Error, ErrorKind, Field, Result, Row, SourceFormat, TableOptions, Value};

/// The records by whose cells an unknown column is judged.
const SAMPLE_RECORDS: usize = 40;
/// Bounds the time for a row of very many cells.
const MAX_SAMPLED_COLUMNS: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("{name:?} must be a string, but is {actual}")]
struct NotTextError {
    name: String,
    actual: String,
}

pub(crate) struct TableReader {
    /// The name of the file in messages.
    pub file: String,
    pub columns: ResolvedColumns,
    reader: Box<dyn RowReader>,
    /// Results of `reader` that were read ahead. Only the last can be the end, or an error without `malformed_bytes`.
    lookahead: VecDeque<Result<Option<Record>>>,
    /// The bytes of each malformed row that was read but not yet returned, if the input keeps such rows.
    malformed_bytes: VecDeque<Vec<u8>>,
}

impl TableReader {
    pub fn open(path: &Path, options: &TableOptions, column_specs: Vec<ColumnSpec>) -> Result<Self> {
        let mut lines = LineReader::open(path, options.encoding)?;
        lines.is_recovering = options.keeps_malformed_rows;
        Self::from_request(ReadRequest { path, lines, column_specs, no_header: options.no_header })
    }

    pub fn from_request(mut request: ReadRequest) -> Result<Self> {
        let (file, column_specs) = (request.lines.name.clone(), request.column_specs.clone());
        check_extension(request.path, true)?;
        for format in FORMATS {
            if (format.detect)(&mut request)? {
                let reader = (format.open)(request)?;
                let (columns, lookahead, malformed_bytes) = Default::default();
                let mut table = Self { file, columns, reader, lookahead, malformed_bytes };
                table.inspect_columns(&column_specs)?;
                return Ok(table);
            }
        }
        unreachable!("the last of FORMATS accepts any file")
    }

    pub fn source_format(&self) -> SourceFormat {
        self.reader.source_format()
    }

    pub fn is_headerless(&self) -> bool {
        self.reader.is_headerless()
    }

    pub fn next_record(&mut self) -> Result<Option<Record>> {
        self.lookahead.pop_front().unwrap_or_else(|| self.read_record())
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let result = self.reader.read_record();
        if result.as_ref().is_err_and(Error::is_malformed_row) {
            self.malformed_bytes.extend(self.reader.take_malformed_bytes());
        }
        result
    }

    /// Reads ahead until `count` records are buffered, or the file ends.
    fn fill_lookahead(&mut self, count: usize) {
        loop {
            let (record_count, malformed_count) = (self.iter_lookahead().count(), self.malformed_bytes.len());
            let has_ended = self.lookahead.len() > record_count + malformed_count;
            if has_ended || record_count >= count || malformed_count >= SAMPLE_RECORDS {
                return;
            }
            let result = self.read_record();
            self.lookahead.push_back(result);
        }
    }

    fn iter_lookahead(&self) -> impl Iterator<Item = &Record> {
        self.lookahead.iter().flatten().flatten()
    }

    /// Notes which columns were resolved, and rejects the table if others are as plausible.
    fn inspect_columns(&mut self, specs: &[ColumnSpec]) -> Result<()> {
        self.columns.selection = self.reader.describe_selection();
        self.fill_lookahead(1);
        let Some(first) = self.iter_lookahead().next() else { return Ok(()) };
        let describe = |(spec, &index): (&ColumnSpec, &usize)| {
            (spec.kind.display_name(), first.fields[index].name.to_string(), index)
        };
        self.columns.columns = specs.iter().zip(&first.positions).map(describe).collect();
        self.columns.is_headerless = self.is_headerless();
        if self.is_headerless() || specs[0].kind != ColumnKind::Source {
            return Ok(());
        }
        // A pipe is waited on for more rows only if the first one leaves a doubt.
        let Some((resolved, others)) = self.sample_columns() else { return Ok(()) };
        let is_certain = ambiguity::is_certain_source(&specs[0], &resolved)
            && ambiguity::is_certain_translation(&specs[1], resolved[1].name);
        let may_be_text = |other: &SampledColumn| {
            other.cells[0].is_empty() || ambiguity::is_natural_language(other.cells[0])
        };
        if is_certain || !others.iter().any(may_be_text) {
            return Ok(());
        }
        self.fill_lookahead(SAMPLE_RECORDS);
        let result = self
            .sample_columns()
            .map_or(Ok(()), |(resolved, others)| ambiguity::check_text_columns(specs, &resolved, &others));
        result.map_err(|error| Error::in_file(&self.file, error))
    }

    /// Returns the source and the translation in the lookahead, and the text columns whose role is unknown.
    fn sample_columns(&self) -> Option<([SampledColumn<'_>; 2], Vec<SampledColumn<'_>>)> {
        let first = self.iter_lookahead().next()?;
        let sample = |name| SampledColumn {
            name,
            cells: self.iter_lookahead().map(|record| record.get_text_by_name(name)).collect(),
        };
        let is_candidate = |&(index, field): &(usize, &Field)| {
            let may_be_text = matches!(field.value, Value::Text(_)) || field.value.as_text().is_empty();
            may_be_text && !first.positions.contains(&index) && ambiguity::has_unknown_role(&field.name)
        };
        let others = first.fields.iter().enumerate().filter(is_candidate).take(MAX_SAMPLED_COLUMNS);
        Some((
            [0, 1].map(|index| sample(first.get_column_name(index))),
            others.map(|(_, field)| sample(&field.name)).collect(),
        ))
    }

    /// The requested columns after the second are references.
    pub fn next_row(&mut self) -> Result<Option<Row>> {
        self.next_record()?.map(|mut record| self.take_row(&mut record)).transpose()
    }

    /// As [`next_row`](Self::next_row), but returns a row that cannot be parsed as a [`Row::malformed`].
    pub fn next_row_or_malformed(&mut self) -> Result<Option<Row>> {
        match self.next_record() {
            Ok(record) => Ok(record.map(|mut record| {
                self.take_row(&mut record)
                    .unwrap_or_else(|error| Row::from_error(&error, vec![record.raw_text.into_bytes()]))
            })),
            Err(error) => match self.malformed_bytes.pop_front() {
                Some(bytes) => Ok(Some(Row::from_error(&error, vec![bytes]))),
                None => Err(error),
            },
        }
    }

    fn take_row(&self, record: &mut Record) -> Result<Row> {
        let (source, translation) = self.take_texts(record)?;
        let reference_indices = 2..record.positions.len();
        let read_reference = |column_index: usize| {
            let passthrough = record.fields[record.positions[column_index]].value.clone();
            self.replace_text(record, column_index, passthrough)
        };
        let references = reference_indices.map(read_reference).collect::<Result<_>>()?;
        record.fields.truncate(record.fields.len() - record.nested_count);
        let (location, fields) = (record.location.clone(), mem::take(&mut record.fields));
        let (translations, raw_texts) = (vec![translation], vec![mem::take(&mut record.raw_text)]);
        let (check_options, unit_digest) = (record.check_options.take(), record.unit_digest);
        Ok(Row {
            references,
            raw_texts,
            location,
            fields,
            check_options,
            unit_digest,
            ..Row::new(source, translations, 0)
        })
    }

    /// Takes the source and the translation, which are the first two requested columns.
    pub fn take_texts(&self, record: &mut Record) -> Result<(String, String)> {
        Ok((self.replace_text(record, 0, Value::Source)?, self.replace_text(record, 1, Value::Translation)?))
    }

    fn replace_text(&self, record: &mut Record, column_index: usize, replacement: Value) -> Result<String> {
        let field = &mut record.fields[record.positions[column_index]];
        match mem::replace(&mut field.value, replacement) {
            Value::Text(text) => Ok(text),
            other => {
                let actual =
                    if other.as_text().is_empty() { "null".into() } else { quote_excerpt(other.as_text()) };
                let error = NotTextError { name: field.name.to_string(), actual };
                Err(Error::at(&self.file, &record.location, ErrorKind::Row(error.into())))
            }
        }
    }
}
