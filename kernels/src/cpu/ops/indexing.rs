//! Ops that copy or sum rows and columns by index.

use super::row_kernels::accumulate_row;
use crate::cpu::buffer::Buffer;
use crate::cpu::context::OpContext;
use crate::cpu::matrix::MatrixView;
use crate::cpu::output::fill_rows;
use crate::cpu::simd::simd;
use crate::graph::InvertedIndex;
use crate::ops::{ConcatColumns, Embedding, EmbeddingGrad, Gather, HashableF32, Input, ScatterAdd};
use crate::vector::{Simd, Vector, vector_offsets};

pub fn run_input(op: &Input, context: &mut OpContext) {
    let input = MatrixView::from_dense(context.batch.get_input(op.out), context.cols(op.out));
    fill_rows([context.take_output(op.out)], |row, [out]| out.copy_from_slice(input.row(row)));
}

pub fn run_gather(op: &Gather, context: &mut OpContext) {
    let (x, rows) = (context.read_f32(op.x), context.batch.get_indices(op.row_indices));
    fill_rows([context.take_output(op.out)], |row, [out]| out.copy_from_slice(x.row(rows[row] as usize)));
}

pub fn run_scatter_add(op: &ScatterAdd, context: &mut OpContext) {
    let (isa, grad) = (context.isa, context.read_f32(op.grad));
    let positions_by_row =
        InvertedIndex::new(context.batch.get_indices(op.row_indices), context.rows(op.out));
    fill_rows([context.take_output(op.out)], |row, [out]| {
        out.fill(0.0);
        for &position in positions_by_row.get_positions(row) {
            simd!(isa, accumulate_row(out, grad.row(position as usize)));
        }
    });
}

pub fn run_embedding(op: &Embedding, context: &mut OpContext) {
    let program_context = context.program_context;
    fill_rows([context.take_output(op.out)], |row, [out]| {
        out.fill(0.0);
        for &(weights, ids, HashableF32(factor)) in &op.terms {
            let id = program_context.batch.get_indices(ids)[row] as usize;
            program_context.weights[weights.0].with_rows(id, 1, |embedding| {
                simd!(program_context.isa, add_scaled(out, embedding.data, factor))
            });
        }
    });
}

/// One thread adds the rows in order: that is deterministic, and too little work to parallelize.
pub fn run_embedding_grad(op: &EmbeddingGrad, context: &mut OpContext, gradients: &mut [Buffer]) {
    let grad = context.read_f32(op.grad);
    for (row, &id) in context.batch.get_indices(op.ids).iter().enumerate() {
        let total = &mut gradients[op.weights.0][id as usize * grad.cols..][..grad.cols];
        simd!(context.isa, add_scaled(total, grad.row(row), op.scale.0));
    }
}

#[inline(always)]
fn add_scaled<S: Simd>(s: S, total: &mut [f32], row: &[f32], factor: f32) {
    for offset in vector_offsets(total.len()) {
        s.load(&row[offset..]).mul_add(s.splat(factor), s.load(&total[offset..])).store(&mut total[offset..]);
    }
}

pub fn run_concat_columns(op: &ConcatColumns, context: &mut OpContext) {
    let (rows, cols) = (context.rows(op.out), context.cols(op.out));
    let clip = |&(part, start): &(_, isize)| {
        let (skipped, first) = ((-start).max(0) as usize, start.max(0) as usize);
        let len = (context.cols(part) - skipped).min(cols - first);
        (context.read_f32(part).submatrix(0..rows, skipped..skipped + len), first)
    };
    let parts: Vec<_> = op.parts.iter().map(clip).collect();
    let has_gaps = parts.iter().map(|(part, _)| part.cols).sum::<usize>() < cols;
    fill_rows([context.take_output(op.out)], |row, [out]| {
        if has_gaps {
            out.fill(0.0);
        }
        for (part, first) in &parts {
            out[*first..][..part.cols].copy_from_slice(part.row(row));
        }
    });
}
