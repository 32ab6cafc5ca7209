//! The LSTM. A task advances several sequences in lockstep, so that they share each pass over the recurrent weights.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::sequence::{SequenceOutputs, split_by_sequence};
use crate::Activation::{self, Sigmoid, Tanh};
use crate::cpu::buffer::with_scratch;
use crate::cpu::context::OpContext;
use crate::cpu::gemm::PackedRhs;
use crate::cpu::matrix::{MatrixView, MatrixViewMut};
use crate::cpu::output::OutputWriter;
use crate::cpu::packing::PackedDType;
use crate::cpu::simd::{math, simd};
use crate::ops::{Lstm, LstmGrad};
use crate::vector::{Simd, Vector, vector_offsets};

/// The minimum and the maximum. The minimum is the largest MR of an f32 microkernel.
const SEQUENCES_PER_TASK: (usize, usize) = (6, 24);

const GATE_ACTIVATIONS: [Activation; 4] = [Sigmoid, Sigmoid, Tanh, Sigmoid];

/// The state of one sequence between time steps, initially zero.
struct RecurrentState<'a> {
    /// The previous time step's `gemm_input` times the recurrent weights.
    gemm_output: &'a [f32],
    cell: &'a mut [f32],
    gemm_input: &'a mut [f32],
}

/// Calls `visit` for each time step of each sequence, with that row of each output. The rows of a GEMM are independent,
/// so the grouping of sequences does not change the result. Returns the task count.
fn run_recurrence<const N: usize>(
    mut sequences: Vec<SequenceOutputs<N>>,
    reverse: bool,
    weights: &PackedRhs,
    [input_cols, output_cols]: [usize; 2],
    visit: impl Fn(usize, RecurrentState, [&mut [f32]; N]) + Sync,
) -> usize {
    let units = input_cols.min(output_cols);
    // Longest first, so that the active sequences are always a prefix of their task.
    sequences.sort_by_key(|(rows, _)| Reverse(rows.len()));
    let (min_sequences, max_sequences) = SEQUENCES_PER_TASK;
    let sequences_per_task =
        sequences.len().div_ceil(2 * rayon::current_num_threads()).clamp(min_sequences, max_sequences);
    sequences.par_chunks_mut(sequences_per_task).for_each(|group| {
        with_scratch([output_cols, units, input_cols].map(|cols| cols * group.len()), |mut parts| {
            parts.iter_mut().for_each(|part| part.fill(0.0));
            let [gemm_output, cells, gemm_input] = parts;
            for step in 0..group[0].0.len() {
                let active_count = group.partition_point(|(rows, _)| rows.len() > step);
                if step > 0 {
                    let out = MatrixViewMut::from_dense(
                        &mut gemm_output[..active_count * output_cols],
                        output_cols,
                    );
                    weights.gemm_f32_lhs(MatrixView::from_dense(gemm_input, input_cols), out);
                }
                for (slot, (rows, blocks)) in group[..active_count].iter_mut().enumerate() {
                    let position = if reverse { rows.len() - 1 - step } else { step };
                    let state = RecurrentState {
                        gemm_output: &gemm_output[slot * output_cols..][..output_cols],
                        cell: &mut cells[slot * units..][..units],
                        gemm_input: &mut gemm_input[slot * input_cols..][..input_cols],
                    };
                    visit(rows.start + position, state, blocks.each_mut().map(|block| block.row(position)));
                }
            }
        });
    });
    sequences.len().div_ceil(sequences_per_task)
}

pub fn run_lstm(op: &Lstm, context: &mut OpContext) {
    let (program_context, gates, units) =
        (context.program_context, context.read_f32(op.gates.value), context.cols(op.out));
    let mut writers = [op.activated_gates, op.previous_cell, op.previous_hidden, op.out]
        .map(|value| context.take_output(value));
    let sequences = split_by_sequence(
        program_context.batch,
        op.gates.cu_seqlens,
        writers.each_mut().map(OutputWriter::f32_output_mut),
    );
    let visit = |row,
                 mut state: RecurrentState,
                 [activated, previous_cell, previous_hidden, out]: [&mut [f32]; 4]| {
        previous_cell.copy_from_slice(state.cell);
        previous_hidden.copy_from_slice(state.gemm_input);
        simd!(program_context.isa, run_cell_forward(gates.row(row), &mut state, activated));
        out.copy_from_slice(state.gemm_input);
    };
    program_context.weights[op.recurrent_weight.0].with_rows(0, 4 * units, |weights| {
        PackedRhs::with_transposed(program_context.isa, PackedDType::F32, weights, |weights| {
            context.task_count = run_recurrence(sequences, op.reverse, weights, [units, 4 * units], visit);
        });
    });
    writers.into_iter().for_each(OutputWriter::flush_low_precision);
}

