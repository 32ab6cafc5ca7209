//! Layer norm and RMS norm, fused with the residual add and dropout before it.

use super::dropout::apply_dropout_mask;
use super::elementwise::{AddInputs, add_row};
use super::row_kernels::{accumulate_row, compute_inverse_rms, compute_row_statistics};
use crate::cpu::buffer::Buffer;
use crate::cpu::context::OpContext;
use crate::cpu::output::{fill_rows, fold_rows};
use crate::cpu::simd::simd;
use crate::ops::{LayerNorm, LayerNormGrad};
use crate::vector::{
    Simd, UNROLLED_LANES, Unrolled4, UnrolledVector, Vector, prefetch_range, vector_offsets,
};

pub fn run_layer_norm(op: &LayerNorm, context: &mut OpContext) {
    let (isa, inputs) = (context.isa, AddInputs::new(&op.sum, context));
    let (gamma, bias) = (context.get_vector(op.weight), op.bias.map(|bias| context.get_vector(bias)));
    fill_rows([context.take_output(op.sum.out), context.take_output(op.out)], |row, [sum, out]| {
        simd!(isa, add_row(&inputs, row, sum));
        simd!(isa, normalize_row(sum, gamma, bias, op.epsilon.0, inputs.get_row_pointers(row + 1), out));
    });
}

/// Prefetches the `next` rows a few cache lines at a time: a burst of prefetches would stall the loop.
#[inline(always)]
fn normalize_row<S: Simd>(
    s: S,
    row: &[f32],
    gamma: &[f32],
    bias: Option<&[f32]>,
    epsilon: f32,
    next: [*const f32; 2],
    out: &mut [f32],
) {
    let (mean, scale) = match bias {
        Some(_) => compute_row_statistics(s, row, epsilon, next[1]),
        None => (0.0, compute_inverse_rms(s, row, 0.0, epsilon)),
    };
    let inputs = row.chunks(UNROLLED_LANES).zip(gamma.chunks(UNROLLED_LANES));
    for (index, ((chunk, gamma), out)) in inputs.zip(out.chunks_mut(UNROLLED_LANES)).enumerate() {
        let bias = UnrolledVector(s.load_x4(bias.unwrap_or_default(), index * UNROLLED_LANES));
        let s = Unrolled4(s);
        prefetch_range(next[0].wrapping_add(index * UNROLLED_LANES), UNROLLED_LANES);
        let normalized = (s.load(chunk) - s.splat(mean)) * s.splat(scale);
        normalized.mul_add(s.load(gamma), bias).store(out);
    }
}

pub fn run_layer_norm_grad(op: &LayerNormGrad, context: &mut OpContext, gradients: &mut [Buffer]) {
    let (program_context, grad, sum) =
        (context.program_context, context.read_f32(op.grad), context.read_f32(op.sum));
    let (isa, gamma) = (program_context.isa, program_context.get_vector(op.weight));
    let grad_residual = op.grad_residual_stream.map(|grad| context.read_f32(grad));
    let writers = [context.take_output(op.grad_sum), context.take_output(op.grad_x)];
    let init = || [vec![0.0; gamma.len()], vec![0.0; gamma.len()]];
    let totals = fold_rows(writers, init, |[grad_gamma, grad_bias], row, [grad_sum, grad_x]| {
        simd!(isa, compute_row_grad(grad.row(row), sum.row(row), gamma, op.epsilon.0, grad_gamma, grad_sum));
        simd!(isa, accumulate_row(grad_bias, grad.row(row)));
        if let Some(grad_residual) = grad_residual {
            simd!(isa, accumulate_row(grad_sum, grad_residual.row(row)));
        }
        grad_x.copy_from_slice(grad_sum);
        if let Some(dropout) = op.dropout {
            simd!(isa, apply_dropout_mask(dropout, program_context.batch, row, 0, grad_x));
        }
    });
    for [grad_gamma, grad_bias] in totals.iter().filter(|_| op.is_trainable) {
        simd!(isa, accumulate_row(&mut gradients[op.weight.0], grad_gamma));
        simd!(isa, accumulate_row(&mut gradients[op.bias.0], grad_bias));
    }
}

#[inline(always)]
fn compute_row_grad<S: Simd>(
    s: S,
    grad: &[f32],
    sum: &[f32],
    gamma: &[f32],
    epsilon: f32,
    grad_gamma: &mut [f32],
    out: &mut [f32],
) {
    let (mean, scale) = compute_row_statistics(s, sum, epsilon, sum.as_ptr_range().end);
    let (mean, scale) = (s.splat(mean), s.splat(scale));
    let (mut total, mut projection) = (s.splat(0.0), s.splat(0.0));
    for offset in vector_offsets(sum.len()) {
        let (grad, normalized) = (s.load(&grad[offset..]), (s.load(&sum[offset..]) - mean) * scale);
        grad.mul_add(normalized, s.load(&grad_gamma[offset..])).store(&mut grad_gamma[offset..]);
        let weighted = grad * s.load(&gamma[offset..]);
        (total, projection) = (total + weighted, weighted.mul_add(normalized, projection));
    }
    let count = sum.len() as f32;
    let (total, projection) = (s.splat(total.sum_lanes() / count), s.splat(projection.sum_lanes() / count));
    for offset in vector_offsets(sum.len()) {
        let (weighted, normalized) =
            (s.load(&grad[offset..]) * s.load(&gamma[offset..]), (s.load(&sum[offset..]) - mean) * scale);
        ((weighted - normalized.mul_add(projection, total)) * scale).store(&mut out[offset..]);
    }
}
