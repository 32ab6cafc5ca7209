//! The name, FLOP count and memory traffic of each op.

use std::collections::HashSet;
use std::fmt;

use crate::graph::plan::{DType, MemoryPlan};
use crate::ops::{Attention, Op};
use crate::{Activation, AttentionMask, Batch, Param, Precision, Program, Value};

/// Ops with equal keys are summed in a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpKey {
    pub name: &'static str,
    /// The input and output feature counts of a GEMM with weights.
    pub gemm_dims: Option<[usize; 2]>,
    /// The operand dtype of its GEMMs, if it has any.
    pub precision: Option<Precision>,
}

impl fmt::Display for OpKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)?;
        self.gemm_dims
            .iter()
            .try_for_each(|[in_features, out_features]| write!(f, " {in_features}x{out_features}"))?;
        self.precision.iter().try_for_each(|precision| write!(f, " {precision}"))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OpCost {
    pub key: OpKey,
    /// The number of ops that it sums.
    pub call_count: u64,
    /// The parallel tasks of those ops on a CPU. Zero on a GPU.
    pub task_count: u64,
    /// Two per multiply-add of a GEMM. Other arithmetic is not counted.
    pub flops: f64,
    /// Each element that is read or written counts once.
    pub bytes: f64,
}

impl OpCost {
    /// `gemm_precision` is the operand dtype of the op's GEMMs. `reads` lists its inputs, each in the dtype that it
    /// reads.
    pub(crate) fn from_op(
        graph_op: &Op,
        program: &Program,
        batch: &Batch,
        plan: &MemoryPlan,
        gemm_precision: Precision,
        reads: impl Iterator<Item = (Value, DType)>,
    ) -> Self {
        let cols = |value: Value| program.get_shape(value).cols;
        let count_elements = |value: Value| batch.get_row_count(program.get_shape(value).dim) * cols(value);
        let size = |param: Param| program.graph.params[param.0].0 * program.graph.params[param.0].1;
        let (gemm_dims, multiply_adds) = match graph_op {
            Op::Linear(op) => (Some([cols(op.x), cols(op.out)]), count_elements(op.x) * cols(op.out)),
            Op::WeightGrad(op) => (Some([cols(op.x), cols(op.grad)]), count_elements(op.x) * cols(op.grad)),
            Op::Attention(op) => (None, 2 * count_attention_scores(op, batch) * op.width()),
            // It recomputes the probabilities.
            Op::AttentionGrad(op) => {
                (None, 5 * count_attention_scores(&op.forward, batch) * op.forward.width())
            }
            Op::Lstm(op) => (None, count_elements(op.gates.value) * cols(op.out)),
            Op::LstmGrad(op) => (None, count_elements(op.out) * cols(op.grad.value)),
            _ => (None, 0),
        };
        let written_slots = graph_op.list_outputs().flat_map(|value| plan.get_slots(value));
        let written: usize = written_slots.map(|(_, slot)| slot.byte_count()).sum();
        let reads: HashSet<_> = reads.collect();
        let read_slots = reads.into_iter().filter_map(|(value, dtype)| plan.get_slot(value, dtype));
        let read: usize = read_slots.map(|slot| slot.byte_count()).sum();
        let bytes = match graph_op {
            Op::Gather(_) => 2 * written,
            Op::Embedding(op) => written + 4 * op.terms.len() * count_elements(op.out),
            Op::EmbeddingGrad(op) => read + 8 * count_elements(op.grad),
            Op::Linear(op) => read + written + gemm_precision.element_size() * size(op.config.weight),
            Op::WeightGrad(op) => read + 8 * size(op.weight),
            _ => read + written + 4 * graph_op.list_params().into_iter().map(size).sum::<usize>(),
        };
        let key = OpKey {
            name: get_op_name(graph_op),
            gemm_dims,
            precision: (multiply_adds > 0).then_some(gemm_precision),
        };
        Self { key, call_count: 1, task_count: 0, flops: 2.0 * multiply_adds as f64, bytes: bytes as f64 }
    }

    /// The mean parallel tasks of one op. `None` on a GPU.
    pub fn get_tasks_per_call(&self) -> Option<u64> {
        (self.task_count > 0).then(|| self.task_count / self.call_count)
    }

    pub(crate) fn with_task_count(self, task_count: usize) -> Self {
        Self { task_count: task_count as u64, ..self }
    }

    pub(crate) fn for_gradient_norm(element_count: usize) -> Self {
        Self::from_memory_traffic("gradient norm", 4 * element_count)
    }

    /// It reads and writes the weights, the gradients and two moments.
    pub(crate) fn for_adam_update(element_count: usize) -> Self {
        Self::from_memory_traffic("AdamW", 32 * element_count)
    }

    fn from_memory_traffic(name: &'static str, bytes: usize) -> Self {
        Self {
            key: OpKey { name, gemm_dims: None, precision: None },
            call_count: 1,
            task_count: 0,
            flops: 0.0,
            bytes: bytes as f64,
        }
    }
}

/// The number of unmasked query-key pairs in one head.
fn count_attention_scores(op: &Attention, batch: &Batch) -> usize {
    let count_in_sequence = |sequence| {
        let [queries, keys] =
            [op.queries, op.key_value].map(|side| batch.get_sequence_rows(side.cu_seqlens, sequence).len());
        if op.mask == AttentionMask::Full { queries * keys } else { queries * (keys + 1) / 2 }
    };
    (0..batch.get_indices(op.queries.cu_seqlens).len() - 1).map(count_in_sequence).sum()
}

fn get_op_name(op: &Op) -> &'static str {
    match op {
        Op::Input(_) => "input",
        Op::Embedding(_) => "embed",
        Op::EmbeddingGrad(_) => "embed gradient",
        Op::Linear(op) => match op.config.activation {
            None if op.is_backward => "input gradient",
            None => "linear",
            Some(Activation::Gelu) => "linear+gelu",
            Some(Activation::Tanh) => "linear+tanh",
            Some(Activation::Relu) => "linear+relu",
            Some(Activation::Sigmoid) => "linear+sigmoid",
            Some(Activation::GeluTanh) => "linear+tanh gelu",
        },
        Op::ActivationGrad(_) => "activation gradient",
        Op::WeightGrad(_) => "weight gradient",
        Op::Add(_) => "add",
        Op::LayerNorm(_) => "norm",
        Op::LayerNormGrad(_) => "norm gradient",
        Op::Attention(_) => "attention",
        Op::AttentionGrad(_) => "attention gradient",
        Op::Gather(_) => "gather",
        Op::ScatterAdd(_) => "scatter",
        Op::ConcatColumns(_) => "concat columns",
        Op::Pool(_) => "pool",
        Op::PoolGrad(_) => "pool gradient",
        Op::Unfold(op) if op.is_backward => "unfold gradient",
        Op::Unfold(_) => "unfold",
        Op::Lstm(_) => "lstm",
        Op::LstmGrad(_) => "lstm gradient",
        Op::ElementwiseBinary(_) => "elementwise binary",
        Op::ScalarMix(_) => "scalar mix",
        Op::MismatchFeatures(_) => "mismatch",
        Op::SquaredError(_) => "squared error",
        Op::CrossEntropy(_) => "cross-entropy",
    }
}
