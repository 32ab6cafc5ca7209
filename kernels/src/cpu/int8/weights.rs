//! Quantizing weights to int8 panels: inverse smoothing, the Hadamard transform, [GPTQ](crate::quantization::gptq), and
//! packing.

use rayon::prelude::*;

use super::config::Int8Config;
use super::saturation::{WeightLimits, compute_max_group_norm};
use crate::cpu::buffer::{Buffer, with_scratch};
use crate::cpu::isa::Isa;
use crate::cpu::matrix::MatrixView;
use crate::cpu::microkernels::{MAX_WEIGHT_NORM, MicroKernelArgs, SaturationBound};
use crate::cpu::packing::{
    NR, PackedDType, WINOGRAD_BLOCK, get_interleaved_index, pack_bytes, pack_transposed, quant_params,
    to_signed_bytes,
};
use crate::cpu::simd::simd;
use crate::cpu::weights::Weights;
use crate::quantization::SmoothingParams;
use crate::quantization::gptq::{ChannelWeights, GptqErrorCoefficients, round_channels};
use crate::quantization::hadamard::{CHANNEL_BLOCK, HADAMARD_SIZE, transform_row};
use crate::vector::{LANES, ROUNDING_MAGIC, Simd, Unrolled4, Vector, abs, vector_offsets};

/// Writes the quantized `matrix` to `panels`, and adds to `bias` the term that centering the input removes.
pub(crate) fn quantize_weights(
    isa: Isa,
    matrix: &Weights,
    Int8Config { smoothing, dtype, saturation_bound }: Int8Config,
    compensation: &GptqErrorCoefficients<Buffer>,
    panels: &mut [f32],
    bias: &mut [f32],
) {
    let channels = smoothing.scales.len();
    let limits =
        WeightLimits { max_level: if dtype == PackedDType::Int7 { 64.0 } else { 127.0 }, saturation_bound };
    let inverse = |&scale: &f32| if scale == 0.0 { 0.0 } else { scale.recip() };
    // Transforming both operands multiplies their dot product by the transform's size.
    let inverse_scales: Vec<f32> =
        smoothing.scales.iter().map(|scale| inverse(scale) / HADAMARD_SIZE as f32).collect();
    let means: Vec<f32> = smoothing
        .scales
        .iter()
        .zip(smoothing.offsets)
        .map(|(scale, offset)| -offset * inverse(scale))
        .collect();
    let inverse_smoothing = SmoothingParams { scales: &inverse_scales, offsets: &vec![0.0; channels] };
    let panel_chunks = panels.par_chunks_mut(dtype.panel_len(channels / 4)).zip(bias.par_chunks_mut(NR));
    panel_chunks.enumerate().for_each(|(index, (panel, bias))| {
        with_scratch([NR * channels; 2], |[by_output, levels]| {
            let mut scales = [0.0; NR];
            let outputs = matrix.with_rows(index * NR, NR, |rows| {
                for (row, transformed) in by_output.chunks_exact_mut(channels).take(rows.rows).enumerate() {
                    bias[row] += simd!(isa, compute_dot_product(rows.row(row), &means));
                    scales[row] = simd!(
                        isa,
                        transform_weight_row(rows.row(row), inverse_smoothing, limits, transformed)
                    );
                }
                rows.rows
            });
            simd!(
                isa,
                pack_transposed(
                    PackedDType::F32,
                    MatrixView::from_dense(&by_output[..outputs * channels], channels),
                    levels
                )
            );
            let (levels, errors) = (levels.as_chunks_mut().0, by_output.as_chunks_mut().0);
            round_panel(isa, levels, errors, compensation, limits);
            simd!(isa, pack_weight_panel(levels, &scales, dtype, panel.as_chunks_mut().0));
        });
    });
}