/// Loads one vector of each of the four gates, from unit `offset` on.
#[inline(always)]
fn load_gates<S: Simd>(s: S, row: &[f32], offset: usize) -> [S::V; 4] {
    let (units, mut gates) = (row.len() / 4, [s.splat(0.0); 4]);
    for (index, gate) in gates.iter_mut().enumerate() {
        *gate = s.load(&row[index * units + offset..(index + 1) * units]);
    }
    gates
}

#[inline(always)]
fn store_gates<V: Vector>(gates: [V; 4], row: &mut [f32], offset: usize) {
    let units = row.len() / 4;
    for (index, gate) in gates.into_iter().enumerate() {
        gate.store(&mut row[index * units + offset..(index + 1) * units]);
    }
}

#[inline(always)]
fn run_cell_forward<S: Simd>(s: S, from_input: &[f32], state: &mut RecurrentState, activated: &mut [f32]) {
    for offset in vector_offsets(state.cell.len()) {
        let (mut gates, gemm_output) =
            (load_gates(s, from_input, offset), load_gates(s, state.gemm_output, offset));
        for (index, gate) in gates.iter_mut().enumerate() {
            *gate = math::apply_activation(s, GATE_ACTIVATIONS[index], *gate + gemm_output[index]);
        }
        store_gates(gates, activated, offset);
        let [input, forget, candidate, output] = gates;
        let cell = forget.mul_add(s.load(&state.cell[offset..]), input * candidate);
        cell.store(&mut state.cell[offset..]);
        (output * math::apply_activation(s, Tanh, cell)).store(&mut state.gemm_input[offset..]);
    }
}

pub fn run_lstm_grad(op: &LstmGrad, context: &mut OpContext) {
    let [grad, activated, previous_cell] =
        [op.grad.value, op.activated_gates, op.previous_cell].map(|v| context.read_f32(v));
    let (program_context, units, mut writer) =
        (context.program_context, grad.cols, context.take_output(op.out));
    let sequences = split_by_sequence(program_context.batch, op.grad.cu_seqlens, [writer.f32_output_mut()]);
    let visit = |row, mut state: RecurrentState, [out]: [&mut [f32]; 1]| {
        simd!(
            program_context.isa,
            run_cell_backward(grad.row(row), activated.row(row), previous_cell.row(row), &mut state)
        );
        out.copy_from_slice(state.gemm_input);
    };
    program_context.weights[op.recurrent_weight.0].with_rows(0, 4 * units, |weights| {
        PackedRhs::with_non_transposed(program_context.isa, PackedDType::F32, weights, |weights| {
            context.task_count = run_recurrence(sequences, op.reverse, weights, [4 * units, units], visit);
        });
    });
    writer.flush_low_precision();
}

/// Here `state` holds gradients: of the hidden state in `gemm_output`, of the cell, and of the gates in `gemm_input`.
#[inline(always)]
fn run_cell_backward<S: Simd>(
    s: S,
    grad: &[f32],
    activated: &[f32],
    previous_cell: &[f32],
    state: &mut RecurrentState,
) {
    let one = s.splat(1.0);
    for offset in vector_offsets(grad.len()) {
        let [input, forget, candidate, output] = load_gates(s, activated, offset);
        let previous = s.load(&previous_cell[offset..]);
        let cell_tanh = math::apply_activation(s, Tanh, forget.mul_add(previous, input * candidate));
        let grad_out = s.load(&grad[offset..]) + s.load(&state.gemm_output[offset..]);
        let grad_cell =
            (grad_out * output).mul_add(one - cell_tanh * cell_tanh, s.load(&state.cell[offset..]));
        (grad_cell * forget).store(&mut state.cell[offset..]);
        let gates = [
            grad_cell * candidate * input * (one - input),
            grad_cell * previous * forget * (one - forget),
            grad_cell * input * (one - candidate * candidate),
            grad_out * cell_tanh * output * (one - output),
        ];
        store_gates(gates, state.gemm_input, offset);
    }
}
