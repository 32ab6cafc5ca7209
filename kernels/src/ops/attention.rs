//! Multi-head attention over packed sequences.

use super::{Dropout, OpDefinition, PackedSequences, RelativeBias, Usage};
use crate::{IndexTensor, Param, Value};

/// The keys of its sequence that a query attends to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AttentionMask {
    Full,
    /// Keys at or before the query's position.
    Causal,
    /// Keys at or after the query's position.
    AntiCausal,
}

/// The settings of [`crate::Graph::apply_configured_attention`].
#[derive(Clone, Copy, Debug)]
pub struct AttentionConfig {
    pub head_count: usize,
    pub dropout: Option<Dropout>,
    pub mask: AttentionMask,
    /// Whether the logits are divided by the square root of the head size. T5's are not.
    pub is_scaled: bool,
    /// With one, the op is not differentiable.
    pub relative_bias: Option<RelativeBias>,
}

impl AttentionConfig {
    /// Scaled attention to every key, with no dropout or bias.
    pub fn new(head_count: usize) -> Self {
        Self { head_count, dropout: None, mask: AttentionMask::Full, is_scaled: true, relative_bias: None }
    }
}

/// `out = dropout(softmax(scale * q * k^T + relative_bias)) * v` for each head of each sequence.
///
/// With `width = head_count * head_size`, `q` is the first `width` columns of `queries`, and `k` and `v` are the last
/// `2 * width` columns of `key_value`. The two are either one fused QKV value, or have no other columns.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Attention {
    pub queries: PackedSequences,
    pub key_value: PackedSequences,
    pub head_count: usize,
    pub head_size: usize,
    pub dropout: Option<Dropout>,
    pub mask: AttentionMask,
    pub is_scaled: bool,
    pub relative_bias: Option<RelativeBias>,
    pub out: Value,
    /// The log-sum-exp of each query and head, in a device-specific form. Only [`AttentionGrad`] reads it.
    pub lse: Value,
}

/// The gradients of an [`Attention`]. The probabilities are recomputed.
#[derive(Clone, Debug, Hash)]
pub(crate) struct AttentionGrad {
    pub forward: Attention,
    pub grad: Value,
    /// `None` for a fused QKV value: `grad_key_value` then holds all three gradients.
    pub grad_queries: Option<Value>,
    pub grad_key_value: Value,
}

impl Attention {
    pub fn width(&self) -> usize {
        self.head_count * self.head_size
    }

    /// The factor for `q * k^T`.
    pub fn get_scale(&self) -> f32 {
        if self.is_scaled { (self.head_size as f32).sqrt().recip() } else { 1.0 }
    }

    pub fn is_fused_qkv(&self) -> bool {
        self.queries.value == self.key_value.value
    }

    /// The first column of the keys in `key_value`. The values start `width` columns later.
    pub fn get_key_column(&self) -> usize {
        if self.is_fused_qkv() { self.width() } else { 0 }
    }
}

impl OpDefinition for Attention {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let Self { queries, key_value, out, lse, .. } = self;
        vec![
            (&mut queries.value, Usage::LowPrecisionInput),
            (&mut key_value.value, Usage::LowPrecisionInput),
            (out, Usage::Output),
            (lse, Usage::Output),
        ]
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        vec![self.queries.cu_seqlens, self.key_value.cu_seqlens]
    }

    fn list_params(&self) -> Vec<Param> {
        self.relative_bias.iter().map(|bias| bias.table).collect()
    }

    fn dropout_mut(&mut self) -> Option<&mut Option<Dropout>> {
        Some(&mut self.dropout)
    }
}

impl OpDefinition for AttentionGrad {
    fn list_values_mut(&mut self) -> Vec<(&mut Value, Usage)> {
        let mut values = self.forward.list_values_mut();
        values
            .iter_mut()
            .filter(|(_, usage)| *usage == Usage::Output)
            .for_each(|(_, usage)| *usage = Usage::SavedForBackward);
        values
            .extend([(&mut self.grad, Usage::LowPrecisionInput), (&mut self.grad_key_value, Usage::Output)]);
        values.extend(self.grad_queries.as_mut().map(|grad| (grad, Usage::Output)));
        values
    }

    fn list_index_tensors(&self) -> Vec<IndexTensor> {
        self.forward.list_index_tensors()
    }

    fn dropout_mut(&mut self) -> Option<&mut Option<Dropout>> {
        self.forward.dropout_mut()
    }
}
