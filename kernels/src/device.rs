//! The interface that every back end implements.

use bytes::Bytes;

use crate::{Batch, Error, Param, Precision, Profile, Program, Result, Tensor};

/// One dense row-major matrix for each output of a program.
pub type Outputs = Vec<Vec<f32>>;

/// A CPU or a GPU. Each `weights` argument has one tensor per [`Param`] of the graph, in order.
pub trait Device: Send + Sync {
    /// Such as `cpu (avx512-bf16)`.
    fn name(&self) -> String;

    /// Fastest first.
    fn inference_precisions(&self) -> Vec<Precision>;

    /// [`Device::inference_precisions`], without those that are no faster for `program` than the next one.
    fn rank_precisions(&self, _program: &Program) -> Result<Vec<Precision>> {
        Ok(self.inference_precisions())
    }

    /// Preferred first.
    fn training_precisions(&self) -> Vec<Precision>;

    /// The batch size, in tokens, that saturates the device.
    fn batch_tokens(&self) -> usize;

    /// The number of batches that it runs concurrently.
    fn concurrent_batches(&self) -> usize;

    /// Whether it computes on the caller's rayon pool.
    fn uses_rayon_pool(&self) -> bool {
        false
    }

    /// Identifies the layout that [`Device::pack_weights`] writes, for cache keys. `None` if `precision` needs no
    /// packing.
    fn packed_layout(&self, _precision: Precision) -> Option<String> {
        None
    }

    /// Converts or quantizes the GEMM weights: the slow part of loading, whose result is cached on disk. `calibration`
    /// is a representative batch for int8. `on_progress` receives the fraction done, in increasing order and ending
    /// with 1, unless there is nothing to pack.
    fn pack_weights(
        &self,
        _program: &Program,
        _weights: &[Tensor],
        _precision: Precision,
        _calibration: &Batch,
        _on_progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Bytes> {
        Ok(Bytes::new())
    }

    /// `packed` is the result of [`Device::pack_weights`] for the same arguments, aligned to 64 bytes. In f32 it may be
    /// empty, which is slower and bit-identical.
    fn create_inference_session(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        packed: Bytes,
    ) -> Result<Box<dyn InferenceSession>>;

    /// Allocates f32 master copies of the `trainable` weights, with zeroed gradients and Adam moments.
    fn create_training_session(
        &self,
        weights: &[Tensor],
        trainable: &[bool],
        precision: Precision,
    ) -> Result<Box<dyn TrainingSession>>;

    /// The memory that a [`TrainingSession`] needs to run `program` over `batch`, weights and moments included.
    fn estimate_training_bytes(
        &self,
        program: &Program,
        batch: &Batch,
        trainable: &[bool],
        precision: Precision,
    ) -> u64;

    /// `None` if the free memory is unknown.
    fn free_bytes(&self) -> Option<u64>;

    /// All its sessions, existing and future, record the time of each op in `profile`.
    fn set_profile(&self, profile: Option<&Profile>);

    /// Measures the peak FLOP/s of its multiply-add instructions. With `None`, the rate of a large square GEMM is used
    /// instead.
    fn measure_peak_flops(&self, _precision: Precision) -> Option<f64> {
        None
    }
}

impl Precision {
    /// Fails unless this precision is in `supported`.
    pub(crate) fn require_supported(
        self,
        supported: &[Self],
        device: &dyn Device,
        operation: &'static str,
    ) -> Result<()> {
        if supported.contains(&self) {
            return Ok(());
        }
        Err(Error::UnsupportedPrecision {
            device: device.name(),
            operation,
            precision: self,
            supported: supported.to_vec(),
        })
    }
}

/// A program loaded on a device with fixed weights.
pub trait InferenceSession: Send + Sync {
    /// Takes several batches so that it can overlap them. Returns their outputs in input order.
    fn run_batches(&self, batches: &[Batch]) -> Result<Vec<Outputs>>;
}

/// Trainable weights on a device, with their gradients and Adam moments.
pub trait TrainingSession: Send {
    /// Runs any program of the graph on the current weights. A training program accumulates into the gradients. The
    /// result is deterministic.
    fn run_program(&mut self, program: &Program, batch: &Batch) -> Result<Outputs>;

    /// Calibrates int8 on a representative batch, and clears the gradients. GEMMs with frozen weights are quantized
    /// from then on. It does nothing in other precisions.
    fn calibrate(&mut self, _program: &Program, _batch: &Batch) -> Result<()> {
        Ok(())
    }

    /// One optimizer step with gradient accumulation over `micro_batches`: runs them, clips the gradients, updates the
    /// weights and clears the gradients. If the gradient norm is not finite, it only clears them. A GPU is synchronized
    /// once. `param_options` has one entry per parameter; those of frozen parameters are ignored.
    fn take_step(
        &mut self,
        micro_batches: &[(&Program, &Batch)],
        adam: &AdamStepArgs,
        param_options: &[ParamGroupOptions],
    ) -> Result<StepOutputs>;

    /// Fails for a frozen parameter.
    fn read_buffer(&mut self, param: Param, buffer: ParamBuffer) -> Result<Vec<f32>>;

    /// Fails for a frozen parameter, or if `values` does not have the parameter's length.
    fn write_buffer(&mut self, param: Param, buffer: ParamBuffer, values: &[f32]) -> Result<()>;
}

/// One of the four f32 buffers of a trainable parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamBuffer {
    Weight,
    Gradient,
    FirstMoment,
    SecondMoment,
}

/// The arguments of one AdamW step, as PyTorch defines it. With no weight decay it is Adam.
#[derive(Clone, Copy, Debug)]
pub struct AdamStepArgs {
    /// Counted from 1.
    pub step: u32,
    pub beta1: f64,
    pub beta2: f64,
    pub epsilon: f64,
    /// The factor that the losses were multiplied by. The gradients are divided by it.
    pub loss_scale: f32,
    /// The maximum gradient norm, or 0 for no clipping.
    pub clip_norm: f64,
}

impl AdamStepArgs {
    /// Undoes the loss scale and clips, as PyTorch's `clip_grad_norm_` does.
    pub(crate) fn get_gradient_scale(&self, gradient_norm: f64) -> f32 {
        let clip =
            if self.clip_norm > 0.0 { (self.clip_norm / (gradient_norm + 1e-6)).min(1.0) } else { 1.0 };
        (clip / f64::from(self.loss_scale)) as f32
    }
}

pub struct StepOutputs {
    /// For each micro-batch.
    pub outputs: Vec<Outputs>,
    /// The Euclidean norm of all gradients, without the loss scale and before clipping.
    pub gradient_norm: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ParamGroupOptions {
    pub learning_rate: f64,
    pub weight_decay: f64,
}
