//! Timing a whole model, from text to scores.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use mtqe_corpus::{Input, TableOptions};
use mtqe_engine::input::{sample_pairs, validation_pairs};
use mtqe_engine::{
    Detail, DeviceChoice, Estimate, Fidelity, Options, Precision, ReferenceUse, Request, Scorer, Texts,
};
use mtqe_kernels::conformance::{CaseSize, OpCase, time_ops};
use rayon::prelude::*;

use super::error::{BenchmarkError, Result};
use super::ops::check_tolerance;
use super::options::{BenchmarkOptions, ModelWorkload};
use super::results::Measurement;
use super::roofline::Roofline;

/// Rounding error stays well within these bounds, even in a precision that `auto` would reject.
const MIN_FIDELITY: Fidelity = Fidelity { correlation: 0.95, mean_error: 0.5 };

#[derive(Clone, Copy, Debug)]
pub enum BenchmarkEvent<'a> {
    Loading(mtqe_engine::Event<'a>),
    /// The scores in this precision were compared with those in f32 on the CPU.
    Validated(Precision, Fidelity),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Pair {
    source: String,
    /// Also used as the AMT and the reference.
    translation: [String; 1],
    has_reference: bool,
}

impl Pair {
    fn new(scorer: &Scorer, source: String, translation: String) -> Self {
        Self {
            source,
            translation: [translation],
            has_reference: scorer.reference_use() == ReferenceUse::Required,
        }
    }

    fn as_texts(&self) -> Texts<'_> {
        let Self { source, translation, has_reference } = self;
        Texts {
            source,
            translations: translation,
            amts: translation,
            references: if *has_reference { translation } else { &[] },
            checks: None,
        }
    }

    fn as_request(&self) -> Request<'_> {
        let Texts { source, translations, amts, references, checks } = self.as_texts();
        Request { source, translation: &translations[0], amts, references, checks }
    }
}

pub(super) fn time_model(
    ModelWorkload { model, pairs_path }: &ModelWorkload,
    options: &BenchmarkOptions,
    roofline: &mut Roofline,
    notify: &(dyn Fn(BenchmarkEvent) + Sync),
) -> Result<Vec<Measurement>> {
    let open = |device, precision| {
        let options = Options {
            device,
            precision,
            threads: options.threads,
            detail: Detail::Main,
            ..Options::default()
        };
        Scorer::open(model, &options, &|event| notify(BenchmarkEvent::Loading(event)))
    };
    let f32_scorer = open(DeviceChoice::Cpu, Some(Precision::F32))?;
    let (mut pairs, kind) = match pairs_path {
        Some(path) => {
            (read_pairs(&f32_scorer, path, options.row_count)?, format!(" pairs of {}", path.display()))
        }
        None => (
            make_pairs(&f32_scorer, options.row_count.unwrap_or(64), options.tokens_per_row)?,
            format!("x{} tokens", options.tokens_per_row),
        ),
    };
    // The scorer caches duplicate rows, which would distort the timing.
    let mut seen = HashSet::new();
    pairs.retain(|pair| seen.insert(pair.clone()));
    let shape = format!("{}{kind}", pairs.len());
    // The built-in pairs give the scores enough variance for a correlation.
    let built_in =
        validation_pairs().take(16).map(|(source, mt)| Pair::new(&f32_scorer, source.into(), mt.into()));
    let checked: Vec<Pair> = pairs.iter().take(2).cloned().chain(built_in).collect();
    let expected = score_pairs(&f32_scorer, &checked)?;
    drop(f32_scorer);

    let (mut rows, repeats) = (Vec::new(), options.repeat_count.unwrap_or(5));
    let precisions =
        options.precisions.iter().copied().map(Some).chain(options.precisions.is_empty().then_some(None));
    for precision in precisions {
        let scorer = open(options.device, precision)?;
        let (device, precision) = (&*scorer.device().device, scorer.precisions()[0]);
        let layer = OpCase::find_by_name("transformer layer").expect("a case");
        check_tolerance(
            layer.name,
            precision,
            layer.check_forward(device, precision, &CaseSize::from_seed(0))?,
        )?;
        if precision != Precision::F32 || !device.uses_rayon_pool() {
            let fidelity = Fidelity::new(&score_pairs(&scorer, &checked)?, &expected);
            let is_within_tolerance = fidelity.correlation >= MIN_FIDELITY.correlation
                && fidelity.mean_error <= MIN_FIDELITY.mean_error;
            if !is_within_tolerance {
                return Err(BenchmarkError::ScoresOutOfTolerance { precision, fidelity });
            }
            notify(BenchmarkEvent::Validated(precision, fidelity));
        }

        let precision = precision.name();
        let timings = time_ops(device, repeats.min(3), || time_scoring(&scorer, &pairs).map(drop))?;
        let seconds = (0..repeats).map(|_| time_scoring(&scorer, &pairs)).collect::<Result<Vec<_>>>()?;
        let costs: Vec<_> = timings.iter().map(|timing| timing.cost).collect();
        let end_to_end =
            Measurement::new([model, precision, &shape, "text to scores"], &costs, &seconds, roofline)?;
        rows.push(Measurement {
            pairs_per_second: Some(pairs.len() as f64 / end_to_end.median_seconds),
            ..end_to_end
        });
        for timing in timings {
            let label = [model, precision, &shape, &timing.cost.key.to_string()];
            rows.push(Measurement::new(label, &[timing.cost], &timing.seconds, roofline)?);
        }
    }
    Ok(rows)
}

