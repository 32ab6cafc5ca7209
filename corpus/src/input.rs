use std::path::{Path, PathBuf};

use crate::formats::aligned::AlignedReader;
use crate::formats::localization::bilingual;
use crate::formats::localization::monolingual::MonolingualReader;
use crate::formats::table::TableReader;

use crate::io::paths;
use crate::{
    AlignedOptions, Encoding, Error, ErrorKind, Format, Location, ResolvedColumns, Result, Row, SourceFormat,
    TableOptions, UnscoredUnit,
};

/// Where rows come from. The path `-` is standard input.
#[derive(Debug, Clone)]
pub enum Input {
    /// A source file and its translations, a sentence a line, or else monolingual localization files.
    Aligned { source: PathBuf, translations: Vec<PathBuf>, options: AlignedOptions },
    /// One file in a format that is detected by content: TSV, CSV, JSONL or a bilingual localization file.
    Table { path: PathBuf, options: TableOptions },
}

impl Input {
    /// Sentences and one translation of each.
    pub fn from_parallel_files(source: &Path, target: &Path, encoding: Encoding) -> Self {
        let options = AlignedOptions { encoding, ..AlignedOptions::default() };
        Self::Aligned { source: source.into(), translations: vec![target.into()], options }
    }

    /// Opens the files and streams their rows.
    pub fn read_rows(&self) -> Result<Rows> {
        paths::check_single_stdin(self.paths().into_iter())?;
        let paths = self.paths().into_iter().map(PathBuf::from).collect();
        Ok(match self {
            Self::Aligned { source, translations, options } => {
                if let Some(mut files) = MonolingualReader::open(&self.paths(), options)? {
                    return Ok(Rows::new(paths, files.source_format(), move || files.next_row()));
                }
                let mut files = AlignedReader::open(source, translations, options)?;
                let source_format = SourceFormat::for_lines(Some(Format::Plain), None, files.peek_styles());
                Rows::new(paths, source_format, move || files.next_row())
            }
            Self::Table { path, options } => {
                let mut table = TableReader::open(path, options, options.scoring_columns())?;
                let columns = Some(table.columns.clone());
                let next_row = if options.keeps_malformed_rows {
                    TableReader::next_row_or_malformed
                } else {
                    TableReader::next_row
                };
                Rows { columns, ..Rows::new(paths, table.source_format(), move || next_row(&mut table)) }
            }
        })
    }

    /// Reads the files again, and visits the units of a localization file that are not rows. Other formats have none.
    pub fn read_unscored_units(&self, visit: impl FnMut(UnscoredUnit)) -> Result<()> {
        match self {
            Self::Aligned { options, .. } => {
                let files = MonolingualReader::open(&self.paths(), options)?;
                files.iter().flat_map(MonolingualReader::unscored_units).for_each(visit);
                Ok(())
            }
            Self::Table { path, options } => bilingual::read_unscored_units(path, options, visit),
        }
    }

    /// Makes a row of a text table or of line-aligned files that cannot be parsed a [`Row::malformed`], in place of an
    /// error that ends the rows.
    pub fn keep_malformed_rows(&mut self) {
        match self {
            Self::Aligned { options, .. } => options.keeps_malformed_rows = true,
            Self::Table { options, .. } => options.keeps_malformed_rows = true,
        }
    }

    /// Whether any input is not seekable, such as a pipe.
    pub fn is_read_once(&self) -> bool {
        self.paths().into_iter().any(paths::is_stream)
    }

    /// Reads all rows to count them and to report input errors before any scoring. Returns `None`, having read nothing,
    /// if an input can be read only once.
    pub fn count_rows(&self) -> Result<Option<u64>> {
        if self.is_read_once() {
            return Ok(None);
        }
        self.read_rows()?.try_fold(0, |count, row| row.map(|_| count + 1)).map(Some)
    }

