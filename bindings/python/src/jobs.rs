//! The file jobs, `filter` and `rank`. Each returns its summary as JSON.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use mtqe_corpus::{AlignedOptions, Amts, Encoding, ErrorKind, Format, Input, TableOptions};
use mtqe_engine::CheckOptions;
use mtqe_pipeline::jobs::filter::{FilterOptions, Rules};
use mtqe_pipeline::jobs::rank::Pruning;
use mtqe_pipeline::jobs::{FilterJob, RankDestination, RankJob};
use mtqe_pipeline::{Event, JobInput, Observer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::scorer::{CheckSettings, Scorer};
use crate::support::{Error, parse_option, run_interruptibly};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct InputSettings {
    /// A table, or a source file and its translation files.
    paths: Vec<PathBuf>,
    src_column: Option<String>,
    mt_column: Option<String>,
    no_header: bool,
    encoding: String,
    checks: CheckSettings,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct FilterSettings {
    output: Vec<PathBuf>,
    rejected: Vec<PathBuf>,
    reasons: Option<PathBuf>,
    min_score: Option<f64>,
    max_hter: Option<f64>,
    no_critical: bool,
    top: Option<f64>,
    scored: bool,
    lower_is_better: bool,
    rejects_malformed_rows: bool,
}

impl InputSettings {
    fn into_input(self, candidates: Option<NonZeroUsize>) -> PyResult<(Input, CheckOptions)> {
        let Self { paths, src_column: source, mt_column: translation, no_header, .. } = self;
        let (encoding, checks) =
            (parse_option::<Encoding>(&self.encoding)?, self.checks.apply_to(&Default::default())?);
        let (src_lang, tgt_lang) = (checks.src_lang.clone(), checks.tgt_lang.clone());
        let input = match paths.split_first() {
            None => return Err(PyValueError::new_err("input has no path")),
            Some((path, [])) => Input::Table {
                path: path.clone(),
                options: TableOptions {
                    source,
                    translation,
                    no_header,
                    src_lang,
                    tgt_lang,
                    encoding,
                    ..Default::default()
                },
            },
            Some((source, translations)) => Input::Aligned {
                source: source.clone(),
                translations: translations.into(),
                options: AlignedOptions { candidates, encoding, ..Default::default() },
            },
        };
        Ok((input, checks))
    }
}

/// Collects what the command prints, for the summary.
struct JobObserver<'a> {
    stop: &'a AtomicBool,
    inferred_languages: RefCell<[Option<String>; 2]>,
    warnings: RefCell<BTreeSet<String>>,
}

impl Observer for JobObserver<'_> {
    fn handle_event(&self, event: Event) {
        if let Event::LanguagesInferred(languages) = event {
            self.inferred_languages
                .replace(languages.expected_languages().map(|tag| tag.map(ToString::to_string)));
        }
        self.warnings.borrow_mut().extend(event.format_language_warning());
    }

    fn is_cancelled(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

fn run_job(
    py: Python,
    (input, checks): (Input, CheckOptions),
    run: impl FnOnce(JobInput) -> mtqe_pipeline::Result<Value> + Send + 'static,
) -> PyResult<String> {
    run_interruptibly(py, move |stop| {
        let observer =
            JobObserver { stop, inferred_languages: Default::default(), warnings: Default::default() };
        let job_input = JobInput { input, amts: Amts::default(), checks, observer: &observer };
        let mut summary = run(job_input).map_err(convert_error)?;
        [summary["inferred_src_lang"], summary["inferred_tgt_lang"]] =
            observer.inferred_languages.take().map(Value::from);
        summary["warnings"] = json!(observer.warnings.take());
        Ok(summary.to_string())
    })
}

fn convert_error(error: mtqe_pipeline::Error) -> PyErr {
    let message = error.to_string();
    match error {
        mtqe_pipeline::Error::Corpus(mtqe_corpus::Error { kind: ErrorKind::Io(cause), .. }) => {
            std::io::Error::new(cause.kind(), message).into()
        }
        mtqe_pipeline::Error::Engine(_) => Error::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

#[pyfunction]
pub fn run_filter(
    py: Python,
    input: InputSettings,
    settings: FilterSettings,
    scorer: Option<&Scorer>,
) -> PyResult<String> {
    let FilterSettings {
        min_score, max_hter, no_critical, top: top_fraction, scored, lower_is_better, ..
    } = settings;
    let scorer = scorer.map(|scorer| scorer.0.clone());
    let options = FilterOptions {
        rules: Rules { min_score, max_hter, no_critical, top_fraction },
        kept_paths: settings.output,
        rejected_paths: settings.rejected,
        reasons_path: settings.reasons,
        rejects_malformed_rows: settings.rejects_malformed_rows,
        threads: scorer.as_ref().and_then(|scorer| scorer.options().threads),
    };
    run_job(py, input.into_input(None)?, move |job_input| {
        let job = FilterJob::new(job_input, options)?;
        let summary = match &scorer {
            Some(scorer) => job.run(scorer),
            None if scored => job.run_on_scored_table(lower_is_better),
            None => job.run_checks_only(),
        }?;
        let rejected = summary.rejected.iter().map(|(reason, &count)| (reason.to_string(), count));
        Ok(json!({
            "rows": summary.rows,
            "kept": summary.kept,
            "rejected": Value::from_iter(rejected),
            "thresholds": summary.thresholds,
        }))
    })
}

/// Whether the extension of `path` selects records, which have every output of the model.
#[pyfunction]
pub fn is_record_path(path: PathBuf) -> bool {
    Format::from_path(&path).is_ok_and(|format| format != Format::Plain)
}

#[pyfunction]
pub fn run_rank(
    py: Python,
    input: InputSettings,
    output: PathBuf,
    candidates: Option<NonZeroUsize>,
    scorer: &Scorer,
    pruning: Option<(PyRef<Scorer>, NonZeroUsize)>,
) -> PyResult<String> {
    let (scorer, pruning) = (scorer.0.clone(), pruning.map(|(scorer, count)| (scorer.0.clone(), count)));
    run_job(py, input.into_input(candidates)?, move |job_input| {
        let destination =
            RankDestination::Records { format: Format::from_path(&output)?, path: Some(output) };
        let pruning = pruning.as_ref().map(|(scorer, count)| Pruning { scorer, candidate_count: *count });
        let counts = RankJob::new(job_input, candidates, destination)?.run(&scorer, pruning)?;
        Ok(json!({
            "sources": counts.sources,
            "candidates": counts.candidates,
            "sources_with_errors": counts.sources_with_errors,
        }))
    })
}
