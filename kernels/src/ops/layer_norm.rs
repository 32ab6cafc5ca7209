//! Fused dropout, residual addition and layer or RMS normalization.

use super::{Add, Dropout, HashableF32, OpDefinition, Usage};
use crate::{Param, Value};

/// `out = (sum.out - mean) / sqrt(variance + epsilon) * weight + bias`, per row.
#[derive(Clone, Debug, Hash)]
pub(crate) struct LayerNorm {
    pub sum: Add,
    pub weight: Param,
    /// `None` for RMS normalization, which takes both the bias and `mean` as 0.
    pub bias: Option<Param>,
    pub epsilon: HashableF32,
    pub out: Value,
}

/// The gradients of a [`LayerNorm`]. The statistics are recomputed from `sum`.
#[derive(Clone, Debug, Hash)]
pub(crate) struct LayerNormGrad {
    pub grad: Value,
    /// The gradient of `sum` from its other consumers, in a pre-norm layer.
    pub grad_residual_stream: Option<Value>,
    pub sum: Value,
    pub dropout: Option<Dropout>,
    pub weight: Param,
    pub bias: Param,
    pub epsilon: HashableF32,
    /// Whether to accumulate the gradients of `weight` and `bias`.
    pub is_trainable: bool,
    /// Also the gradient of the residual.
    pub grad_sum: Value,
    /// `dropout(grad_sum)`
    pub grad_x: Value,
}

impl LayerNorm {
    /// With no residual, `x` is itself the residual stream.
    pub fn get_input_usage(&self) -> Usage {
        if self.sum.residual.is_some() { Usage::LowPrecisionInput } else { Usage::F32Input }
    }
}

impl OpDefinition for LayerNorm {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let input_usage = self.get_input_usage();
        let mut values = vec![
            (&mut self.sum.x, input_usage),
            (&mut self.sum.out, Usage::Output),
            (&mut self.out, Usage::Output),
        ];
        values.extend(self.sum.residual.as_mut().map(|residual| (residual, Usage::F32Input)));
        values
    }

    fn list_params(&self) -> Vec<Param> {
        [self.weight].into_iter().chain(self.bias).collect()
    }

    fn dropout_mut(&mut self) -> Option<&mut Option<Dropout>> {
        Some(&mut self.sum.dropout)
    }
}

impl OpDefinition for LayerNormGrad {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let mut values = vec![
            (&mut self.grad, Usage::F32Input),
            (&mut self.sum, Usage::F32Input),
            (&mut self.grad_sum, Usage::Output),
            (&mut self.grad_x, Usage::Output),
        ];
        values.extend(self.grad_residual_stream.as_mut().map(|grad| (grad, Usage::F32Input)));
        values
    }

    fn list_params(&self) -> Vec<Param> {
        vec![self.weight]
    }

    fn list_trained_params(&self) -> Vec<Param> {
        if self.is_trainable { vec![self.weight, self.bias] } else { Vec::new() }
    }

    fn dropout_mut(&mut self) -> Option<&mut Option<Dropout>> {
        Some(&mut self.dropout)
    }
}