/// Rounds `levels` to integers. `errors` is scratch memory of the same size, and has the layout of an f32 panel. So the
/// microkernel computes the compensation of MR channels at a time for all channels before them.
fn round_panel(
    isa: Isa,
    levels: &mut [ChannelWeights],
    errors: &mut [ChannelWeights],
    compensation: &GptqErrorCoefficients<Buffer>,
    limits: WeightLimits,
) {
    if compensation.blocks.is_empty() {
        errors.fill([0.0; NR]);
        return simd!(isa, round_channels(levels, 0..errors.len(), errors, |_| &[], limits));
    }
    let (microkernel, mut first_channel) = (isa.select_microkernel(PackedDType::F32), 0);
    for &(size, ref matrix) in &compensation.blocks {
        for start in (0..size).step_by(microkernel.mr) {
            let end = size.min(start + microkernel.mr);
            let coefficients = MatrixView::from_dense(matrix, size).submatrix(start..end, 0..end);
            let (earlier, errors) = errors[..end].split_at_mut(start);
            if start == 0 {
                errors.fill([0.0; NR]);
            } else {
                microkernel.run(MicroKernelArgs::new(
                    coefficients.into(),
                    earlier.as_flattened(),
                    NR,
                    errors,
                ));
            }
            let get_coefficients = |index: usize| &coefficients.row(index)[start..start + index];
            let channels = first_channel + start..first_channel + end;
            simd!(isa, round_channels(levels, channels, errors, get_coefficients, limits));
        }
        first_channel += size;
    }
}

#[inline(always)]
fn compute_dot_product<S: Simd>(s: S, row: &[f32], other: &[f32]) -> f32 {
    let mut total = s.splat(0.0);
    for index in vector_offsets(row.len()) {
        total = s.load(&row[index..]).mul_add(s.load(&other[index..]), total);
    }
    total.sum_lanes()
}

/// Writes one output's transformed weights, divided by their scale, to `transformed`. Returns the scale.
#[inline(always)]
fn transform_weight_row<S: Simd>(
    s: S,
    row: &[f32],
    smoothing: SmoothingParams,
    limits: WeightLimits,
    transformed: &mut [f32],
) -> f32 {
    let [min_value, max_value] = transform_row(s, row, smoothing, transformed);
    let mut max_magnitude = s.splat(max_value.max(-min_value).max(f32::MIN_POSITIVE * 256.0));
    for both in transformed
        .as_chunks::<{ 2 * LANES }>()
        .0
        .iter()
        .filter(|_| limits.saturation_bound >= SaturationBound::AdjacentPairs)
    {
        max_magnitude = max_magnitude.max(abs(s, s.load(both) + s.load(&both[LANES..])));
    }
    let mut scale = max_magnitude.max_lane() / limits.max_level;
    if limits.saturation_bound == SaturationBound::Norm {
        scale = scale.max(compute_max_group_norm(s, transformed, 0.0) / MAX_WEIGHT_NORM);
    }
    for transformed in transformed.as_chunks_mut::<LANES>().0 {
        (s.load(transformed) * s.splat(scale.recip())).store(transformed);
    }
    scale
}

/// Packs the rounded `levels` into `panel`, followed by their quantization parameters.
#[inline(always)]
fn pack_weight_panel<S: Simd>(
    s: S,
    levels: &[[f32; NR]],
    scales: &[f32; NR],
    dtype: PackedDType,
    panel: &mut [[f32; NR]],
) {
    let (s, k_groups) = (Unrolled4(s), levels.len() / 4);
    let (mut total, mut correction) = (s.splat(0.0), s.splat(0.0));
    for k in 0..k_groups {
        let (first, mut bytes) = (k / LANES * CHANNEL_BLOCK + k % LANES, [s.splat(0.0); 4]);
        let is_second = dtype.is_winograd()
            && k % WINOGRAD_BLOCK / LANES == 1
            && k < k_groups / WINOGRAD_BLOCK * WINOGRAD_BLOCK;
        for (channel, byte) in (first..).step_by(LANES).zip(&mut bytes) {
            let level = s.load(&levels[channel]);
            total = total + level;
            if is_second {
                // These LHS bytes are signed, so they are offset by -128.
                correction =
                    level.mul_add(s.load(&levels[channel - CHANNEL_BLOCK]) - s.splat(128.0), correction);
            }
            *byte = level + s.splat(ROUNDING_MAGIC + 128.0);
        }
        to_signed_bytes(s, pack_bytes(s, bytes))
            .store(&mut panel[if dtype.is_winograd() { get_interleaved_index(k, k_groups) } else { k }]);
    }
    for (param, values) in [
        (quant_params::SCALE, s.load(scales)),
        (quant_params::OFFSET, total * s.load(scales)),
        (quant_params::CORRECTION, correction),
    ] {
        values.store(&mut panel[k_groups + param]);
    }
}
