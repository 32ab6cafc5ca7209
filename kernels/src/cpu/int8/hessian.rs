//! The Hessian for [GPTQ](crate::quantization::gptq) and its factorization, computed with the CPU's GEMM.

use rayon::prelude::*;

use crate::cpu::buffer::{Buffer, with_scratch};
use crate::cpu::gemm::TransposedGemm;
use crate::cpu::isa::Isa;
use crate::cpu::matrix::{MatrixView, MatrixViewMut};
use crate::cpu::packing::{NR, PackedDType, TypedMatrixView};
use crate::cpu::simd::simd;
use crate::quantization::SmoothingParams;
use crate::quantization::gptq::{GptqErrorCoefficients, MAX_BLOCK_SIZE, compute_damping, factorize_rows};
use crate::quantization::hadamard::{CHANNEL_BLOCK, transform_row};

/// `rows` are calibration rows of the LHS. `workspace` is too large to keep as a thread's scratch memory.
pub(crate) fn calibrate_gptq(
    isa: Isa,
    rows: MatrixView,
    smoothing: SmoothingParams,
    workspace: &mut Buffer,
) -> GptqErrorCoefficients<Buffer> {
    let channels = smoothing.scales.len();
    let transformed = workspace.reserve(rows.rows * channels);
    transformed.par_chunks_mut(channels).enumerate().for_each(|(row, transformed)| {
        simd!(isa, transform_row(rows.row(row), smoothing, transformed));
    });
    let block_size = channels.div_ceil(channels.div_ceil(MAX_BLOCK_SIZE)).next_multiple_of(CHANNEL_BLOCK);
    // The damping is far larger than the rounding error of bf16.
    let dtype = if isa.is_bf16_training_faster() { PackedDType::Bf16 } else { PackedDType::F32 };
    let factorize_block = |first: usize| {
        let rows = MatrixView::from_dense(transformed, channels)
            .submatrix(0..rows.rows, first..channels.min(first + block_size));
        let mut hessian = Buffer::zeroed(rows.cols * rows.cols);
        accumulate_lower_triangle(isa, dtype, [rows; 2], MatrixViewMut::from_dense(&mut hessian, rows.cols));
        factorize_hessian(isa, &mut hessian, rows.cols);
        (rows.cols, hessian)
    };
    GptqErrorCoefficients {
        blocks: (0..channels).into_par_iter().step_by(block_size).map(factorize_block).collect(),
    }
}

/// Adds the lower triangle of `lhs^T * rhs` to `out`.
fn accumulate_lower_triangle(isa: Isa, dtype: PackedDType, operands: [MatrixView; 2], out: MatrixViewMut) {
    let [lhs, rhs] = operands.map(TypedMatrixView::from_f32);
    TransposedGemm { isa, dtype, lhs, rhs, is_lower_triangular: true }.accumulate_into(out);
}

/// Overwrites `hessian` with its factor, NR rows at a time. `size` is a multiple of NR.
fn factorize_hessian(isa: Isa, hessian: &mut [f32], size: usize) {
    let damping = compute_damping(hessian, size);
    with_scratch([NR * size], |[negated_rows]| {
        for first_row in (0..size).step_by(NR).rev() {
            let (earlier, rows) = hessian[..(first_row + NR) * size].split_at_mut(first_row * size);
            simd!(isa, factorize_rows(rows, first_row, size, damping, negated_rows));
            if first_row > 0 {
                let operands = [&*negated_rows, &*rows]
                    .map(|rows| MatrixView::from_dense(rows, size).submatrix(0..NR, 0..first_row));
                let out = MatrixViewMut::from_dense(earlier, size).take_cols(first_row);
                accumulate_lower_triangle(isa, PackedDType::F32, operands, out);
            }
        }
    });
}
