//! Ops that move data: inputs, embedding lookups, gathering rows, and concatenating or slicing columns.

use super::{HashableF32, OpDefinition, Usage};
use crate::{IndexTensor, Param, Value};

/// `out = batch.get_input(out)`
#[derive(Clone, Debug, Hash)]
pub(crate) struct Input {
    pub out: Value,
}

impl OpDefinition for Input {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![(&mut self.out, Usage::Output)]
    }
}

/// `out[r] = sum over terms of scale * weights[ids[r]]`
#[derive(Clone, Debug, Hash)]
pub(crate) struct Embedding {
    pub terms: Vec<(Param, IndexTensor, HashableF32)>,
    pub out: Value,
}

/// `gradient(weights)[ids[r]] += scale * grad[r]`
#[derive(Clone, Debug, Hash)]
pub(crate) struct EmbeddingGrad {
    pub grad: Value,
    pub weights: Param,
    pub ids: IndexTensor,
    pub scale: HashableF32,
}

impl OpDefinition for Embedding {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![(&mut self.out, Usage::Output)]
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        self.terms.iter().map(|(_, ids, _)| *ids).collect()
    }

    fn list_params(&self) -> Vec<Param> {
        self.terms.iter().map(|(weights, ..)| *weights).collect()
    }
}

impl OpDefinition for EmbeddingGrad {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![(&mut self.grad, Usage::F32Input)]
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        vec![self.ids]
    }

    fn list_trained_params(&self) -> Vec<Param> {
        vec![self.weights]
    }
}

/// `out[r] = x[row_indices[r]]`
#[derive(Clone, Debug, Hash)]
pub(crate) struct Gather {
    pub x: Value,
    pub row_indices: IndexTensor,
    pub out: Value,
}

/// `out[t]` is the sum of `grad[r]` over every `r` with `row_indices[r] == t`, or zero if there is none.
#[derive(Clone, Debug, Hash)]
pub(crate) struct ScatterAdd {
    pub grad: Value,
    pub row_indices: IndexTensor,
    pub out: Value,
}

impl OpDefinition for Gather {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![(&mut self.x, Usage::F32Input), (&mut self.out, Usage::Output)]
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        vec![self.row_indices]
    }
}

impl OpDefinition for ScatterAdd {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![(&mut self.grad, Usage::F32Input), (&mut self.out, Usage::Output)]
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        vec![self.row_indices]
    }
}

/// `out[r][start + c] = part[r][c]` for each part and its start column. Columns outside `out` are discarded, and
/// columns that no part covers are zero. Parts do not overlap.
#[derive(Clone, Debug, Hash)]
pub(crate) struct ConcatColumns {
    pub parts: Vec<(Value, isize)>,
    pub out: Value,
}

impl ConcatColumns {
    pub const MAX_PARTS: usize = 4;
}

impl OpDefinition for ConcatColumns {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let parts = self.parts.iter_mut().map(|(part, _)| (part, Usage::F32Input));
        parts.chain([(&mut self.out, Usage::Output)]).collect()
    }
}
