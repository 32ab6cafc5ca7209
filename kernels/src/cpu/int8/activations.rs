//! Dynamic quantization of activations: SmoothQuant smoothing, the Hadamard transform, then asymmetric rounding with a
//! scale per row. [`crate::quantization`] gives the reasons.

use rayon::prelude::*;

use super::config::Int8Config;
use super::saturation::compute_max_group_norm;
use crate::cpu::buffer::with_scratch;
use crate::cpu::isa::Isa;
use crate::cpu::matrix::{MatrixView, ROWS_PER_TASK};
use crate::cpu::microkernels::{K_GROUPS_PER_SUM, MAX_LHS_NORM, SaturationBound};
use crate::cpu::packing::{
    NR, PackedDType, TypedMatrixView, WINOGRAD_BLOCK, pack_bytes, quant_params, to_signed_bytes,
};
use crate::cpu::simd::simd;
use crate::quantization::hadamard::{CHANNEL_BLOCK, transform_row};
use crate::vector::{LANES, ROUNDING_MAGIC, Simd, Vector, VectorX4, store_x4};

/// Maps transformed values to integers in 0..=255, each with [`ROUNDING_MAGIC`] added.
#[derive(Clone, Copy)]
struct Quantizer<V> {
    min_value: V,
    inverse_scale: V,
    first_byte: V,
}

impl<V: Vector> Quantizer<V> {
    #[inline(always)]
    fn quantize_block<S: Simd<V = V>>(self, s: S, block: &[f32; CHANNEL_BLOCK]) -> VectorX4<V> {
        let mut block = s.load_x4(block, 0);
        for x in &mut block {
            *x = (*x - self.min_value).mul_add(self.inverse_scale, self.first_byte);
        }
        block
    }
}

/// Writes the bytes of `row` to `packed`, followed by their [`quant_params`]. `transformed` is scratch memory with one
/// element per byte.
#[inline(always)]
pub(crate) fn quantize_row<S: Simd>(
    s: S,
    row: &[f32],
    config: Int8Config,
    transformed: &mut [f32],
    packed: &mut [f32],
) {
    let [mut min_value, max_value] = transform_row(s, row, config.smoothing, transformed);
    // Int7 uses the middle half of the byte range, so that adding a weight cannot overflow.
    let (first_byte, interval_count) =
        if config.dtype == PackedDType::Int7 { (64.0, 127.0) } else { (0.0, 255.0) };
    let mut scale = (max_value - min_value) / interval_count + f32::MIN_POSITIVE;
    if config.saturation_bound == SaturationBound::Norm {
        // The center maps to 127.5, not 128. That and rounding each move a byte by up to 0.5.
        let (center, norm) =
            (0.5 * (min_value + max_value), MAX_LHS_NORM - (2.0 * K_GROUPS_PER_SUM as f32).sqrt());
        let required_scale = compute_max_group_norm(s, transformed, center) / norm;
        if required_scale > scale {
            (min_value, scale) = (center - 127.5 * required_scale, required_scale);
        }
    }
    let quantizer = Quantizer {
        min_value: s.splat(min_value),
        inverse_scale: s.splat(scale.recip()),
        first_byte: s.splat(ROUNDING_MAGIC + first_byte),
    };
    let ((packed, quant_params), mut correction) = (packed.split_at_mut(transformed.len() / 4), s.splat(0.0));
    let winograd_len =
        if config.dtype.is_winograd() { packed.len() / WINOGRAD_BLOCK * WINOGRAD_BLOCK / LANES } else { 0 };
    let (winograd_channels, remainder) = transformed.as_chunks::<CHANNEL_BLOCK>().0.split_at(winograd_len);
    let (winograd_packed, remainder_packed) = packed.as_chunks_mut::<LANES>().0.split_at_mut(winograd_len);
    for ([a, b, c], [first, second, third]) in
        winograd_channels.as_chunks().0.iter().zip(winograd_packed.as_chunks_mut().0)
    {
        let (one, other) = (quantizer.quantize_block(s, a), quantizer.quantize_block(s, b));
        pack_bytes(s, one).store(first);
        // The Winograd microkernel treats the second sum of a pair as signed.
        to_signed_bytes(s, pack_bytes(s, other)).store(second);
        pack_bytes(s, quantizer.quantize_block(s, c)).store(third);
        let mut terms = s.splat(0.0);
        for (one, other) in one.into_iter().zip(other) {
            terms = (one - s.splat(ROUNDING_MAGIC)).mul_add(other - s.splat(ROUNDING_MAGIC + 128.0), terms);
        }
        correction = correction + terms;
    }
    for (block, packed) in remainder.iter().zip(remainder_packed) {
        let bytes = pack_bytes(s, quantizer.quantize_block(s, block));
        if S::SIGNED_BYTES { to_signed_bytes(s, bytes) } else { bytes }.store(packed);
    }
    let zero_byte = if S::SIGNED_BYTES { 128.0 } else { 0.0 };
    quant_params[quant_params::SCALE] = scale;
    quant_params[quant_params::OFFSET] = min_value + (zero_byte - first_byte) * scale;
    quant_params[quant_params::CORRECTION] = correction.sum_lanes();
}

/// Calls `callback` with `x`, which has `cols` columns, quantized to int8.
pub(crate) fn with_quantized_rows<R>(
    isa: Isa,
    x: TypedMatrixView,
    cols: usize,
    config: Int8Config,
    callback: impl FnOnce(MatrixView) -> R,
) -> R {
    let stride = config.dtype.row_stride(cols);
    with_scratch([x.matrix.rows * stride], |[quantized]| {
        quantized.par_chunks_mut(ROWS_PER_TASK * stride).enumerate().for_each(|(task, rows)| {
            with_scratch([config.channel_count(); 2], |[converted, transformed]| {
                for (row, packed) in (task * ROWS_PER_TASK..).zip(rows.chunks_exact_mut(stride)) {
                    let values = if x.dtype == PackedDType::F32 {
                        x.matrix.row(row)
                    } else {
                        simd!(isa, load_f32_row(x, row, converted));
                        &converted[..cols]
                    };
                    simd!(isa, quantize_row(values, config, transformed, packed));
                }
            });
        });
        callback(MatrixView::from_dense(quantized, stride))
    })
}

#[inline(always)]
fn load_f32_row<S: Simd>(s: S, x: TypedMatrixView, row: usize, values: &mut [f32]) {
    for (panel, values) in values.as_chunks_mut::<NR>().0.iter_mut().enumerate() {
        store_x4(x.load_panel_row(s, row, panel), values);
    }
}
