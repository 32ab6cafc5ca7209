//! A model's raw values for one input, before any threshold is applied.

use std::ops::{Index, IndexMut};

use mtqe_estimate::Granularity;

use crate::heads::Output;
use crate::layers::{Sequence, TaggedTokens};

/// For each [`Output`] that was computed: one value, or the probability of BAD for each word or gap. A token
/// classifier instead gives the probability of each class for each token.
#[derive(Clone, Debug, Default)]
pub struct Prediction([Vec<f32>; Output::COUNT]);

impl Index<Output> for Prediction {
    type Output = Vec<f32>;

    fn index(&self, output: Output) -> &Vec<f32> {
        &self.0[output as usize]
    }
}

impl IndexMut<Output> for Prediction {
    fn index_mut(&mut self, output: Output) -> &mut Vec<f32> {
        &mut self.0[output as usize]
    }
}

/// How the windows of a long input combine into one probability of a critical error.
#[derive(Clone, Copy)]
pub(crate) enum CriticalPooling {
    /// Each further window is one more chance of a false alarm.
    Max,
    /// The mean of the odds, weighted by length: the posterior of one error at an unknown position, under a prior
    /// that does not grow with length. Equal windows give their own probability, and a confident one dominates.
    MeanOdds,
}

impl CriticalPooling {
    fn pool_windows(self, windows: impl Iterator<Item = (usize, f32)> + Clone) -> Option<f32> {
        match self {
            Self::MeanOdds if windows.clone().count() > 1 => {
                // A probability that was rounded to 1 still has finite odds.
                let to_odds = |probability: f32| probability / (1.0 - probability).max(f32::EPSILON / 2.0);
                let odds =
                    weighted_mean(windows.map(|(length, probability)| (length, to_odds(probability))))?;
                Some(odds / (1.0 + odds))
            }
            _ => windows.map(|(_, x)| x).reduce(|a, b| if a.is_nan() || a > b { a } else { b }),
        }
    }
}

impl Prediction {
    /// Consumes the rows of `sequence` from the front of `result`, a batch's values for `output`.
    pub(crate) fn read_output(&mut self, output: Output, sequence: &Sequence, result: &mut &[f32]) {
        if let (Output::MtWords, Some(TaggedTokens { positions, class_count })) =
            (output, &sequence.tagged_tokens)
        {
            let logits = result
                .split_off(..sequence.ids.len() * class_count)
                .expect("a result has the rows of its batch");
            let rows = logits.chunks_exact(*class_count).take(positions.end).skip(positions.start);
            self[output] = rows.flat_map(compute_softmax).collect();
            return;
        }
        let rows: usize = sequence.row_counts(output).sum();
        let valid_rows =
            sequence.row_counts(output).next().map_or(0..0, |row_count| output.valid_row_range(row_count));
        let cols = if output.is_classification() { 2 } else { 1 };
        let values = result.split_off(..rows * cols).expect("a result has the rows of its batch");
        let rows = values[valid_rows.start * cols..valid_rows.end * cols].chunks_exact(cols);
        self[output] = rows
            .map(|row| if let &[ok, bad] = row { compute_probability(bad - ok) } else { row[0] })
            .collect();
    }

    /// Merges the windows of one input, each given with its length. A regression is the mean weighted by length.
    pub(crate) fn from_windows<'a>(
        windows: impl Iterator<Item = (usize, &'a Self)> + Clone,
        critical_pooling: CriticalPooling,
    ) -> Self {
        let mut merged = Self::default();
        for output in Output::ALL {
            let values =
                windows.clone().flat_map(|(length, part)| part[output].iter().map(move |&x| (length, x)));
            merged[output] = match output.spec().granularity {
                Granularity::Pair | Granularity::Translation if output.is_classification() => {
                    critical_pooling.pool_windows(values).into_iter().collect()
                }
                Granularity::Pair | Granularity::Translation => weighted_mean(values).into_iter().collect(),
                Granularity::SourceWord | Granularity::TranslationWord => values.map(|(_, x)| x).collect(),
                // A later window's first gap is the last one of the window before.
                Granularity::Gap => {
                    let parts = windows.clone().enumerate();
                    parts
                        .flat_map(|(index, (_, part))| part[output].iter().skip(index.min(1)))
                        .copied()
                        .collect()
                }
            };
        }
        merged
    }

    /// The mean of each output over the predictions that have it. Words that truncation removed from any of them are
    /// omitted.
    pub(crate) fn mean(predictions: &[Self]) -> Self {
        Self(Output::ALL.map(|output| {
            let lists =
                predictions.iter().map(|prediction| &prediction[output]).filter(|list| !list.is_empty());
            let indices = 0..lists.clone().map(Vec::len).min().unwrap_or(0);
            indices.filter_map(|index| weighted_mean(lists.clone().map(|list| (1, list[index])))).collect()
        }))
    }

    /// False if any value is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.0.iter().flatten().all(|value| value.is_finite())
    }
}

/// An overflowed logit gives NaN, not a probability of 0 or 1.
fn compute_probability(margin: f32) -> f32 {
    if margin.is_finite() { (1.0 + (-margin).exp()).recip() } else { f32::NAN }
}

fn compute_softmax(logits: &[f32]) -> impl Iterator<Item = f32> {
    logits.iter().map(|logit| logits.iter().map(|other| (other - logit).exp()).sum::<f32>().recip())
}

/// Accumulates in f64, so that a single value is returned unchanged.
fn weighted_mean(values: impl Iterator<Item = (usize, f32)>) -> Option<f32> {
    let (weights, total) = values.fold((0, 0.0), |(weights, total), (weight, x)| {
        (weights + weight, total + weight as f64 * f64::from(x))
    });
    (weights > 0).then(|| (total / weights as f64) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mean_odds_ignores_length_and_keeps_a_confident_error() {
        let pool = |probabilities: &[f32]| {
            CriticalPooling::MeanOdds
                .pool_windows(probabilities.iter().map(|&probability| (100, probability)))
                .unwrap()
        };
        assert!((pool(&[0.3; 20]) - 0.3).abs() < 1e-6);
        assert!(pool(&[0.05, 0.05, 0.6, 0.05]) < 0.5);
        assert!(pool(&[0.05, 0.05, 0.95, 0.05]) > 0.8);
        assert!((0.99..=1.0).contains(&pool(&[0.0, 1.0])));
        assert!(pool(&[f32::NAN, 0.1]).is_nan());
    }
}
