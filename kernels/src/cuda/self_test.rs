//! The startup self-test. The plain kernels must match the reference implementation. Each fast kernel is used only if
//! it matches too, and is not slower than what it replaces.

use std::fmt;

use bytes::Bytes;
use mtqe_platform::cache::{Cache, CacheKey};

use super::fast_kernels::{FastKernel, KernelSelection};
use super::ops::HEAD_DIMS;
use crate::conformance::{CaseSize, ErrorReport, OpCase, OpTiming, Workload, check_optimizer};
use crate::{Batch, Device, Error, InferenceSession, Outputs, Precision, Result};

/// Between them they launch every kernel but the optimizer's.
const PLAIN_CASES: [&str; 13] = [
    "transformer layer",
    "cross-attention+dropout",
    "gather, linear",
    "pre-norm decoder layer",
    "recurrent convolutional head",
    "max pool",
    "product and distance, linear",
    "scalar mix, linear",
    "cross-entropy",
    "mismatch, linear",
    "linear+tanh gelu",
    "rms norm, linear",
    "attention+relative bias, linear",
];

/// Timing noise must not cost a kernel that is as fast as its fallback.
const MIN_SPEEDUP: f64 = 0.98;
const MAX_TIMING_ROUNDS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum KernelStatus {
    Used {
        speedup: f64,
    },
    Slower {
        speedup: f64,
    },
    /// It gave wrong results, or could not be compiled or launched.
    Failed {
        reason: String,
    },
}

impl fmt::Display for KernelStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Used { speedup } => write!(f, "used, {speedup:.2}x its fallback"),
            Self::Slower { speedup } => write!(f, "not used: slower, at {speedup:.2}x its fallback"),
            Self::Failed { reason } => write!(f, "not used: {reason}"),
        }
    }
}

impl KernelStatus {
    fn from_speedup(speedup: f64) -> Self {
        if speedup >= MIN_SPEEDUP { Self::Used { speedup } } else { Self::Slower { speedup } }
    }

    fn encode(&self) -> Bytes {
        match self {
            Self::Used { speedup } | Self::Slower { speedup } => speedup.to_string().into(),
            Self::Failed { reason } => reason.clone().into(),
        }
    }

    fn decode(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        text.parse().map_or_else(|_| Self::Failed { reason: text.into_owned() }, Self::from_speedup)
    }
}

pub type KernelReport = Vec<(FastKernel, KernelStatus)>;

pub(super) fn select_kernels(report: &KernelReport) -> KernelSelection {
    let used = report.iter().filter(|(_, status)| matches!(status, KernelStatus::Used { .. }));
    used.fold(KernelSelection::default(), |selection, &(kernel, _)| selection.with_kernel(kernel))
}

/// Returns the results of a second run, which is the first that a CUDA graph serves.
pub(super) struct SecondRun<R>(pub R);

impl<R: InferenceSession> InferenceSession for SecondRun<R> {
    fn run_batches(&self, batches: &[Batch]) -> Result<Vec<Outputs>> {
        self.0.run_batches(batches)?;
        self.0.run_batches(batches)
    }
}

/// One transformer layer, with enough tokens to fill the GPU.
pub(super) fn create_workload(
    multiprocessor_count: usize,
    width: usize,
    ffn_width: usize,
    is_training: bool,
) -> Workload {
    let size = CaseSize {
        lengths: [48, 80].repeat(multiprocessor_count.div_ceil(2)),
        in_features: width,
        out_features: ffn_width,
        head_count: width.div_ceil(64),
        head_size: 64,
        seed: 0,
    };
    Workload::new(OpCase::find_by_name("transformer layer").expect("a case of that name"), &size, is_training)
}

/// The best time of the ops that `filter` selects.
pub(super) fn sum_seconds(ops: &[OpTiming], filter: impl Fn(&crate::OpKey) -> bool) -> f64 {
    ops.iter()
        .filter(|op| filter(&op.cost.key))
        .map(|op| op.seconds.iter().copied().fold(f64::MAX, f64::min))
        .sum()
}

pub(super) struct SelfTest<'a> {
    /// Returns the GPU with these kernels and no self-test.
    pub create_device: &'a (dyn Fn(KernelSelection) -> Box<dyn Device> + Sync),
    pub architecture: i32,
    pub multiprocessor_count: usize,
    pub precision: Precision,
    pub is_training: bool,
    pub cache: &'a Cache,
    /// Names the GPU, and all that the results depend on.
    pub cache_key: CacheKey<'a>,
}

