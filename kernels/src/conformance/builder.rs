//! Building a graph together with random weights and a batch for it.

use crate::graph::Shape;
use crate::ops::Op;
use crate::{
    Batch, Dropout, DynamicDim, Graph, IndexTensor, LinearConfig, PackedSequences, Param, Tensor, Value,
};

/// The dimensions of a case.
#[derive(Clone, Debug)]
pub struct CaseSize {
    /// The token count of each sequence.
    pub lengths: Vec<usize>,
    pub in_features: usize,
    pub out_features: usize,
    pub head_count: usize,
    pub head_size: usize,
    /// Seeds the weights and the data.
    pub seed: u64,
}

impl CaseSize {
    /// Small, ragged sizes that straddle tile boundaries. Every fourth seed gives widths that are multiples of 64, as
    /// real models have and fast paths need.
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let max_length = [4, 40, 150][rng.usize(..3)];
        let lengths = (0..rng.usize(1..=4)).map(|_| rng.usize(1..=max_length)).collect();
        let is_aligned = seed.is_multiple_of(4);
        let [in_features, out_features] =
            [(); 2].map(|()| if is_aligned { 64 * rng.usize(1..=3) } else { rng.usize(1..=200) });
        let head_size = if is_aligned { 64 } else { 8 * rng.usize(1..=8) };
        Self { lengths, in_features, out_features, head_count: rng.usize(1..=3), head_size, seed }
    }
}

/// A row dimension, split into packed sequences.
#[derive(Clone, Copy)]
pub(super) struct SequenceLayout {
    pub dim: DynamicDim,
    pub cu_seqlens: IndexTensor,
    rng_counters: IndexTensor,
}

pub(super) struct TestCaseBuilder {
    pub size: CaseSize,
    pub graph: Graph,
    pub weights: Vec<Tensor>,
    pub batch: Batch,
    pub rng: fastrand::Rng,
    sequence_dim: DynamicDim,
    /// The parameters before this index are not trained.
    frozen_param_count: usize,
}

impl TestCaseBuilder {
    pub fn new(size: &CaseSize) -> Self {
        let (mut graph, mut batch) = (Graph::default(), Batch::default());
        let mut rng = fastrand::Rng::with_seed(!size.seed);
        let sequence_dim = graph.declare_dim();
        batch.set_row_count(sequence_dim, size.lengths.len());
        (batch.seed, batch.rng_step) = (rng.u32(..), rng.u32(..));
        Self {
            size: size.clone(),
            graph,
            weights: Vec::new(),
            batch,
            rng,
            sequence_dim,
            frozen_param_count: 0,
        }
    }

    /// Uniformly distributed, with mean 0.
    pub fn sample_values(&mut self, count: usize, std_dev: f32) -> Vec<f32> {
        (0..count).map(|_| (self.rng.f32() - 0.5) * 12f32.sqrt() * std_dev).collect()
    }

    pub fn create_param(&mut self, rows: usize, cols: usize, std_dev: f32) -> Param {
        let values = self.sample_values(rows * cols, std_dev);
        self.weights.push(Tensor::from_f32(rows, cols, values));
        self.graph.declare_param(rows, cols)
    }

    /// Freezes the parameters created so far. Call it after an op that is not differentiable.
    pub fn freeze_params(&mut self) {
        self.frozen_param_count = self.weights.len();
    }

    /// Whether each parameter is trained.
    pub fn list_trainable_flags(&self) -> Vec<bool> {
        (0..self.weights.len()).map(|param| param >= self.frozen_param_count).collect()
    }

    pub fn create_token_rows(&mut self) -> SequenceLayout {
        self.create_rows(&self.size.lengths.clone())
    }

    /// The same number of sequences, each with a random length up to that of the case.
    pub fn create_shorter_rows(&mut self) -> SequenceLayout {
        let lengths: Vec<usize> =
            self.size.lengths.iter().map(|&length| self.rng.usize(1..=length)).collect();
        self.create_rows(&lengths)
    }

    pub fn create_rows(&mut self, lengths: &[usize]) -> SequenceLayout {
        let dim = self.graph.declare_dim();
        let rows = SequenceLayout {
            dim,
            cu_seqlens: self.graph.declare_cu_seqlens(self.sequence_dim, dim),
            rng_counters: self.graph.declare_rng_counters(dim),
        };
        let (mut cu_seqlens, mut rng_counters) = (vec![0], Vec::new());
        for &length in lengths {
            let example = self.rng.u32(..);
            rng_counters.extend((0..length as u32).flat_map(|position| [example, position]));
            cu_seqlens.push(rng_counters.len() as u32 / 2);
        }
        self.batch.set_row_count(dim, rng_counters.len() / 2);
        self.batch.set_indices(rows.cu_seqlens, cu_seqlens);
        self.batch.set_indices(rows.rng_counters, rng_counters);
        rows
    }

    fn fill_random_indices(
        &mut self,
        index_tensor: IndexTensor,
        dim: DynamicDim,
        limit: usize,
    ) -> IndexTensor {
        let values = (0..self.batch.get_row_count(dim)).map(|_| self.rng.u32(..limit as u32)).collect();
        self.batch.set_indices(index_tensor, values);
        index_tensor
    }

