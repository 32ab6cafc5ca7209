//! The gradient rule of each op.

use super::tape::Tape;
use crate::ops::{
    ActivationGrad, Add, Attention, AttentionGrad, BinaryOp, ConcatColumns, CrossEntropy, ElementwiseBinary,
    Embedding, EmbeddingGrad, Gather, LayerNorm, LayerNormGrad, Linear, LinearConfig, Lstm, LstmGrad,
    MismatchFeatures, Op, OpDefinition, PackedSequences, Pool, PoolGrad, Pooling, ScalarMix, ScatterAdd,
    SquaredError, Unfold, WeightGrad,
};

impl Tape<'_> {
    /// Appends the ops that propagate the gradients of the outputs of `op` to its inputs and parameters.
    pub fn differentiate_op(&mut self, op: &Op) {
        match op {
            Op::Embedding(op) => self.differentiate_embedding(op),
            Op::Gather(op) => self.differentiate_gather(op),
            Op::ConcatColumns(op) => self.differentiate_concat_columns(op),
            Op::Linear(op) => self.differentiate_linear(op),
            Op::Add(op) => self.differentiate_add(op),
            Op::ElementwiseBinary(op) => self.differentiate_elementwise_binary(op),
            Op::LayerNorm(op) => self.differentiate_layer_norm(op),
            Op::Attention(op) => self.differentiate_attention(op),
            Op::Pool(op) => self.differentiate_pool(op),
            Op::Unfold(op) => self.differentiate_unfold(op),
            Op::Lstm(op) => self.differentiate_lstm(op),
            Op::SquaredError(op) => self.differentiate_squared_error(op),
            Op::CrossEntropy(op) => self.differentiate_cross_entropy(op),
            Op::ScalarMix(ScalarMix { out, .. }) | Op::MismatchFeatures(MismatchFeatures { out, .. }) => {
                assert!(self.take_grad(*out).is_none(), "{op:?} is not differentiable");
            }
            Op::Input(_) => {}
            Op::EmbeddingGrad(_)
            | Op::ActivationGrad(_)
            | Op::WeightGrad(_)
            | Op::LayerNormGrad(_)
            | Op::AttentionGrad(_)
            | Op::ScatterAdd(_)
            | Op::PoolGrad(_)
            | Op::LstmGrad(_) => unreachable!("only programs contain backward ops"),
        }
    }

    fn differentiate_embedding(&mut self, op: &Embedding) {
        // The result has a gradient only if the weights are trainable.
        let Some(grad) = self.take_grad(op.out) else { return };
        for &(weights, ids, scale) in &op.terms {
            self.graph.ops.push(Op::EmbeddingGrad(EmbeddingGrad { grad, weights, ids, scale }));
        }
    }

    fn differentiate_gather(&mut self, op: &Gather) {
        let Some(grad) = self.take_grad(op.out) else { return };
        let out = self.graph.create_value_like(op.x);
        self.graph.ops.push(Op::ScatterAdd(ScatterAdd { grad, row_indices: op.row_indices, out }));
        self.accumulate_grad(op.x, out);
    }

    fn differentiate_concat_columns(&mut self, op: &ConcatColumns) {
        let Some(grad) = self.take_grad(op.out) else { return };
        for &(part, start) in &op.parts {
            let grad_part = self.graph.copy_columns(vec![(grad, -start)], self.graph.cols(part));
            self.accumulate_grad(part, grad_part);
        }
    }

    fn differentiate_linear(&mut self, op: &Linear) {
        let Some(mut grad) = self.take_grad(op.out) else { return };
        let Linear { x, pre_activation, .. } = *op;
        let LinearConfig { weight, bias, residual, activation, force_f32, .. } = op.config;
        if let Some(activation) = activation {
            let out = self.graph.create_value_like(grad);
            self.graph.ops.push(Op::ActivationGrad(ActivationGrad { grad, pre_activation, activation, out }));
            grad = out;
        }
        if let Some(residual) = residual {
            self.accumulate_grad(residual, grad);
        }
        if self.is_trainable(&op.list_params()) {
            self.graph.ops.push(Op::WeightGrad(WeightGrad { grad, x, weight, bias, force_f32 }));
        }
        let config =
            LinearConfig { residual: self.take_grad(x), force_f32, ..LinearConfig::new(weight, None) };
        let grad_x = self.graph.push_linear(grad, config, true);
        self.accumulate_grad(x, grad_x);
    }

    fn differentiate_add(&mut self, op: &Add) {
        let Some(grad) = self.take_grad(op.out) else { return };
        let grad_x = self.graph.apply_dropout_add(grad, op.dropout, None);
        self.accumulate_grad(op.x, grad_x);
        if let Some(residual) = op.residual {
            self.accumulate_grad(residual, grad);
        }
    }

    fn differentiate_elementwise_binary(&mut self, op: &ElementwiseBinary) {
        let (Some(grad), [a, b]) = (self.take_grad(op.out), op.operands) else { return };
        for [operand, other] in [[a, b], [b, a]] {
            let derivative = match op.kind {
                BinaryOp::Multiply => other,
                BinaryOp::AbsDifference => {
                    self.graph.apply_binary_op([operand, other], BinaryOp::SignOfDifference)
                }
                BinaryOp::SignOfDifference => return,
            };
            let grad_operand = self.graph.apply_binary_op([grad, derivative], BinaryOp::Multiply);
            self.accumulate_grad(operand, grad_operand);
        }
    }

    fn differentiate_layer_norm(&mut self, op: &LayerNorm) {
        let Some(grad) = self.take_grad(op.out) else { return self.differentiate_add(&op.sum) };
        let LayerNorm { sum: Add { x, dropout, residual, out: sum }, weight, bias, epsilon, .. } = *op;
        let bias = bias.expect("RMS normalization is not differentiable");
        let (grad_sum, grad_x) = (self.graph.create_value_like(grad), self.graph.create_value_like(grad));
        let (is_trainable, grad_residual_stream) =
            (self.is_trainable(&op.list_params()), self.take_grad(sum));
        let grad_op = LayerNormGrad {
            grad,
            grad_residual_stream,
            sum,
            dropout,
            weight,
            bias,
            epsilon,
            is_trainable,
            grad_sum,
            grad_x,
        };
        self.graph.ops.push(Op::LayerNormGrad(grad_op));
        self.accumulate_grad(x, grad_x);
        if let Some(residual) = residual {
            self.accumulate_grad(residual, grad_sum);
        }
    }

    fn differentiate_attention(&mut self, op: &Attention) {
        let Some(grad) = self.take_grad(op.out) else { return };
        assert!(op.relative_bias.is_none(), "attention with a relative bias is not differentiable");
        let grad_queries = (!op.is_fused_qkv()).then(|| self.graph.create_value_like(op.queries.value));
        let grad_key_value = self.graph.create_value_like(op.key_value.value);
        self.graph.ops.push(Op::AttentionGrad(AttentionGrad {
            forward: *op,
            grad,
            grad_queries,
            grad_key_value,
        }));
        self.accumulate_grad(op.key_value.value, grad_key_value);
        if let Some(grad_queries) = grad_queries {
            self.accumulate_grad(op.queries.value, grad_queries);
        }
    }

    fn differentiate_pool(&mut self, op: &Pool) {
        let Some(grad) = self.take_grad(op.out) else { return };
        let PackedSequences { value, cu_seqlens } = op.rows;
        let maxima = (op.pooling == Pooling::Max).then_some([value, op.out]);
        let out = self.graph.create_value_like(value);
        self.graph.ops.push(Op::PoolGrad(PoolGrad { grad, cu_seqlens, maxima, out }));
        self.accumulate_grad(value, out);
    }

    fn differentiate_unfold(&mut self, op: &Unfold) {
        let Some(grad) = self.take_grad(op.out) else { return };
        let (rows, out) =
            (PackedSequences { value: grad, ..op.rows }, self.graph.create_value_like(op.rows.value));
        self.graph.ops.push(Op::Unfold(Unfold { rows, width: op.width, is_backward: true, out }));
        self.accumulate_grad(op.rows.value, out);
    }

    fn differentiate_lstm(&mut self, op: &Lstm) {
        let Some(grad) = self.take_grad(op.out) else { return };
        let Lstm {
            gates, recurrent_weight, reverse, activated_gates, previous_cell, previous_hidden, ..
        } = *op;
        let (grad, out) =
            (PackedSequences { value: grad, ..gates }, self.graph.create_value_like(gates.value));
        let grad_op =
            LstmGrad { grad, recurrent_weight, reverse: !reverse, activated_gates, previous_cell, out };
        self.graph.ops.push(Op::LstmGrad(grad_op));
        if self.is_trainable(&[recurrent_weight]) {
            let grad_op = WeightGrad {
                grad: out,
                x: previous_hidden,
                weight: recurrent_weight,
                bias: None,
                force_f32: true,
            };
            self.graph.ops.push(Op::WeightGrad(grad_op));
        }
        self.accumulate_grad(gates.value, out);
    }

    fn differentiate_squared_error(&mut self, op: &SquaredError) {
        if self.is_output(op.out) {
            self.accumulate_grad(op.prediction, op.grad_input);
        }
    }

    fn differentiate_cross_entropy(&mut self, op: &CrossEntropy) {
        if self.is_output(op.out) {
            self.accumulate_grad(op.logits, op.grad_input);
        }
    }
}
