//! A case at a size that is only timed, for choosing between kernels.

use super::builder::TestCaseBuilder;
use super::checks::compile_training_program;
use super::{CaseSize, OpCase, OpTiming, time_ops};
use crate::{Device, Precision, Program, Result};

const REPEATS: usize = 3;

pub(crate) struct Workload {
    timed: (TestCaseBuilder, Program),
    /// The same case with one short sequence, which is quick to calibrate on. `None` for training.
    calibration: Option<(TestCaseBuilder, Program)>,
}

impl Workload {
    pub fn new(case: &OpCase, size: &CaseSize, is_training: bool) -> Self {
        let build = |size: &CaseSize| {
            let (mut builder, out) = case.build_graph(size);
            // Few rows, so that little is copied to the host.
            let rows = builder.create_rows(&vec![1; size.lengths.len()]);
            let out = builder.gather_random_rows(out, rows);
            let program = match is_training {
                true => {
                    let loss = builder.apply_squared_error(out);
                    compile_training_program(&builder, loss)
                }
                false => builder.graph.compile_inference(&[out]),
            };
            (builder, program)
        };
        Self {
            timed: build(size),
            calibration: (!is_training).then(|| build(&CaseSize { lengths: vec![16], ..*size })),
        }
    }

    pub fn measure_ops(&self, device: &dyn Device, precision: Precision) -> Result<Vec<OpTiming>> {
        let (TestCaseBuilder { weights, batch, .. }, program) = &self.timed;
        let Some((calibration, calibration_program)) = &self.calibration else {
            let mut session =
                device.create_training_session(weights, &self.timed.0.list_trainable_flags(), precision)?;
            return time_ops(device, REPEATS, || session.run_program(program, batch).map(drop));
        };
        let packed = device.pack_weights(
            calibration_program,
            &calibration.weights,
            precision,
            &calibration.batch,
            &|_| (),
        )?;
        let session = device.create_inference_session(program, weights, precision, packed)?;
        time_ops(device, REPEATS, || session.run_batches(std::slice::from_ref(batch)).map(drop))
    }
}
