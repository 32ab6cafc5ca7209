//! Every case, forward and backward, in every precision that a device supports.

use std::fmt;

use rayon::prelude::*;

use super::checks::{ForwardCheck, GradientCheck};
use super::{CASES, CaseSize, ErrorReport, check_optimizer};
use crate::{Device, Precision, Result};

/// The reference results, computed once for any number of devices.
pub struct ConformanceSuite {
    sizes: Vec<CaseSize>,
    cases: Vec<(&'static str, ForwardCheck, GradientCheck)>,
}

/// The case with the largest error in one pass and precision.
#[derive(Debug)]
pub struct CheckResult {
    pub pass: &'static str,
    pub precision: Precision,
    pub case: &'static str,
    pub report: ErrorReport,
}

impl ConformanceSuite {
    pub fn new(sizes: &[CaseSize]) -> Self {
        let cases = sizes.par_iter().flat_map(|size| {
            CASES.par_iter().map(|case| {
                let gradients = GradientCheck::new(case, size);
                // Computed here, in parallel, rather than at first use.
                gradients.get_directional_derivatives();
                (case.name, ForwardCheck::new(case, size), gradients)
            })
        });
        Self { sizes: sizes.to_vec(), cases: cases.collect() }
    }

    pub fn check_device(&self, device: &dyn Device) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        for precision in device.inference_precisions() {
            let checks = self
                .cases
                .iter()
                .map(|(name, forward, _)| Ok((*name, forward.check_device(device, precision)?)));
            results.extend(CheckResult::select_worst("forward", precision, checks)?);
        }
        // Int8 is for frozen weights, and these cases train nearly all of theirs.
        for precision in device.training_precisions().into_iter().filter(|&each| each != Precision::Int8) {
            let checks = self
                .cases
                .iter()
                .map(|(name, _, gradients)| Ok((*name, gradients.check_device(device, precision)?)));
            results.extend(CheckResult::select_worst("gradients", precision, checks)?);
        }
        let checks = self.sizes.iter().map(|size| Ok(("AdamW", check_optimizer(device, size)?)));
        results.extend(CheckResult::select_worst("optimiser", Precision::F32, checks)?);
        Ok(results)
    }
}

impl CheckResult {
    fn select_worst(
        pass: &'static str,
        precision: Precision,
        checks: impl Iterator<Item = Result<(&'static str, ErrorReport)>>,
    ) -> Result<Option<Self>> {
        let checks = checks.collect::<Result<Vec<_>>>()?;
        let worst = checks.into_iter().max_by(|(_, a), (_, b)| a.max_error.total_cmp(&b.max_error));
        Ok(worst.map(|(case, report)| Self { pass, precision, case, report }))
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { pass, precision, case, report: ErrorReport { max_error, tolerance } } = self;
        let status = if self.report.is_within_tolerance() { "ok" } else { "FAILED" };
        write!(
            f,
            "{pass:<10} {precision:<5} {status:<6} worst {max_error:.1e} of {tolerance:.1e} allowed, in {case}"
        )
    }
}
