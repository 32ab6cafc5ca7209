//! Measures how closely a precision reproduces f32 scores.

use std::fmt;

/// How scores in one precision compare with those in f32, over the built-in validation pairs.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Fidelity {
    /// Pearson's r.
    pub correlation: f64,
    /// The mean absolute difference, in standard deviations of the f32 scores.
    pub mean_error: f64,
}

impl Fidelity {
    /// Compares `scores` with the `f32_scores` of the same pairs.
    pub fn new(scores: &[f32], f32_scores: &[f32]) -> Self {
        let count = f32_scores.len() as f64;
        let (a, b) = (subtract_mean(scores), subtract_mean(f32_scores));
        let (std_dev, f32_std_dev) =
            (compute_mean_product(&a, &a).sqrt(), compute_mean_product(&b, &b).sqrt());
        let error = scores.iter().zip(f32_scores).map(|(a, b)| f64::from(a - b).abs()).sum::<f64>() / count;
        Self {
            correlation: compute_mean_product(&a, &b) / (std_dev * f32_std_dev),
            mean_error: error / f32_std_dev,
        }
    }

    /// Each argument is the scores and the f32 scores of some pairs. The `degraded` pairs count only if they at least
    /// double the standard deviation: the model then rates the `ordinary` ones nearly alike, and their spread
    /// understates its scale.
    pub(super) fn compare_over_full_range(ordinary: &[Vec<f32>; 2], degraded: &[Vec<f32>; 2]) -> Self {
        let [scores, f32_scores] = [0, 1].map(|side| [&ordinary[side][..], &degraded[side]].concat());
        let compute_variance = |values: &[f32]| {
            let centered = subtract_mean(values);
            compute_mean_product(&centered, &centered)
        };
        match compute_variance(&f32_scores) >= 4.0 * compute_variance(&ordinary[1]) {
            true => Self::new(&scores, &f32_scores),
            false => Self::new(&ordinary[0], &ordinary[1]),
        }
    }

    /// The worse value of each metric. NaN propagates.
    pub(super) fn merge_worst(self, other: Self) -> Self {
        let pick = |a: f64, b: f64, a_is_worse: bool| if a.is_nan() || a_is_worse { a } else { b };
        Self {
            correlation: pick(self.correlation, other.correlation, self.correlation < other.correlation),
            mean_error: pick(self.mean_error, other.mean_error, self.mean_error > other.mean_error),
        }
    }

    /// False if either metric is NaN.
    pub fn is_within_tolerance(self) -> bool {
        self.correlation >= 0.999 && self.mean_error <= 0.03
    }
}

fn subtract_mean(values: &[f32]) -> Vec<f64> {
    let mean = values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64;
    values.iter().map(|&value| f64::from(value) - mean).collect()
}

fn compute_mean_product(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / a.len() as f64
}

impl fmt::Display for Fidelity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "r = {:.4} and mean error {:.3} sd against f32", self.correlation, self.mean_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn degraded_pairs_count_only_if_they_widen_the_range() {
        let add_noise = |f32_scores: [f32; 4]| {
            [
                f32_scores.iter().zip([1.0, -1.0, -1.0, 1.0]).map(|(x, sign)| x + 0.002 * sign).collect(),
                f32_scores.to_vec(),
            ]
        };
        let ordinary = add_noise([0.90, 0.91, 0.92, 0.93]);
        assert!(
            Fidelity::compare_over_full_range(&ordinary, &add_noise([0.2, 0.3, 0.4, 0.5]))
                .is_within_tolerance()
        );
        let narrow = Fidelity::compare_over_full_range(&ordinary, &add_noise([0.88, 0.89, 0.90, 0.91]));
        assert_eq!(narrow.mean_error, Fidelity::new(&ordinary[0], &ordinary[1]).mean_error);
        assert!(!narrow.is_within_tolerance());
    }

    #[test]
    fn is_faithful_requires_high_correlation_and_low_mean_error() {
        let f32_scores = [0.0, 1.0, 2.0, 3.0];
        assert!(Fidelity::new(&[0.01, 1.0, 2.0, 2.99], &f32_scores).is_within_tolerance());
        assert!(!Fidelity::new(&f32_scores.map(|x| x + 0.1), &f32_scores).is_within_tolerance());
        assert!(!Fidelity::new(&[0.0, 1.13, 2.0, 3.0], &f32_scores).is_within_tolerance());
        assert!(!Fidelity::new(&[0.0, f32::NAN, 2.0, 3.0], &f32_scores).is_within_tolerance());
        assert!(!Fidelity::new(&[1.0; 4], &[1.0; 4]).is_within_tolerance());
    }
}
