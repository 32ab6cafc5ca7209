//! The kernels and their launchers, with a directory for each family of ops.

pub mod adam;
pub mod add;
mod attention;
mod concat_columns;
mod elementwise_binary;
mod embedding;
mod gather;
pub mod launch_context;
mod layer_norm;
mod linear;
mod loss;
mod lstm;
mod mismatch_features;
mod pool;
mod quantize;
mod scalar_mix;
mod unfold;

pub use self::attention::HEAD_DIMS;
use self::launch_context::LaunchContext;
use super::gemm::int8;
use super::runtime::compiler::Variant;
use super::runtime::stream::Event;
use crate::graph::plan::DType;
use crate::ops::Op;
use crate::profile::BatchRecorder;
use crate::{Batch, Program, Result};

/// Every variant that may be launched in `dtype`, with a few examples of row widths.
pub fn list_variants(architecture: i32, dtype: DType) -> Vec<Variant> {
    let common = [
        &adam::KERNELS,
        &add::KERNELS,
        &scalar_mix::KERNELS,
        &concat_columns::KERNELS,
        &elementwise_binary::KERNELS,
        &embedding::KERNELS,
        &gather::KERNELS,
        &linear::KERNELS,
        &loss::KERNELS,
        &lstm::KERNELS,
        &mismatch_features::KERNELS,
        &pool::KERNELS,
        &unfold::KERNELS,
    ];
    let mut variants: Vec<Variant> = common.into_iter().cloned().collect();
    for source in [layer_norm::SOURCE, layer_norm::GRADIENT_SOURCE] {
        variants.extend([768, 1024, 1029, 4096].map(|cols| Variant::from_row_width(source, cols)));
    }
    variants.extend(attention::list_variants(architecture, dtype));
    if dtype == DType::F16 && architecture >= 75 {
        variants.extend([1536, 4096, 16384].map(|cols| Variant::from_row_width(quantize::SOURCE, cols)));
        variants.extend(int8::list_variants(architecture));
    }
    variants
}

/// Fails if an op is beyond what its kernels can do.
pub fn check_limits(program: &Program) -> Result<()> {
    program.ops().iter().try_for_each(|op| match op {
        Op::Attention(op) => attention::check_limits(op),
        Op::LayerNorm(op) => layer_norm::check_limits(program.get_shape(op.out).cols),
        Op::Lstm(op) => lstm::check_limits(program.get_shape(op.out).cols),
        _ => Ok(()),
    })
}

impl LaunchContext<'_> {
    /// With a `recorder`, it puts an event between every two ops, and synchronizes.
    pub fn enqueue_program(&self, batch: &Batch, recorder: Option<&BatchRecorder>) -> Result<()> {
        let (stream, ops) = (self.launcher.stream, self.loaded.program.ops());
        let Some(recorder) = recorder else { return ops.iter().try_for_each(|op| self.enqueue_op(op)) };
        let events = (0..=ops.len()).map(|_| Event::new(&stream.context)).collect::<Result<Vec<_>>>()?;
        events[0].record(stream)?;
        for (op, end) in ops.iter().zip(&events[1..]) {
            self.enqueue_op(op)?;
            end.record(stream)?;
        }
        stream.synchronize()?;
        for (op, ends) in ops.iter().zip(events.windows(2)) {
            recorder.record_op(
                self.loaded.estimate_cost(op, batch, self.plan),
                ends[0].get_seconds_until(&ends[1])?,
            );
        }
        Ok(())
    }

    fn enqueue_op(&self, op: &Op) -> Result<()> {
        match op {
            // These two quantize their own results.
            Op::Linear(op) => return self.enqueue_linear(op),
            Op::LayerNorm(op) => return self.enqueue_layer_norm(op),
            Op::Input(op) => self.enqueue_input(op),
            Op::Embedding(op) => self.enqueue_embedding(op),
            Op::EmbeddingGrad(op) => self.enqueue_embedding_grad(op),
            Op::ActivationGrad(op) => self.enqueue_activation_grad(op),
            Op::WeightGrad(op) => self.enqueue_weight_grad(op),
            Op::Add(op) => self.enqueue_add(op),
            Op::LayerNormGrad(op) => self.enqueue_layer_norm_grad(op),
            Op::Attention(op) => self.enqueue_attention(op),
            Op::AttentionGrad(op) => self.enqueue_attention_grad(op),
            Op::Gather(op) => self.enqueue_gather(op),
            Op::ScatterAdd(op) => self.enqueue_scatter_add(op),
            Op::ConcatColumns(op) => self.enqueue_concat_columns(op),
            Op::ElementwiseBinary(op) => self.enqueue_elementwise_binary(op),
            Op::ScalarMix(op) => self.enqueue_scalar_mix(op),
            Op::MismatchFeatures(op) => self.enqueue_mismatch_features(op),
            Op::Pool(op) => self.enqueue_pool(op),
            Op::PoolGrad(op) => self.enqueue_pool_grad(op),
            Op::Unfold(op) => self.enqueue_unfold(op),
            Op::Lstm(op) => self.enqueue_lstm(op),
            Op::LstmGrad(op) => self.enqueue_lstm_grad(op),
            Op::CrossEntropy(op) => self.enqueue_cross_entropy(op),
            Op::SquaredError(op) => self.enqueue_squared_error(op),
        }?;
        op.list_outputs().try_for_each(|value| self.enqueue_quantize(value, false))
    }
}
