//! The ops: what each computes, and its operands. `graph/op_builders.rs` has their shape checks, and
//! `graph/gradients.rs` their gradient rules.

mod adam;
mod attention;
mod definition;
mod dropout;
mod elementwise;
mod hashable_f32;
mod indexing;
mod layer_norm;
mod linear;
mod loss;
mod lstm;
mod relative_bias;
mod sequence;

use std::collections::HashMap;

pub(crate) use adam::AdamCoefficients;
pub(crate) use attention::{Attention, AttentionGrad};
pub use attention::{AttentionConfig, AttentionMask};
pub(crate) use definition::{OpDefinition, Usage};
pub use dropout::Dropout;
pub use elementwise::BinaryOp;
pub(crate) use elementwise::{Add, ElementwiseBinary, SCALAR_MIX_EPSILON, ScalarMix};
pub(crate) use hashable_f32::HashableF32;
pub(crate) use indexing::{ConcatColumns, Embedding, EmbeddingGrad, Gather, Input, ScatterAdd};
pub(crate) use layer_norm::{LayerNorm, LayerNormGrad};
pub use linear::{Activation, LinearConfig};
pub(crate) use linear::{ActivationGrad, Linear, WeightGrad};
pub(crate) use loss::{CrossEntropy, MismatchFeatures, SquaredError};
pub(crate) use lstm::{Lstm, LstmGrad};
pub use relative_bias::RelativeBias;
pub use sequence::{PackedSequences, Pooling};
pub(crate) use sequence::{Pool, PoolGrad, Unfold};

use crate::{IndexTensor, Param, Value};

macro_rules! ops {
    ($($op:ident),*) => {
        #[derive(Clone, Debug, Hash)]
        pub(crate) enum Op {
            $($op($op)),*
        }

        impl Op {
            fn definition(&self) -> &dyn OpDefinition {
                match self {
                    $(Self::$op(op) => op),*
                }
            }

            fn definition_mut(&mut self) -> &mut dyn OpDefinition {
                match self {
                    $(Self::$op(op) => op),*
                }
            }
        }
    };
}

ops! {
    Input, Embedding, EmbeddingGrad, Linear, ActivationGrad, WeightGrad, Add, LayerNorm, LayerNormGrad, Attention,
    AttentionGrad, Gather, ScatterAdd, ConcatColumns, Pool, PoolGrad, Unfold, Lstm, LstmGrad, ElementwiseBinary,
    ScalarMix, MismatchFeatures, SquaredError, CrossEntropy
}

impl Op {
    fn list_values(&self) -> impl Iterator<Item = (Value, Usage)> + use<> {
        let mut copy = self.clone();
        let values: Vec<_> = copy
            .definition_mut()
            .list_values_mut()
            .into_iter()
            .map(|(value, usage)| (*value, usage))
            .collect();
        values.into_iter()
    }

    pub fn list_inputs(&self) -> impl Iterator<Item = (Value, Usage)> + use<> {
        self.list_values().filter(|(_, usage)| *usage != Usage::Output)
    }

    /// Without duplicates.
    pub fn list_outputs(&self) -> impl Iterator<Item = Value> + use<> {
        self.list_values().filter(|(_, usage)| *usage == Usage::Output).map(|(value, _)| value)
    }

    pub fn list_index_tensors(&self) -> Vec<IndexTensor> {
        let mut index_tensors = self.definition().list_index_tensors();
        index_tensors.extend(
            self.clone().definition_mut().dropout_mut().and_then(|dropout| dropout.map(|d| d.rng_counters)),
        );
        index_tensors
    }

    pub fn list_params(&self) -> Vec<Param> {
        self.definition().list_params()
    }

    pub fn list_trained_params(&self) -> Vec<Param> {
        self.definition().list_trained_params()
    }

    pub fn has_dropout(&self) -> bool {
        self.clone().definition_mut().dropout_mut().is_some_and(|dropout| dropout.is_some())
    }

    pub fn shift_dropout_site(&mut self, site_offset: u16) {
        if let Some(Some(dropout)) = self.definition_mut().dropout_mut() {
            dropout.site += site_offset;
        }
    }

    pub fn remove_dropout(&mut self) {
        if let Some(dropout) = self.definition_mut().dropout_mut() {
            *dropout = None;
        }
    }

    pub fn replace_values(&mut self, replacements: &HashMap<Value, Value>) {
        for (value, _) in self.definition_mut().list_values_mut() {
            *value = *replacements.get(value).unwrap_or(value);
        }
    }
}
