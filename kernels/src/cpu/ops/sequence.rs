//! Ops over the rows of each sequence: pooling, and unfolding for convolutions. The comparison loops are written for
//! auto-vectorization.

use std::ops::Range;

use rayon::prelude::*;

use super::row_kernels::{accumulate_row, scale_row};
use crate::Pooling;
use crate::cpu::buffer::with_scratch;
use crate::cpu::context::OpContext;
use crate::cpu::matrix::MatrixViewMut;
use crate::cpu::output::fill_rows;
use crate::cpu::simd::simd;
use crate::ops::{Pool, PoolGrad, Unfold};
use crate::vector::Simd;
use crate::{Batch, IndexTensor};

pub fn run_pool(op: &Pool, context: &mut OpContext) {
    let (isa, batch, x) = (context.isa, context.batch, context.read_f32(op.rows.value));
    fill_rows([context.take_output(op.out)], |sequence, [out]| {
        let rows = batch.get_sequence_rows(op.rows.cu_seqlens, sequence);
        out.copy_from_slice(x.row(rows.start));
        for row in rows.clone().skip(1) {
            match op.pooling {
                Pooling::Mean => simd!(isa, accumulate_row(out, x.row(row))),
                Pooling::Max => simd!(isa, update_maxima(out, x.row(row))),
            }
        }
        if op.pooling == Pooling::Mean {
            simd!(isa, scale_row(out, (rows.len() as f32).recip()));
        }
    });
}

#[inline(always)]
fn update_maxima<S: Simd>(_: S, maxima: &mut [f32], row: &[f32]) {
    for (max_value, &x) in maxima.iter_mut().zip(row) {
        *max_value = if x > *max_value || x.is_nan() { x } else { *max_value };
    }
}

pub fn run_pool_grad(op: &PoolGrad, context: &mut OpContext) {
    let (isa, grad) = (context.isa, context.read_f32(op.grad));
    let maxima = op.maxima.map(|values| values.map(|value| context.read_f32(value)));
    let mut writer = context.take_output(op.out);
    let sequences = split_by_sequence(context.batch, op.cu_seqlens, [writer.f32_output_mut()]);
    context.task_count = sequences.len();
    sequences.into_par_iter().enumerate().for_each(|(sequence, (rows, [mut out]))| {
        with_scratch([grad.cols], |[remaining_grad]| {
            remaining_grad.copy_from_slice(grad.row(sequence));
            if let Some([x, pooled]) = maxima {
                for (position, row) in rows.enumerate() {
                    simd!(
                        isa,
                        route_grad_to_max(
                            x.row(row),
                            pooled.row(sequence),
                            remaining_grad,
                            out.row(position)
                        )
                    );
                }
            } else {
                simd!(isa, scale_row(remaining_grad, (rows.len() as f32).recip()));
                (0..rows.len()).for_each(|position| out.row(position).copy_from_slice(remaining_grad));
            }
        });
    });
    writer.flush_low_precision();
}

/// Moves `remaining_grad` to `out` where `row` equals the maximum, so that only the first of tied rows gets the
/// gradient.
#[inline(always)]
fn route_grad_to_max<S: Simd>(
    _: S,
    row: &[f32],
    maxima: &[f32],
    remaining_grad: &mut [f32],
    out: &mut [f32],
) {
    for (((x, max_value), remaining_grad), out) in row.iter().zip(maxima).zip(remaining_grad).zip(out) {
        (*out, *remaining_grad) =
            if x == max_value || x.is_nan() { (*remaining_grad, 0.0) } else { (0.0, *remaining_grad) };
    }
}

pub fn run_unfold(op: &Unfold, context: &mut OpContext) {
    let (isa, batch, x) = (context.isa, context.batch, context.read_f32(op.rows.value));
    fill_rows([context.take_output(op.out)], |row, [out]| {
        let sequence =
            batch.get_sequence_rows(op.rows.cu_seqlens, batch.find_sequence(op.rows.cu_seqlens, row));
        // An index before row 0 wraps around, and so is outside the sequence too.
        let get_row_in_sequence = |other: usize| sequence.contains(&other).then(|| x.row(other));
        if op.is_backward {
            out.fill(0.0);
            for block in 0..op.width {
                if let Some(blocks) = get_row_in_sequence((row + op.left_padding()).wrapping_sub(block)) {
                    simd!(isa, accumulate_row(out, &blocks[block * out.len()..]));
                }
            }
        } else {
            for (block, out) in out.chunks_exact_mut(x.cols).enumerate() {
                match get_row_in_sequence((row + block).wrapping_sub(op.left_padding())) {
                    Some(neighbor) => out.copy_from_slice(neighbor),
                    None => out.fill(0.0),
                }
            }
        }
    });
}

/// The row range of a sequence, and those rows of each output.
pub(super) type SequenceOutputs<'a, const N: usize> = (Range<usize>, [MatrixViewMut<'a>; N]);

pub(super) fn split_by_sequence<'a, const N: usize>(
    batch: &Batch,
    cu_seqlens: IndexTensor,
    mut outputs: [MatrixViewMut<'a>; N],
) -> Vec<SequenceOutputs<'a, N>> {
    let sequences = (0..batch.get_indices(cu_seqlens).len() - 1)
        .map(|sequence| batch.get_sequence_rows(cu_seqlens, sequence));
    sequences.map(|rows| (rows.clone(), outputs.each_mut().map(|rest| rest.take_rows(rows.len())))).collect()
}
