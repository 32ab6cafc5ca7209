//! Reranking: selecting the best candidate translation of each source.

mod mbr;
mod sink;

use std::num::NonZeroUsize;
use std::path::PathBuf;

pub use mbr::Pruning;
use mtqe_corpus::{Format, Input, Output, RankingMetric, ResultWriter, Sink};
use mtqe_engine::{Detail, ReferenceUse, Scorer};
pub use sink::{RankCounts, Ranker, TranslationWriter};

use crate::error::{ArgumentError, Error, Result};
use crate::job::{Job, JobInput};

/// Where the best candidates go.
pub enum RankDestination {
    /// A `path` of `None` is standard output. [`Format::Plain`] is the translation alone.
    Records {
        path: Option<PathBuf>,
        format: Format,
    },
    Sink(Box<dyn Sink>),
}

pub struct RankJob<'a> {
    job: Job<'a>,
    candidates_per_source: Option<NonZeroUsize>,
    destination: RankDestination,
    output: Output,
}

impl<'a> RankJob<'a> {
    /// `candidates_per_source` is the number of consecutive rows of a table, or else
    /// [`AlignedOptions::candidates`](mtqe_corpus::AlignedOptions::candidates).
    pub fn new(
        job_input: JobInput<'a>,
        candidates_per_source: Option<NonZeroUsize>,
        destination: RankDestination,
    ) -> Result<Self> {
        if job_input.input.translation_files().len() == 1 && candidates_per_source.is_none() {
            return Err(ArgumentError::MissingCandidates.into());
        }
        let mut job = Job::new(job_input)?;
        let output = job.create_output(match &destination {
            RankDestination::Records { path, .. } => path.as_deref(),
            RankDestination::Sink(_) => None,
        })?;
        Ok(Self { job, candidates_per_source, destination, output })
    }

    pub fn detail(&self) -> Detail {
        match self.destination {
            RankDestination::Records { format: Format::Plain, .. } => Detail::Main,
            _ => Detail::All,
        }
    }

    /// Selects by minimum Bayes risk if `scorer` was opened for that. Only then is `pruning` used.
    pub fn run(self, scorer: &'a Scorer, pruning: Option<Pruning<'a>>) -> Result<RankCounts> {
        if pruning.is_some_and(|Pruning { scorer, .. }| {
            scorer.reference_use() == ReferenceUse::Required || scorer.needs_amt()
        }) {
            return Err(Error::PruningModel);
        }
        let Self { job, candidates_per_source, destination, output } = self;
        let sink: Box<dyn Sink> = match destination {
            RankDestination::Records { format: Format::Plain, .. } => Box::new(TranslationWriter(output)),
            RankDestination::Records { format, .. } => {
                Box::new(ResultWriter::new(output, format, &[], scorer.fields()))
            }
            RankDestination::Sink(sink) => sink,
        };
        let metric = RankingMetric::from_fields(scorer.fields());
        let mut ranker = Ranker::new(sink, metric, job.input(), candidates_per_source);
        let is_mbr = scorer.options().mbr;
        let settings = pruning.iter().flat_map(|Pruning { scorer, candidate_count }| {
            [
                ("top-k", candidate_count.to_string()),
                ("qe", scorer.fingerprint().to_string().replace('|', ",")),
            ]
        });
        let reference_use = if is_mbr { ReferenceUse::Never } else { scorer.reference_use() };
        let mut run = job.start_configured_run(scorer, reference_use, settings.collect())?;
        run.language_inference.has_candidates = true;
        let languages = run.infer_languages()?.clone();
        if is_mbr {
            run.score_chunk =
                Some(Box::new(move |rows| mbr::score_candidates(scorer, pruning, &languages, rows)));
        }
        if is_mbr && matches!(job.input(), Input::Table { .. }) {
            let (rows, mut sink) = mbr::join_table_rows(run.take_rows(), candidates_per_source, &mut ranker)?;
            run.row_count =
                run.row_count.zip(candidates_per_source).map(|(rows, size)| rows.div_ceil(size.get() as u64));
            run.score_given_rows(rows, &mut [&mut sink])?;
        } else {
            run.score_rows(&mut [&mut ranker])?;
        }
        run.remove_journal();
        Ok(ranker.counts())
    }
}