impl SelfTest<'_> {
    /// A failure of the plain kernels is an error, and is not cached. Each fast kernel's status is cached by itself, so
    /// one that crashes the context is not launched again.
    pub fn run(&self) -> Result<KernelReport> {
        self.get_or_test("plain", || self.check_plain_kernels().map(|()| Bytes::from("passed")))?;
        let candidates = FastKernel::ALL.into_iter();
        let (mut report, mut workload) = (KernelReport::new(), None);
        for kernel in candidates
            .filter(|kernel| kernel.is_applicable(self.architecture, self.precision, self.is_training))
        {
            let status = self.get_or_test(kernel.name(), || {
                let width = (128 * self.multiprocessor_count).min(1024);
                let workload = workload.get_or_insert_with(|| {
                    create_workload(self.multiprocessor_count, width, 4 * width, self.is_training)
                });
                self.test_fast_kernel(kernel, select_kernels(&report), workload).map(|status| status.encode())
            })?;
            report.push((kernel, KernelStatus::decode(&status)));
        }
        Ok(report)
    }

    fn get_or_test(&self, name: &str, test: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let slot = format!("{} {} {} {name}", self.cache_key.id, self.precision, self.is_training);
        self.cache.get_or_build(&CacheKey { id: &slot, ..self.cache_key }, test)
    }

    fn check_plain_kernels(&self) -> Result<()> {
        let device = (self.create_device)(KernelSelection::default());
        // One sequence spans two tiles of attention.
        let size = CaseSize {
            lengths: vec![3, 67],
            in_features: 64,
            out_features: 96,
            head_count: 1,
            head_size: 64,
            seed: 2,
        };
        let result = self.check_cases(&*device, &PLAIN_CASES, &size).and_then(|()| match self.is_training {
            true => require_match("the optimizer", check_optimizer(&*device, &size)?),
            false => Ok(()),
        });
        result.map_err(|error| match error {
            Error::Device(reason) => Error::Device(format!(
                "{} failed its self-test in {}: {reason}",
                device.name(),
                self.precision
            )),
            other => other,
        })
    }

    fn check_cases(&self, device: &dyn Device, names: &[&str], size: &CaseSize) -> Result<()> {
        for name in names {
            let case = OpCase::find_by_name(name).expect("a case of that name");
            require_match(name, case.check_forward(device, self.precision, size)?)?;
            if self.is_training {
                require_match(
                    &format!("the gradients of {name}"),
                    case.check_gradients(device, self.precision, size)?,
                )?;
            }
        }
        Ok(())
    }

    fn test_fast_kernel(
        &self,
        kernel: FastKernel,
        selection: KernelSelection,
        workload: &Workload,
    ) -> Result<KernelStatus> {
        let [fallback, candidate] = [selection, selection.with_kernel(kernel)].map(self.create_device);
        let is_affected = |op: &crate::OpKey| match kernel {
            FastKernel::GemmEpilogues => {
                op.name.starts_with("linear") && op.precision != Some(Precision::Int8)
            }
            FastKernel::MmaAttention => op.name == "attention",
            FastKernel::MmaAttentionGrad => op.name == "attention gradient",
            FastKernel::Int8Mma => op.precision == Some(Precision::Int8),
        };
        let measure = |device: &dyn Device| {
            workload.measure_ops(device, self.precision).map(|ops| sum_seconds(&ops, is_affected))
        };
        // Another process may have disturbed the timing, so a slower kernel is measured again.
        let measure_speedup = || {
            let mut best = [f64::MAX; 2];
            for _ in 0..MAX_TIMING_ROUNDS {
                best = [best[0].min(measure(&*fallback)?), best[1].min(measure(&*candidate)?)];
                if best[0] / best[1] >= MIN_SPEEDUP {
                    break;
                }
            }
            Ok(best[0] / best[1])
        };
        match self.check_fast_kernel(kernel, &*candidate).and_then(|()| measure_speedup()) {
            Ok(speedup) => Ok(KernelStatus::from_speedup(speedup)),
            Err(Error::Device(reason)) => {
                Ok(KernelStatus::Failed { reason: reason.lines().next().unwrap_or_default().into() })
            }
            Err(error) => Err(error),
        }
    }

    fn check_fast_kernel(&self, kernel: FastKernel, device: &dyn Device) -> Result<()> {
        let size = CaseSize {
            lengths: vec![3, 67],
            in_features: 64,
            out_features: 96,
            head_count: 2,
            head_size: 64,
            seed: 2,
        };
        match kernel {
            FastKernel::GemmEpilogues => {
                self.check_cases(device, &["linear+gelu", "low-rank adapter", "transformer layer"], &size)
            }
            FastKernel::MmaAttention | FastKernel::MmaAttentionGrad => {
                self.check_cases(device, &["cross-attention+dropout", "causal attention+dropout"], &size)?;
                if kernel == FastKernel::MmaAttention {
                    self.check_cases(device, &["attention+relative bias, linear"], &size)?;
                }
                // Each is compiled by itself.
                HEAD_DIMS.into_iter().try_for_each(|head_size| {
                    self.check_cases(device, &["self-attention"], &CaseSize { head_size, ..size.clone() })
                })
            }
            // Both tile sizes, with partial tiles in every dimension and more blocks of K than stages.
            FastKernel::Int8Mma => [70, 300].into_iter().try_for_each(|row_count| {
                self.check_cases(
                    device,
                    &["linear"],
                    &CaseSize { lengths: vec![row_count], in_features: 1056, out_features: 136, ..size },
                )
            }),
        }
    }
}

fn require_match(name: &str, report: ErrorReport) -> Result<()> {
    let ErrorReport { max_error, tolerance } = report;
    if report.is_within_tolerance() {
        Ok(())
    } else {
        Err(Error::Device(format!(
            "wrong results for {name}: the error is {max_error:.2e}, and the tolerance {tolerance:.0e}"
        )))
    }
}
