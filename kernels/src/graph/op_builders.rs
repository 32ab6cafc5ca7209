//! The methods that add ops to a graph. They panic on mismatched shapes.

use std::ops::Range;

use super::{DynamicDim, Graph, IndexConstraint, IndexTensor, Param, Shape, Value};
use crate::ops::{
    Add, Attention, AttentionConfig, AttentionMask, BinaryOp, ConcatColumns, CrossEntropy, Dropout,
    ElementwiseBinary, Embedding, Gather, HashableF32, Input, LayerNorm, Linear, LinearConfig, Lstm,
    MismatchFeatures, Op, PackedSequences, Pool, Pooling, ScalarMix, SquaredError, Unfold,
};

impl Graph {
    /// A value to fill with [`crate::Batch::set_input`].
    pub fn declare_input(&mut self, dim: DynamicDim, cols: usize) -> Value {
        let out = self.create_value(Shape { dim, cols });
        self.ops.push(Op::Input(Input { out }));
        out
    }

    /// The sum of lookups in up to three embedding tables, each with ids from [`Graph::declare_ids`].
    pub fn apply_embedding(&mut self, terms: &[(Param, IndexTensor)]) -> Value {
        self.apply_scaled_embedding(
            &terms.iter().map(|&(weights, ids)| (weights, ids, 1.0)).collect::<Vec<_>>(),
        )
    }

    /// As [`Graph::apply_embedding`], with a scale for each term.
    pub fn apply_scaled_embedding(&mut self, terms: &[(Param, IndexTensor, f32)]) -> Value {
        assert!((1..=3).contains(&terms.len()));
        let get_term_shape = |&(weights, ids, _): &(Param, IndexTensor, f32)| {
            let (rows, cols) = self.params[weights.0];
            match self.index_tensors[ids.0] {
                IndexConstraint::Ids { dim, limit } if limit <= rows => Shape { dim, cols },
                constraint => panic!("{constraint:?} cannot index {rows} rows"),
            }
        };
        let shape = get_term_shape(&terms[0]);
        assert!(terms.iter().all(|term| get_term_shape(term) == shape));
        let out = self.create_value(shape);
        let terms = terms.iter().map(|&(weights, ids, scale)| (weights, ids, HashableF32(scale))).collect();
        self.ops.push(Op::Embedding(Embedding { terms, out }));
        out
    }

    /// `row_indices` comes from [`Graph::declare_row_indices`].
    pub fn gather_rows(&mut self, x: Value, row_indices: IndexTensor) -> Value {
        let out = match self.index_tensors[row_indices.0] {
            IndexConstraint::RowIndices { dim, source_dim } if source_dim == self.get_shape(x).dim => {
                self.create_value(Shape { dim, cols: self.cols(x) })
            }
            constraint => panic!("{constraint:?} does not index the rows of {x:?}"),
        };
        self.ops.push(Op::Gather(Gather { x, row_indices, out }));
        out
    }

    /// Concatenates `parts` along the column axis.
    pub fn concat_columns(&mut self, parts: &[Value]) -> Value {
        assert!(!parts.is_empty(), "concat_columns needs at least one part");
        if let [only] = *parts {
            return only;
        }
        if parts.len() > ConcatColumns::MAX_PARTS {
            let concatenated: Vec<Value> =
                parts.chunks(ConcatColumns::MAX_PARTS).map(|chunk| self.concat_columns(chunk)).collect();
            return self.concat_columns(&concatenated);
        }
        let (mut parts_with_offsets, mut cols) = (Vec::new(), 0);
        for &part in parts {
            parts_with_offsets.push((part, cols as isize));
            cols += self.cols(part);
        }
        self.copy_columns(parts_with_offsets, cols)
    }

    /// `x[:, range]`
    pub fn slice_columns(&mut self, x: Value, range: Range<usize>) -> Value {
        assert!(range.end <= self.cols(x));
        self.copy_columns(vec![(x, -(range.start as isize))], range.len())
    }

    pub(super) fn copy_columns(&mut self, parts: Vec<(Value, isize)>, cols: usize) -> Value {
        let dim = self.get_shape(parts[0].0).dim;
        assert!(parts.iter().all(|&(part, _)| self.get_shape(part).dim == dim));
        let out = self.create_value(Shape { dim, cols });
        self.ops.push(Op::ConcatColumns(ConcatColumns { parts, out }));
        out
    }

