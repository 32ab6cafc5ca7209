//! Calibration statistics of activations and weights.

use rayon::prelude::*;

use crate::Tensor;

/// Fixed, so that the sums do not depend on the thread count.
const ROWS_PER_TASK: usize = 64;

/// The rows that are read from a tensor at a time.
const ROWS_PER_READ: usize = 8;

/// Running sums for the mean and variance of each column.
pub(crate) struct ChannelStatistics {
    row_count: usize,
    sums: Vec<f64>,
    square_sums: Vec<f64>,
}

impl ChannelStatistics {
    fn new(cols: usize) -> Self {
        Self { row_count: 0, sums: vec![0.0; cols], square_sums: vec![0.0; cols] }
    }

    /// `rows` is dense and row-major.
    pub fn from_rows(rows: &[f32], cols: usize) -> Self {
        Self::from_tasks(cols, rows.chunks(ROWS_PER_TASK * cols).collect(), Self::add_rows)
    }

    /// Over all rows of `tensors`, each of which has `cols` columns.
    pub fn from_tensors<'a>(tensors: impl Iterator<Item = &'a Tensor>, cols: usize) -> Self {
        let tasks = tensors
            .flat_map(|tensor| (0..tensor.rows()).step_by(ROWS_PER_TASK).map(move |row| (tensor, row)));
        Self::from_tasks(cols, tasks.collect(), |statistics, (tensor, first_row)| {
            let (end, mut buffer) =
                (tensor.rows().min(first_row + ROWS_PER_TASK), vec![0.0; ROWS_PER_READ * cols]);
            for row in (first_row..end).step_by(ROWS_PER_READ) {
                let rows = &mut buffer[..ROWS_PER_READ.min(end - row) * cols];
                tensor.read_f32(row * cols, rows);
                statistics.add_rows(rows);
            }
        })
    }

    /// Runs `tasks` in parallel, and adds their sums in order.
    fn from_tasks<T: Send>(cols: usize, tasks: Vec<T>, add_task: impl Fn(&mut Self, T) + Sync) -> Self {
        let run_task = |task| {
            let mut statistics = Self::new(cols);
            add_task(&mut statistics, task);
            statistics
        };
        let mut total = Self::new(cols);
        for part in tasks.into_par_iter().map(run_task).collect::<Vec<_>>() {
            total.row_count += part.row_count;
            for (totals, sums) in [(&mut total.sums, part.sums), (&mut total.square_sums, part.square_sums)] {
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            }
        }
        total
    }

    /// Written for auto-vectorization.
    fn add_rows(&mut self, rows: &[f32]) {
        for row in rows.chunks_exact(self.sums.len()) {
            self.row_count += 1;
            for ((sum, square_sum), &x) in self.sums.iter_mut().zip(&mut self.square_sums).zip(row) {
                *sum += f64::from(x);
                *square_sum += f64::from(x) * f64::from(x);
            }
        }
    }

    pub(super) fn compute_means(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().map(|sum| sum / self.row_count as f64)
    }

    /// Each column's mean square about `centers`, plus a floor. A channel that was small in calibration may not stay so,
    /// and must not be amplified without bound.
    ///
    /// The floor is a fraction of the median, plus what one more row of average magnitude would add. The second term
    /// matters for few rows of sparse activations, where most channels were never active and the median is zero.
    pub(super) fn compute_mean_squares(&self, centers: impl Iterator<Item = f64>) -> Vec<f64> {
        const MEDIAN_FRACTION: f64 = 0.25;
        let squares = self.square_sums.iter().map(|sum| sum / self.row_count as f64);
        let powers: Vec<f64> =
            squares.zip(centers).map(|(square, center)| (square - center * center).max(0.0)).collect();
        let median = *powers.clone().select_nth_unstable_by(powers.len() / 2, f64::total_cmp).1;
        let mean = powers.iter().sum::<f64>() / powers.len() as f64;
        let floor = MEDIAN_FRACTION * median + mean / self.row_count as f64 + 1e-12;
        powers.iter().map(|power| power + floor).collect()
    }
}
