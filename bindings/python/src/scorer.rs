//! The `Scorer` class.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mtqe_corpus::{Row, json_array};
use mtqe_engine::{
    CheckOptions, CheckOverrides, DEFAULT_MODEL, Detail, Estimate, Event, MonteCarlo, Options, Outcome,
    Request, parse_precision,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::support::{Error, parse_option, run_interruptibly};

/// The source, the translation, the additional machine translations and the references.
type Texts = (String, String, Vec<String>, Vec<String>);

#[pyclass(frozen, module = "mtqe._native")]
pub struct Scorer(pub Arc<mtqe_engine::Scorer>);

#[derive(FromPyObject)]
struct Settings {
    model: Option<String>,
    device: String,
    precision: String,
    threads: Option<NonZeroUsize>,
    overlong: String,
    pretokenized: bool,
    enable_context: bool,
    mbr: bool,
    mc_dropout: Option<NonZeroUsize>,
    mc_layers: Option<NonZeroUsize>,
    checks: CheckSettings,
}

/// See [`CheckOverrides`].
#[derive(FromPyObject)]
pub struct CheckSettings {
    src_lang: Option<String>,
    tgt_lang: Option<String>,
    skip_checks: Option<String>,
}

impl CheckSettings {
    pub fn apply_to(&self, base: &CheckOptions) -> PyResult<CheckOptions> {
        let [src_lang, tgt_lang, skip_checks] =
            [&self.src_lang, &self.tgt_lang, &self.skip_checks].map(Option::as_deref);
        let overrides = CheckOverrides { src_lang, tgt_lang, skip_checks };
        overrides.apply_to(base).map_err(|error| PyValueError::new_err(error.to_string()))
    }
}

#[pymethods]
impl Scorer {
    #[new]
    fn new(py: Python, settings: Settings, all_outputs: bool) -> PyResult<Self> {
        let Settings {
            model,
            device,
            precision,
            threads,
            overlong,
            pretokenized,
            enable_context: context,
            mbr,
            mc_dropout,
            mc_layers,
            checks,
        } = settings;
        let options = Options {
            device: parse_option(&device)?,
            precision: parse_precision(&precision).map_err(PyValueError::new_err)?,
            overlong: parse_option(&overlong)?,
            monte_carlo: mc_dropout.map(|passes| MonteCarlo { passes, last_layers: mc_layers }),
            detail: if all_outputs { Detail::All } else { Detail::Main },
            checks: checks.apply_to(&CheckOptions::default())?,
            threads,
            pretokenized,
            context,
            mbr,
            ..Options::default()
        };
        let open = move |_: &AtomicBool| {
            let progress = mtqe_cli::LoadProgress::default();
            // Only a first use prints anything.
            let show_event = |event: Event| {
                if !matches!(event, Event::Unfaithful(..)) {
                    progress.show_event(event);
                }
            };
            mtqe_engine::Scorer::open(model.as_deref().unwrap_or(DEFAULT_MODEL), &options, &show_event)
                .map_err(to_python_error)
        };
        Ok(Self(Arc::new(run_interruptibly(py, open)?)))
    }

    /// Why the device `auto` is the CPU.
    fn get_fallback_reason(&self) -> Option<String> {
        self.0.device().why_no_gpu.clone()
    }

    fn is_lower_better(&self) -> bool {
        self.0.fields().direction() == mtqe_engine::Direction::LowerIsBetter
    }

    /// The names of the languages in `checks` that the encoder was not pretrained on.
    fn list_unsupported_languages(&self, checks: CheckSettings) -> PyResult<Vec<String>> {
        let checks = checks.apply_to(&CheckOptions::default())?;
        let unsupported = checks.iter_languages().filter(|language| !self.0.supports_language(language));
        Ok(unsupported.map(|language| language.name().into()).collect())
    }

    fn main_numbers(&self, py: Python, texts: Vec<Texts>, checks: CheckSettings) -> PyResult<Vec<f32>> {
        let (scorer, checks) = (self.0.clone(), checks.apply_to(&self.0.options().checks)?);
        run_without_gil(py, texts, move |texts, stop| {
            Ok(compute_estimates(&scorer, &texts, &checks, stop)?.iter().map(Estimate::main).collect())
        })
    }

    /// As `main_numbers`, with a JSON array of each pair's issues.
    fn score_with_issues(&self, py: Python, texts: Vec<Texts>) -> PyResult<(Vec<f32>, String)> {
        let scorer = self.0.clone();
        run_without_gil(py, texts, move |texts, stop| {
            let estimates = compute_estimates(&scorer, &texts, &scorer.options().checks, stop)?;
            Ok((estimates.iter().map(Estimate::main).collect(), json_array::format_issue_lists(&estimates)))
        })
    }

    /// As `main_numbers`, with a JSON array of each pair's part of COMET's `metadata`.
    fn score_with_metadata(&self, py: Python, texts: Vec<Texts>) -> PyResult<(Vec<f32>, String)> {
        let scorer = self.0.clone();
        run_without_gil(py, texts, move |texts, stop| {
            let estimates = compute_estimates(&scorer, &texts, &scorer.options().checks, stop)?;
            let translations = texts.iter().map(|(_, translation, ..)| translation.as_str());
            Ok((
                estimates.iter().map(Estimate::main).collect(),
                json_array::format_comet_metadata(translations, &estimates),
            ))
        })
    }

    fn records_as_json(&self, py: Python, texts: Vec<Texts>, checks: CheckSettings) -> PyResult<String> {
        let (scorer, checks) = (self.0.clone(), checks.apply_to(&self.0.options().checks)?);
        run_without_gil(py, texts, move |texts, stop| {
            let estimates = compute_estimates(&scorer, &texts, &checks, stop)?;
            let rows =
                texts.into_iter().map(|(source, translation, ..)| Row::new(source, vec![translation], 0));
            Ok(json_array::format_records(&rows.collect::<Vec<_>>(), &estimates, scorer.fields()))
        })
    }
}

fn compute_estimates(
    scorer: &mtqe_engine::Scorer,
    texts: &[Texts],
    checks: &CheckOptions,
    stop: &AtomicBool,
) -> PyResult<Vec<Estimate>> {
    let requests = texts.iter().map(|(source, translation, amts, references)| Request {
        source,
        translation,
        amts,
        references,
        checks: Some(checks),
    });
    let mut outcomes = Vec::with_capacity(texts.len());
    let collect = |chunk: Vec<Outcome>| {
        let is_done = stop.load(Ordering::Relaxed) || chunk.iter().any(Result::is_err);
        outcomes.extend(chunk);
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    scorer.score_with_callback(&requests.collect::<Vec<_>>(), collect).map_err(to_python_error)?;
    let check = |(index, outcome): (usize, Outcome)| {
        outcome.map_err(|error| PyValueError::new_err(format!("pair {index}: {error}")))
    };
    outcomes.into_iter().enumerate().map(check).collect()
}

/// One short pair is scored on the calling thread: starting another would take as long as a GPU's work.
fn run_without_gil<T: Send + 'static>(
    py: Python,
    texts: Vec<Texts>,
    work: impl FnOnce(Vec<Texts>, &AtomicBool) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    const MAX_INLINE_BYTES: usize = 2048;
    let count_bytes = |(source, translation, amts, references): &Texts| -> usize {
        [source, translation].into_iter().chain(amts).chain(references).map(String::len).sum()
    };
    if matches!(&texts[..], [pair] if count_bytes(pair) <= MAX_INLINE_BYTES) {
        return py.detach(|| work(texts, &AtomicBool::new(false)));
    }
    run_interruptibly(py, |stop| work(texts, stop))
}

fn to_python_error(error: mtqe_engine::Error) -> PyErr {
    Error::new_err(error.to_string())
}

/// Raises `ValueError` for an unknown language or check, without opening a model.
#[pyfunction]
pub fn validate_checks(checks: CheckSettings) -> PyResult<()> {
    checks.apply_to(&CheckOptions::default()).map(drop)
}