    pub fn apply_linear(&mut self, x: Value, config: LinearConfig) -> Value {
        self.push_linear(x, config, false)
    }

    pub(super) fn push_linear(&mut self, x: Value, config: LinearConfig, is_backward: bool) -> Value {
        let (rows, cols) = self.params[config.weight.0];
        let (in_features, out_features) = if is_backward { (rows, cols) } else { (cols, rows) };
        let shape = Shape { dim: self.get_shape(x).dim, cols: out_features };
        assert_eq!(self.cols(x), in_features);
        assert!(config.bias.is_none_or(|bias| self.params[bias.0] == (1, out_features)));
        assert!(config.residual.is_none_or(|residual| self.get_shape(residual) == shape));
        let (pre_activation, out) = (self.create_value(shape), self.create_value(shape));
        self.ops.push(Op::Linear(Linear { x, config, is_backward, pre_activation, out }));
        out
    }

    /// `dropout(x) + residual`. With neither, it returns `x` and adds no op.
    pub fn apply_dropout_add(
        &mut self,
        x: Value,
        dropout: Option<Dropout>,
        residual: Option<Value>,
    ) -> Value {
        if dropout.is_none() && residual.is_none() {
            return x;
        }
        let add = self.create_add_op(x, dropout, residual);
        self.ops.push(Op::Add(add));
        add.out
    }

    fn create_add_op(&mut self, x: Value, dropout: Option<Dropout>, residual: Option<Value>) -> Add {
        self.assert_dropout_dim(dropout, self.get_shape(x).dim);
        assert!(residual.is_none_or(|residual| self.get_shape(residual) == self.get_shape(x)));
        Add { x, dropout, residual, out: self.create_value_like(x) }
    }

    pub fn apply_binary_op(&mut self, operands: [Value; 2], kind: BinaryOp) -> Value {
        assert_eq!(self.get_shape(operands[0]), self.get_shape(operands[1]));
        let out = self.create_value_like(operands[0]);
        self.ops.push(Op::ElementwiseBinary(ElementwiseBinary { operands, kind, out }));
        out
    }

    /// `scale * x + residual`. With `normalize_over`, each row of `x` is first standardized with the statistics of its
    /// sequence there. So the mean or first row of a standardized sequence is computed without materializing it.
    pub fn apply_scalar_mix(
        &mut self,
        x: Value,
        normalize_over: Option<PackedSequences>,
        scale: f32,
        residual: Option<Value>,
    ) -> Value {
        assert!(normalize_over.is_none_or(|rows| self.get_sequence_dim(rows) == self.get_row_dim(x)));
        assert!(residual.is_none_or(|residual| self.get_shape(residual) == self.get_shape(x)));
        let out = self.create_value_like(x);
        self.ops.push(Op::ScalarMix(ScalarMix {
            x,
            normalize_over,
            scale: HashableF32(scale),
            residual,
            out,
        }));
        out
    }

    /// A new site over the rows of `rng_counters` (see [`Graph::declare_rng_counters`]). `None` if `rate` is zero.
    pub fn declare_dropout(&mut self, rate: f32, rng_counters: IndexTensor) -> Option<Dropout> {
        assert!((0.0..1.0).contains(&rate), "the dropout rate is {rate}, expected a value in [0, 1)");
        let site = self.dropout_site_count;
        self.dropout_site_count += 1;
        (rate > 0.0).then_some(Dropout { threshold: (rate * 65536.0).round() as u16, site, rng_counters })
    }

    fn assert_dropout_dim(&self, dropout: Option<Dropout>, dim: DynamicDim) {
        if let Some(dropout) = dropout {
            assert_eq!(self.index_tensors[dropout.rng_counters.0], IndexConstraint::RngCounters { dim });
        }
    }

    /// `layer_norm(dropout(x) + residual)`. `params` are the weight and the bias.
    pub fn apply_layer_norm(
        &mut self,
        x: Value,
        dropout: Option<Dropout>,
        residual: Option<Value>,
        params: [Param; 2],
        epsilon: f32,
    ) -> Value {
        self.apply_pre_norm(x, dropout, residual, params, epsilon)[1]
    }