    /// Every file that is read: the table, or the source, the translations and the references.
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Aligned { source, translations, options } => [source]
                .into_iter()
                .chain(translations)
                .chain(&options.references)
                .map(PathBuf::as_path)
                .collect(),
            Self::Table { path, .. } => vec![path],
        }
    }

    /// The line-aligned translation files, for [`ResultWriter::new`](crate::ResultWriter::new).
    pub fn translation_files(&self) -> &[PathBuf] {
        match self {
            Self::Aligned { translations, .. } => translations,
            Self::Table { .. } => &[],
        }
    }

    /// The files that hold the translations: the line-aligned ones, or the table.
    pub fn system_files(&self) -> &[PathBuf] {
        match self {
            Self::Aligned { translations, .. } => translations,
            Self::Table { path, .. } => std::slice::from_ref(path),
        }
    }

    /// The file and the location of one of a row's translations.
    pub fn locate_translation(&self, row: &Row, translation: usize) -> (String, Location) {
        match self {
            Self::Aligned { translations, .. } if let Location::Unit { id, .. } = &row.location => {
                let location = Location::Unit { id: id.clone(), line: row.translation_lines[translation] };
                (paths::describe_input(&translations[translation]), location)
            }
            Self::Aligned { translations, options, .. } => {
                let lines_per_source = options.lines_per_source();
                let line = (row.location.number() - 1) * lines_per_source as u64
                    + (translation % lines_per_source) as u64
                    + 1;
                (paths::describe_input(&translations[translation / lines_per_source]), line.into())
            }
            Self::Table { path, .. } => (paths::describe_input(path), row.location.clone()),
        }
    }

    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Aligned { options, .. } => options.encoding,
            Self::Table { options, .. } => options.encoding,
        }
    }
}

/// The rows of an [`Input`], in order. It ends after its first error.
pub struct Rows {
    /// As [`Input::paths`].
    pub(crate) paths: Vec<PathBuf>,
    pub source_format: SourceFormat,
    /// `Some` if the rows come straight from a table.
    pub columns: Option<ResolvedColumns>,
    reader: Option<Box<dyn FnMut() -> Result<Option<Row>> + Send>>,
}

impl Rows {
    pub(crate) fn new(
        paths: Vec<PathBuf>,
        source_format: SourceFormat,
        next_row: impl FnMut() -> Result<Option<Row>> + Send + 'static,
    ) -> Self {
        Self { paths, source_format, columns: None, reader: Some(Box::new(next_row)) }
    }

    /// Adds an error at the end unless there are `expected` rows, as [`Input::count_rows`] found earlier.
    pub fn expect_row_count(mut self, expected: u64) -> Self {
        let mut actual = 0;
        let columns = self.columns.take();
        let rows = Self::new(self.paths.clone(), self.source_format.clone(), move || {
            let row = self.next().transpose()?;
            actual += u64::from(row.is_some());
            if row.is_none() && actual != expected {
                let file = paths::describe_input(&self.paths[0]);
                return Err(Error::in_file(&file, ErrorKind::RowCountChanged { expected, actual }));
            }
            Ok(row)
        });
        Self { columns, ..rows }
    }

    /// Returns a chunk for parallel processing, bounded in rows and bytes. An error stays at its index in the chunk, so
    /// that the reported error does not depend on timing.
    pub fn next_chunk(&mut self) -> Option<Vec<Result<Row>>> {
        const MAX_ROWS: usize = 4096;
        const MAX_BYTES: usize = 4 << 20;
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        while chunk.len() < MAX_ROWS && bytes < MAX_BYTES {
            let Some(row) = self.next() else { break };
            if let Ok(row) = &row {
                bytes += row.source.len() + row.translations.iter().map(String::len).sum::<usize>();
                bytes += row.malformed.iter().flat_map(|row| &row.raw_parts).map(Vec::len).sum::<usize>();
            }
            chunk.push(row);
        }
        (!chunk.is_empty()).then_some(chunk)
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let row = self.reader.as_mut()?();
        if !matches!(row, Ok(Some(_))) {
            self.reader = None;
        }
        row.transpose()
    }
}
