//! The transformer layer stack of every family, built from a [`TransformerSpec`].

use mtqe_kernels::{AttentionConfig, AttentionMask, BinaryOp, PackedSequences, RelativeBias, Value};

use super::family::{AttentionNames, LayerNames, TensorNames, expand_name};
use super::spec::{DecoderInput, NormKind, NormPlacement, TransformerSpec};
use crate::layers::{ModelBuilder, PackedRows, ParamKind, ParamScope};

/// An encoder or a decoder.
#[derive(Clone, Copy)]
pub(super) struct Stack<'a> {
    pub spec: &'a TransformerSpec,
    pub names: &'a TensorNames,
    /// Replaces `{stack}` in `names`.
    pub name: &'a str,
    /// The index of its first layer among all layers of the model.
    pub first_layer: usize,
    pub layer_count: usize,
    pub rows: &'a PackedRows,
    pub mask: AttentionMask,
    /// For a decoder, the encoder's states, which cross-attention reads.
    pub memory: Option<PackedSequences>,
    /// Added to the logits of self-attention.
    pub relative_bias: Option<RelativeBias>,
}

/// The residual stream is `dropout(update) + residual`. In a pre-norm stack that sum is deferred, so that it is
/// fused into the next layer norm. In a post-norm stack `update` is the whole hidden state.
#[derive(Clone, Copy)]
pub(super) struct ResidualState {
    pub update: Value,
    residual: Option<Value>,
}

impl From<Value> for ResidualState {
    fn from(hidden_states: Value) -> Self {
        Self { update: hidden_states, residual: None }
    }
}

