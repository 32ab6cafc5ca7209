//! GPTQ: rounding weights so that their errors cancel on typical inputs.
//!
//! A weight's rounding error affects every token, so it does not average out over a long sequence as the errors of the
//! activations do. But activations mostly lie in a low-dimensional subspace. So the input channels are rounded in
//! order, and each compensates for the errors of the earlier ones, weighted by the Hessian `X^T X` of calibration
//! inputs. These are the sequential steps. The device does the rest with its own GEMM, and supplies the limits of its
//! integer range.

use std::ops::Range;

use crate::vector::{LANES, ROUNDING_MAGIC, Simd, UNROLLED_LANES, Unrolled4, Vector};

/// The channels in one diagonal block of the Hessian. The cost per output grows with its square.
pub(crate) const MAX_BLOCK_SIZE: usize = 1024;

/// Added to the Hessian's diagonal as a fraction of its mean, since calibration sees only some kinds of text.
const DAMPING: f32 = 0.4;

/// The coefficients with which a channel compensates for the errors of earlier channels. The default has none, which is
/// round-to-nearest.
#[derive(Default)]
pub(crate) struct GptqErrorCoefficients<M> {
    /// For each diagonal block of the Hessian, its size and the unit lower triangular `M` of its damped factorization
    /// `M^T * D * M`. Row `c` of `M` weights the errors of the block's channels before `c`.
    pub blocks: Vec<(usize, M)>,
}

pub(crate) fn compute_damping(hessian: &[f32], size: usize) -> f32 {
    DAMPING * hessian.iter().step_by(size + 1).sum::<f32>() / size as f32 + f32::MIN_POSITIVE
}

/// One step of the blocked factorization, which goes from the last row to the first. Overwrites `rows`, the Hessian's
/// rows from `first_row` on, with those of `M`, and writes those of `-D * M` to `negated_rows`. The caller then adds
/// `negated_rows^T * rows` to the earlier rows.
#[inline(always)]
pub(crate) fn factorize_rows<S: Simd>(
    s: S,
    rows: &mut [f32],
    first_row: usize,
    size: usize,
    damping: f32,
    negated_rows: &mut [f32],
) {
    for (index, negated_row) in negated_rows.chunks_exact_mut(size).enumerate().rev() {
        let (earlier, row) = rows[..(index + 1) * size].split_at_mut(index * size);
        let inverse = (row[first_row + index] + damping).recip();
        for (channel, other) in (first_row..).zip(earlier.chunks_exact_mut(size)) {
            let factor = s.splat(-row[channel] * inverse);
            let (other, row) = (other.as_chunks_mut::<LANES>().0, row.as_chunks::<LANES>().0);
            for (other, row) in other[..=channel / LANES].iter_mut().zip(row) {
                s.load(row).mul_add(factor, s.load(other)).store(other);
            }
        }
        for (coefficient, negated) in row[..first_row + index].iter_mut().zip(negated_row) {
            (*coefficient, *negated) = (*coefficient * inverse, -*coefficient);
        }
    }
}

/// One input channel's weights for 64 outputs, which are rounded together.
pub(crate) type ChannelWeights = [f32; UNROLLED_LANES];

/// The values that a quantized weight may take.
pub(crate) trait WeightConstraint: Copy {
    /// Limits `target`, the unrounded weights of `channel`. In `scaled_weights` only the earlier channels are rounded.
    fn clamp_channel<S: Simd>(
        self,
        s: S,
        scaled_weights: &[ChannelWeights],
        channel: usize,
        target: S::V,
    ) -> S::V;
}

/// Rounds the `channels` of `scaled_weights`, the weights divided by their scale, to integers.
///
/// `errors` has one entry for each of `channels`. On entry it holds the compensation for the channels before the range,
/// and on return the rounding errors. `get_coefficients(i)` weights the errors of the first `i` channels of the range.
#[inline(always)]
pub(crate) fn round_channels<'a, S: Simd>(
    s: S,
    scaled_weights: &mut [ChannelWeights],
    channels: Range<usize>,
    errors: &mut [ChannelWeights],
    get_coefficients: impl Fn(usize) -> &'a [f32],
    constraint: impl WeightConstraint,
) {
    let s = Unrolled4(s);
    let magic = s.splat(ROUNDING_MAGIC);
    for (index, channel) in channels.enumerate() {
        let unrounded = s.load(&scaled_weights[channel]);
        let mut target = unrounded + s.load(&errors[index]);
        for (&coefficient, error) in get_coefficients(index).iter().zip(&*errors) {
            target = s.load(error).mul_add(s.splat(coefficient), target);
        }
        let level = constraint.clamp_channel(s, scaled_weights, channel, target) + magic - magic;
        level.store(&mut scaled_weights[channel]);
        (unrounded - level).store(&mut errors[index]);
    }
}
