//! The AdamW update and the gradient norm.

use rayon::prelude::*;

use crate::cpu::isa::Isa;
use crate::cpu::simd::simd;
use crate::ops::AdamCoefficients;
use crate::vector::{LANES, Simd, Vector, vector_offsets};

/// Fixed, so that sums do not depend on the thread count.
const ELEMENTS_PER_TASK: usize = 1 << 15;

/// The tasks of an update or of a sum over `element_count` elements.
pub fn count_tasks(element_count: usize) -> usize {
    element_count.div_ceil(ELEMENTS_PER_TASK)
}

/// Updates the weights and both moments, and clears the gradient.
pub fn update_weights(
    isa: Isa,
    coefficients: &AdamCoefficients,
    gradient_scale: f32,
    arrays: [&mut [f32]; 4],
) {
    let [weights, gradient, first_moment, second_moment] =
        arrays.map(|array| array.par_chunks_mut(ELEMENTS_PER_TASK));
    let chunks = (weights, gradient, first_moment, second_moment).into_par_iter();
    chunks.for_each(|chunks| simd!(isa, update_chunk(*coefficients, gradient_scale, chunks.into())));
}

#[inline(always)]
fn update_chunk<S: Simd>(
    s: S,
    coefficients: AdamCoefficients,
    gradient_scale: f32,
    [weights, gradient, first_moment, second_moment]: [&mut [f32]; 4],
) {
    for offset in vector_offsets(weights.len()) {
        let grad = s.load(&gradient[offset..]) * s.splat(gradient_scale);
        let (mean, square) = (s.load(&first_moment[offset..]), s.load(&second_moment[offset..]));
        let mean = (grad - mean).mul_add(s.splat(coefficients.one_minus_beta1), mean);
        let square = (grad * grad - square).mul_add(s.splat(coefficients.one_minus_beta2), square);
        let denominator = square
            .sqrt()
            .mul_add(s.splat(coefficients.inverse_sqrt_bias_correction2), s.splat(coefficients.epsilon));
        let weight = s.load(&weights[offset..]) * s.splat(coefficients.decay_factor)
            - s.splat(coefficients.step_size) * mean / denominator;
        weight.store(&mut weights[offset..]);
        mean.store(&mut first_moment[offset..]);
        square.store(&mut second_moment[offset..]);
        s.splat(0.0).store(&mut gradient[offset..]);
    }
}

pub fn compute_sum_of_squares(isa: Isa, values: &[f32]) -> f64 {
    let partial_sums: Vec<f32> =
        values.par_chunks(ELEMENTS_PER_TASK).map(|chunk| simd!(isa, sum_chunk_squares(chunk))).collect();
    partial_sums.into_iter().map(f64::from).sum()
}

#[inline(always)]
fn sum_chunk_squares<S: Simd>(s: S, values: &[f32]) -> f32 {
    let mut total = s.splat(0.0);
    for vector in values.chunks(LANES) {
        total = s.load(vector).mul_add(s.load(vector), total);
    }
    total.sum_lanes()
}