impl Stack<'_> {
    /// Returns the final hidden states. In a pre-norm stack, `on_layer_input` receives the index and the residual
    /// stream of each layer.
    pub fn build_layers(
        &self,
        builder: &mut ModelBuilder,
        embeddings: Value,
        mut on_layer_input: impl FnMut(&mut ModelBuilder, usize, Value),
    ) -> Value {
        let mut state = embeddings.into();
        for index in 0..self.layer_count {
            self.enter_layer(builder, index);
            state = self.build_self_attention(builder, state, None);
            state.residual.inspect(|&input| on_layer_input(builder, index, input));
            state = self.build_later_sublayers(builder, state);
        }
        let Some(final_norm) = self.names.final_norm else { return state.update };
        builder.enter_scope(ParamScope::Layer(self.first_layer + self.layer_count - 1), self.names.root);
        self.build_sublayer(builder, state, &expand_name(final_norm, self.name), |_, x| x).update
    }

    /// Each layer is one segment of activation checkpointing. `index` counts within this stack.
    pub fn enter_layer(&self, builder: &mut ModelBuilder, index: usize) {
        builder.graph.end_checkpoint_segment();
        let prefix = format!("{}.{}.{index}", self.names.root, expand_name(self.names.layers, self.name));
        builder.enter_scope(ParamScope::Layer(self.first_layer + index), prefix);
    }

    /// `key_value` holds the self-attention keys and values, if they come from other rows than the queries.
    pub fn build_layer(
        &self,
        builder: &mut ModelBuilder,
        state: ResidualState,
        key_value: Option<PackedSequences>,
    ) -> ResidualState {
        let state = self.build_self_attention(builder, state, key_value);
        self.build_later_sublayers(builder, state)
    }

    fn get_layer_names(&self) -> &LayerNames {
        self.memory.and(self.names.decoder_layer.as_ref()).unwrap_or(&self.names.layer)
    }

    fn build_self_attention(
        &self,
        builder: &mut ModelBuilder,
        state: ResidualState,
        key_value: Option<PackedSequences>,
    ) -> ResidualState {
        let AttentionNames { query, key, value, output, norm } = self.get_layer_names().self_attention;
        let width = self.spec.get_attention_width();
        self.build_sublayer(builder, state, norm, |builder, x| {
            // The softmax over a single key is 1.
            if self.memory.is_some() && self.spec.style.decoder_input == DecoderInput::StartToken {
                let values = builder.add_linear(&[value], x, width, None);
                return builder.add_linear(&[output], values, self.spec.hidden_size, None);
            }
            // One fused QKV projection, unless the keys and values are given.
            let modules = if key_value.is_some() { &[query][..] } else { &[query, key, value] };
            let queries = self.pack_rows(builder.add_linear(modules, x, width, None));
            self.build_attention(builder, output, queries, key_value.unwrap_or(queries), self.mask)
        })
    }

    /// Any cross-attention, and the feed-forward network.
    fn build_later_sublayers(&self, builder: &mut ModelBuilder, mut state: ResidualState) -> ResidualState {
        let (spec, names) = (self.spec, self.get_layer_names());
        if let Some(memory) = self.memory {
            let names = names.cross_attention.as_ref().expect("a family with a decoder names these modules");
            state = self.build_sublayer(builder, state, names.norm, |builder, x| {
                let queries =
                    self.pack_rows(builder.add_linear(&[names.query], x, spec.get_attention_width(), None));
                let key_value = self.project_key_value(builder, names, memory);
                self.build_attention(builder, names.output, queries, key_value, AttentionMask::Full)
            });
        }
        self.build_sublayer(builder, state, names.feed_forward_norm, |builder, input| {
            let activation = Some(spec.activation.into());
            let mut x =
                builder.add_linear(&[names.feed_forward_up], input, spec.intermediate_size, activation);
            if let Some(module) = names.feed_forward_gate {
                let gate = builder.add_linear(&[module], input, spec.intermediate_size, None);
                x = builder.graph.apply_binary_op([x, gate], BinaryOp::Multiply);
            }
            // Dropout sites are numbered in order, which determines their masks. Every pre-norm layer has this one.
            if spec.dropout.activation.is_some() || spec.norm_placement == NormPlacement::Pre {
                x = builder.add_dropout(x, spec.dropout.activation.unwrap_or(0.0), self.rows.rng_counters);
            }
            builder.add_linear(&[names.feed_forward_down], x, spec.hidden_size, None)
        })
    }

    pub fn project_key_value(
        &self,
        builder: &mut ModelBuilder,
        names: &AttentionNames,
        x: PackedSequences,
    ) -> PackedSequences {
        let value =
            builder.add_linear(&[names.key, names.value], x.value, self.spec.get_attention_width(), None);
        PackedSequences { value, ..x }
    }

    pub fn pack_rows(&self, value: Value) -> PackedSequences {
        PackedSequences { value, cu_seqlens: self.rows.offsets }
    }

    /// Wraps `build_body` in dropout, a residual connection and the layer norm `norm`.
    fn build_sublayer(
        &self,
        builder: &mut ModelBuilder,
        state: ResidualState,
        norm: &str,
        build_body: impl FnOnce(&mut ModelBuilder, Value) -> Value,
    ) -> ResidualState {
        let add_and_normalize = |builder: &mut ModelBuilder, update, residual| {
            let dropout = builder.graph.declare_dropout(self.spec.dropout.hidden, self.rows.rng_counters);
            let (cols, epsilon) = (self.spec.hidden_size, self.spec.layer_norm_eps);
            match self.spec.style.norm {
                NormKind::Layer => {
                    let params = builder.declare_norm_params(norm, cols);
                    builder.graph.apply_pre_norm(update, dropout, residual, params, epsilon)
                }
                NormKind::Rms => {
                    let weight = builder.declare_param(&[norm], "weight", ParamKind::Vector, 1, cols);
                    builder.graph.apply_rms_pre_norm(update, dropout, residual, weight, epsilon)
                }
            }
        };
        match self.spec.norm_placement {
            NormPlacement::Pre => {
                let [sum, normalized] = add_and_normalize(builder, state.update, state.residual);
                ResidualState { update: build_body(builder, normalized), residual: Some(sum) }
            }
            NormPlacement::Post => {
                let update = build_body(builder, state.update);
                let [_, normalized] = add_and_normalize(builder, update, Some(state.update));
                normalized.into()
            }
        }
    }

    fn build_attention(
        &self,
        builder: &mut ModelBuilder,
        output_module: &str,
        queries: PackedSequences,
        key_value: PackedSequences,
        mask: AttentionMask,
    ) -> Value {
        let dropout = builder.graph.declare_dropout(self.spec.dropout.attention, self.rows.rng_counters);
        let config = AttentionConfig {
            head_count: self.spec.num_attention_heads,
            dropout,
            mask,
            is_scaled: self.spec.style.scales_attention,
            relative_bias: self.relative_bias,
        };
        let attended = builder.graph.apply_configured_attention(queries, key_value, config);
        builder.add_linear(&[output_module], attended, self.spec.hidden_size, None)
    }
}
