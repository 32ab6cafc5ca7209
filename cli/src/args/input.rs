//! The flags that select the input.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ArgGroup;
use mtqe_corpus::{AlignedOptions, Amts, Encoding, Input, TableOptions};
use mtqe_engine::CheckOptions;
use mtqe_pipeline::{JobInput, Observer};

#[derive(clap::Args)]
pub struct EncodingArg {
    /// Encoding of input files without a byte-order mark, such as windows-1252 or shift_jis [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
}

impl EncodingArg {
    pub fn get_or_default(&self) -> Encoding {
        self.encoding.unwrap_or_default()
    }
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("input").required(true).args(["file", "source"]))]
pub struct InputArgs {
    /// Table of sources and translations (TSV, CSV, JSONL, Parquet or xlsx), an XLIFF, TMX or PO file, or - for
    /// standard input
    #[arg(conflicts_with_all = ["translations", "references"])]
    file: Option<PathBuf>,
    /// File of source sentences, one per line; or a .json, .arb, .xml (Android), .properties, .srt or .vtt file
    #[arg(short, long, alias = "sources", value_name = "SRC", requires = "translations")]
    source: Option<PathBuf>,
    /// Files of translations, matched with -s by line, key or time; one file for each system
    #[arg(short, long, value_name = "MT", num_args = 1.., requires = "source")]
    translations: Vec<PathBuf>,
    /// Files of reference translations, line-aligned with -s, for a model that reads one; several give the mean score
    #[arg(short, long = "reference", alias = "references", value_name = "REF", num_args = 1..)]
    references: Vec<PathBuf>,
    /// Source column of the table, by name or number from 1 [default: detected from the header]
    #[arg(long, value_name = "COLUMN", conflicts_with = "source")]
    src_column: Option<String>,
    /// Translation column of the table, by name or number from 1 [default: detected from the header]
    #[arg(long, value_name = "COLUMN", conflicts_with = "source")]
    mt_column: Option<String>,
    /// Reference column of the table, by name or number from 1; may be repeated [default: detected from the header,
    /// if the model requires one]
    #[arg(long, value_name = "COLUMN", conflicts_with = "source")]
    ref_column: Vec<String>,
    /// Read the first line of the table as a row, not as a header
    #[arg(long, conflicts_with = "source")]
    no_header: bool,
    #[command(flatten)]
    encoding: EncodingArg,
    /// Files of additional machine translations, line-aligned with the sources, for a model that reads them
    #[arg(long, value_name = "FILE", num_args = 1..)]
    amt: Vec<PathBuf>,
    /// Shell command that produces additional machine translations: it reads sources and writes translations, one per
    /// line; may be repeated
    #[arg(long, value_name = "CMD")]
    amt_command: Vec<String>,
}

impl InputArgs {
    /// The number of `-t` files, which is 0 for a table.
    pub fn translation_file_count(&self) -> usize {
        self.translations.len()
    }

    /// `candidates` is the number of lines per source in each translation file, if not 1.
    pub fn to_job_input<'a>(
        &self,
        candidates: Option<NonZeroUsize>,
        checks: CheckOptions,
        observer: &'a dyn Observer,
    ) -> JobInput<'a> {
        let encoding = self.encoding.get_or_default();
        let input = match &self.source {
            Some(source) => Input::Aligned {
                source: source.clone(),
                translations: self.translations.clone(),
                options: AlignedOptions {
                    references: self.references.clone(),
                    candidates,
                    encoding,
                    ..AlignedOptions::default()
                },
            },
            None => Input::Table {
                path: self.file.clone().expect("clap requires one kind of input"),
                options: TableOptions {
                    source: self.src_column.clone(),
                    translation: self.mt_column.clone(),
                    references: self.ref_column.clone(),
                    no_header: self.no_header,
                    src_lang: checks.src_lang.clone(),
                    tgt_lang: checks.tgt_lang.clone(),
                    encoding,
                    ..TableOptions::default()
                },
            },
        };
        JobInput {
            input,
            amts: Amts { files: self.amt.clone(), commands: self.amt_command.clone(), encoding },
            checks,
            observer,
        }
    }
}
