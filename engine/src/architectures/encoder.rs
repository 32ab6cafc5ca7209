//! From token ids to the hidden states that the heads read: the embeddings, the encoder and any decoder.

use mtqe_kernels::{AttentionMask, IndexTensor, RelativeBias, Value};

use super::family::{TensorNames, expand_name};
use super::inputs::EncoderInputs;
use super::spec::{DecoderInput, NormPlacement, PositionEncoding, TransformerSpec};
use super::transformer::{ResidualState, Stack};
use crate::layers::{ModelBuilder, ParamKind, ParamScope};

/// The encoder states that the heads read.
#[derive(Clone, Copy)]
pub(crate) struct RequiredStates {
    pub sentences: bool,
    pub tokens: bool,
}

/// The final hidden states that were required: one per sequence, and one per token.
pub(crate) struct EncoderOutput {
    pub sentences: Option<Value>,
    tokens: Option<Value>,
}

impl EncoderOutput {
    pub fn sentence_states(&self) -> Value {
        self.sentences.expect("`RequiredStates` covers every head")
    }

    pub fn token_states(&self) -> Value {
        self.tokens.expect("`RequiredStates` covers every head")
    }
}

/// `on_layer_input` receives the index and the input states of each encoder layer, so that it can use them before
/// they are freed.
pub(crate) fn build_encoder(
    builder: &mut ModelBuilder,
    spec: &TransformerSpec,
    names: &TensorNames,
    inputs: &EncoderInputs,
    required_states: RequiredStates,
    on_layer_input: impl FnMut(&mut ModelBuilder, usize, Value),
) -> EncoderOutput {
    let encoder = Stack {
        spec,
        names,
        name: "encoder",
        first_layer: 0,
        layer_count: spec.num_hidden_layers - spec.decoder_layers,
        rows: &inputs.tokens,
        mask: AttentionMask::Full,
        memory: None,
        relative_bias: declare_relative_bias(builder, spec, names),
    };
    let embeddings = build_embeddings(builder, &encoder, inputs, inputs.ids);
    if spec.decoder_layers == 0 && spec.norm_placement == NormPlacement::Post {
        return build_split_encoder(builder, encoder, inputs, embeddings, required_states, on_layer_input);
    }
    // Token states are the encoder's even if there is a decoder, since they are bidirectional.
    let tokens = encoder.build_layers(builder, embeddings, on_layer_input);
    let mut build_decoder = |rows, ids| {
        let decoder = Stack {
            name: "decoder",
            first_layer: encoder.layer_count,
            layer_count: spec.decoder_layers,
            rows,
            mask: AttentionMask::Causal,
            memory: Some(encoder.pack_rows(tokens)),
            relative_bias: None,
            ..encoder
        };
        let embeddings = build_embeddings(builder, &decoder, inputs, ids);
        decoder.build_layers(builder, embeddings, |_, _, _| ())
    };
    let sentences = match (spec.decoder_layers, spec.style.decoder_input) {
        (0, _) => builder.graph.gather_rows(tokens, inputs.first_tokens),
        (_, DecoderInput::StartToken) => build_decoder(&inputs.sequences, inputs.start_ids),
        (_, DecoderInput::ShiftedInput) => {
            let states = build_decoder(&inputs.tokens, inputs.shifted_ids);
            builder.graph.gather_rows(states, inputs.last_tokens)
        }
    };
    EncoderOutput { sentences: Some(sentences), tokens: Some(tokens) }
}

fn declare_relative_bias(
    builder: &mut ModelBuilder,
    spec: &TransformerSpec,
    names: &TensorNames,
) -> Option<RelativeBias> {
    let PositionEncoding::Relative { bucket_count, max_distance } = spec.position_encoding else {
        return None;
    };
    builder.enter_scope(ParamScope::Embeddings, names.root);
    let table = builder.declare_param(
        &[names.relative_bias?],
        "weight",
        ParamKind::Matrix,
        bucket_count,
        spec.num_attention_heads,
    );
    Some(RelativeBias { table, max_distance })
}

/// A post-norm encoder whose last layer is computed separately for the first token. A sentence's score then costs
/// one row of that layer, and is bit-identical whether or not the other tokens are computed.
fn build_split_encoder(
    builder: &mut ModelBuilder,
    stack: Stack,
    inputs: &EncoderInputs,
    mut x: Value,
    required_states: RequiredStates,
    mut on_layer_input: impl FnMut(&mut ModelBuilder, usize, Value),
) -> EncoderOutput {
    let last_layer = stack.layer_count - 1;
    for index in 0..last_layer {
        on_layer_input(builder, index, x);
        stack.enter_layer(builder, index);
        // Quantization errors in the last third of the layers are amplified least.
        builder.allow_int7 = last_layer - index <= stack.layer_count / 3;
        x = stack.build_layer(builder, x.into(), None).update;
    }
    on_layer_input(builder, last_layer, x);
    stack.enter_layer(builder, last_layer);
    let key_value = stack.project_key_value(builder, &stack.names.layer.self_attention, stack.pack_rows(x));
    let build_last_layer = |builder: &mut ModelBuilder, x: Value, rows| {
        Stack { rows, ..stack }.build_layer(builder, ResidualState::from(x), Some(key_value)).update
    };
    let sentences = required_states.sentences.then(|| {
        let first_tokens = builder.graph.gather_rows(x, inputs.first_tokens);
        build_last_layer(builder, first_tokens, &inputs.sequences)
    });
    let tokens = required_states.tokens.then(|| build_last_layer(builder, x, &inputs.tokens));
    EncoderOutput { sentences, tokens }
}

fn build_embeddings(
    builder: &mut ModelBuilder,
    stack: &Stack,
    inputs: &EncoderInputs,
    ids: IndexTensor,
) -> Value {
    let Stack { spec, names, .. } = *stack;
    builder.enter_scope(ParamScope::Embeddings, names.root);
    let tables = [
        (
            Some(names.token_embedding),
            ParamKind::TokenEmbedding,
            spec.vocab_size,
            ids,
            spec.embedding_scale(),
        ),
        (names.token_type_embedding, ParamKind::Matrix, spec.type_vocab_size, inputs.types, 1.0),
        (names.position_embedding, ParamKind::Matrix, spec.max_position_embeddings, inputs.positions, 1.0),
    ];
    let terms = tables.into_iter().filter_map(|(module, kind, rows, ids, scale)| {
        let module = expand_name(module?, stack.name);
        Some((builder.declare_param(&[&module], "weight", kind, rows, spec.hidden_size), ids, scale))
    });
    let terms: Vec<_> = terms.collect();
    let mut x = builder.graph.apply_scaled_embedding(&terms);
    if let Some(module) = names.embedding_norm {
        let params = builder.declare_norm_params(&expand_name(module, stack.name), spec.hidden_size);
        x = builder.graph.apply_layer_norm(x, None, None, params, spec.layer_norm_eps);
    }
    match spec.norm_placement {
        // The first sublayer's layer norm applies the dropout.
        NormPlacement::Pre => x,
        NormPlacement::Post => builder.add_dropout(x, spec.dropout.hidden, inputs.tokens.rng_counters),
    }
}
