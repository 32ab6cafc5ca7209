//! Line-aligned files: line N of each belongs to row N.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::io::file_type::check_extension;
use crate::io::lines::{LineReader, TextStyle};
use crate::io::paths;
use crate::{Encoding, Error, ErrorKind, Result, Row};

#[derive(Debug, thiserror::Error)]
#[error("has {count} lines, but needs {lines_per_source} for each of the {other_count} in {other}")]
struct CandidateCountError {
    count: u64,
    lines_per_source: usize,
    other: String,
    other_count: u64,
}

/// How to read line-aligned files.
#[derive(Debug, Clone, Default)]
pub struct AlignedOptions {
    /// Human translations, each with one line per source.
    pub references: Vec<PathBuf>,
    /// Consecutive lines per source in a translation file. `None` means 1.
    pub candidates: Option<NonZeroUsize>,
    pub encoding: Encoding,
    /// See [`Input::keep_malformed_rows`](crate::Input::keep_malformed_rows).
    pub keeps_malformed_rows: bool,
    /// Whether monolingual files without a common key have only missing and extra keys, in place of an error.
    pub allows_disjoint_keys: bool,
}

impl AlignedOptions {
    pub(crate) fn lines_per_source(&self) -> usize {
        self.candidates.map_or(1, usize::from)
    }
}

/// Reads line-aligned text, which must have the `row_count` lines of `reference_path`.
pub fn load_lines(
    path: &Path,
    encoding: Encoding,
    row_count: usize,
    reference_path: &Path,
) -> Result<Vec<String>> {
    let mut file = LineReader::open(path, encoding)?;
    let lines = file.read_numbered_lines()?;
    if lines.len() != row_count {
        return Err(line_count_error(&file.name, lines.len() as u64, reference_path, row_count as u64));
    }
    Ok(lines.into_iter().map(|(_, text)| text).collect())
}

pub(crate) fn line_count_error(file: &str, count: u64, reference_path: &Path, row_count: u64) -> Error {
    let other = paths::describe_input(reference_path);
    Error::in_file(file, ErrorKind::UnequalCounts { unit: "lines", count, other, other_count: row_count })
}

pub(crate) struct AlignedReader {
    source: LineReader,
    translations: Vec<LineReader>,
    references: Vec<LineReader>,
    candidates: usize,
}

impl AlignedReader {
    pub fn open(source: &Path, translations: &[PathBuf], options: &AlignedOptions) -> Result<Self> {
        [source]
            .into_iter()
            .chain(translations.iter().map(PathBuf::as_path))
            .try_for_each(|path| check_extension(path, false))?;
        let open = |path: &PathBuf| LineReader::open(path, options.encoding);
        let mut reader = Self {
            source: LineReader::open(source, options.encoding)?,
            translations: translations.iter().map(open).collect::<Result<_>>()?,
            references: options.references.iter().map(open).collect::<Result<_>>()?,
            candidates: options.lines_per_source(),
        };
        reader.iter_files().for_each(|file| file.is_recovering = options.keeps_malformed_rows);
        Ok(reader)
    }

    /// In the order of [`Input::paths`](crate::Input::paths).
    fn iter_files(&mut self) -> impl Iterator<Item = &mut LineReader> {
        [&mut self.source].into_iter().chain(&mut self.translations).chain(&mut self.references)
    }

    /// One for each of [`Input::paths`](crate::Input::paths).
    pub fn peek_styles(&mut self) -> Vec<TextStyle> {
        self.iter_files().map(LineReader::peek_style).collect()
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        self.iter_files().for_each(LineReader::start_row);
        let mut encoding_error = None;
        let source_line = self.source.next_line_lossy(&mut encoding_error)?;
        let mut texts = Vec::with_capacity(self.translations.len() + 1);
        let mut raw_texts = Vec::with_capacity(self.translations.len() + 2);
        raw_texts.extend(source_line.as_ref().map(|line| line.raw.clone()));
        let translation_files = self.translations.iter_mut().map(|file| (file, self.candidates));
        for (file, lines_per_source) in
            translation_files.chain(self.references.iter_mut().map(|file| (file, 1)))
        {
            let mut raw_text = String::new();
            for _ in 0..if source_line.is_some() { lines_per_source } else { 1 } {
                let line = file.next_line_lossy(&mut encoding_error)?;
                if line.is_some() != source_line.is_some() {
                    return Err(alignment_error(file, &mut self.source, lines_per_source)?);
                }
                if let Some(line) = line {
                    raw_text += &line.raw;
                    texts.push(line.into_text());
                }
            }
            raw_texts.push(raw_text);
        }
        if let Some(error) = encoding_error {
            let raw_parts = self.iter_files().map(|file| file.take_row_bytes().unwrap_or_default());
            return Ok(Some(Row::from_error(&error, raw_parts.collect())));
        }
        Ok(source_line.map(|line| {
            let (number, references) = (line.number, texts.split_off(texts.len() - self.references.len()));
            Row { raw_texts, ..Row::new(line.into_text(), texts, number).with_references(references) }
        }))
    }
}

/// Builds the error for a `file` that does not have `lines_per_source` lines per line of `source`.
fn alignment_error(file: &mut LineReader, source: &mut LineReader, lines_per_source: usize) -> Result<Error> {
    let (count, other, other_count) = (file.count_lines()?, source.name.clone(), source.count_lines()?);
    let kind = match lines_per_source {
        1 => ErrorKind::UnequalCounts { unit: "lines", count, other, other_count },
        _ => ErrorKind::Row(CandidateCountError { count, lines_per_source, other, other_count }.into()),
    };
    Ok(Error::in_file(&file.name, kind))
}
