//! Scoring every row.

use std::path::{Path, PathBuf};

use mtqe_corpus::{
    CometJsonWriter, CometWriter, Format, MetricXWriter, Output, ResultWriter, Sink, Submission,
    SubmissionWriter, XliffAnnotator,
};
use mtqe_engine::{Detail, ReferenceUse, Scorer};

use crate::error::{ArgumentError, Result};
use crate::job::{Job, JobInput};

/// Where the estimates go. A `path` of `None` is standard output.
pub enum ScoreDestination {
    Records {
        path: Option<PathBuf>,
        format: Format,
    },
    /// The text that `comet-score` prints.
    Comet {
        path: Option<PathBuf>,
        only_system_means: bool,
    },
    /// The JSON lines of MetricX's `predict.py`. As there, a reference is required unless `is_reference_free`.
    MetricX {
        path: Option<PathBuf>,
        is_reference_free: bool,
    },
    /// A copy of the input, which must be XLIFF, with ITS annotations.
    Xliff {
        path: Option<PathBuf>,
    },
    /// The files of a WMT submission.
    Submission {
        directory: PathBuf,
        language_pair: String,
        method: String,
    },
    Sink(Box<dyn Sink>),
}

pub struct ScoreJob<'a> {
    job: Job<'a>,
    destination: ScoreDestination,
    output: Output,
    comet_json_output: Option<Output>,
}

impl<'a> ScoreJob<'a> {
    /// `comet_json_path` is a second output, in the layout of `comet-score --to_json`.
    pub fn new(
        job_input: JobInput<'a>,
        destination: ScoreDestination,
        comet_json_path: Option<&Path>,
    ) -> Result<Self> {
        let file_count = job_input.input.translation_files().len();
        let path = match &destination {
            ScoreDestination::Records { path, .. }
            | ScoreDestination::Comet { path, .. }
            | ScoreDestination::MetricX { path, .. }
            | ScoreDestination::Xliff { path } => path.as_deref(),
            ScoreDestination::Submission { .. } if file_count > 1 => {
                return Err(ArgumentError::SubmissionFileCount(file_count).into());
            }
            ScoreDestination::Submission { .. } | ScoreDestination::Sink(_) => None,
        };
        let mut job = Job::new(job_input)?;
        let mut outputs = job.create_outputs([path].into_iter().chain(comet_json_path.map(Some)))?;
        let (output, comet_json_output) = (outputs.remove(0), outputs.pop());
        Ok(Self { job, destination, output, comet_json_output })
    }

    pub fn detail(&self) -> Detail {
        match self.destination {
            ScoreDestination::Records { format: Format::Plain, .. }
            | ScoreDestination::Comet { .. }
            | ScoreDestination::MetricX { .. } => Detail::Main,
            _ => Detail::All,
        }
    }

    pub fn run(self, scorer: &'a Scorer) -> Result<()> {
        let Self { job, destination, output, comet_json_output } = self;
        let (translation_files, system_files) = (job.input().translation_files(), job.input().system_files());
        let reference_use = match (&destination, scorer.reference_use()) {
            (ScoreDestination::MetricX { is_reference_free: true, .. }, ReferenceUse::Optional) => {
                ReferenceUse::Never
            }
            (ScoreDestination::MetricX { .. }, ReferenceUse::Optional) => ReferenceUse::Required,
            (_, reference_use) => reference_use,
        };
        let run = job.start_configured_run(scorer, reference_use, Vec::new())?;
        run.language_inference.warn_if_unsupported();
        let mut sink: Box<dyn Sink> = match destination {
            ScoreDestination::Records { format, .. } => {
                let writer = ResultWriter::new(output, format, translation_files, scorer.fields());
                Box::new(writer.with_source_format(&run.source_format))
            }
            ScoreDestination::Comet { only_system_means, .. } => {
                Box::new(CometWriter::new(output, system_files, only_system_means))
            }
            ScoreDestination::Submission { directory, language_pair: pair, method } => {
                let (model_bytes, parameters) = (scorer.bytes_on_disk(), scorer.parameter_count());
                let submission = Submission { pair, method, model_bytes, parameters };
                let writer =
                    SubmissionWriter::create(&directory, submission, scorer.fields(), &job.input_paths())?;
                job.report_temporary_files(writer.partial_paths());
                Box::new(writer)
            }
            ScoreDestination::MetricX { .. } => Box::new(MetricXWriter::new(output)),
            ScoreDestination::Xliff { .. } => Box::new(XliffAnnotator::new(output, &run.source_format)?),
            ScoreDestination::Sink(sink) => sink,
        };
        match comet_json_output {
            Some(output) => {
                run.score_and_close(&mut [&mut *sink, &mut CometJsonWriter::new(output, system_files)?])
            }
            None => run.score_and_close(&mut [&mut *sink]),
        }
    }
}
