//! Files of one language each, matched by key or by time.

mod android;
mod catalog;
mod file;
mod file_set;
mod filter;
mod i18next;
mod json;
mod matching;
mod properties;
mod subtitles;

use std::path::Path;
use std::sync::Arc;

use file::MonolingualFile;
use file_set::FileSet;
use filter::CatalogWriter;

use super::error::LocalizationError;
use super::origin::Origin;
use crate::io::paths::{describe_input, is_stream};
use crate::{
    AlignedOptions, Encoding, Error, Format, LocalizationFormat, Result, Row, SourceFormat, UnscoredUnit,
};

/// The messages of one monolingual file, for deciding which file it is paired with.
#[derive(Default)]
pub struct MessageList {
    /// As the file or its directory declares it.
    pub language: Option<String>,
    /// Each key with its text.
    pub messages: Vec<(String, String)>,
}

impl MessageList {
    /// It is empty unless `path` has the extension of a monolingual format.
    pub fn read(path: &Path, encoding: Encoding) -> Result<Self> {
        let Some(format) = LocalizationFormat::from_path(path).filter(|format| !format.is_bilingual()) else {
            return Ok(Self::default());
        };
        let catalog = MonolingualFile::load(path, format, encoding)?.catalog;
        let messages = catalog.entries.into_iter().map(|entry| (entry.key, entry.content.text)).collect();
        Ok(Self { language: catalog.language, messages })
    }
}

pub(crate) struct MonolingualReader {
    file_set: Arc<FileSet>,
    next_row_index: usize,
}

impl MonolingualReader {
    /// `paths` are the source, the translations and any references. Returns `None` if they are line-aligned text.
    pub fn open(paths: &[&Path], options: &AlignedOptions) -> Result<Option<Self>> {
        let known = paths.iter().find_map(|&path| Some((path, LocalizationFormat::from_path(path)?)));
        let Some((known_path, known_format)) = known.filter(|_| paths.len() > 1 + options.references.len())
        else {
            return Ok(None);
        };
        let create_error = |path, error| Error::in_file(&describe_input(path), error);
        if known_format.is_bilingual() {
            return Err(create_error(known_path, LocalizationError::NeedsNoPair(known_format)));
        }
        if options.lines_per_source() > 1 {
            return Err(create_error(known_path, LocalizationError::Candidates(known_format)));
        }
        let load_file = |&path| {
            // A pipe has no extension.
            let format = LocalizationFormat::from_path(path).or(is_stream(path).then_some(known_format));
            match format
                .filter(|&format| !format.is_bilingual() && is_timed(format) == is_timed(known_format))
            {
                Some(format) => MonolingualFile::load(path, format, options.encoding),
                None => {
                    let error = LocalizationError::MixedFormats {
                        other: describe_input(known_path),
                        format: known_format,
                    };
                    Err(create_error(path, error))
                }
            }
        };
        let files = paths.iter().map(load_file).collect::<Result<_>>()?;
        Ok(Some(Self {
            file_set: Arc::new(FileSet::new(files, is_timed(known_format), options)?),
            next_row_index: 0,
        }))
    }

    pub fn unscored_units(&self) -> impl Iterator<Item = UnscoredUnit> {
        self.file_set.unscored_units.iter().cloned()
    }

    pub fn source_format(&self) -> SourceFormat {
        let (file_set, origin) = (self.file_set.clone(), Origin::new(None));
        self.unscored_units().for_each(|unit| origin.add_unscored_unit(unit));
        SourceFormat {
            localization: Some(origin),
            ..SourceFormat::new(Some(Format::Plain), move |output, index| {
                Ok(Box::new(CatalogWriter::new(file_set.clone(), index, output)?))
            })
        }
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        let row_index = self.next_row_index;
        self.next_row_index += 1;
        (row_index < self.file_set.rows.len()).then(|| self.file_set.build_row(row_index)).transpose()
    }
}

fn is_timed(format: LocalizationFormat) -> bool {
    matches!(format, LocalizationFormat::Srt | LocalizationFormat::WebVtt)
}
