//! Merges a LoRA update into the rows of a weight matrix as they are read.

use std::sync::LazyLock;

use super::buffer::Buffer;
use super::isa::Isa;
use super::matrix::MatrixView;
use super::packing::{NR, PackedDType, TypedMatrixView, pack_non_transposed};
use super::simd::simd;
use crate::Tensor;
use crate::vector::{Simd, Unrolled4, Vector};

impl Tensor {
    /// `self + up * down`, computed on each read. Only the two factors are kept in memory, from the first read on.
    ///
    /// Model hashes depend on the bits of the result, which are the same on every CPU: each product is rounded, and
    /// they are added in rank order.
    ///
    /// # Panics
    /// If `up * down` is undefined, has rank 0, or does not have the shape of `self`.
    pub fn with_low_rank_update(self, up: &Tensor, down: &Tensor) -> Tensor {
        let (rows, cols, rank) = (self.rows(), self.cols(), down.rows());
        assert_eq!([up.rows(), up.cols(), down.cols()], [rows, rank, cols], "mismatched LoRA factor shapes");
        assert!(rank > 0, "a LoRA update has rank 0");
        let (up, down) = (up.clone(), down.clone());
        let update = LazyLock::new(move || LowRankUpdate::new(&up, &down));
        Tensor::from_reader(rows, cols, move |start, out| {
            if out.is_empty() {
                return;
            }
            let (first_row, first_col) = (start / cols, start % cols);
            let read_rows = |rows: &mut [f32]| {
                self.read_f32(first_row * cols, rows);
                simd!(update.isa, add_update(&update, first_row, rows));
            };
            if first_col == 0 && out.len().is_multiple_of(cols) {
                return read_rows(out);
            }
            let mut rows = vec![0.0; (first_col + out.len()).next_multiple_of(cols)];
            read_rows(&mut rows);
            out.copy_from_slice(&rows[first_col..][..out.len()]);
        })
    }
}

struct LowRankUpdate {
    isa: Isa,
    rank: usize,
    cols: usize,
    up: Vec<f32>,
    /// As f32 panels, each of which fits in the L1 cache.
    down: Buffer,
}

impl LowRankUpdate {
    fn new(up: &Tensor, down: &Tensor) -> Self {
        let (isa, rank, cols, values) = (Isa::detect_fastest(), down.rows(), down.cols(), down.to_vec());
        let source = TypedMatrixView::from_f32(MatrixView::from_dense(&values, cols));
        let mut down = Buffer::zeroed(PackedDType::F32.panels_len(rank, cols));
        for (index, panel) in down.chunks_exact_mut(rank * NR).enumerate() {
            simd!(isa, pack_non_transposed(PackedDType::F32, source, index, panel));
        }
        Self { isa, rank, cols, up: up.to_vec(), down }
    }
}

/// Adds the update to `rows`, which are the matrix's from `first_row` on.
#[inline(always)]
fn add_update<S: Simd>(s: S, update: &LowRankUpdate, first_row: usize, rows: &mut [f32]) {
    const ROWS_PER_BLOCK: usize = 8;
    let (s, &LowRankUpdate { rank, cols, .. }) = (Unrolled4(s), update);
    let up_blocks = update.up[first_row * rank..].chunks(ROWS_PER_BLOCK * rank);
    for (rows, up) in rows.chunks_mut(ROWS_PER_BLOCK * cols).zip(up_blocks) {
        for (index, panel) in update.down.as_chunks::<NR>().0.chunks_exact(rank).enumerate() {
            for (row, factors) in rows.chunks_exact_mut(cols).zip(up.chunks_exact(rank)) {
                let mut total = s.load(&row[index * NR..]);
                for (&factor, down) in factors.iter().zip(panel) {
                    total = total + s.splat(factor) * s.load(down);
                }
                total.store(&mut row[index * NR..]);
            }
        }
    }
}