    /// A random matrix and random ids into it, some of them repeated.
    pub fn create_embedding_table(
        &mut self,
        rows: SequenceLayout,
        vocabulary: usize,
        cols: usize,
    ) -> (Param, IndexTensor) {
        let ids = self.graph.declare_ids(rows.dim, vocabulary);
        (self.create_param(vocabulary, cols, 1.0), self.fill_random_indices(ids, rows.dim, vocabulary))
    }

    /// A random value that depends on a parameter, so that its gradient can be checked.
    pub fn create_value(&mut self, rows: SequenceLayout, cols: usize) -> Value {
        let term = self.create_embedding_table(rows, self.batch.get_row_count(rows.dim) + 1, cols);
        self.graph.apply_embedding(&[term])
    }

    pub fn create_sequences(&mut self, rows: SequenceLayout, cols: usize) -> PackedSequences {
        PackedSequences { value: self.create_value(rows, cols), cu_seqlens: rows.cu_seqlens }
    }

    /// For attention without scaling. The dot product of two heads has a standard deviation of 1.
    pub fn create_prescaled_sequences(&mut self, rows: SequenceLayout, cols: usize) -> PackedSequences {
        let (table, ids) = self.create_embedding_table(rows, self.batch.get_row_count(rows.dim) + 1, cols);
        let value =
            self.graph.apply_scaled_embedding(&[(table, ids, (self.size.head_size as f32).powf(-0.25))]);
        PackedSequences { value, cu_seqlens: rows.cu_seqlens }
    }

    pub fn gather_random_rows(&mut self, x: Value, rows: SequenceLayout) -> Value {
        let source_dim = self.graph.get_shape(x).dim;
        let index_tensor = self.graph.declare_row_indices(rows.dim, source_dim);
        self.fill_random_indices(index_tensor, rows.dim, self.batch.get_row_count(source_dim));
        self.graph.gather_rows(x, index_tensor)
    }

    pub fn create_dropout(&mut self, rows: SequenceLayout) -> Option<Dropout> {
        self.graph.declare_dropout(0.2, rows.rng_counters)
    }

    /// Random weights, scaled to keep activations near 1.
    pub fn create_linear_config(&mut self, in_features: usize, out_features: usize) -> LinearConfig {
        let weight = self.create_param(out_features, in_features, (in_features as f32).sqrt().recip());
        LinearConfig::new(weight, Some(self.create_param(1, out_features, 0.3)))
    }

    /// Feeds `x` to a GEMM, which makes the op that computes it write low precision.
    pub fn apply_linear(&mut self, x: Value, out_features: usize) -> Value {
        let config = self.create_linear_config(self.graph.cols(x), out_features);
        self.graph.apply_linear(x, config)
    }

    pub fn apply_layer_norm(&mut self, x: Value, dropout: Option<Dropout>, residual: Option<Value>) -> Value {
        self.apply_pre_norm(x, dropout, residual)[1]
    }

    pub fn apply_pre_norm(
        &mut self,
        x: Value,
        dropout: Option<Dropout>,
        residual: Option<Value>,
    ) -> [Value; 2] {
        let params = [1.0, 0.3].map(|std_dev| self.create_param(1, self.graph.cols(x), std_dev));
        self.graph.apply_pre_norm(x, dropout, residual, params, 1e-2)
    }

    pub fn create_input_like(&mut self, other: Value) -> Value {
        let shape = self.graph.get_shape(other);
        let values = self.sample_values(self.batch.get_row_count(shape.dim) * shape.cols, 1.0);
        self.create_input(shape.dim, values)
    }

    pub fn create_input(&mut self, dim: DynamicDim, values: Vec<f32>) -> Value {
        let input = self.graph.declare_input(dim, values.len() / self.batch.get_row_count(dim));
        self.batch.set_input(input, values);
        input
    }

    /// Returns `out` if it is a loss, and otherwise a new loss on it.
    pub fn ensure_loss(&mut self, out: Value) -> Value {
        if self.is_loss(out) { out } else { self.apply_squared_error(out) }
    }

    fn is_loss(&self, value: Value) -> bool {
        let mut losses =
            self.graph.ops.iter().filter(|op| matches!(op, Op::SquaredError(_) | Op::CrossEntropy(_)));
        losses.any(|loss| loss.list_outputs().any(|written| written == value))
    }

    pub fn create_class_ids(&mut self, dim: DynamicDim, count: usize) -> IndexTensor {
        let classes = self.graph.declare_ids(dim, count);
        self.fill_random_indices(classes, dim, count);
        classes
    }

    /// Against random classes. Every fourth row has weight 0, and every third has no label smoothing.
    pub fn apply_cross_entropy(&mut self, logits: Value) -> Value {
        let Shape { dim, cols } = self.graph.get_shape(logits);
        let classes = self.create_class_ids(dim, cols);
        let weights = (1..=self.batch.get_row_count(dim)).map(|row| (row % 4) as f32 / 3.0).collect();
        let weight = self.create_input(dim, weights);
        let smoothing_values = (0..self.batch.get_row_count(dim)).map(|row| (row % 3) as f32 / 3.0).collect();
        let smoothing = self.create_input(dim, smoothing_values);
        self.graph.apply_cross_entropy(logits, classes, smoothing, weight)
    }

    pub fn apply_squared_error(&mut self, prediction: Value) -> Value {
        let (target, weight) = (self.create_input_like(prediction), self.create_input_like(prediction));
        self.graph.apply_squared_error(prediction, target, weight)
    }
}
