//! Multi-head attention, with one task per head and sequence. The probabilities stay in that task's scratch memory.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use rayon::prelude::*;

use super::dropout::apply_dropout_mask;
use crate::cpu::buffer::with_scratch;
use crate::cpu::context::{OpContext, ProgramContext};
use crate::cpu::gemm::PackedRhs;
use crate::cpu::matrix::{MatrixView, MatrixViewMut};
use crate::cpu::microkernels::Lhs;
use crate::cpu::output::OutputWriter;
use crate::cpu::packing::{NR, PackedDType};
use crate::cpu::simd::{math, simd};
use crate::ops::{Attention, AttentionGrad};
use crate::vector::{Simd, Unrolled4, Vector, prefetch_range, vector_offsets};
use crate::{AttentionMask, Precision, RelativeBias};

/// The approximate number of probabilities in one block of queries, so that they fit in the L1 cache at any length.
const PROBABILITY_BLOCK_LEN: usize = 4096;

/// One head of one sequence.
struct Head<'a> {
    op: &'a Attention,
    program_context: ProgramContext<'a>,
    index: usize,
    rows: Range<usize>,
    queries: MatrixView<'a>,
    keys: MatrixView<'a>,
    values: MatrixView<'a>,
    /// This head's row of [`expand_relative_bias`].
    relative_bias: Option<&'a [f32]>,
}

/// For each head, the bias in base 2 of every key-minus-query offset in the batch, with offset 0 in the middle. The
/// biases of one query's keys are then contiguous.
fn expand_relative_bias(op: &Attention, bias: RelativeBias, context: ProgramContext) -> Vec<Vec<f32>> {
    let lengths =
        context.batch.get_indices(op.queries.cu_seqlens).array_windows().map(|[start, end]| end - start);
    let table = &context.weights[bias.table.0];
    let (bucket_count, _) = table.shape();
    let buckets = bias.list_buckets(bucket_count, lengths.max().unwrap_or(0) as usize);
    table.with_rows(0, bucket_count, |table| {
        let expand_head =
            |head: usize| buckets.iter().map(|&bucket| table.row(bucket)[head] * LOG2_E).collect();
        (0..op.head_count).map(expand_head).collect()
    })
}

/// Every head of every sequence, with the head index varying fastest.
fn list_heads<'a: 'h, 'h>(
    op: &'h Attention,
    context: &OpContext<'a>,
    relative_bias: Option<&'h [Vec<f32>]>,
) -> Vec<Head<'h>> {
    let (program_context, queries, key_value) =
        (context.program_context, context.read_f32(op.queries.value), context.read_f32(op.key_value.value));
    let head = |(sequence, index): (usize, usize)| {
        let [rows, key_rows] = [op.queries, op.key_value]
            .map(|side| program_context.batch.get_sequence_rows(side.cu_seqlens, sequence));
        let cols = |start: usize| start + index * op.head_size..start + (index + 1) * op.head_size;
        let keys = key_value.submatrix(key_rows.clone(), cols(op.get_key_column()));
        let values = key_value.submatrix(key_rows, cols(op.get_key_column() + op.width()));
        Head {
            op,
            program_context,
            index,
            queries: queries.submatrix(rows.clone(), cols(0)),
            rows,
            keys,
            values,
            relative_bias: relative_bias.map(|heads| &heads[index][..]),
        }
    };
    let sequences = program_context.batch.get_indices(op.queries.cu_seqlens).len() - 1;
    (0..sequences * op.head_count).map(|task| head((task / op.head_count, task % op.head_count))).collect()
}

