//! A batch serialized to one array of u32, so that it takes one host-to-device copy.

use std::collections::HashMap;

use super::batch_shape::BatchShape;
use crate::graph::plan::ALIGNMENT;
use crate::graph::{IndexConstraint, InvertedIndex};
use crate::ops::{Attention, Op};
use crate::{Batch, IndexTensor, Program, RelativeBias, Value};

/// Offsets are in bytes. For a forward program they depend only on the batch shape.
#[derive(Default)]
pub struct StagedBatch {
    pub words: Vec<u32>,
    pub dropout_key: u64,
    pub index_tensors: HashMap<IndexTensor, u64>,
    pub inputs: HashMap<Value, u64>,
    pub inverted_indices: HashMap<IndexTensor, StagedInvertedIndex>,
    /// The bucket of each offset in `-max_distance..=max_distance`.
    pub relative_buckets: HashMap<RelativeBias, u64>,
}

/// The [`InvertedIndex`] of an index tensor.
pub struct StagedInvertedIndex {
    pub offsets: u64,
    pub positions: u64,
    pub count: usize,
}

impl StagedBatch {
    /// `batch` has been checked. Where `shape` has more rows, ids are 0 and sequences are empty.
    pub fn new(program: &Program, batch: &Batch, shape: &BatchShape) -> Self {
        let mut staged = Self::default();
        staged.dropout_key = staged.push_padded(&[batch.seed, batch.rng_step], 2, 0);
        for &index_tensor in &program.index_tensors {
            let (len, filler) = match program.graph.index_tensors[index_tensor.0] {
                IndexConstraint::Ids { dim, .. } | IndexConstraint::RowIndices { dim, .. } => {
                    (shape.get_row_count(dim), 0)
                }
                IndexConstraint::RngCounters { dim } => (2 * shape.get_row_count(dim), 0),
                IndexConstraint::CuSeqlens { sequence_dim, source_dim } => {
                    (shape.get_row_count(sequence_dim) + 1, batch.get_row_count(source_dim) as u32)
                }
            };
            let offset = staged.push_padded(batch.get_indices(index_tensor), len, filler);
            staged.index_tensors.insert(index_tensor, offset);
        }
        for graph_op in program.ops() {
            match graph_op {
                Op::Input(op) => {
                    let (rows, cols) = shape.get_value_shape(program, op.out);
                    let offset =
                        staged.push_padded(bytemuck::cast_slice(batch.get_input(op.out)), rows * cols, 0);
                    staged.inputs.insert(op.out, offset);
                }
                Op::EmbeddingGrad(op) => {
                    let mut inverted =
                        InvertedIndex::new(batch.get_indices(op.ids), program.graph.params[op.weights.0].0);
                    // Most of a vocabulary is absent from a batch, and gets no block.
                    inverted.offsets.dedup();
                    staged.push_inverted_index(op.ids, &inverted);
                }
                Op::ScatterAdd(op) => {
                    let inverted = InvertedIndex::new(
                        batch.get_indices(op.row_indices),
                        shape.get_value_shape(program, op.out).0,
                    );
                    staged.push_inverted_index(op.row_indices, &inverted);
                }
                Op::Attention(Attention { relative_bias: Some(bias), .. })
                    if !staged.relative_buckets.contains_key(bias) =>
                {
                    let buckets = bias.list_buckets(program.graph.params[bias.table.0].0, bias.max_distance);
                    let words: Vec<u32> = buckets.into_iter().map(|bucket| bucket as u32).collect();
                    let offset = staged.push_padded(&words, words.len(), 0);
                    staged.relative_buckets.insert(*bias, offset);
                }
                _ => {}
            }
        }
        staged
    }

    fn push_padded(&mut self, words: &[u32], len: usize, filler: u32) -> u64 {
        let start = self.words.len().next_multiple_of(ALIGNMENT / 4);
        self.words.resize(start, 0);
        self.words.extend_from_slice(words);
        self.words.resize(start + len, filler);
        4 * start as u64
    }

    fn push_inverted_index(&mut self, index_tensor: IndexTensor, inverted: &InvertedIndex) {
        let [offsets, positions] =
            [&inverted.offsets, &inverted.positions].map(|list| self.push_padded(list, list.len(), 0));
        self.inverted_indices.insert(
            index_tensor,
            StagedInvertedIndex { offsets, positions, count: inverted.offsets.len() - 1 },
        );
    }
}
