//! The CPU kernels of the graph ops, one file for each family.

pub(crate) mod adam;
pub(crate) mod attention;
mod dropout;
mod elementwise;
mod indexing;
mod layer_norm;
pub(crate) mod linear;
mod loss;
mod lstm;
mod row_kernels;
mod sequence;

use super::buffer::Buffer;
use super::context::OpContext;
use crate::Value;
use crate::graph::plan::Liveness;
use crate::ops::Op;

pub(crate) fn run_op(op: &Op, context: &mut OpContext, gradients: &mut [Buffer]) {
    match op {
        Op::Input(op) => indexing::run_input(op, context),
        Op::Gather(op) => indexing::run_gather(op, context),
        Op::ScatterAdd(op) => indexing::run_scatter_add(op, context),
        Op::Embedding(op) => indexing::run_embedding(op, context),
        Op::EmbeddingGrad(op) => indexing::run_embedding_grad(op, context, gradients),
        Op::Linear(op) => linear::run_linear(op, context),
        Op::ActivationGrad(op) => linear::run_activation_grad(op, context),
        Op::WeightGrad(op) => linear::run_weight_grad(op, context, gradients),
        Op::Add(op) => elementwise::run_add(op, context),
        Op::LayerNorm(op) => layer_norm::run_layer_norm(op, context),
        Op::LayerNormGrad(op) => layer_norm::run_layer_norm_grad(op, context, gradients),
        Op::Attention(op) => attention::run_attention(op, context),
        Op::AttentionGrad(op) => attention::run_attention_grad(op, context),
        Op::ConcatColumns(op) => indexing::run_concat_columns(op, context),
        Op::ElementwiseBinary(op) => elementwise::run_elementwise_binary(op, context),
        Op::ScalarMix(op) => elementwise::run_scalar_mix(op, context),
        Op::MismatchFeatures(op) => loss::run_mismatch_features(op, context),
        Op::Pool(op) => sequence::run_pool(op, context),
        Op::PoolGrad(op) => sequence::run_pool_grad(op, context),
        Op::Unfold(op) => sequence::run_unfold(op, context),
        Op::Lstm(op) => lstm::run_lstm(op, context),
        Op::LstmGrad(op) => lstm::run_lstm_grad(op, context),
        Op::CrossEntropy(op) => loss::run_cross_entropy(op, context),
        Op::SquaredError(op) => loss::run_squared_error(op, context),
    }
}

/// The outputs that `node` writes block by block, and that therefore need f32 storage even if no op reads them as f32.
pub(crate) fn list_staged_outputs(node: &Op, liveness: &Liveness) -> Vec<Value> {
    match node {
        Op::Linear(op) if !liveness.is_stored(op.pre_activation) => vec![op.out],
        Op::Attention(op) => vec![op.out],
        Op::AttentionGrad(_) | Op::PoolGrad(_) | Op::Lstm(_) | Op::LstmGrad(_) => {
            node.list_outputs().collect()
        }
        _ => Vec::new(),
    }
}
