//! Filtering a corpus: the checks first, and then the model's thresholds. Rows keep their input format and order.

mod bypass;
mod duplicates;
mod reasons;
mod rules;
mod screen;
mod sink;
mod summary;
mod top_fraction;
mod writers;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bypass::bypass_rejected_rows;
use mtqe_corpus::{RankingMetric, Row, Sink, describe_input, is_stored_score_effort, parse_stored_estimate};
use mtqe_engine::{Detail, Scorer, thread_pool};
use mtqe_estimate::{Estimate, Fields};
use rules::Rejection;
pub use rules::{Reason, Rules};
use screen::{Screen, ScreenedRow};
pub use sink::Filter;
pub use summary::FilterSummary;
pub use writers::Destinations;

use crate::error::{ArgumentError, Error, Result};
use crate::job::{Job, JobInput};
use crate::observer::{Event, check_cancellation, report_unscored_units};

/// How many malformed rows may precede the record that shows which outputs a scored table has.
const MAX_LEADING_ROWS: usize = 4096;

/// The path `-` is standard output.
#[derive(Debug, Clone, Default)]
pub struct FilterOptions {
    pub rules: Rules,
    /// One for each of [`Input::paths`](mtqe_corpus::Input::paths). For a table, the default is standard output.
    pub kept_paths: Vec<PathBuf>,
    /// As many as `kept_paths`, or none.
    pub rejected_paths: Vec<PathBuf>,
    /// A table with the reason and the score of each rejected row.
    pub reasons_path: Option<PathBuf>,
    /// Otherwise a malformed row is an error.
    pub rejects_malformed_rows: bool,
    /// For the checks. By default, one for each core.
    pub threads: Option<NonZeroUsize>,
}

pub struct FilterJob<'a> {
    job: Job<'a>,
    options: FilterOptions,
    destinations: Destinations,
}

