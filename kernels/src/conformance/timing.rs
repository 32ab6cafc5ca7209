//! Timing the ops of a case, and measuring a device's roofline: its peak FLOP/s and bandwidth.

use std::time::{Duration, Instant};

use super::builder::TestCaseBuilder;
use super::checks::{ForwardCheck, GradientCheck, compile_training_program, load_calibrated};
use super::{CaseSize, ErrorReport, OpCase};
use crate::{Device, OpCost, Precision, Profile, Result, Value};

/// The reference implementation is slow, so it checks only the leading sequences up to this many tokens, and at least
/// one.
const CHECKED_TOKENS: usize = 128;

/// Long enough for threads to wake and clocks to rise.
const WARM_UP: Duration = Duration::from_millis(30);

/// The timings of the ops with one `OpKey`.
#[derive(Debug)]
pub struct OpTiming {
    /// Of one run.
    pub cost: OpCost,
    /// Of each run.
    pub seconds: Vec<f64>,
}

/// Calls `run` to warm up, and then `repeats` times under the profiler.
pub fn time_ops<E>(
    device: &dyn Device,
    repeats: usize,
    mut run: impl FnMut() -> Result<(), E>,
) -> Result<Vec<OpTiming>, E> {
    let (start_time, profile, mut timings) = (Instant::now(), Profile::default(), Vec::<OpTiming>::new());
    run()?;
    while start_time.elapsed() < WARM_UP {
        run()?;
    }
    device.set_profile(Some(&profile));
    let runs: Result<Vec<_>, E> = (0..repeats).map(|_| run().map(|()| profile.take_entries())).collect();
    device.set_profile(None);
    for entry in runs?.into_iter().flatten() {
        match timings.iter_mut().find(|timing| timing.cost.key == entry.cost.key) {
            Some(timing) => timing.seconds.push(entry.seconds),
            None => timings.push(OpTiming { cost: entry.cost, seconds: vec![entry.seconds] }),
        }
    }
    Ok(timings)
}

enum CorrectnessCheck {
    Forward(ForwardCheck),
    Gradients(GradientCheck),
}

/// A case at one size, for any number of devices and precisions.
pub struct OpBenchmark {
    correctness_check: CorrectnessCheck,
    builder: TestCaseBuilder,
    out: Value,
    /// Whether `out` is a loss that was added to get gradients.
    has_added_loss: bool,
}

impl OpBenchmark {
    /// With `backward` it runs as in training, forward and then backward.
    pub fn new(case: &OpCase, size: &CaseSize, backward: bool) -> Self {
        let ends = size.lengths.iter().scan(0, |total, length| {
            *total += length;
            Some(*total)
        });
        let sentences = ends.take_while(|&end| end <= CHECKED_TOKENS).count().max(1);
        let checked = CaseSize { lengths: size.lengths[..sentences].to_vec(), ..*size };
        let correctness_check = match backward {
            true => CorrectnessCheck::Gradients(GradientCheck::new(case, &checked)),
            false => CorrectnessCheck::Forward(ForwardCheck::new(case, &checked)),
        };
        let (mut builder, case_output) = case.build_graph(size);
        let out = if backward { builder.ensure_loss(case_output) } else { case_output };
        Self { correctness_check, builder, out, has_added_loss: out != case_output }
    }

    pub fn check_device(&self, device: &dyn Device, precision: Precision) -> Result<ErrorReport> {
        match &self.correctness_check {
            CorrectnessCheck::Forward(forward) => forward.check_device(device, precision),
            CorrectnessCheck::Gradients(gradients) => gradients.check_device(device, precision),
        }
    }

    /// Times the ops of the case itself, without those that generate its inputs.
    pub fn measure_ops(
        &self,
        device: &dyn Device,
        precision: Precision,
        repeats: usize,
    ) -> Result<Vec<OpTiming>> {
        let mut timings = match self.correctness_check {
            CorrectnessCheck::Forward(_) => {
                time_forward(device, &self.builder, self.out, precision, repeats)?
            }
            CorrectnessCheck::Gradients(_) => {
                let TestCaseBuilder { weights, batch, .. } = &self.builder;
                let program = compile_training_program(&self.builder, self.out);
                let mut session = device.create_training_session(
                    weights,
                    &self.builder.list_trainable_flags(),
                    precision,
                )?;
                time_ops(device, repeats, || session.run_program(&program, batch).map(drop))?
            }
        };
        timings.retain(|timing| match timing.cost.key.name {
            "squared error" => !self.has_added_loss,
            op => op != "input",
        });
        let is_input_op = |timing: &OpTiming| timing.cost.key.name.starts_with("embed");
        if !timings.iter().all(is_input_op) {
            timings.retain(|timing| !is_input_op(timing));
        }
        Ok(timings)
    }
}

fn time_forward(
    device: &dyn Device,
    builder: &TestCaseBuilder,
    out: Value,
    precision: Precision,
    repeats: usize,
) -> Result<Vec<OpTiming>> {
    let session = load_calibrated(device, builder, &builder.graph.compile_with_dropout(&[out]), precision)?;
    time_ops(device, repeats, || session.run_batches(std::slice::from_ref(&builder.batch)).map(drop))
}

/// Returns the cost of the last op, and its best time in seconds.
fn time_last_op(
    device: &dyn Device,
    (builder, out): (TestCaseBuilder, Value),
    precision: Precision,
) -> Result<(OpCost, f64)> {
    let last = time_forward(device, &builder, out, precision, 5)?.pop().expect("a program has an op");
    Ok((last.cost, last.seconds.into_iter().fold(f64::MAX, f64::min)))
}

fn create_size(rows: usize, cols: usize) -> CaseSize {
    CaseSize {
        lengths: vec![rows],
        in_features: cols,
        out_features: cols,
        head_count: 1,
        head_size: 8,
        seed: 0,
    }
}

/// In FLOP/s: [`Device::measure_peak_flops`], or else the rate of a large square GEMM.
pub fn measure_peak_flops(device: &dyn Device, precision: Precision) -> Result<f64> {
    if let Some(flops) = device.measure_peak_flops(precision) {
        return Ok(flops);
    }
    let (linear, mut side) = (OpCase::find_by_name("linear").expect("a case"), 64);
    loop {
        let (cost, seconds) = time_last_op(device, linear.build_graph(&create_size(side, side)), precision)?;
        if seconds > 2e-3 || side == 8192 {
            return Ok(cost.flops / seconds);
        }
        side *= 2;
    }
}

/// In bytes per second, for an elementwise sum that moves about `bytes`, and so hits the same cache level as an op with
/// that traffic.
pub fn measure_peak_bandwidth(device: &dyn Device, bytes: f64) -> Result<f64> {
    const COLS: usize = 1024;
    const MAX_TRAFFIC_BYTES: f64 = 5e8;
    let rows = (bytes.min(MAX_TRAFFIC_BYTES) / (12 * COLS) as f64).ceil() as usize;
    let mut builder = TestCaseBuilder::new(&create_size(rows, COLS));
    let tokens = builder.create_token_rows();
    let [x, y] = [(); 2]
        .map(|()| builder.create_embedding_table(tokens, 1, COLS))
        .map(|term| builder.graph.apply_embedding(&[term]));
    let sum = builder.graph.apply_dropout_add(x, None, Some(y));
    let (cost, seconds) = time_last_op(device, (builder, sum), Precision::F32)?;
    Ok(cost.bytes / seconds)
}
