//! Linear layers: a GEMM with a fused bias, residual and activation.

use super::{OpDefinition, Usage};
use crate::{Param, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    /// The erf form, as in XLM-R.
    Gelu,
    Tanh,
    Relu,
    Sigmoid,
    /// The tanh form of GELU, as in mT5: `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.
    GeluTanh,
}

/// The settings of [`crate::Graph::apply_linear`].
#[derive(Clone, Copy, Debug, Hash)]
pub struct LinearConfig {
    /// One row for each output column, as PyTorch stores it.
    pub weight: Param,
    pub bias: Option<Param>,
    /// The GEMM's C operand, such as a LoRA adapter's output. It is added before the activation.
    pub residual: Option<Value>,
    pub activation: Option<Activation>,
    /// Use f32 in every precision. For heads, which are cheap and sensitive to rounding.
    pub force_f32: bool,
    /// The layer tolerates error, so int8 may quantize both operands to 7 bits where that is faster.
    pub allow_int7: bool,
}

impl LinearConfig {
    pub fn new(weight: Param, bias: Option<Param>) -> Self {
        Self { weight, bias, residual: None, activation: None, force_f32: false, allow_int7: false }
    }
}

/// `out = activation(pre_activation)`, where `pre_activation = x * weight^T + bias + residual`.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Linear {
    pub x: Value,
    pub config: LinearConfig,
    /// Computes the input gradient `x * weight` instead, with no bias or activation.
    pub is_backward: bool,
    /// Read only by [`ActivationGrad`].
    pub pre_activation: Value,
    pub out: Value,
}

/// `out = grad * activation'(pre_activation)`
#[derive(Clone, Debug, Hash)]
pub(crate) struct ActivationGrad {
    pub grad: Value,
    pub pre_activation: Value,
    pub activation: Activation,
    pub out: Value,
}

/// `gradient(weight) += grad^T * x` and `gradient(bias) += the sum of grad's rows`.
#[derive(Clone, Debug, Hash)]
pub(crate) struct WeightGrad {
    pub grad: Value,
    pub x: Value,
    pub weight: Param,
    pub bias: Option<Param>,
    pub force_f32: bool,
}

fn get_gemm_usage(force_f32: bool) -> Usage {
    if force_f32 { Usage::F32Input } else { Usage::GemmInput }
}

impl OpDefinition for Linear {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let mut values = vec![
            (&mut self.x, get_gemm_usage(self.config.force_f32)),
            (&mut self.pre_activation, Usage::Output),
            (&mut self.out, Usage::Output),
        ];
        values.extend(self.config.residual.as_mut().map(|residual| (residual, Usage::F32Input)));
        values
    }

    fn list_params(&self) -> Vec<Param> {
        [self.config.weight].into_iter().chain(self.config.bias).collect()
    }
}

impl OpDefinition for ActivationGrad {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![
            (&mut self.grad, Usage::LowPrecisionInput),
            (&mut self.pre_activation, Usage::LowPrecisionInput),
            (&mut self.out, Usage::Output),
        ]
    }
}

impl OpDefinition for WeightGrad {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        vec![(&mut self.grad, get_gemm_usage(self.force_f32)), (&mut self.x, get_gemm_usage(self.force_f32))]
    }

    fn list_trained_params(&self) -> Vec<Param> {
        [self.weight].into_iter().chain(self.bias).collect()
    }
}
