//! Splits a GEMM's output into tasks. K is never split, so the partition changes no bit of the result.

use crate::cpu::matrix::MatrixViewMut;
use crate::cpu::packing::NR;

/// The maximum rows of a task. It bounds the scratch memory for partial sums.
const MC: usize = 1536;

/// With fewer rows, a task would spend most of its time on loading its panel.
const MIN_ROWS_PER_TASK: usize = 8;

/// The fraction of the threads' time that equal tasks must fill, counting the threads that idle during the last ones.
const MIN_UTILIZATION: f64 = 0.85;

/// The fewest row blocks per panel that give each thread a task and balance the load, or else the most possible.
pub(super) fn count_row_blocks(rows: usize, panel_count: usize, mr: usize, thread_count: usize) -> usize {
    let min_count = rows.div_ceil(MC);
    let max_count = (rows / MIN_ROWS_PER_TASK).min(rows.div_ceil(mr)).max(min_count);
    let is_balanced = |count: &usize| {
        let task_count = count * panel_count;
        task_count >= thread_count
            && task_count as f64 >= MIN_UTILIZATION * task_count.next_multiple_of(thread_count) as f64
    };
    (min_count..max_count).find(is_balanced).unwrap_or(max_count)
}

pub(super) fn split_into_panels(mut out: MatrixViewMut) -> impl Iterator<Item = MatrixViewMut> {
    (0..out.cols().div_ceil(NR)).map(move |_| out.take_cols(NR))
}

/// Yields `count` blocks of whole `mr`-row tiles, each with its first row.
pub(super) fn split_into_row_blocks(
    mut out: MatrixViewMut,
    count: usize,
    mr: usize,
) -> impl Iterator<Item = (usize, MatrixViewMut)> {
    let tile_count = out.rows().div_ceil(mr);
    (0..count).map(move |index| {
        let [start, end] = [index, index + 1].map(|index| index * tile_count / count * mr);
        (start, out.take_rows(end - start))
    })
}