/// Splits `matrix` into one view per head, each with the shape of the matrix that `select_matrix` returns.
fn split_by_head<'a, 'h>(
    heads: &[Head<'h>],
    mut matrix: MatrixViewMut<'a>,
    select_matrix: fn(&Head<'h>) -> MatrixView<'h>,
) -> Vec<MatrixViewMut<'a>> {
    let sequences = heads.chunks(heads[0].op.head_count).flat_map(|heads| {
        let mut rows = matrix.take_rows(select_matrix(&heads[0]).rows);
        heads.iter().map(move |head| rows.take_cols(head.op.head_size))
    });
    sequences.collect()
}

impl Head<'_> {
    /// The row stride of the probability matrix.
    fn get_row_stride(&self) -> usize {
        self.keys.rows.next_multiple_of(NR)
    }

    /// The keys that are masked for `query`.
    fn get_masked_keys(&self, query: usize) -> Range<usize> {
        match self.op.mask {
            AttentionMask::Full => 0..0,
            AttentionMask::Causal => query + 1..self.keys.rows,
            AttentionMask::AntiCausal => 0..query,
        }
    }

    /// Writes what is added to each logit of `query`. It does not write the padding.
    fn write_logit_bias(&self, query: usize, logit_bias: &mut [f32]) {
        let logit_bias = &mut logit_bias[..self.keys.rows];
        match self.relative_bias {
            Some(by_offset) => {
                logit_bias.copy_from_slice(&by_offset[by_offset.len() / 2 - query..][..self.keys.rows])
            }
            None => logit_bias.fill(0.0),
        }
        logit_bias[self.get_masked_keys(query)].fill(f32::MIN);
    }

    /// For each block of `block` queries, calls `callback` with the first query's index and the probabilities before
    /// dropout. Columns past the last key are negligible but not zero.
    fn compute_probabilities(
        &self,
        dtype: PackedDType,
        block: usize,
        mut callback: impl FnMut(usize, &mut [f32]),
    ) {
        let (isa, stride, count) = (self.program_context.isa, self.get_row_stride(), self.rows.len());
        PackedRhs::with_transposed(isa, dtype, self.keys, |keys| {
            let tile_rows = keys.microkernel.mr;
            let block = block.min(count);
            with_scratch(
                [block * stride, tile_rows * stride, stride, tile_rows],
                |[probabilities, logits, logit_bias, row_statistics]| {
                    logits.fill(0.0);
                    logit_bias[..self.keys.rows].fill(0.0);
                    logit_bias[self.keys.rows..].fill(f32::MIN);
                    keys.with_packed_lhs(self.queries, |queries| {
                        for first in (0..count).step_by(block) {
                            let probabilities = &mut probabilities[..block.min(count - first) * stride];
                            for (first, probabilities) in
                                (first..).step_by(tile_rows).zip(probabilities.chunks_mut(tile_rows * stride))
                            {
                                let rows = first..count.min(first + tile_rows);
                                self.prefetch_next_head(rows.clone());
                                let logits = logits[..probabilities.len()].as_chunks_mut().0;
                                keys.multiply_tile(queries.submatrix(rows.clone(), 0..queries.cols), logits);
                                simd!(
                                    isa,
                                    compute_softmax(
                                        self,
                                        rows,
                                        logits,
                                        [logit_bias, row_statistics, probabilities]
                                    )
                                );
                            }
                            callback(first, probabilities);
                        }
                    });
                },
            );
        });
    }

    /// The row stride of a head is too large for the hardware prefetcher.
    fn prefetch_next_head(&self, rows: Range<usize>) {
        for row in rows {
            for block in [self.queries, self.keys, self.values] {
                prefetch_range(block.data.as_ptr().wrapping_add(row * block.stride + block.cols), block.cols);
            }
        }
    }

    /// `matrix` has a row for each query from `first` on.
    fn apply_dropout(&self, first: usize, matrix: &mut [f32]) {
        let Some(dropout) = self.op.dropout else { return };
        for (row, values) in self.rows.clone().skip(first).zip(matrix.chunks_exact_mut(self.get_row_stride()))
        {
            simd!(
                self.program_context.isa,
                apply_dropout_mask(dropout, self.program_context.batch, row, self.index, values)
            );
        }
    }

    fn compute_output(&self, dtype: PackedDType, mut out: MatrixViewMut) {
        let stride = self.get_row_stride();
        PackedRhs::with_non_transposed(self.program_context.isa, dtype, self.values, |values| {
            self.compute_probabilities(
                dtype,
                (PROBABILITY_BLOCK_LEN / stride / values.microkernel.mr).max(1) * values.microkernel.mr,
                |first, probabilities| {
                    self.apply_dropout(first, probabilities);
                    let probabilities = MatrixView::from_dense(probabilities, stride);
                    values.gemm_f32_lhs(probabilities, out.take_rows(probabilities.rows));
                },
            );
        });
    }
}

