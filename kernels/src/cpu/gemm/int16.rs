//! Bf16 training on the int16 Winograd inner product microkernels: converts both operands to 15-bit integers, with a
//! scale per LHS row and per RHS column.

use std::ops::Range;

use rayon::prelude::*;

use crate::cpu::buffer::with_scratch;
use crate::cpu::isa::Isa;
use crate::cpu::matrix::{MatrixView, ROWS_PER_TASK};
use crate::cpu::packing::{
    NR, PackedDType, WINOGRAD_BLOCK, get_interleaved_index, quant_params, unpack_bf16_pairs,
};
use crate::cpu::simd::simd;
use crate::vector::{LANES, ROUNDING_MAGIC, Simd, Unrolled4, Vector, abs, prefetch_range};

/// The longest K of one int16 GEMM. The accumulators bound the operands' norms, so a longer K leaves them fewer bits.
const MAX_K_GROUPS: usize = 2048;

/// The longest block of a K that is split, in elements. Its panel fits in the L2 cache.
const MAX_K_BLOCK: usize = 40 * WINOGRAD_BLOCK;

/// Splits a K of `len` elements, such as a vocabulary, into blocks that are short enough for int16. Each block gets its
/// own scales. An f32 GEMM is never split.
pub(crate) fn split_k(dtype: PackedDType, len: usize) -> impl Iterator<Item = Range<usize>> {
    let block_len = if dtype == PackedDType::Bf16 && dtype.packed_len(len) > MAX_K_GROUPS {
        len.div_ceil(len.div_ceil(MAX_K_BLOCK)).next_multiple_of(2 * WINOGRAD_BLOCK)
    } else {
        len
    };
    (0..len).step_by(block_len).map(move |start| start..len.min(start + block_len))
}

/// The dtype in which training multiplies operands that are stored as `dtype`. Int16 adds less error than rounding to
/// bf16 did, but its error grows with K, and a GEMM with few columns does not amortize the conversion.
pub(crate) fn select_training_dtype(
    isa: Isa,
    dtype: PackedDType,
    k_groups: usize,
    cols: usize,
) -> PackedDType {
    let is_suitable =
        dtype == PackedDType::Bf16 && (WINOGRAD_BLOCK..=MAX_K_GROUPS).contains(&k_groups) && cols >= NR;
    if is_suitable && isa.has_winograd_kernel(PackedDType::Int16) { PackedDType::Int16 } else { dtype }
}

/// The sum of two values of this magnitude fits in 16 bits.
const MAX_MAGNITUDE: f32 = 16_383.0;

/// An accumulator is at most twice the square of this Euclidean norm, and so fits in 32 bits.
const MAX_NORM: f32 = 32_000.0;

/// The squares of smaller values underflow. Adding this to a scale keeps such values from overflowing int16.
const MIN_SCALE: f32 = 1e-22;

/// The sum of squares and the maximum magnitude in each lane, over bf16 K groups in vectors of `width` lanes.
#[inline(always)]
fn compute_magnitudes<S: Simd>(s: S, packed: &[f32], width: usize) -> [S::V; 2] {
    let (mut squares, mut max_magnitude) = ([s.splat(0.0); 2], s.splat(0.0));
    for packed in packed.chunks_exact(width) {
        let [low, high] = unpack_bf16_pairs(s, s.load(packed));
        squares = [low.mul_add(low, squares[0]), high.mul_add(high, squares[1])];
        max_magnitude = max_magnitude.max(abs(s, low).max(abs(s, high)));
    }
    [squares[0] + squares[1], max_magnitude]
}

/// NaN if any input element was NaN.
#[inline(always)]
fn compute_scale<S: Simd>(s: S, [squares, max_magnitude]: [S::V; 2]) -> S::V {
    (max_magnitude / s.splat(MAX_MAGNITUDE)).max(squares.sqrt() / s.splat(MAX_NORM))
}

/// Converts bf16 K groups to int16. Also returns the two int16 halves as f32.
#[inline(always)]
fn quantize_to_int16<S: Simd>(s: S, packed: &[f32], inverse_scale: S::V, out: &mut [f32]) -> [S::V; 2] {
    let ([low, high], magic) = (unpack_bf16_pairs(s, s.load(packed)), s.splat(ROUNDING_MAGIC));
    let (low, high) = (low.mul_add(inverse_scale, magic), high.mul_add(inverse_scale, magic));
    low.and(s.splat_bits(0xFFFF)).xor(high.shift_left(16)).store(out);
    [low - magic, high - magic]
}

