//! The linear layer: its forward and input-gradient GEMMs, and its activation and weight gradients.

use std::ops::Range;

use rayon::prelude::*;

use crate::Activation;
use crate::cpu::buffer::Buffer;
use crate::cpu::context::{OpContext, ProgramContext};
use crate::cpu::frozen_weights::get_frozen_key;
use crate::cpu::gemm::{
    Epilogue, GemmArgs, Operand, Rhs, TransposedGemm, convert_panel_to_int16, select_training_dtype, split_k,
    with_int16_rows,
};
use crate::cpu::int8::{Int8Config, with_quantized_rows};
use crate::cpu::matrix::{MatrixView, MatrixViewMut};
use crate::cpu::output::fill_rows;
use crate::cpu::packed_weights::PackedLinear;
use crate::cpu::packing::{NR, PackedDType, TypedMatrixView, pack_non_transposed, pack_transposed};
use crate::cpu::simd::{math, simd};
use crate::ops::{ActivationGrad, Linear, WeightGrad};
use crate::vector::{Simd, UNROLLED_LANES, Unrolled4, Vector, add_x4, prefetch_range, store_x4};

pub fn run_linear(op: &Linear, context: &mut OpContext) {
    let ProgramContext { isa, frozen, program, .. } = context.program_context;
    let int8_weights = frozen.get(&get_frozen_key(program, op)).map(|frozen| frozen.as_packed(isa));
    run_linear_with_weights(op, context, int8_weights);
}

/// With `int8_weights`, the GEMM uses those instead of the session's, and quantizes its floating-point input itself.
pub fn run_linear_with_weights(
    op: &Linear,
    context: &mut OpContext,
    int8_weights: Option<(Int8Config, PackedLinear)>,
) {
    let (program_context, storage_dtype) =
        (context.program_context, PackedDType::from_precision(context.precision, op.config.force_f32));
    let (isa, x, inputs) = (context.isa, context.read_typed(op.x, storage_dtype), context.cols(op.x));
    // Only the backward pass reads the pre-activation. Without it, the activation is fused into the epilogue.
    let deferred_activation = op.config.activation.filter(|_| context.is_stored(op.pre_activation));
    let epilogue = Epilogue {
        bias: op.config.bias.map(|bias| program_context.get_vector(bias)),
        residual: op.config.residual.map(|residual| context.read_f32(residual)),
        activation: op.config.activation.filter(|_| deferred_activation.is_none()),
        // Never in training, where activation checkpointing must recompute identical bits.
        approximate_gelu: storage_dtype == PackedDType::Int8,
        accumulate: false,
    };
    let mut writer =
        context.take_output(if deferred_activation.is_some() { op.pre_activation } else { op.out });
    let out = writer.f32_output_mut();
    let run_prepacked = |x: MatrixView, PackedLinear { dtype, panels, bias }, out| {
        let (rhs, epilogue) = (Rhs::Packed(panels), Epilogue { bias: Some(bias), ..epilogue });
        GemmArgs { isa, dtype, lhs: x.into(), rhs, k_groups: dtype.packed_len(inputs), epilogue }
            .run_parallel(out, program_context.thread_count)
    };
    context.task_count = if let Some((config, packed)) = int8_weights {
        with_quantized_rows(isa, x, inputs, config, |x| run_prepacked(x, packed, out))
    } else if let Some(packed) = program_context.packed.get_linear(op) {
        run_prepacked(x.matrix, packed, out)
    } else {
        run_unpacked(op, program_context, x, epilogue, out)
    };
    match deferred_activation {
        Some(activation) => fill_rows([writer, context.take_output(op.out)], |_, [pre_activation, out]| {
            simd!(isa, activate_row(activation, pre_activation, out));
        }),
        None => writer.flush_low_precision(),
    }
}

/// The GEMM with weights that are packed on demand. Returns its task count.
fn run_unpacked(
    op: &Linear,
    context: ProgramContext,
    x: TypedMatrixView,
    mut epilogue: Epilogue,
    mut out: MatrixViewMut,
) -> usize {
    // An activation needs the whole sum.
    if op.config.activation.is_some() {
        return run_k_block(op, context, x, 0..context.cols(op.x), epilogue, out);
    }
    let mut task_count = 0;
    for inputs in split_k(x.dtype, context.cols(op.x)) {
        task_count = run_k_block(op, context, x, inputs, epilogue, out.reborrow());
        epilogue = Epilogue { accumulate: true, ..Epilogue::default() };
    }
    task_count
}

