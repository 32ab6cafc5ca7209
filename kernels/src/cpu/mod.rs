//! The CPU back end. It runs in the rayon pool that it is called from.
//!
//! Each layer imports only from those before it: `simd`, `packing`, `microkernels`, `isa`, `gemm`, `int8`, the packed
//! and frozen weights, `context`, `ops` and `session`.

mod buffer;
mod context;
mod frozen_weights;
mod gemm;
mod int8;
mod isa;
mod low_rank;
mod matrix;
mod microkernels;
mod ops;
mod output;
mod packed_weights;
mod packing;
mod session;
mod simd;
mod weights;

use bytes::Bytes;
pub use isa::Isa;
use packed_weights::{PackedWeights, get_layout_name};
use packing::PackedDType;
use session::{CpuInferenceSession, CpuTrainingSession};
use simd::IsaLevel;

use crate::profile::ProfilerHandle;
use crate::{Batch, Device, InferenceSession, Precision, Profile, Program, Result, Tensor, TrainingSession};

#[derive(Clone)]
pub struct Cpu {
    isa: Isa,
    profiler: ProfilerHandle,
}

impl Cpu {
    pub fn new(isa: Isa) -> Self {
        Self { isa, profiler: ProfilerHandle::default() }
    }

    /// An f32 session that reads `weights` in place.
    fn create_calibration_session(
        &self,
        program: &Program,
        weights: &[Tensor],
    ) -> Result<CpuInferenceSession> {
        CpuInferenceSession::new(
            self.isa,
            &self.profiler,
            program,
            weights,
            Precision::F32,
            PackedWeights::default(),
        )
    }
}

/// Runs `program` in f32, and passes `observe` the rows of the input of each low-precision GEMM.
#[cfg(feature = "cuda")]
pub(crate) fn observe_gemm_inputs(
    program: &Program,
    weights: &[Tensor],
    batch: &Batch,
    mut observe: impl FnMut(crate::Value, &[f32]),
) -> Result<()> {
    let session = Cpu::new(Isa::from_env()?).create_calibration_session(program, weights)?;
    session
        .create_context(batch, rayon::current_num_threads())
        .observe_gemm_inputs(&mut [], |value, rows| observe(value, rows.data))
}

/// Fastest first.
fn list_float_precisions(is_bf16_faster: bool) -> Vec<Precision> {
    if is_bf16_faster { vec![Precision::Bf16, Precision::F32] } else { vec![Precision::F32, Precision::Bf16] }
}

impl Device for Cpu {
    fn name(&self) -> String {
        format!("cpu ({})", self.isa.name())
    }

    fn inference_precisions(&self) -> Vec<Precision> {
        let mut precisions = list_float_precisions(self.isa.has_fast_bf16());
        precisions.insert(if self.isa.level() == IsaLevel::Portable { 1 } else { 0 }, Precision::Int8);
        precisions
    }

    fn training_precisions(&self) -> Vec<Precision> {
        let mut precisions = list_float_precisions(self.isa.is_bf16_training_faster());
        precisions.push(Precision::Int8);
        precisions
    }

    /// Enough rows to hide the memory latency of the weights, and few enough that activations stay in cache.
    fn batch_tokens(&self) -> usize {
        256
    }

    fn concurrent_batches(&self) -> usize {
        rayon::current_num_threads()
    }

    fn uses_rayon_pool(&self) -> bool {
        true
    }

    fn packed_layout(&self, precision: Precision) -> Option<String> {
        Some(get_layout_name(self.isa, PackedDType::from_precision(precision, false)))
    }

    fn pack_weights(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        calibration: &Batch,
        on_progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Bytes> {
        let f32_session = self.create_calibration_session(program, weights)?;
        session::pack_weights(
            f32_session.create_context(calibration, rayon::current_num_threads()),
            weights,
            PackedDType::from_precision(precision, false),
            on_progress,
        )
    }

    fn create_inference_session(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        packed: Bytes,
    ) -> Result<Box<dyn InferenceSession>> {
        precision.require_supported(&self.inference_precisions(), self, "score")?;
        let packed = PackedWeights::from_bytes(
            self.isa,
            program,
            PackedDType::from_precision(precision, false),
            packed,
        )?;
        Ok(Box::new(CpuInferenceSession::new(self.isa, &self.profiler, program, weights, precision, packed)?))
    }

    fn create_training_session(
        &self,
        weights: &[Tensor],
        trainable: &[bool],
        precision: Precision,
    ) -> Result<Box<dyn TrainingSession>> {
        precision.require_supported(&self.training_precisions(), self, "train")?;
        Ok(Box::new(CpuTrainingSession::new(self.isa, &self.profiler, weights, trainable, precision)))
    }

    fn estimate_training_bytes(
        &self,
        program: &Program,
        batch: &Batch,
        trainable: &[bool],
        precision: Precision,
    ) -> u64 {
        let params = program.graph.params.iter().zip(trainable);
        let frozen_bytes = if precision == Precision::Int8 { 6 } else { 4 };
        let bytes: usize = params
            .map(|((rows, cols), &is_trainable)| rows * cols * if is_trainable { 16 } else { frozen_bytes })
            .sum();
        let precision = session::get_storage_precision(self.isa, precision);
        let plan = session::plan_memory(program, &session::compute_liveness(program, precision), batch);
        (bytes + plan.arena_bytes) as u64
    }

    fn free_bytes(&self) -> Option<u64> {
        mtqe_platform::system::get_available_memory()
    }

    fn set_profile(&self, profile: Option<&Profile>) {
        self.profiler.set_profile(profile);
    }

    fn measure_peak_flops(&self, precision: Precision) -> Option<f64> {
        Some(gemm::measure_peak_flops(self.isa, precision))
    }
}