    /// As [`Graph::apply_layer_norm`], but returns both the sum, which is the new residual stream, and its
    /// normalization.
    pub fn apply_pre_norm(
        &mut self,
        x: Value,
        dropout: Option<Dropout>,
        residual: Option<Value>,
        [weight, bias]: [Param; 2],
        epsilon: f32,
    ) -> [Value; 2] {
        let sum = self.create_add_op(x, dropout, residual);
        self.push_norm(sum, weight, Some(bias), epsilon)
    }

    /// As [`Graph::apply_pre_norm`], with T5's RMS normalization: `sum / sqrt(mean(sum^2) + epsilon) * weight`. The
    /// normalization is not differentiable.
    pub fn apply_rms_pre_norm(
        &mut self,
        x: Value,
        dropout: Option<Dropout>,
        residual: Option<Value>,
        weight: Param,
        epsilon: f32,
    ) -> [Value; 2] {
        let sum = self.create_add_op(x, dropout, residual);
        self.push_norm(sum, weight, None, epsilon)
    }

    fn push_norm(&mut self, sum: Add, weight: Param, bias: Option<Param>, epsilon: f32) -> [Value; 2] {
        assert!([weight].iter().chain(&bias).all(|param| self.params[param.0] == (1, self.cols(sum.x))));
        let out = self.create_value_like(sum.x);
        self.ops.push(Op::LayerNorm(LayerNorm { sum, weight, bias, epsilon: HashableF32(epsilon), out }));
        [sum.out, out]
    }

    /// For self-attention, pass one fused QKV value as both `queries` and `key_value`. Otherwise `key_value` holds the
    /// keys, then the values.
    pub fn apply_attention(
        &mut self,
        queries: PackedSequences,
        key_value: PackedSequences,
        head_count: usize,
        dropout: Option<Dropout>,
    ) -> Value {
        let config = AttentionConfig { dropout, ..AttentionConfig::new(head_count) };
        self.apply_configured_attention(queries, key_value, config)
    }

    /// As [`Graph::apply_attention`]. With a mask or a relative bias, both inputs must have the same `cu_seqlens`.
    /// A relative bias needs at least 4 buckets, and a `max_distance` above a quarter of their count.
    pub fn apply_configured_attention(
        &mut self,
        queries: PackedSequences,
        key_value: PackedSequences,
        config: AttentionConfig,
    ) -> Value {
        let AttentionConfig { head_count, dropout, mask, is_scaled, relative_bias } = config;
        assert_eq!(self.get_sequence_dim(queries), self.get_sequence_dim(key_value));
        let is_fused_qkv = queries.value == key_value.value;
        let is_self_attention = is_fused_qkv || mask != AttentionMask::Full || relative_bias.is_some();
        assert!(queries.cu_seqlens == key_value.cu_seqlens || !is_self_attention);
        if let Some(bias) = relative_bias {
            let (bucket_count, cols) = self.params[bias.table.0];
            assert!(cols == head_count && bucket_count >= 4 && bias.max_distance > bucket_count / 4);
        }
        let head_size = self.cols(queries.value) / if is_fused_qkv { 3 * head_count } else { head_count };
        let width = head_count * head_size;
        let cols = [queries.value, key_value.value].map(|value| self.cols(value));
        assert_eq!(cols, if is_fused_qkv { [3 * width; 2] } else { [width, 2 * width] });
        let dim = self.get_shape(queries.value).dim;
        self.assert_dropout_dim(dropout, dim);
        let [out, lse] = [width, head_count].map(|cols| self.create_value(Shape { dim, cols }));
        self.ops.push(Op::Attention(Attention {
            queries,
            key_value,
            head_count,
            head_size,
            dropout,
            mask,
            is_scaled,
            relative_bias,
            out,
            lse,
        }));
        out
    }

    /// The dimension with one row per sequence. Panics if `cu_seqlens` is over another dimension than the value's rows.
    fn get_sequence_dim(&self, rows: PackedSequences) -> DynamicDim {
        match self.index_tensors[rows.cu_seqlens.0] {
            IndexConstraint::CuSeqlens { sequence_dim, source_dim }
                if source_dim == self.get_shape(rows.value).dim =>
            {
                sequence_dim
            }
            constraint => panic!("{constraint:?} is not a cu_seqlens over the rows of {:?}", rows.value),
        }
    }