impl<'a> FilterJob<'a> {
    pub fn new(mut job_input: JobInput<'a>, options: FilterOptions) -> Result<Self> {
        if let file_count @ 2.. = job_input.input.translation_files().len() {
            return Err(ArgumentError::FilterFileCount(file_count).into());
        }
        let FilterOptions { kept_paths, rejected_paths, reasons_path, .. } = &options;
        let (expected, stdout_path) = (job_input.input.paths().len(), [PathBuf::from("-")]);
        let kept_paths = if kept_paths.is_empty() && expected == 1 { &stdout_path } else { &kept_paths[..] };
        if kept_paths.len() != expected {
            return Err(ArgumentError::OutputCount { flag: "-o", expected, actual: kept_paths.len() }.into());
        }
        if ![0, expected].contains(&rejected_paths.len()) {
            return Err(ArgumentError::OutputCount {
                flag: "--rejected",
                expected,
                actual: rejected_paths.len(),
            }
            .into());
        }
        let paths = kept_paths.iter().chain(rejected_paths).chain(reasons_path);
        if paths.clone().filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(ArgumentError::DuplicateStdout.into());
        }
        if options.rejects_malformed_rows {
            job_input.input.keep_malformed_rows();
        }
        let mut job = Job::new(job_input)?;
        let mut kept = job.create_outputs(paths.map(|path| Some(path.as_path())))?;
        let reasons = kept.pop_if(|_| reasons_path.is_some());
        let rejected = kept.split_off(expected);
        Ok(Self { job, options, destinations: Destinations { kept, rejected, reasons } })
    }

    pub fn detail(&self) -> Detail {
        let rules = self.options.rules;
        if rules.max_hter.is_some() || rules.no_critical { Detail::All } else { Detail::Main }
    }

    /// Scores the rows that pass the checks.
    pub fn run(self, scorer: &'a Scorer) -> Result<FilterSummary> {
        let Self { job, options, destinations } = self;
        options.rules.validate_for_model(scorer.fields(), scorer.has_rating_scale())?;
        let (mut run, metric) = (job.start_run(scorer)?, RankingMetric::from_fields(scorer.fields()));
        let mut filter = Filter::new(options.rules, metric, job.input(), &run.source_format, destinations)?;
        let rows = run.take_rows();
        let (rows, languages) = run.language_inference.infer_languages(rows)?;
        let is_streaming = job.input().is_read_once() && languages.iter_sides().next().is_none();
        let pool = (!is_streaming).then(|| thread_pool(options.threads)).transpose()?;
        let screen = Screen::new(rows, languages, pool);
        let (rows, mut sink) = bypass_rejected_rows(screen, &mut filter);
        run.score_given_rows(rows, &mut [&mut sink])?;
        let summary = finish_filter(filter)?;
        run.remove_journal();
        Ok(summary)
    }

    /// Runs no model, so there must be no rule that [needs estimates](Rules::needs_estimates).
    pub fn run_checks_only(self) -> Result<FilterSummary> {
        let Self { job, options, destinations } = self;
        if options.rules.needs_estimates() {
            return Err(ArgumentError::MissingModel.into());
        }
        let (rows, languages) = job.read_rows_with_languages()?;
        let source_format = rows.source_format.clone();
        let filter =
            Filter::new(options.rules, RankingMetric::Score, job.input(), &source_format, destinations)?;
        let screen = Screen::new(rows, languages, Some(thread_pool(options.threads)?));
        write_unscored_rows(&job, screen, filter, |filter, row, rejection| {
            Ok(filter.add_row(row, rejection, None)?)
        })
        .inspect(|_| report_unscored_units(job.observer(), &source_format))
    }

    /// Runs no model: the input is a table that a [`ScoreJob`](super::ScoreJob) wrote.
    pub fn run_on_scored_table(self, lower_is_better: bool) -> Result<FilterSummary> {
        let Self { job, options, destinations } = self;
        let (rows, languages) = job.read_rows_with_languages()?;
        let (file, source_format) = (describe_input(job.input().paths()[0]), rows.source_format.clone());
        let mut screen = Screen::new(rows, languages, Some(thread_pool(options.threads)?));
        let (mut leading_rows, mut fields) = (Vec::new(), Fields { score: true, ..Fields::default() });
        for screened_row in screen.by_ref().take(MAX_LEADING_ROWS) {
            let (row, _) = &*leading_rows.push_mut(screened_row?);
            if row.malformed.is_none() {
                fields = detect_fields(
                    &parse_stored_estimate(&file, row)?,
                    lower_is_better || is_stored_score_effort(row),
                );
                options.rules.validate_for_model(fields, fields.rating)?;
                break;
            }
        }
        let metric = RankingMetric::from_fields(fields);
        let filter = Filter::new(options.rules, metric, job.input(), &source_format, destinations)?;
        let (rows, skipped) = (leading_rows.into_iter().map(Ok).chain(screen), job.check_options().skipped);
        write_unscored_rows(&job, rows, filter, |filter, row, rejection| {
            let (rejection, estimate) = match parse_stored_estimate(&file, row) {
                _ if row.malformed.is_some() => (rejection, None),
                Ok(estimate) => {
                    // `score` may have had languages that this job lacks.
                    let issues = estimate.issues.iter().filter(|issue| !skipped.contains(issue.check));
                    (rejection.or_else(|| Rejection::from_issues(issues.cloned())), Some(estimate))
                }
                Err(error) if options.rejects_malformed_rows => {
                    (Some(Rejection::new(Reason::Malformed, error.to_string())), None)
                }
                Err(error) => return Err(error.into()),
            };
            Ok(filter.add_row(row, rejection, estimate.as_ref())?)
        })
    }
}

fn detect_fields(estimate: &Estimate, lower_is_better: bool) -> Fields {
    Fields {
        score: estimate.score.is_some(),
        score_is_effort: estimate.score.is_some() && lower_is_better,
        rating: estimate.rating.is_some(),
        hter: estimate.hter.is_some(),
        critical: estimate.critical.is_some(),
        ..Fields::default()
    }
}

fn write_unscored_rows(
    job: &Job,
    mut rows: impl Iterator<Item = mtqe_corpus::Result<ScreenedRow>>,
    mut filter: Filter,
    add_row: impl Fn(&mut Filter, &Row, Option<Rejection>) -> Result<()>,
) -> Result<FilterSummary> {
    let observer = job.observer();
    observer.handle_event(Event::ScoringStarted { row_count: job.row_count(), journal_directory: None });
    let result = rows.try_for_each(|screened_row| {
        let (row, rejection) = screened_row?;
        add_row(&mut filter, &row, rejection)?;
        observer.handle_event(Event::RowsWritten(1));
        check_cancellation(observer)
    });
    observer.handle_event(Event::ScoringEnded);
    result.and_then(|()| finish_filter(filter))
}

fn finish_filter(mut filter: Filter) -> Result<FilterSummary> {
    // Then the format, the columns or the encoding is wrong, and not the rows.
    if let FilterSummary { rows, rejected, first_malformed: Some(first_error), .. } = filter.summary()
        && rejected[&Reason::Malformed] == *rows
    {
        return Err(Error::OnlyMalformedRows { row_count: *rows, first_error: first_error.clone() });
    }
    filter.finish()?;
    Ok(filter.summary().clone())
}
