//! The Bilingual Expert (Fan et al., 2018). It predicts each token of a translation from the source and from the
//! tokens on both sides, and never sees the token itself.

use mtqe_kernels::{AttentionMask, BinaryOp, LinearConfig, PackedSequences, Value};

use super::config::{BILINGUAL_EXPERT, ExpertConfig};
use super::inputs::{BilingualInputs, TextInputs};
use crate::architectures::TransformerSpec;
use crate::architectures::transformer::Stack;
use crate::layers::{ModelBuilder, ParamKind, ParamScope};

/// Returns the logits of each inner token of the translation, and the features of each token.
pub(crate) fn build_expert(
    builder: &mut ModelBuilder,
    spec: &TransformerSpec,
    expert: ExpertConfig,
    inputs: &BilingualInputs,
) -> [Value; 2] {
    let (width, layers) = (spec.hidden_size, spec.num_hidden_layers);
    let names = &BILINGUAL_EXPERT.tensor_names;
    builder.enter_scope(ParamScope::Embeddings, names.root);
    let words = builder.declare_param(
        &[names.token_embedding],
        "weight",
        ParamKind::TokenEmbedding,
        spec.vocab_size,
        width,
    );
    let [source, target] = [&inputs.source, &inputs.target]
        .map(|side| builder.graph.apply_scaled_embedding(&[(words, side.ids, spec.embedding_scale())]));
    let mut stack = |stack_index: usize, name, embedded, side: &TextInputs, mask, memory| {
        let first_layer = stack_index * layers;
        let stack = Stack {
            spec,
            names,
            name,
            first_layer,
            layer_count: layers,
            rows: &side.rows,
            mask,
            memory,
            relative_bias: None,
        };
        let positioned = builder.graph.apply_dropout_add(embedded, None, Some(side.positions));
        stack.build_layers(builder, positioned, |_, _, _| ())
    };
    let encoded = stack(0, "encoder", source, &inputs.source, AttentionMask::Full, None);
    let memory = Some(PackedSequences { value: encoded, cu_seqlens: inputs.source.rows.offsets });
    let forward = stack(1, "forward_decoder", target, &inputs.target, AttentionMask::Causal, memory);
    let backward = stack(2, "backward_decoder", target, &inputs.target, AttentionMask::AntiCausal, memory);

    builder.enter_scope(ParamScope::Layer(3 * layers - 1), names.root);
    // Windows of three rows hold the row before, the row itself and the row after.
    let mut get_neighbors = |value, indices: &[usize]| -> Vec<Value> {
        let windows = builder
            .graph
            .unfold_windows(PackedSequences { value, cu_seqlens: inputs.target.rows.offsets }, 3);
        indices
            .iter()
            .map(|index| builder.graph.slice_columns(windows, index * width..(index + 1) * width))
            .collect()
    };
    let (before, after, neighbours) =
        (get_neighbors(forward, &[0])[0], get_neighbors(backward, &[2])[0], get_neighbors(target, &[0, 2]));
    let neighbours = builder.graph.concat_columns(&neighbours);
    let projection = builder.declare_param(&["neighbours"], "weight", ParamKind::Matrix, width, 2 * width);
    let neighbours = builder.graph.apply_linear(neighbours, LinearConfig::new(projection, None));
    let context = builder.graph.concat_columns(&[before, after, neighbours]);
    let output =
        builder.declare_param(&["output"], "weight", ParamKind::Matrix, expert.target_vocab_size, 3 * width);

    let inner = builder.graph.gather_rows(context, inputs.inner_tokens);
    let [inner_logits, logits] =
        [inner, context].map(|x| builder.graph.apply_linear(x, LinearConfig::new(output, None)));
    let own_weights = builder.graph.apply_embedding(&[(output, inputs.classes)]);
    let agreement = builder.graph.apply_binary_op([own_weights, context], BinaryOp::Multiply);
    let mismatch = builder.graph.compute_mismatch_features(logits, inputs.classes);
    [inner_logits, builder.graph.concat_columns(&[agreement, forward, backward, mismatch])]
}
