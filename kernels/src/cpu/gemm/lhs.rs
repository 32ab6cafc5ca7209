//! Views of a matrix or of a packed panel as the LHS of a GEMM.

use crate::cpu::buffer::with_scratch;
use crate::cpu::isa::Isa;
use crate::cpu::matrix::MatrixView;
use crate::cpu::microkernels::Lhs;
use crate::cpu::packing::{NR, PackedDType, transpose_panel};
use crate::cpu::simd::simd;
use crate::vector::LANES;

impl<'a> From<MatrixView<'a>> for Lhs<'a> {
    fn from(matrix: MatrixView<'a>) -> Self {
        Self { data: matrix.data, row_stride: matrix.stride, k_stride: 1 }
    }
}

impl<'a> Lhs<'a> {
    /// For f32 only. For other dtypes, see [`Lhs::with_panel_columns`].
    pub fn from_transposed(matrix: MatrixView<'a>) -> Self {
        Self { data: matrix.data, row_stride: 1, k_stride: matrix.stride }
    }

    /// Calls `callback` with the columns of `panel` as the NR rows of an LHS. Most microkernels read them in place.
    pub fn with_panel_columns<R>(
        isa: Isa,
        dtype: PackedDType,
        panel: &[f32],
        callback: impl FnOnce(Lhs) -> R,
    ) -> R {
        if !isa.needs_contiguous_lhs(dtype) {
            return callback(Lhs::from_transposed(MatrixView::from_dense(panel, NR)));
        }
        let stride = (panel.len() / NR + 1).next_multiple_of(LANES);
        with_scratch([NR * stride], |[rows]| {
            simd!(isa, transpose_panel(panel, rows));
            callback(MatrixView::from_dense(rows, stride).into())
        })
    }

    pub(super) fn offset_by(self, row: usize, k_group: usize) -> Self {
        Self { data: &self.data[row * self.row_stride + k_group * self.k_stride..], ..self }
    }
}
