//! Elementwise ops: residual add with dropout, binary ops and the scalar mix.

use super::dropout::apply_dropout_mask;
use super::row_kernels::compute_row_statistics;
use crate::cpu::context::OpContext;
use crate::cpu::matrix::MatrixView;
use crate::cpu::output::fill_rows;
use crate::cpu::simd::{math, simd};
use crate::ops::{Add, ElementwiseBinary, SCALAR_MIX_EPSILON, ScalarMix};
use crate::vector::{Simd, UNROLLED_LANES, Unrolled4, UnrolledVector, Vector, abs};
use crate::{Batch, BinaryOp, Dropout};

/// The inputs of an [`Add`], which is an op of its own or is fused into a layer norm.
pub(crate) struct AddInputs<'a> {
    x: MatrixView<'a>,
    residual: Option<MatrixView<'a>>,
    dropout: Option<Dropout>,
    batch: &'a Batch,
}

impl<'a> AddInputs<'a> {
    pub fn new(op: &Add, context: &OpContext<'a>) -> Self {
        let residual = op.residual.map(|residual| context.read_f32(residual));
        Self { x: context.read_f32(op.x), residual, dropout: op.dropout, batch: context.batch }
    }

    /// The address of row `row` in each input, for prefetching. `row` may be out of range.
    pub fn get_row_pointers(&self, row: usize) -> [*const f32; 2] {
        [self.x, self.residual.unwrap_or(self.x)]
            .map(|input| input.data.as_ptr().wrapping_add(row * input.stride))
    }
}

#[inline(always)]
pub(crate) fn add_row<S: Simd>(s: S, inputs: &AddInputs, row: usize, out: &mut [f32]) {
    let residual = inputs.residual.map_or(&[][..], |residual| residual.row(row));
    if let Some(dropout) = inputs.dropout {
        out.copy_from_slice(inputs.x.row(row));
        apply_dropout_mask(s, dropout, inputs.batch, row, 0, out);
    }
    let x = inputs.x.row(row);
    for (index, out) in out.chunks_mut(UNROLLED_LANES).enumerate() {
        let offset = index * UNROLLED_LANES;
        let x = Unrolled4(s).load(if inputs.dropout.is_some() { out } else { &x[offset..] });
        (x + UnrolledVector(s.load_x4(residual, offset))).store(out);
    }
}

pub fn run_add(op: &Add, context: &mut OpContext) {
    let (isa, inputs) = (context.isa, AddInputs::new(op, context));
    fill_rows([context.take_output(op.out)], |row, [out]| simd!(isa, add_row(&inputs, row, out)));
}

pub fn run_elementwise_binary(op: &ElementwiseBinary, context: &mut OpContext) {
    let (isa, [a, b]) = (context.isa, op.operands.map(|side| context.read_f32(side)));
    fill_rows([context.take_output(op.out)], |row, [out]| {
        simd!(isa, combine_rows(op.kind, a.row(row), b.row(row), out));
    });
}

#[inline(always)]
fn combine_rows<S: Simd>(s: S, kind: BinaryOp, a: &[f32], b: &[f32], out: &mut [f32]) {
    let (s, operands) = (Unrolled4(s), a.chunks(UNROLLED_LANES).zip(b.chunks(UNROLLED_LANES)));
    for ((a, b), out) in operands.zip(out.chunks_mut(UNROLLED_LANES)) {
        let (a, b) = (s.load(a), s.load(b));
        let result = match kind {
            BinaryOp::Multiply => a * b,
            BinaryOp::AbsDifference => abs(s, a - b),
            BinaryOp::SignOfDifference => math::compute_sign(s, a - b),
        };
        result.store(out);
    }
}

pub fn run_scalar_mix(op: &ScalarMix, context: &mut OpContext) {
    let (isa, batch, x) = (context.isa, context.batch, context.read_f32(op.x));
    let normalize_by = op.normalize_over.map(|rows| (context.read_f32(rows.value), rows.cu_seqlens));
    let residual = op.residual.map(|residual| context.read_f32(residual));
    fill_rows([context.take_output(op.out)], |sequence, [out]| {
        let (mean, scale) = normalize_by.map_or((0.0, 1.0), |(rows, cu_seqlens)| {
            let sequence = batch.get_sequence_rows(cu_seqlens, sequence);
            let values = &rows.data[sequence.start * rows.cols..sequence.end * rows.cols];
            simd!(isa, compute_row_statistics(values, SCALAR_MIX_EPSILON, values.as_ptr_range().end))
        });
        for (col, (out, x)) in out.iter_mut().zip(x.row(sequence)).enumerate() {
            *out = op.scale.0 * scale * (x - mean)
                + residual.map_or(0.0, |residual| residual.row(sequence)[col]);
        }
    });
}
