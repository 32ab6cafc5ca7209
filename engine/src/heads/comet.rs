//! COMET's heads (Rei et al., 2020 and 2022), for scoring: a mix of the encoder's layers, pooled, a feed-forward
//! network, and a token classifier.

use mtqe_estimate::Output;
use mtqe_kernels::{Activation, BinaryOp, PackedSequences, Pooling, Value};

use crate::architectures::inputs::EncoderInputs;
use crate::architectures::{CometActivation, CometClass, CometConfig, CometPooling};
use crate::layers::{Head, ModelBuilder, ParamScope};

impl CometActivation {
    fn to_activation(self) -> Activation {
        if self == Self::Tanh { Activation::Tanh } else { Activation::Sigmoid }
    }
}

/// What COMET's heads keep of the encoder's hidden states.
#[derive(Clone, Copy, Default)]
pub(crate) struct CometStates {
    /// The scalar mix so far, with a row for each text.
    pub layer_mix: Option<Value>,
    tagger_input: Option<Value>,
}

impl CometConfig {
    /// Reads the input of `layer`, or the encoder's output if `layer` is the layer count. `first_tokens` are its
    /// first-token states, if computed separately.
    pub(crate) fn read_layer(
        &self,
        builder: &mut ModelBuilder,
        inputs: &EncoderInputs,
        states: &mut CometStates,
        layer: usize,
        hidden_states: Value,
        first_tokens: Option<Value>,
    ) {
        states.layer_mix =
            self.add_to_mix(builder, inputs, states.layer_mix, layer, hidden_states, first_tokens);
        if self.tagger.as_ref().is_some_and(|tagger| tagger.layer == layer) {
            states.tagger_input = Some(hidden_states);
        }
    }

    /// The logits of every token, if there is a token classifier.
    pub(crate) fn build_tagger(&self, builder: &mut ModelBuilder, states: CometStates) -> Option<Value> {
        builder.enter_scope(ParamScope::Head(Head::Output(Output::MtWords)), "tagger");
        Some(builder.add_linear(
            &["hidden2tag"],
            states.tagger_input?,
            self.tagger.as_ref()?.class_count(),
            None,
        ))
    }

    pub(crate) fn build_estimator(
        &self,
        builder: &mut ModelBuilder,
        inputs: &EncoderInputs,
        states: CometStates,
    ) -> Value {
        builder.enter_scope(ParamScope::Head(Head::Output(Output::Score)), "estimator.ff");
        let vectors = states.layer_mix.expect("some layer has a weight");
        let graph = &mut builder.graph;
        let [mt, src, reference] = inputs.groups.members.map(|member| graph.gather_rows(vectors, member));
        let mut compare_with = |other| {
            [BinaryOp::Multiply, BinaryOp::AbsDifference]
                .map(|operation| graph.apply_binary_op([mt, other], operation))
        };
        let features = match self.class {
            CometClass::Unified { .. } | CometClass::XComet => vec![mt],
            CometClass::Referenceless => [[mt, src], compare_with(src)].concat(),
            CometClass::Regression => [[mt, reference], compare_with(reference), compare_with(src)].concat(),
        };
        let mut x = graph.concat_columns(&features);
        // In PyTorch's `Sequential`, each linear layer, activation and dropout has an index.
        for (layer, &size) in self.hidden_sizes.iter().enumerate() {
            let (module, activation) = ((3 * layer).to_string(), Some(self.activation.to_activation()));
            x = match self.pool {
                // First-token states can differ so little between sentences that quantization would erase the
                // difference.
                CometPooling::Cls => builder.add_linear(&[&module], x, size, activation),
                CometPooling::Avg => builder.add_quantizable_linear(&module, x, size, activation),
            };
            x = builder.add_dropout(x, self.dropout, inputs.groups.rng_counters);
        }
        builder.add_linear(
            &[&(3 * self.hidden_sizes.len()).to_string()],
            x,
            1,
            self.final_activation.map(CometActivation::to_activation),
        )
    }

    /// Adds one layer's term to the scalar mix `sum`. Pooling first gives the same result with one row per sentence.
    /// Layers above the last nonzero weight are never computed.
    fn add_to_mix(
        &self,
        builder: &mut ModelBuilder,
        inputs: &EncoderInputs,
        sum: Option<Value>,
        layer: usize,
        hidden_states: Value,
        first_tokens: Option<Value>,
    ) -> Option<Value> {
        let (weight, rows) = (
            self.layer_weights[layer],
            PackedSequences { value: hidden_states, cu_seqlens: inputs.tokens.offsets },
        );
        if weight == 0.0 {
            return sum;
        }
        let pooled = match (self.pool, first_tokens) {
            (CometPooling::Avg, _) if let Some((kept, token_indices)) = &inputs.without_context => {
                let value = builder.graph.gather_rows(hidden_states, *token_indices);
                builder
                    .graph
                    .pool_sequences(PackedSequences { value, cu_seqlens: kept.offsets }, Pooling::Mean)
            }
            (CometPooling::Avg, _) => builder.graph.pool_sequences(rows, Pooling::Mean),
            (CometPooling::Cls, Some(first_tokens)) if !self.layer_norm => first_tokens,
            (CometPooling::Cls, _) => builder.graph.gather_rows(hidden_states, inputs.first_tokens),
        };
        Some(builder.graph.apply_scalar_mix(pooled, self.layer_norm.then_some(rows), weight, sum))
    }
}
