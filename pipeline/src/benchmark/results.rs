//! Benchmark results. Their JSON form is the output of `mtqe bench --json`.

use std::collections::BTreeMap;
use std::path::Path;

use mtqe_kernels::OpCost;
use serde::{Deserialize, Serialize};

use super::error::{BenchmarkError, Result};
use super::roofline::Roofline;

#[derive(Serialize, Deserialize)]
pub struct BenchmarkResults {
    pub device: String,
    /// `None` on a GPU.
    pub threads: Option<usize>,
    /// By precision.
    pub gflops_limits: BTreeMap<String, f64>,
    /// The lowest and highest peak bandwidth over the measured buffer sizes, in GB/s.
    #[serde(skip)]
    pub bandwidth_range: [f64; 2],
    pub rows: Vec<Measurement>,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub case: String,
    pub precision: String,
    pub shape: String,
    pub step: String,
    pub median_seconds: f64,
    /// The interquartile range divided by the median.
    pub spread: f64,
    pub gflops: f64,
    pub gb_per_second: f64,
    pub share_of_limit: f64,
    /// The mean parallel tasks of one op. Only for a row of one kind of op on a CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<u64>,
    /// Only for the end-to-end row of a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs_per_second: Option<f64>,
    /// The saved run's median divided by this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speedup: Option<f64>,
}

impl Measurement {
    /// `label` is the case, the precision, the shape and the op. Each of `seconds` is one timing of all `costs`.
    pub(super) fn new(
        label: [&str; 4],
        costs: &[OpCost],
        seconds: &[f64],
        roofline: &mut Roofline,
    ) -> Result<Self> {
        let ([case, precision, shape, step], mut sorted) = (label.map(String::from), seconds.to_vec());
        sorted.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarters| {
            let position = (sorted.len() - 1) * quarters;
            f64::midpoint(sorted[position / 4], sorted[position.div_ceil(4)])
        });
        // A GPU timer's resolution can give 0.
        let median = median.max(1e-9);
        let rate = |amount: fn(&OpCost) -> f64| costs.iter().map(amount).sum::<f64>() / median / 1e9;
        let min_seconds = costs.iter().map(|cost| roofline.compute_min_seconds(cost)).sum::<Result<f64>>()?;
        Ok(Self {
            case,
            precision,
            shape,
            step,
            median_seconds: median,
            spread: (high - low) / median,
            gflops: rate(|cost| cost.flops),
            gb_per_second: rate(|cost| cost.bytes),
            share_of_limit: min_seconds / median,
            tasks: if let [cost] = costs { cost.get_tasks_per_call() } else { None },
            pairs_per_second: None,
            speedup: None,
        })
    }

    pub fn label_fields(&self) -> [&str; 4] {
        [&self.case, &self.precision, &self.shape, &self.step]
    }
}

impl BenchmarkResults {
    pub fn read_json(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)
            .map_err(|error| BenchmarkError::UnreadableResults { path: path.into(), error })?;
        serde_json::from_slice(&bytes)
            .map_err(|error| BenchmarkError::InvalidResults { path: path.into(), error })
    }

    pub fn compare_with(&mut self, saved: &Self) {
        for row in &mut self.rows {
            let same = saved.rows.iter().find(|other| other.label_fields() == row.label_fields());
            row.speedup = same.map(|same| same.median_seconds / row.median_seconds);
        }
    }

    pub fn has_speedups(&self) -> bool {
        self.rows.iter().any(|row| row.speedup.is_some())
    }
}