fn score_pairs(scorer: &Scorer, pairs: &[Pair]) -> Result<Vec<f32>> {
    let requests: Vec<_> = pairs.iter().map(Pair::as_request).collect();
    Ok(scorer.score_requests(&requests)?.iter().map(Estimate::main).collect())
}

/// Returns seconds. It uses the streaming API, as `mtqe score` does, or `score_requests` for a single pair.
fn time_scoring(scorer: &Scorer, pairs: &[Pair]) -> Result<f64> {
    let (rows, start_time) = (pairs.to_vec(), Instant::now());
    if pairs.len() == 1 {
        score_pairs(scorer, pairs)?;
    } else {
        scorer.score_stream(
            rows.into_iter().map(Ok::<_, BenchmarkError>),
            Pair::as_texts,
            |_, outcomes| {
                Ok(outcomes
                    .iter()
                    .try_for_each(|outcome| outcome.as_ref().map(drop).map_err(|rejection| *rejection))?)
            },
        )?;
    }
    Ok(start_time.elapsed().as_secs_f64())
}

fn read_pairs(scorer: &Scorer, path: &Path, max_rows: Option<usize>) -> Result<Vec<Pair>> {
    let rows = Input::Table { path: path.into(), options: TableOptions::default() }.read_rows()?;
    let pair = |mut row: mtqe_corpus::Row| Pair::new(scorer, row.source, row.translations.swap_remove(0));
    let pairs =
        rows.take(max_rows.unwrap_or(usize::MAX)).map(|row| row.map(pair)).collect::<Result<Vec<_>, _>>()?;
    if pairs.is_empty() { Err(BenchmarkError::NoPairs(path.into())) } else { Ok(pairs) }
}

/// Substrings of the built-in text, each the longest that fits in `tokens`.
fn make_pairs(scorer: &Scorer, count: usize, tokens: usize) -> Result<Vec<Pair>> {
    let limit = scorer.max_tokens();
    if tokens > limit {
        return Err(BenchmarkError::TooManyTokens { tokens, limit });
    }
    let (sources, translations): (Vec<_>, Vec<_>) = sample_pairs().unzip();
    let texts = [sources, translations].map(|side| side.join(" ").chars().collect::<Vec<_>>());
    let make = |row: usize| {
        let starts = [row, row + row / texts[0].len()].map(|number| number * 7919);
        let create_pair = |length: usize| {
            let [source, mt] = [0, 1].map(|side| {
                let text = texts[side].iter().cycle().skip(starts[side] % texts[side].len());
                text.take((length + side) / 2).collect()
            });
            Pair::new(scorer, source, mt)
        };
        let (mut fitting, mut too_long) = (2, 16 * tokens);
        while too_long - fitting > 1 {
            let middle = usize::midpoint(fitting, too_long);
            let fits = scorer.count_tokens(create_pair(middle).as_request())? <= tokens;
            *(if fits { &mut fitting } else { &mut too_long }) = middle;
        }
        let min_tokens = scorer.count_tokens(create_pair(fitting).as_request())?;
        if min_tokens > tokens {
            return Err(BenchmarkError::TooFewTokens { tokens, min_tokens });
        }
        Ok(create_pair(fitting))
    };
    (0..count).into_par_iter().map(make).collect()
}
