//! Elementwise ops: dropout with a residual, binary ops, and the scalar mix of layers (ELMo, COMET).

use super::{Dropout, HashableF32, OpDefinition, PackedSequences, Usage};
use crate::{IndexTensor, Value};

/// `out = dropout(x) + residual`
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Add {
    pub x: Value,
    pub dropout: Option<Dropout>,
    pub residual: Option<Value>,
    pub out: Value,
}

impl OpDefinition for Add {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let mut values = vec![(&mut self.x, Usage::F32Input), (&mut self.out, Usage::Output)];
        values.extend(self.residual.as_mut().map(|residual| (residual, Usage::F32Input)));
        values
    }

    fn dropout_mut(&mut self) -> Option<&mut Option<Dropout>> {
        Some(&mut self.dropout)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Multiply,
    /// `|a - b|`
    AbsDifference,
    /// The sign of `a - b`, which is 0 where they are equal.
    SignOfDifference,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct ElementwiseBinary {
    pub operands: [Value; 2],
    pub kind: BinaryOp,
    pub out: Value,
}

impl OpDefinition for ElementwiseBinary {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let [a, b] = &mut self.operands;
        vec![(a, Usage::F32Input), (b, Usage::F32Input), (&mut self.out, Usage::Output)]
    }
}

/// Avoids a division by zero when a sequence has no variance.
pub(crate) const SCALAR_MIX_EPSILON: f32 = 1e-12;

/// `out[s] = scale * (x[s] - mean) / sqrt(variance + SCALAR_MIX_EPSILON) + residual[s]`. The mean and variance are over
/// all elements of sequence `s` of `normalize_over`, or 0 and 1 if that is `None`.
#[derive(Clone, Debug, Hash)]
pub(crate) struct ScalarMix {
    pub x: Value,
    pub normalize_over: Option<PackedSequences>,
    pub scale: HashableF32,
    pub residual: Option<Value>,
    pub out: Value,
}

impl OpDefinition for ScalarMix {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let optional = self.normalize_over.iter_mut().map(|rows| &mut rows.value).chain(&mut self.residual);
        let read = optional.chain([&mut self.x]).map(|value| (value, Usage::F32Input));
        read.chain([(&mut self.out, Usage::Output)]).collect()
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        self.normalize_over.iter().map(|rows| rows.cu_seqlens).collect()
    }
}