    pub fn pool_sequences(&mut self, rows: PackedSequences, pooling: Pooling) -> Value {
        let out = self.create_value(Shape { dim: self.get_sequence_dim(rows), cols: self.cols(rows.value) });
        self.ops.push(Op::Pool(Pool { rows, pooling, out }));
        out
    }

    /// Row `t` becomes the concatenation of rows `t - (width - 1) / 2 ..= t + width / 2` of its sequence, zero-padded
    /// at the ends, as in PyTorch's `Conv1d` with `padding="same"`.
    pub fn unfold_windows(&mut self, rows: PackedSequences, width: usize) -> Value {
        self.get_sequence_dim(rows);
        let out =
            self.create_value(Shape { cols: width * self.cols(rows.value), ..self.get_shape(rows.value) });
        self.ops.push(Op::Unfold(Unfold { rows, width, is_backward: false, out }));
        out
    }

    /// One direction of an LSTM of `H` units, in f32. `gates` holds `x * weight_ih^T + bias` in PyTorch's order: input,
    /// forget, cell, output. `recurrent_weight` is `weight_hh`, `4H` by `H`. `reverse` starts at each sequence's end.
    pub fn apply_lstm(&mut self, gates: PackedSequences, recurrent_weight: Param, reverse: bool) -> Value {
        self.get_sequence_dim(gates);
        let (rows, units) = self.params[recurrent_weight.0];
        assert_eq!([rows, self.cols(gates.value)], [4 * units; 2]);
        let (activated_gates, shape) =
            (self.create_value_like(gates.value), Shape { cols: units, ..self.get_shape(gates.value) });
        let [previous_cell, previous_hidden, out] = [(); 3].map(|()| self.create_value(shape));
        self.ops.push(Op::Lstm(Lstm {
            gates,
            recurrent_weight,
            reverse,
            activated_gates,
            previous_cell,
            previous_hidden,
            out,
        }));
        out
    }

    /// `weight` includes the mean's divisor and any loss scale. Only `prediction` gets a gradient.
    pub fn apply_squared_error(&mut self, prediction: Value, target: Value, weight: Value) -> Value {
        assert!([target, weight].iter().all(|&value| self.get_shape(value) == self.get_shape(prediction)));
        let (out, grad_input) = (self.create_value_like(prediction), self.create_value_like(prediction));
        self.ops.push(Op::SquaredError(SquaredError { prediction, target, weight, out, grad_input }));
        out
    }

    /// `classes` comes from [`Graph::declare_ids`]. `smoothing`, `weight` and the result have one column. Only `logits`
    /// gets a gradient.
    pub fn apply_cross_entropy(
        &mut self,
        logits: Value,
        classes: IndexTensor,
        smoothing: Value,
        weight: Value,
    ) -> Value {
        self.assert_class_ids_fit(classes, logits);
        let dim = self.get_row_dim(logits);
        assert_eq!([smoothing, weight].map(|value| self.get_shape(value)), [Shape { dim, cols: 1 }; 2]);
        let (out, grad_input) = (self.create_value_like(weight), self.create_value_like(logits));
        self.ops.push(Op::CrossEntropy(CrossEntropy { logits, classes, smoothing, weight, out, grad_input }));
        out
    }

    fn assert_class_ids_fit(&self, classes: IndexTensor, logits: Value) {
        let (Shape { dim, cols }, constraint) = (self.get_shape(logits), self.index_tensors[classes.0]);
        let fits =
            matches!(constraint, IndexConstraint::Ids { dim: rows, limit } if rows == dim && limit <= cols);
        assert!(fits, "{constraint:?} does not index the columns of {logits:?}");
    }

    /// `classes` comes from [`Graph::declare_ids`]. It has no gradient, so `logits` must come from frozen weights.
    pub fn compute_mismatch_features(&mut self, logits: Value, classes: IndexTensor) -> Value {
        self.assert_class_ids_fit(classes, logits);
        let out = self.create_value(Shape { cols: 4, ..self.get_shape(logits) });
        self.ops.push(Op::MismatchFeatures(MismatchFeatures { logits, classes, out }));
        out
    }
}