/// `logits` is panel-major, as [`PackedRhs::multiply_tile`] writes it. `logit_bias` is added to each row, and is
/// `f32::MIN` for padding. Each pass covers all rows, so that their dependency chains overlap.
#[inline(always)]
fn compute_softmax<S: Simd>(
    s: S,
    head: &Head,
    queries: Range<usize>,
    logits: &[[f32; NR]],
    [logit_bias, row_statistics, out]: [&mut [f32]; 3],
) {
    let (s, factor, is_masked) =
        (Unrolled4(s), head.op.get_scale() * LOG2_E, head.op.mask != AttentionMask::Full);
    for (row, (out, row_max)) in out.chunks_exact_mut(logit_bias.len()).zip(&mut *row_statistics).enumerate()
    {
        if is_masked || head.relative_bias.is_some() {
            head.write_logit_bias(queries.start + row, logit_bias);
        }
        let (mut lane_max, panels) = (s.splat(f32::MIN), out.as_chunks_mut::<NR>().0);
        for (panel, (out, logit_bias)) in panels.iter_mut().zip(logit_bias.as_chunks::<NR>().0).enumerate() {
            let scaled =
                s.load(&logits[panel * queries.len() + row]).mul_add(s.splat(factor), s.load(logit_bias));
            lane_max = lane_max.max(scaled);
            scaled.store(out);
        }
        *row_max = lane_max.max_all_lanes();
    }
    for (out, statistic) in out.chunks_exact_mut(logit_bias.len()).zip(&mut *row_statistics) {
        let (row_max, mut row_sum) = (s.splat(*statistic), s.splat(0.0));
        for panel in out.as_chunks_mut::<NR>().0 {
            let weight = math::exp2(s, s.load(panel) - row_max);
            row_sum = row_sum + weight;
            weight.store(panel);
        }
        *statistic = row_sum.sum_all_lanes();
    }
    for ((query, out), row_sum) in queries.zip(out.chunks_exact_mut(logit_bias.len())).zip(row_statistics) {
        let inverse_sum = s.splat(row_sum.recip());
        for panel in out.as_chunks_mut::<NR>().0 {
            (s.load(panel) * inverse_sum).store(panel);
        }
        // `exp2` never returns zero, and a masked key must have exactly zero weight.
        if is_masked {
            out[head.get_masked_keys(query)].fill(0.0);
        }
    }
}

/// The precision of the forward GEMMs. In an int8 model, f32 attention would take a third of the time on long input.
pub fn get_forward_precision(program_context: ProgramContext) -> Precision {
    let use_bf16 = program_context.precision == Precision::Int8 && program_context.isa.has_fast_bf16();
    if use_bf16 { Precision::Bf16 } else { Precision::F32 }
}

pub fn run_attention(op: &Attention, context: &mut OpContext) {
    let relative_bias = op.relative_bias.map(|bias| expand_relative_bias(op, bias, context.program_context));
    let (heads, mut writer) =
        (list_heads(op, context, relative_bias.as_deref()), context.take_output(op.out));
    let dtype = PackedDType::from_precision(get_forward_precision(context.program_context), false);
    let outs = split_by_head(&heads, writer.f32_output_mut(), |head| head.queries);
    context.task_count = heads.len();
    heads.par_iter().zip(outs).for_each(|(head, out)| head.compute_output(dtype, out));
    writer.flush_low_precision();
}

