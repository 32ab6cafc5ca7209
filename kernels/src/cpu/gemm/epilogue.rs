//! The GEMM epilogue: dequantization, bias, residual and activation, fused into the store of the accumulators.

use super::args::{Epilogue, GemmArgs};
use crate::Activation;
use crate::cpu::matrix::MatrixViewMut;
use crate::cpu::packing::{NR, PackedDType, quant_params};
use crate::cpu::simd::{math, simd};
use crate::vector::{Simd, Unrolled4, Vector};

/// The per-column epilogue inputs of one RHS panel.
#[repr(C, align(64))]
pub(super) struct PanelParams<'a> {
    bias: [f32; NR],
    quant_params: &'a [[f32; NR]; quant_params::COUNT],
    first_col: usize,
}

impl<'a> PanelParams<'a> {
    /// `quant_params` is empty for a floating-point dtype.
    pub fn new(gemm: &GemmArgs, panel_index: usize, quant_params: &'a [f32]) -> Self {
        let quant_params =
            quant_params.as_chunks().0.first_chunk().unwrap_or(&[[0.0; NR]; quant_params::COUNT]);
        let mut params = Self { bias: [0.0; NR], quant_params, first_col: panel_index * NR };
        if let Some(bias) = gemm.epilogue.bias.and_then(|bias| bias.chunks(NR).nth(panel_index)) {
            params.bias[..bias.len()].copy_from_slice(bias);
        }
        params
    }
}

pub(super) fn apply_epilogue(
    gemm: &GemmArgs,
    params: &PanelParams,
    first_row: usize,
    accumulators: &[f32],
    out: &mut MatrixViewMut,
) {
    // The most common epilogues get a specialized, branch-free loop. Each is its own kernel, since together they would
    // overflow the stack of an unoptimized build.
    macro_rules! specialize {
        ($($dtype:ident $activation:expr, $approximate:literal;)*) => {{
            let Epilogue { residual, activation, approximate_gelu, accumulate, .. } = gemm.epilogue;
            let is_plain = residual.is_none() && !accumulate && out.cols() == NR;
            $(if is_plain && (gemm.dtype, activation, approximate_gelu) == (PackedDType::$dtype, $activation, $approximate) {
                #[inline(always)]
                fn specialize_args<'a>(gemm: &GemmArgs<'a>) -> GemmArgs<'a> {
                    let epilogue = Epilogue { activation: $activation, approximate_gelu: $approximate, ..Epilogue::default() };
                    GemmArgs { dtype: PackedDType::$dtype, epilogue, ..*gemm }
                }
                return simd!(gemm.isa, apply_epilogue_to_rows(&specialize_args(gemm), params, first_row, accumulators, out));
            })*
        }};
    }
    specialize! {
        Int8 None, true;
        Int7 None, true;
        Int8 Some(Activation::Gelu), true;
        Int7 Some(Activation::Gelu), true;
        Int8 Some(Activation::GeluTanh), true;
        Bf16 None, false;
        Int16 None, false;
    }
    simd!(gemm.isa, apply_epilogue_to_rows(gemm, params, first_row, accumulators, out));
}

#[inline(always)]
fn apply_epilogue_to_rows<S: Simd>(
    s: S,
    gemm: &GemmArgs,
    params: &PanelParams,
    first_row: usize,
    accumulators: &[f32],
    out: &mut MatrixViewMut,
) {
    let (s, &GemmArgs { dtype, lhs, k_groups, epilogue, .. }) = (Unrolled4(s), gemm);
    for (row, accumulators) in accumulators.as_chunks::<NR>().0.iter().take(out.rows()).enumerate() {
        let (mut result, bias) = (s.load(accumulators), s.load(&params.bias));
        if dtype.is_integer() {
            let get_row_param = |param: usize| {
                lhs.data[(first_row + row) * lhs.row_stride + (k_groups + param) * lhs.k_stride]
            };
            if dtype.is_winograd() {
                result = result
                    - (s.splat(get_row_param(quant_params::CORRECTION))
                        + s.load(&params.quant_params[quant_params::CORRECTION]));
            }
            let offset = match dtype {
                PackedDType::Int16 => bias,
                _ => s
                    .splat(get_row_param(quant_params::OFFSET))
                    .mul_add(s.load(&params.quant_params[quant_params::OFFSET]), bias),
            };
            result = result.mul_add(
                s.splat(get_row_param(quant_params::SCALE))
                    * s.load(&params.quant_params[quant_params::SCALE]),
                offset,
            );
        } else {
            result = result + bias;
        }
        if let Some(residual) = &epilogue.residual {
            result = result + s.load(&residual.row(first_row + row)[params.first_col..]);
        }
        result = match epilogue.activation {
            None => result,
            Some(Activation::Gelu) if epilogue.approximate_gelu => math::approximate_gelu(s, result),
            Some(activation) => math::apply_activation(s, activation, result),
        };
        if epilogue.accumulate {
            result = result + s.load(out.row(row));
        }
        result.store(out.row(row));
    }
}
