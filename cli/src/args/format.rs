//! The flags that select the output file and its format.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use mtqe_corpus::{Format, LocalizationFormat};

#[derive(clap::Args)]
pub struct FormatArgs {
    /// Write to this file, which is replaced only when complete; an interrupted job resumes when it is run again
    /// [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Output format [default: by the extension of -o; highlighted text on a terminal; else plain]
    #[arg(long, ignore_case = true)]
    pub format: Option<FormatName>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FormatName {
    Plain,
    Tsv,
    Csv,
    Jsonl,
    Comet,
    Metricx,
}

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Formatted(Format),
    Comet,
    MetricX,
    Terminal,
}

impl FormatArgs {
    pub fn selects_xliff(&self) -> bool {
        let format = self.output.as_deref().and_then(LocalizationFormat::from_path);
        self.format.is_none() && format == Some(LocalizationFormat::Xliff)
    }

    /// `prefers_comet` applies if neither `--format` nor the extension of `-o` selects a format.
    pub fn select_view(&self, prefers_comet: bool) -> Result<View> {
        let extension_format = || self.output.as_deref().map_or(Ok(Format::Plain), Format::from_path);
        Ok(match self.format {
            Some(FormatName::Plain) => View::Formatted(Format::Plain),
            Some(FormatName::Tsv) => View::Formatted(Format::Tsv),
            Some(FormatName::Csv) => View::Formatted(Format::Csv),
            Some(FormatName::Jsonl) => View::Formatted(Format::Jsonl),
            Some(FormatName::Comet) => View::Comet,
            Some(FormatName::Metricx) => View::MetricX,
            None => match extension_format()? {
                Format::Plain if prefers_comet => View::Comet,
                _ if self.output.is_none() && std::io::stdout().is_terminal() => View::Terminal,
                format => View::Formatted(format),
            },
        })
    }
}