pub fn run_attention_grad(op: &AttentionGrad, context: &mut OpContext) {
    let (heads, grad, width) =
        (list_heads(&op.forward, context, None), context.read_f32(op.grad), op.forward.width());
    let (mut query_writer, mut key_value_writer) =
        (op.grad_queries.map(|grad| context.take_output(grad)), context.take_output(op.grad_key_value));
    let mut rest = key_value_writer.f32_output_mut();
    let queries = query_writer.as_mut().map_or_else(|| rest.take_cols(width), OutputWriter::f32_output_mut);
    let queries = split_by_head(&heads, queries, |head| head.queries);
    let keys = split_by_head(&heads, rest.take_cols(width), |head| head.keys);
    let values = split_by_head(&heads, rest, |head| head.values);
    context.task_count = heads.len();
    (&heads, queries, keys, values).into_par_iter().for_each(
        |(head, mut grad_queries, mut grad_keys, mut grad_values)| {
            let (isa, stride, size) = (head.program_context.isa, head.get_row_stride(), head.op.head_size);
            let grad = grad.submatrix(head.rows.clone(), head.index * size..(head.index + 1) * size);
            head.compute_probabilities(PackedDType::F32, head.rows.len(), |_, probabilities| {
                with_scratch([probabilities.len(); 2], |[mask, grad_scores]| {
                    mask.fill(1.0);
                    head.apply_dropout(0, mask);
                    PackedRhs::with_transposed(isa, PackedDType::F32, head.values, |values| {
                        values.gemm_f32_lhs(grad, MatrixViewMut::from_dense(grad_scores, stride))
                    });
                    simd!(
                        isa,
                        compute_softmax_grad(probabilities, mask, grad_scores, stride, head.op.get_scale())
                    );
                    let (probabilities, grad_scores) = (
                        MatrixView::from_dense(probabilities, stride),
                        MatrixView::from_dense(grad_scores, stride),
                    );
                    for (lhs, rhs, out) in [
                        (Lhs::from_transposed(probabilities), grad, &mut grad_values),
                        (Lhs::from_transposed(grad_scores), head.queries, &mut grad_keys),
                        (grad_scores.into(), head.keys, &mut grad_queries),
                    ] {
                        PackedRhs::with_non_transposed(isa, PackedDType::F32, rhs, |rhs| {
                            rhs.gemm(lhs, out.take_rows(usize::MAX))
                        });
                    }
                })
            });
        },
    );
    query_writer.into_iter().chain([key_value_writer]).for_each(OutputWriter::flush_low_precision);
}

/// Converts `grad_scores` from the gradient of the probabilities after dropout to that of the logits, and applies the
/// dropout `mask` to `probabilities`.
#[inline(always)]
fn compute_softmax_grad<S: Simd>(
    s: S,
    probabilities: &mut [f32],
    mask: &[f32],
    grad_scores: &mut [f32],
    stride: usize,
    scale: f32,
) {
    let rows = probabilities
        .chunks_exact_mut(stride)
        .zip(mask.chunks_exact(stride))
        .zip(grad_scores.chunks_exact_mut(stride));
    for ((probabilities, mask), grad_scores) in rows {
        let mut delta = s.splat(0.0);
        for offset in vector_offsets(stride) {
            delta = (s.load(&grad_scores[offset..]) * s.load(&mask[offset..]))
                .mul_add(s.load(&probabilities[offset..]), delta);
        }
        let delta = s.splat(delta.sum_lanes());
        for offset in vector_offsets(stride) {
            let (probability, mask) = (s.load(&probabilities[offset..]), s.load(&mask[offset..]));
            ((s.load(&grad_scores[offset..]) * mask - delta) * probability * s.splat(scale))
                .store(&mut grad_scores[offset..]);
            (probability * mask).store(&mut probabilities[offset..]);
        }
    }
}
