//! The single-row SIMD kernels that several ops share.

use crate::vector::{Simd, UNROLLED_LANES, Unrolled4, Vector, prefetch_range, vector_offsets};

#[inline(always)]
pub(super) fn accumulate_row<S: Simd>(s: S, total: &mut [f32], row: &[f32]) {
    for offset in vector_offsets(total.len()) {
        (s.load(&total[offset..]) + s.load(&row[offset..])).store(&mut total[offset..]);
    }
}

#[inline(always)]
pub(super) fn scale_row<S: Simd>(s: S, row: &mut [f32], factor: f32) {
    for offset in vector_offsets(row.len()) {
        (s.load(&row[offset..]) * s.splat(factor)).store(&mut row[offset..]);
    }
}

#[inline(always)]
pub(super) fn find_row_max<S: Simd>(s: S, row: &[f32]) -> f32 {
    let mut maxima = s.splat(f32::MIN);
    for offset in vector_offsets(row.len()) {
        maxima = maxima.max(s.load_or(&row[offset..], f32::MIN));
    }
    maxima.max_lane()
}

/// The mean and the reciprocal standard deviation, in two passes because of outlier channels. Prefetches `row.len()`
/// elements from `next`.
#[inline(always)]
pub(super) fn compute_row_statistics<S: Simd>(
    s: S,
    row: &[f32],
    epsilon: f32,
    next: *const f32,
) -> (f32, f32) {
    let mut total = Unrolled4(s).splat(0.0);
    for (index, chunk) in row.chunks(UNROLLED_LANES).enumerate() {
        prefetch_range(next.wrapping_add(index * UNROLLED_LANES), UNROLLED_LANES);
        total = total + Unrolled4(s).load(chunk);
    }
    let mean = total.sum_all_lanes() / row.len() as f32;
    (mean, compute_inverse_rms(s, row, mean, epsilon))
}

/// `1 / sqrt(mean((row - center)^2) + epsilon)`
#[inline(always)]
pub(super) fn compute_inverse_rms<S: Simd>(s: S, row: &[f32], center: f32, epsilon: f32) -> f32 {
    let s = Unrolled4(s);
    let mut squares = s.splat(0.0);
    for chunk in row.chunks(UNROLLED_LANES) {
        let centered = s.load_or(chunk, center) - s.splat(center);
        squares = centered.mul_add(centered, squares);
    }
    (squares.sum_all_lanes() / row.len() as f32 + epsilon).sqrt().recip()
}
