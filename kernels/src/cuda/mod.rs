//! The CUDA back end: cuBLASLt, and our own kernels, which are compiled at first use. Nothing of CUDA is needed to
//! build it. `docs/development/cuda.md` is its manual.

mod batch_shape;
mod device_context;
mod fast_kernels;
mod gemm;
mod ops;
mod runtime;
mod self_test;
mod session;
#[cfg(test)]
mod spill_test;
mod staging;
mod storage;
mod weights;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use self::device_context::DeviceContext;
pub use self::fast_kernels::FastKernel;
use self::fast_kernels::KernelSelection;
use self::ops::launch_context::LoadedProgram;
pub use self::self_test::{KernelReport, KernelStatus};
use self::self_test::{SecondRun, SelfTest, create_workload, select_kernels, sum_seconds};
use self::session::{inference, packing, training};
use mtqe_platform::cache::{Cache, CacheKey};

use crate::profile::ProfilerHandle;
use crate::{
    Batch, Device, InferenceSession, OpCost, Precision, Profile, Program, Result, Tensor, TrainingSession,
};

/// Int8 costs some accuracy and a calibration, so `auto` takes it only for a clear gain.
const MIN_INT8_SPEEDUP: f64 = 1.05;

/// One NVIDIA GPU.
pub struct Cuda {
    device: Arc<DeviceContext>,
    cache: Cache,
    profiler: ProfilerHandle,
    /// Set for the copies that the self-test runs on.
    fixed_selection: Option<KernelSelection>,
    /// By precision, and whether it is for training.
    reports: Mutex<HashMap<(Precision, bool), KernelReport>>,
}

impl Cuda {
    /// The GPU count, which is at least 1. The error says why there is none.
    pub fn count() -> Result<usize> {
        Ok(runtime::driver::initialize_driver()?.1)
    }

    /// Each precision is compiled and tested when it is first used, and the results are kept in `cache`.
    pub fn open(ordinal: usize, cache: &Cache) -> Result<Self> {
        Ok(Self::new(Arc::new(DeviceContext::new(ordinal, cache)?), cache, None))
    }

    fn new(device: Arc<DeviceContext>, cache: &Cache, fixed_selection: Option<KernelSelection>) -> Self {
        Self {
            device,
            cache: cache.clone(),
            profiler: ProfilerHandle::default(),
            fixed_selection,
            reports: Mutex::default(),
        }
    }

    /// One line that names the driver, cuBLASLt and NVRTC in use.
    pub fn describe_libraries(&self) -> String {
        self.device.describe_libraries()
    }

    /// Which fast kernels are used, and why the others are not. It runs the self-test if the cache has no result.
    pub fn get_kernel_report(&self, precision: Precision, is_training: bool) -> Result<KernelReport> {
        // Not held during the test: a thread that waits in rayon may be handed another caller's job.
        let lock_reports = || self.reports.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(report) = lock_reports().get(&(precision, is_training)) {
            return Ok(report.clone());
        }
        let context = self.device.context();
        let self_test = SelfTest {
            create_device: &|selection| Box::new(self.with_selection(selection)),
            architecture: context.architecture,
            multiprocessor_count: context.multiprocessor_count,
            precision,
            is_training,
            cache: &self.cache,
            cache_key: CacheKey {
                kind: "cuda-self-test",
                id: &self.get_cache_slot(),
                version: &self.get_cache_stamp(),
            },
        };
        let report = self_test.run()?;
        Ok(lock_reports().entry((precision, is_training)).or_insert(report).clone())
    }

    fn with_selection(&self, selection: KernelSelection) -> Self {
        Self::new(self.device.clone(), &self.cache, Some(selection))
    }

    fn get_selection(&self, precision: Precision, is_training: bool) -> Result<KernelSelection> {
        match self.fixed_selection {
            Some(selection) => Ok(selection),
            None => Ok(select_kernels(&self.get_kernel_report(precision, is_training)?)),
        }
    }

    fn get_cache_slot(&self) -> String {
        format!("{} sm_{}", self.device.context().name, self.device.context().architecture)
    }

    /// Changes with the libraries, the kernels and the release.
    fn get_cache_stamp(&self) -> String {
        let variants = ops::list_variants(self.device.context().architecture, Precision::F16);
        let sources = variants.iter().map(|variant| &variant.source).chain(&runtime::compiler::HEADERS);
        let texts: String = sources.map(|source| source.text).collect();
        format!("{} {} {texts}", env!("CARGO_PKG_VERSION"), self.describe_libraries())
    }

    /// The time of a transformer layer in f16 over that in int8, at the widths of the first layer of `program`.
    fn measure_int8_speedup(&self, program: &Program) -> Result<f64> {
        let int8_linears = storage::select_int8_linears(program);
        let mut linears =
            program.get_low_precision_linears().filter(|linear| int8_linears.contains(&linear.out));
        let Some(ffn) = linears.find(|linear| linear.config.activation.is_some()) else { return Ok(0.0) };
        let (ffn_width, width) = program.graph.params[ffn.config.weight.0];
        let slot = format!("{} {width} {ffn_width}", self.get_cache_slot());
        let key = CacheKey { kind: "cuda-int8-speedup", id: &slot, version: &self.get_cache_stamp() };
        let speedup = self.cache.get_or_build(&key, || {
            let workload =
                create_workload(self.device.context().multiprocessor_count, width, ffn_width, false);
            let measure = |precision| {
                let ops = workload
                    .measure_ops(&self.with_selection(self.get_selection(precision, false)?), precision)?;
                Ok::<_, crate::Error>(sum_seconds(&ops, |op| op.name != "embed"))
            };
            Ok::<_, crate::Error>(Bytes::copy_from_slice(
                &(measure(Precision::F16)? / measure(Precision::Int8)?).to_le_bytes(),
            ))
        })?;
        Ok(bytemuck::pod_read_unaligned(&speedup))
    }