/// Multiplies the columns `inputs` of `x` by their weights. Returns the task count.
fn run_k_block(
    op: &Linear,
    context: ProgramContext,
    x: TypedMatrixView,
    inputs: Range<usize>,
    epilogue: Epilogue,
    out: MatrixViewMut,
) -> usize {
    let (isa, weights) = (context.isa, &context.weights[op.config.weight.0]);
    let [first_k_group, k_groups] = [inputs.start, inputs.len()].map(|count| x.dtype.packed_len(count));
    let dtype = select_training_dtype(isa, x.dtype, k_groups, out.cols());
    let pack = |index: usize, panel: &mut [f32]| {
        let (next, packed) = ((index + 1) * NR, &mut panel[..k_groups * NR]);
        let next = if op.is_backward {
            let cols = weights.shape().1;
            let source = MatrixView::from_dense(weights.as_slice(), cols).submatrix(inputs.clone(), 0..cols);
            simd!(isa, pack_non_transposed(x.dtype, TypedMatrixView::from_f32(source), index, packed));
            (next < cols).then(|| source.submatrix(0..source.rows, next..cols.min(next + NR)))
        } else {
            weights.with_rows(index * NR, NR, |rows| {
                simd!(isa, pack_transposed(x.dtype, rows.submatrix(0..rows.rows, inputs.clone()), packed))
            });
            let next = weights.get_rows(next, NR).filter(|rows| rows.rows > 0);
            next.map(|rows| rows.submatrix(0..rows.rows, inputs.clone()))
        };
        if dtype == PackedDType::Int16 {
            simd!(isa, convert_panel_to_int16(Operand::Rhs, panel));
        }
        next.map(Into::into)
    };
    let run_gemm = |x: MatrixView| {
        GemmArgs { isa, dtype, lhs: x.into(), rhs: Rhs::OnDemand(&pack), k_groups, epilogue }
            .run_parallel(out, context.thread_count)
    };
    let x = x.matrix.submatrix(0..x.matrix.rows, first_k_group..first_k_group + k_groups);
    if dtype == PackedDType::Int16 { with_int16_rows(isa, x, run_gemm) } else { run_gemm(x) }
}

#[inline(always)]
fn activate_row<S: Simd>(s: S, activation: Activation, row: &[f32], out: &mut [f32]) {
    let s = Unrolled4(s);
    for (chunk, out) in row.chunks(UNROLLED_LANES).zip(out.chunks_mut(UNROLLED_LANES)) {
        prefetch_range(chunk.as_ptr().wrapping_add(row.len()), UNROLLED_LANES);
        math::apply_activation(s, activation, s.load(chunk)).store(out);
    }
}

pub fn run_activation_grad(op: &ActivationGrad, context: &mut OpContext) {
    let (isa, grad, pre_activation) =
        (context.isa, context.read_f32(op.grad), context.read_f32(op.pre_activation));
    fill_rows([context.take_output(op.out)], |row, [out]| {
        simd!(isa, compute_activation_grad_row(op.activation, pre_activation.row(row), grad.row(row), out))
    });
}

#[inline(always)]
fn compute_activation_grad_row<S: Simd>(
    s: S,
    activation: Activation,
    pre_activation: &[f32],
    grad: &[f32],
    out: &mut [f32],
) {
    let s = Unrolled4(s);
    for ((pre_activation, grad), out) in pre_activation
        .chunks(UNROLLED_LANES)
        .zip(grad.chunks(UNROLLED_LANES))
        .zip(out.chunks_mut(UNROLLED_LANES))
    {
        (s.load(grad) * math::compute_derivative(s, activation, s.load(pre_activation))).store(out);
    }
}

/// `grad^T * x`, where K is the token count.
pub fn run_weight_grad(op: &WeightGrad, context: &mut OpContext, gradients: &mut [Buffer]) {
    let (isa, dtype) = (context.isa, PackedDType::from_precision(context.precision, op.force_f32));
    let (grad, x) = (context.read_typed(op.grad, dtype), context.read_typed(op.x, dtype));
    let out = MatrixViewMut::from_dense(&mut gradients[op.weight.0], context.cols(op.x));
    context.task_count =
        TransposedGemm { isa, dtype, lhs: grad, rhs: x, is_lower_triangular: false }.accumulate_into(out);
    if let Some(bias) = op.bias {
        let panels = gradients[bias.0].par_chunks_mut(NR).enumerate();
        panels.for_each(|(panel, totals)| simd!(isa, add_column_sums(grad, panel, totals)));
    }
}

#[inline(always)]
fn add_column_sums<S: Simd>(s: S, source: TypedMatrixView, panel: usize, totals: &mut [f32]) {
    let mut sums = [s.splat(0.0); 4];
    for row in 0..source.matrix.rows {
        sums = add_x4(sums, source.load_panel_row(s, row, panel));
    }
    store_x4(add_x4(s.load_x4(totals, 0), sums), totals);
}