/// Converts three vectors of K groups, of which the first two are a Winograd pair, and adds the pair's term to
/// `correction`.
#[inline(always)]
fn quantize_triple<S: Simd>(
    s: S,
    packed: [&[f32]; 3],
    inverse_scale: S::V,
    out: [&mut [f32]; 3],
    correction: S::V,
) -> S::V {
    let [first, second, third] = out;
    let (one, other) = (
        quantize_to_int16(s, packed[0], inverse_scale, first),
        quantize_to_int16(s, packed[1], inverse_scale, second),
    );
    quantize_to_int16(s, packed[2], inverse_scale, third);
    correction + one[0].mul_add(other[0], one[1] * other[1])
}

#[inline(always)]
fn convert_row_to_int16<S: Simd>(s: S, packed: &[f32], prefetch_distance: usize, out: &mut [f32]) {
    let [squares, max_magnitude] = compute_magnitudes(s, packed, LANES);
    let scale = compute_scale(s, [s.splat(squares.sum_lanes()), s.splat(max_magnitude.max_lane())]);
    let (inverse_scale, mut correction) = (s.splat(1.0) / (scale + s.splat(MIN_SCALE)), s.splat(0.0));
    let (out, quant_params) = out.split_at_mut(packed.len());
    let ((blocks, remainder), (out_blocks, out_remainder)) =
        (packed.as_chunks::<WINOGRAD_BLOCK>(), out.as_chunks_mut::<WINOGRAD_BLOCK>());
    for (packed, out) in blocks.iter().zip(out_blocks) {
        prefetch_range(packed.as_ptr().wrapping_add(prefetch_distance), WINOGRAD_BLOCK);
        let ([a, b, c], [x, y, z]) = (packed.as_chunks::<LANES>().0, out.as_chunks_mut::<LANES>().0) else {
            continue;
        };
        correction = quantize_triple(s, [a, b, c], inverse_scale, [x, y, z], correction);
    }
    for (packed, out) in remainder.as_chunks::<LANES>().0.iter().zip(out_remainder.as_chunks_mut::<LANES>().0)
    {
        quantize_to_int16(s, packed, inverse_scale, out);
    }
    (
        quant_params[quant_params::SCALE],
        quant_params[quant_params::OFFSET],
        quant_params[quant_params::CORRECTION],
    ) = (scale.to_array()[0], 0.0, correction.sum_lanes());
}

/// Calls `callback` with `x`, a matrix of bf16 K groups, converted to int16.
pub(crate) fn with_int16_rows<R>(isa: Isa, x: MatrixView, callback: impl FnOnce(MatrixView) -> R) -> R {
    let stride = PackedDType::Int16.row_stride(2 * x.cols);
    with_scratch([x.rows * stride], |[converted]| {
        converted.par_chunks_mut(ROWS_PER_TASK * stride).enumerate().for_each(|(task, rows)| {
            for (row, out) in (task * ROWS_PER_TASK..).zip(rows.chunks_exact_mut(stride)) {
                simd!(isa, convert_row_to_int16(x.row(row), x.stride, out));
            }
        });
        callback(MatrixView::from_dense(converted, stride))
    })
}

/// The GEMM operand that a panel is used as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    /// Read with swapped strides. Its K groups keep their order.
    Lhs,
    Rhs,
}

/// Converts a bf16 panel to int16 in place. `panel` includes the rows for the quantization parameters.
#[inline(always)]
pub(crate) fn convert_panel_to_int16<S: Simd>(s: S, operand: Operand, panel: &mut [f32]) {
    let (s, (packed, quant_params)) =
        (Unrolled4(s), panel.split_at_mut(panel.len() - quant_params::COUNT * NR));
    let scale = compute_scale(s, compute_magnitudes(s, packed, NR));
    let (inverse_scale, mut correction) = (s.splat(1.0) / (scale + s.splat(MIN_SCALE)), s.splat(0.0));
    let (blocks, remainder) = packed.as_chunks_mut::<NR>().0.as_chunks_mut::<WINOGRAD_BLOCK>();
    for block in blocks {
        let original = *block;
        for first in 0..LANES {
            let [a, b, c] = [first, first + LANES, first + 2 * LANES];
            let indices = if operand == Operand::Lhs {
                [a, b, c]
            } else {
                [
                    get_interleaved_index(a, WINOGRAD_BLOCK),
                    get_interleaved_index(b, WINOGRAD_BLOCK),
                    get_interleaved_index(c, WINOGRAD_BLOCK),
                ]
            };
            let [x, y, z] = block.get_disjoint_mut(indices).expect("three distinct rows of a block");
            correction = quantize_triple(
                s,
                [&original[a], &original[b], &original[c]],
                inverse_scale,
                [x, y, z],
                correction,
            );
        }
    }
    for packed in remainder {
        quantize_to_int16(s, &{ *packed }, inverse_scale, packed);
    }
    for (param, values) in [
        (quant_params::SCALE, scale),
        (quant_params::OFFSET, s.splat(0.0)),
        (quant_params::CORRECTION, correction),
    ] {
        values.store(&mut quant_params[param * NR..]);
    }
}
