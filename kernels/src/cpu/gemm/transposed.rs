//! The GEMM whose K is the row dimension of both operands: weight gradients, and GPTQ's Hessian.

use rayon::prelude::*;

use super::args::{Epilogue, GemmArgs, Rhs};
use super::int16::{Operand, convert_panel_to_int16, select_training_dtype, split_k};
use crate::cpu::buffer::with_scratch;
use crate::cpu::isa::Isa;
use crate::cpu::matrix::MatrixViewMut;
use crate::cpu::microkernels::Lhs;
use crate::cpu::packing::{NR, PackedDType, TypedMatrixView, pack_non_transposed};
use crate::cpu::simd::simd;

/// `out += lhs^T * rhs`. Each panel of `lhs` is the LHS for NR rows of `out`.
pub(crate) struct TransposedGemm<'a> {
    pub isa: Isa,
    /// `F32` or `Bf16`.
    pub dtype: PackedDType,
    pub lhs: TypedMatrixView<'a>,
    pub rhs: TypedMatrixView<'a>,
    /// Skips the NR x NR tiles above the diagonal.
    pub is_lower_triangular: bool,
}

impl TransposedGemm<'_> {
    /// Returns the task count: one per NR x NR tile.
    pub fn accumulate_into(&self, mut out: MatrixViewMut) -> usize {
        let mut task_count = 0;
        for rows in split_k(self.dtype, self.lhs.matrix.rows) {
            let [lhs, rhs] = [self.lhs, self.rhs].map(|operand| TypedMatrixView {
                matrix: operand.matrix.submatrix(rows.clone(), 0..operand.matrix.cols),
                ..operand
            });
            task_count = Self { lhs, rhs, ..*self }.accumulate_k_block(out.reborrow());
        }
        task_count
    }

    fn accumulate_k_block(&self, mut out: MatrixViewMut) -> usize {
        let (isa, k_groups, cols) = (self.isa, self.dtype.packed_len(self.lhs.matrix.rows), out.cols());
        let dtype = select_training_dtype(isa, self.dtype, k_groups, cols.min(out.rows()));
        let pack = |source: TypedMatrixView, operand: Operand, index: usize, panel: &mut [f32]| {
            simd!(isa, pack_non_transposed(self.dtype, source, index, &mut panel[..k_groups * NR]));
            if dtype == PackedDType::Int16 {
                simd!(isa, convert_panel_to_int16(operand, panel));
            }
        };
        let row_blocks: Vec<_> = (0..out.rows().div_ceil(NR)).map(|_| out.take_rows(NR)).collect();
        with_scratch([dtype.panels_len(k_groups, cols)], |[panels]| {
            let panel_chunks = panels.par_chunks_mut(dtype.panel_len(k_groups)).enumerate();
            panel_chunks.for_each(|(index, panel)| pack(self.rhs, Operand::Rhs, index, panel));
            let (rhs, epilogue) = (Rhs::Packed(panels), Epilogue { accumulate: true, ..Epilogue::default() });
            let accumulate_row_block = |(index, mut out): (usize, MatrixViewMut)| {
                let out = out.take_cols(if self.is_lower_triangular { (index + 1) * NR } else { cols });
                with_scratch([dtype.panel_len(k_groups)], |[panel]| {
                    pack(self.lhs, Operand::Lhs, index, panel);
                    Lhs::with_panel_columns(isa, dtype, panel, |lhs| {
                        GemmArgs { isa, dtype, lhs, rhs, k_groups, epilogue }.run_parallel(out, 1)
                    })
                })
            };
            row_blocks.into_par_iter().enumerate().map(accumulate_row_block).sum()
        })
    }
}
