//! Writes an op's output in every dtype that is read, so that conversion and quantization are fused into the op.

use rayon::prelude::*;

use super::buffer::with_scratch;
use super::int8::{Int8Config, quantize_row};
use super::isa::Isa;
use super::matrix::{MatrixViewMut, ROWS_PER_TASK};
use super::packing::{PackedDType, encode_bf16};
use super::simd::simd;
use crate::quantization::hadamard::CHANNEL_BLOCK;

/// Writes one output in f32, in low precision, or in both.
pub(crate) struct OutputWriter<'a> {
    pub(super) isa: Isa,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) f32_data: Option<&'a mut [f32]>,
    pub(super) low_precision_data: Option<&'a mut [f32]>,
    pub(super) dtype: PackedDType,
    pub(super) int8_config: Option<Int8Config<'a>>,
}

impl<'a> OutputWriter<'a> {
    /// The whole f32 output, for an op that writes it block by block. [`OutputWriter::flush_low_precision`] must
    /// follow.
    pub fn f32_output_mut(&mut self) -> MatrixViewMut<'_> {
        MatrixViewMut::from_dense(
            self.f32_data.as_deref_mut().expect("`list_staged_outputs` includes this output"),
            self.cols,
        )
    }

    /// Converts the f32 output to low precision, if any op reads that dtype.
    pub fn flush_low_precision(self) {
        if self.low_precision_data.is_some() {
            fill_rows([self], |_, _| ());
        }
    }

    fn take_rows(&mut self, count: usize) -> Self {
        let rows = count.min(self.rows);
        self.rows -= rows;
        let f32_data = self.f32_data.as_mut().and_then(|data| data.split_off_mut(..rows * self.cols));
        let low_precision_data = self
            .low_precision_data
            .as_mut()
            .and_then(|data| data.split_off_mut(..rows * self.dtype.row_stride(self.cols)));
        Self { rows, f32_data, low_precision_data, ..*self }
    }

    fn get_row_mut<'b>(&'b mut self, row: usize, scratch_row: &'b mut [f32]) -> &'b mut [f32] {
        self.f32_data
            .as_mut()
            .map_or(&mut scratch_row[..self.cols], |f32_data| &mut f32_data[row * self.cols..][..self.cols])
    }

    /// `transformed` is scratch memory.
    fn convert_row(&mut self, row: usize, scratch_row: &[f32], transformed: &mut [f32]) {
        let Some(low_precision_data) = &mut self.low_precision_data else { return };
        let values = self
            .f32_data
            .as_ref()
            .map_or(&scratch_row[..self.cols], |f32_data| &f32_data[row * self.cols..][..self.cols]);
        let packed = &mut low_precision_data[row * self.dtype.row_stride(self.cols)..];
        match self.int8_config {
            Some(config) => {
                simd!(
                    self.isa,
                    quantize_row(values, config, &mut transformed[..config.channel_count()], packed)
                );
            }
            None => simd!(self.isa, encode_bf16(values, packed)),
        }
    }
}

/// Rows as long as a vocabulary are few, and so get more tasks.
pub(crate) fn get_rows_per_task(cols: usize) -> usize {
    const MAX_ELEMENTS_PER_TASK: usize = 1 << 17;
    (MAX_ELEMENTS_PER_TASK / cols).clamp(1, ROWS_PER_TASK)
}

/// Calls `fill` in parallel to write each f32 row of every output, and converts the row to low precision while it is
/// still in cache.
pub(crate) fn fill_rows<const N: usize>(
    writers: [OutputWriter; N],
    fill: impl Fn(usize, [&mut [f32]; N]) + Sync,
) {
    fold_rows(writers, || (), |(), row, rows| fill(row, rows));
}

/// Like [`fill_rows`], with one accumulator per task. Returns the accumulators in row order.
pub(crate) fn fold_rows<const N: usize, T: Send>(
    mut writers: [OutputWriter; N],
    init: impl Fn() -> T + Sync,
    fill: impl Fn(&mut T, usize, [&mut [f32]; N]) + Sync,
) -> Vec<T> {
    let max_cols = writers.iter().fold(0, |max_cols, writer| writer.cols.max(max_cols));
    let (rows_per_task, max_cols) = (get_rows_per_task(max_cols), max_cols.next_multiple_of(CHANNEL_BLOCK));
    let first_rows = (0..writers[0].rows).step_by(rows_per_task);
    let tasks: Vec<_> = first_rows
        .map(|first_row| (first_row, writers.each_mut().map(|writer| writer.take_rows(rows_per_task))))
        .collect();
    let run = |(first_row, mut writers): (usize, [OutputWriter; N])| {
        with_scratch([N * max_cols, max_cols], |[scratch_rows, transformed]| {
            let mut accumulator = init();
            for row in 0..writers[0].rows {
                let pairs = writers.iter_mut().zip(scratch_rows.chunks_exact_mut(max_cols));
                let mut rows = pairs.map(|(writer, scratch_row)| writer.get_row_mut(row, scratch_row));
                fill(
                    &mut accumulator,
                    first_row + row,
                    [(); N].map(|()| rows.next().expect("one row per writer")),
                );
                for (writer, scratch_row) in writers.iter_mut().zip(scratch_rows.chunks_exact(max_cols)) {
                    writer.convert_row(row, scratch_row, transformed);
                }
            }
            accumulator
        })
    };
    tasks.into_par_iter().map(run).collect()
}