    /// The cost of each op in scoring `batch`, from the memory plan. It needs no GPU.
    pub fn estimate_costs(program: &Program, batch: &Batch, precision: Precision) -> Vec<OpCost> {
        let loaded = LoadedProgram::new(program, precision, false, KernelSelection::default());
        let plan = loaded.plan_batch(batch_shape::BatchShape::new(program, batch));
        program.ops().iter().map(|op| loaded.estimate_cost(op, batch, &plan)).collect()
    }
}

/// f16 and bf16 are equally fast, and f16 is closer to f32.
fn list_precisions(architecture: i32) -> Vec<Precision> {
    let min_architectures =
        [(Precision::Int8, 75), (Precision::F16, 70), (Precision::Bf16, 80), (Precision::F32, 70)];
    min_architectures
        .into_iter()
        .filter(|&(_, min)| architecture >= min)
        .map(|(precision, _)| precision)
        .collect()
}

impl Device for Cuda {
    fn name(&self) -> String {
        let context = self.device.context();
        format!("cuda:{} ({}, sm_{})", self.device.ordinal, context.name, context.architecture)
    }

    fn inference_precisions(&self) -> Vec<Precision> {
        let architecture = self.device.context().architecture;
        let mut precisions = list_precisions(architecture);
        // Earlier versions have no int8 GEMM for row-major matrices on Turing.
        let has_int8 = architecture >= 80 || self.device.cublaslt.version >= [12, 3, 0];
        precisions.retain(|&precision| precision != Precision::Int8 || has_int8);
        precisions
    }

    fn rank_precisions(&self, program: &Program) -> Result<Vec<Precision>> {
        let mut precisions = self.inference_precisions();
        if precisions[0] == Precision::Int8 {
            let is_faster = match self.measure_int8_speedup(program) {
                Ok(speedup) => speedup >= MIN_INT8_SPEEDUP,
                // An int8 path that fails must not stop f16, which reports its own errors.
                Err(crate::Error::Device(_) | crate::Error::OutOfMemory(_)) => false,
                Err(error) => return Err(error),
            };
            precisions.retain(|&precision| precision != Precision::Int8 || is_faster);
        }
        Ok(precisions)
    }

    /// bf16 needs no loss scale.
    fn training_precisions(&self) -> Vec<Precision> {
        let mut precisions = self.inference_precisions();
        precisions.retain(|&precision| precision != Precision::Int8);
        precisions.sort_by_key(|&precision| precision != Precision::Bf16);
        precisions
    }

    /// A whole number of waves for GEMM tiles of 128 rows.
    fn batch_tokens(&self) -> usize {
        128 * self.device.context().multiprocessor_count
    }

    fn concurrent_batches(&self) -> usize {
        inference::STREAMS_PER_CALL
    }

    fn packed_layout(&self, precision: Precision) -> Option<String> {
        (precision != Precision::F32).then(|| format!("cuda {precision} v{}", packing::LAYOUT_VERSION))
    }

    fn pack_weights(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        calibration: &Batch,
        on_progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Bytes> {
        precision.require_supported(&self.inference_precisions(), self, "score")?;
        ops::check_limits(program)?;
        packing::pack_weights(program, weights, precision, calibration, on_progress)
    }

    fn create_inference_session(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        packed: Bytes,
    ) -> Result<Box<dyn InferenceSession>> {
        precision.require_supported(&self.inference_precisions(), self, "score")?;
        ops::check_limits(program)?;
        let loaded = LoadedProgram::new(program, precision, false, self.get_selection(precision, false)?);
        let session = inference::CudaInferenceSession::new(
            &self.device,
            &self.profiler,
            loaded,
            weights,
            precision,
            &packed,
        )?;
        Ok(if self.fixed_selection.is_some() { Box::new(SecondRun(session)) } else { Box::new(session) })
    }

    fn create_training_session(
        &self,
        weights: &[Tensor],
        trainable: &[bool],
        precision: Precision,
    ) -> Result<Box<dyn TrainingSession>> {
        precision.require_supported(&self.training_precisions(), self, "train")?;
        let selection = self.get_selection(precision, true)?;
        Ok(Box::new(training::CudaTrainingSession::new(
            &self.device,
            &self.profiler,
            selection,
            weights,
            trainable,
            precision,
        )?))
    }

    fn estimate_training_bytes(
        &self,
        program: &Program,
        batch: &Batch,
        trainable: &[bool],
        precision: Precision,
    ) -> u64 {
        training::estimate_training_bytes(program, batch, trainable, precision)
    }

    fn free_bytes(&self) -> Option<u64> {
        self.device.context().get_free_bytes().ok()
    }

    fn set_profile(&self, profile: Option<&Profile>) {
        self.profiler.set_profile(profile);
    }
}
