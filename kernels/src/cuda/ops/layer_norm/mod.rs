//! Dropout, the residual sum, layer or RMS normalization and quantization in one pass.

use super::launch_context::LaunchContext;
use crate::cuda::runtime::compiler::{Source, THREADS, Variant, include_source};
use crate::ops::{LayerNorm, LayerNormGrad, Usage};
use crate::{Error, Result};

pub const SOURCE: Source = include_source!("layer_norm.cu");
pub const GRADIENT_SOURCE: Source = include_source!("layer_norm_grad.cu");

/// 32 for each thread of the largest block.
const MAX_COLUMNS: usize = 32 * 256;

pub fn check_limits(cols: usize) -> Result<()> {
    if cols <= MAX_COLUMNS {
        return Ok(());
    }
    Err(Error::Device(format!("CUDA normalizes at most {MAX_COLUMNS} columns, and this model has {cols}")))
}

impl LaunchContext<'_> {
    pub(super) fn enqueue_layer_norm(&self, op: &LayerNorm) -> Result<()> {
        let (x, residual) =
            (self.get_input(op.sum.x, op.get_input_usage()), self.get_optional_input(op.sum.residual));
        let (weight, bias) =
            (self.get_f32_weight(op.weight), op.bias.map_or(0, |bias| self.get_f32_weight(bias)));
        let [sum, out] = [op.sum.out, op.out].map(|value| self.get_output(value));
        let (dropout, quantized) =
            (self.get_dropout(op.sum.dropout), self.get_quantized(op.out).unwrap_or_default());
        self.launcher.launch_by_row_slice(
            (&Variant::from_row_width(SOURCE, out.cols), "layer_norm"),
            out,
            &[&x, &dropout, &residual, &weight, &bias, &op.epsilon.0, &sum, &out, &quantized],
        )?;
        self.enqueue_quantize(op.sum.out, false)
    }

    pub(super) fn enqueue_layer_norm_grad(&self, op: &LayerNormGrad) -> Result<()> {
        let [grad, sum] = [op.grad, op.sum].map(|value| self.get_input(value, Usage::F32Input));
        let [grad_sum, grad_x] = [op.grad_sum, op.grad_x].map(|value| self.get_output(value));
        let (grad_residual, dropout) =
            (self.get_optional_input(op.grad_residual_stream), self.get_dropout(op.dropout));
        let variant = Variant::from_row_width(GRADIENT_SOURCE, grad.cols);
        let (weight, statistics) = (self.get_f32_weight(op.weight), self.get_scratch());
        self.launcher.launch_by_row_slice(
            (&variant, "layer_norm_grad"),
            grad,
            &[&grad, &grad_residual, &sum, &dropout, &weight, &op.epsilon.0, &statistics, &grad_sum, &grad_x],
        )?;
        if !op.is_trainable {
            return Ok(());
        }
        let [weight, bias] = [op.weight, op.bias].map(|param| self.weights.gradients[&param]);
        let (kernel, grid) = ((&variant, "layer_norm_weight_grad"), [grad.cols.div_ceil(32) as usize, 1]);
        self.launcher.launch(kernel, grid, THREADS, &[&grad, &sum, &statistics, &weight, &bias])
    }
}
