//! The table of op cases. A new op gets a row here and is then checked on every device and precision.

use super::builder::{CaseSize, SequenceLayout, TestCaseBuilder};
use crate::{
    Activation, AttentionConfig, AttentionMask, BinaryOp, LinearConfig, PackedSequences, Pooling,
    RelativeBias, Value,
};

pub struct OpCase {
    pub name: &'static str,
    build: fn(&mut TestCaseBuilder, SequenceLayout) -> Value,
    /// Append a linear op, so that the op under test must write its result in low precision.
    feeds_gemm: bool,
}

impl OpCase {
    pub fn find_by_name(name: &str) -> Option<&'static Self> {
        CASES.iter().find(|case| case.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn build_graph(&self, size: &CaseSize) -> (TestCaseBuilder, Value) {
        let mut builder = TestCaseBuilder::new(size);
        let tokens = builder.create_token_rows();
        let mut out = (self.build)(&mut builder, tokens);
        if self.feeds_gemm {
            out = builder.apply_linear(out, size.out_features);
        }
        (builder, out)
    }
}

const fn define_case(name: &'static str, build: fn(&mut TestCaseBuilder, SequenceLayout) -> Value) -> OpCase {
    OpCase { name, build, feeds_gemm: false }
}

const fn define_case_with_gemm(
    name: &'static str,
    build: fn(&mut TestCaseBuilder, SequenceLayout) -> Value,
) -> OpCase {
    OpCase { name, build, feeds_gemm: true }
}

pub const CASES: &[OpCase] = &[
    define_case("embed", build_embedding),
    define_case("scaled embed", |builder, tokens| {
        let [(token_table, ids), (position_table, positions)] =
            [50, 7].map(|rows| builder.create_embedding_table(tokens, rows, builder.size.in_features));
        builder.graph.apply_scaled_embedding(&[(token_table, ids, 1.7), (position_table, positions, 1.0)])
    }),
    define_case("linear", |builder, tokens| build_linear(builder, tokens, None, false)),
    define_case_with_gemm("linear, linear", |builder, tokens| build_linear(builder, tokens, None, false)),
    define_case("linear+gelu", |builder, tokens| {
        build_linear(builder, tokens, Some(Activation::Gelu), false)
    }),
    define_case_with_gemm("linear+gelu, linear", |builder, tokens| {
        build_linear(builder, tokens, Some(Activation::Gelu), false)
    }),
    define_case("int7 linear", |builder, tokens| {
        let x = builder.create_value(tokens, builder.size.in_features);
        let config = LinearConfig {
            allow_int7: true,
            ..builder.create_linear_config(builder.size.in_features, builder.size.out_features)
        };
        builder.graph.apply_linear(x, config)
    }),
    define_case("f32 linear+tanh", |builder, tokens| {
        build_linear(builder, tokens, Some(Activation::Tanh), true)
    }),
    define_case("linear+sigmoid", |builder, tokens| {
        build_linear(builder, tokens, Some(Activation::Sigmoid), false)
    }),
    define_case("linear+tanh gelu", |builder, tokens| {
        build_linear(builder, tokens, Some(Activation::GeluTanh), false)
    }),
    define_case_with_gemm("gated linear, linear", build_gated_linear),
    define_case("linear+relu", build_relu),
    define_case("shared weights", build_shared_weights),
    define_case("low-rank adapter", build_lora_adapter),
    define_case("dropout+add", build_dropout_add),
    define_case_with_gemm("dropout+add, linear", build_dropout_add),
    define_case("norm", |builder, tokens| {
        let x = builder.create_value(tokens, builder.size.in_features);
        builder.apply_layer_norm(x, None, None)
    }),
    define_case("dropout+add+norm", build_residual_norm),
    define_case_with_gemm("dropout+add+norm, linear", build_residual_norm),
    define_case("pre-norm", |builder, tokens| {
        let both = build_pre_norm(builder, tokens);
        builder.graph.concat_columns(&both)
    }),
    define_case_with_gemm("sum of a pre-norm, linear", |builder, tokens| build_pre_norm(builder, tokens)[0]),
    define_case_with_gemm("rms norm, linear", build_rms_norm),
    define_case("self-attention", build_self_attention),
    define_case_with_gemm("self-attention, linear", build_self_attention),
    define_case("causal attention+dropout", |builder, tokens| {
        build_masked_attention(builder, tokens, AttentionMask::Causal)
    }),
    define_case("anti-causal attention+dropout", |builder, tokens| {
        build_masked_attention(builder, tokens, AttentionMask::AntiCausal)
    }),
    define_case("cross-attention+dropout", build_cross_attention),
    define_case("unscaled single-query attention+dropout", build_single_query_attention),
    define_case_with_gemm("attention+relative bias, linear", build_relative_bias_attention),
    define_case_with_gemm("gather, linear", |builder, tokens| {
        let (x, gathered_rows) =
            (builder.create_value(tokens, builder.size.in_features), builder.create_shorter_rows());
        builder.gather_random_rows(x, gathered_rows)
    }),
    define_case_with_gemm("input, linear", |builder, tokens| {
        let x = builder.create_value(tokens, builder.size.in_features);
        builder.create_input_like(x)
    }),
    define_case("squared error", |builder, tokens| {
        let x = builder.create_value(tokens, builder.size.in_features);
        builder.apply_squared_error(x)
    }),
    define_case("cross-entropy of three classes", |builder, tokens| {
        let x = builder.create_value(tokens, builder.size.in_features);
        let logits = builder.apply_linear(x, 3);
        builder.apply_cross_entropy(logits)
    }),
    define_case("cross-entropy", |builder, tokens| {
        let logits = builder.create_value(tokens, builder.size.in_features);
        builder.apply_cross_entropy(logits)
    }),
    define_case("tied weights, cross-entropy", build_tied_weights),
    define_case("concat columns", build_concat_columns),
    define_case_with_gemm("slice columns, linear", |builder, tokens| {
        let (x, outputs) = (builder.create_value(tokens, 8), builder.size.out_features);
        let x = builder.apply_linear(x, outputs);
        builder.graph.slice_columns(x, outputs / 4..outputs - outputs / 3)
    }),
    define_case_with_gemm("mean pool, linear", |builder, tokens| {
        let rows = builder.create_sequences(tokens, builder.size.in_features);
        builder.graph.pool_sequences(rows, Pooling::Mean)
    }),
    define_case("max pool", build_max_pool),
    define_case_with_gemm("product and distance, linear", |builder, tokens| {
        let operands = [(); 2].map(|()| builder.create_value(tokens, builder.size.in_features));
        let both = [BinaryOp::Multiply, BinaryOp::AbsDifference]
            .map(|kind| builder.graph.apply_binary_op(operands, kind));
        builder.graph.concat_columns(&both)
    }),
    // A scalar mix has no gradient, so it reads inputs, and only the linear op after it is trained.
    define_case_with_gemm("scalar mix, linear", |builder, tokens| {
        let values = builder
            .sample_values(builder.batch.get_row_count(tokens.dim) * (builder.size.in_features + 1), 3.0);
        let rows = PackedSequences {
            value: builder.create_input(tokens.dim, values),
            cu_seqlens: tokens.cu_seqlens,
        };
        let mean = builder.graph.pool_sequences(rows, Pooling::Mean);
        let first = builder.graph.apply_scalar_mix(mean, None, 0.2, None);
        builder.graph.apply_scalar_mix(mean, Some(rows), -1.3, Some(first))
    }),
    define_case_with_gemm("mismatch of three classes, linear", |builder, tokens| {
        build_mismatch_features(builder, tokens, 3)
    }),
    define_case_with_gemm("mismatch, linear", |builder, tokens| {
        build_mismatch_features(builder, tokens, builder.size.in_features)
    }),
    define_case("unfold", |builder, tokens| {
        let rows = builder.create_sequences(tokens, builder.size.in_features);
        builder.graph.unfold_windows(rows, 4)
    }),
    define_case_with_gemm("narrow unfold, linear", |builder, tokens| {
        let rows = builder.create_sequences(tokens, 3);
        builder.graph.unfold_windows(rows, 5)
    }),
    define_case("lstm", |builder, tokens| {
        let gates = builder.create_sequences(tokens, 4 * builder.size.out_features.div_ceil(2));
        build_lstm(builder, gates, false)
    }),
    define_case("recurrent convolutional head", build_recurrent_head),
    define_case("transformer layer", build_transformer_layer),
    define_case("pre-norm decoder layer", build_decoder_layer),
];

fn build_embedding(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let terms = [50, 7, 1]
        .map(|vocabulary| builder.create_embedding_table(tokens, vocabulary, builder.size.in_features));
    builder.graph.apply_embedding(&terms)
}

fn build_linear(
    builder: &mut TestCaseBuilder,
    tokens: SequenceLayout,
    activation: Option<Activation>,
    force_f32: bool,
) -> Value {
    let x = builder.create_value(tokens, builder.size.in_features);
    let config = LinearConfig {
        activation,
        force_f32,
        ..builder.create_linear_config(builder.size.in_features, builder.size.out_features)
    };
    builder.graph.apply_linear(x, config)
}

/// The residual keeps every pre-activation far from 0, where finite differences and rounding would be unreliable.
fn build_relu(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let (x, count) = (
        builder.create_value(tokens, builder.size.in_features),
        builder.batch.get_row_count(tokens.dim) * builder.size.out_features,
    );
    let margins = builder.sample_values(count, 1.0).into_iter().map(|value| 6f32.copysign(value)).collect();
    let (residual, activation) = (Some(builder.create_input(tokens.dim, margins)), Some(Activation::Relu));
    let config = LinearConfig {
        residual,
        activation,
        ..builder.create_linear_config(builder.size.in_features, builder.size.out_features)
    };
    builder.graph.apply_linear(x, config)
}

/// The first half of T5's feed-forward network. The weights are small, because a product amplifies rounding errors.
fn build_gated_linear(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let CaseSize { in_features, out_features, .. } = builder.size;
    let x = builder.create_value(tokens, in_features);
    let operands = [Some(Activation::GeluTanh), None].map(|activation| {
        let weight = builder.create_param(out_features, in_features, 0.7 / (in_features as f32).sqrt());
        builder.graph.apply_linear(x, LinearConfig { activation, ..LinearConfig::new(weight, None) })
    });
    builder.graph.apply_binary_op(operands, BinaryOp::Multiply)
}

fn build_shared_weights(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let width = builder.size.out_features;
    let (x, config) = (builder.create_value(tokens, width), builder.create_linear_config(width, width));
    let once = builder.graph.apply_linear(x, config);
    builder.graph.apply_linear(once, config)
}

/// As in masked language modeling, the embedding table is also the output projection's weight.
fn build_tied_weights(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let (vocabulary, width) = (builder.size.in_features, builder.size.out_features);
    let (token_table, ids) = builder.create_embedding_table(tokens, vocabulary, width);
    let x = builder.graph.apply_embedding(&[(token_table, ids)]);
    let shrink = LinearConfig::new(builder.create_param(width, width, (width as f32).recip()), None);
    let (x, bias) = (builder.graph.apply_linear(x, shrink), builder.create_param(1, vocabulary, 0.3));
    let logits = builder.graph.apply_linear(x, LinearConfig::new(token_table, Some(bias)));
    builder.apply_cross_entropy(logits)
}

/// It has no gradient, so it reads an input.
fn build_mismatch_features(builder: &mut TestCaseBuilder, tokens: SequenceLayout, classes: usize) -> Value {
    let values = builder.sample_values(builder.batch.get_row_count(tokens.dim) * classes, 1.0);
    let (logits, class_ids) =
        (builder.create_input(tokens.dim, values), builder.create_class_ids(tokens.dim, classes));
    builder.graph.compute_mismatch_features(logits, class_ids)
}

/// More parts than one op takes, one of them twice.
fn build_concat_columns(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let [wide, two, one, eight] =
        [builder.size.in_features, 2, 1, 8].map(|cols| builder.create_value(tokens, cols));
    let projected = builder.apply_linear(eight, builder.size.out_features);
    builder.graph.concat_columns(&[wide, two, projected, one, two, eight])
}

/// In each column one row exceeds the others by a margin, since finite differences are unreliable at a tie.
fn build_max_pool(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let (cols, mut margins) = (builder.size.in_features, Vec::new());
    for &length in &builder.size.lengths {
        for position in 0..length {
            margins.extend((0..cols).map(|col| if col % length == position { 0.0 } else { -4.0 }));
        }
    }
    let (x, margins) = (builder.create_value(tokens, cols), builder.create_input(tokens.dim, margins));
    let value = builder.graph.apply_dropout_add(x, None, Some(margins));
    builder.graph.pool_sequences(PackedSequences { value, cu_seqlens: tokens.cu_seqlens }, Pooling::Max)
}

fn build_lstm(builder: &mut TestCaseBuilder, gates: PackedSequences, reverse: bool) -> Value {
    let units = builder.graph.cols(gates.value) / 4;
    let recurrent = builder.create_param(4 * units, units, (units as f32).sqrt().recip());
    builder.graph.apply_lstm(gates, recurrent, reverse)
}

/// The ops of the recurrent and convolutional heads together, with GEMM consumers and a checkpoint segment.
fn build_recurrent_head(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let to_sequences = |value| PackedSequences { value, cu_seqlens: tokens.cu_seqlens };
    let x = builder.create_value(tokens, 8);
    let [forward, backward] = [false, true].map(|reverse| {
        let gates = to_sequences(builder.apply_linear(x, 4 * 5));
        build_lstm(builder, gates, reverse)
    });
    builder.graph.end_checkpoint_segment();
    let backward = builder.apply_linear(backward, 3);
    let concatenated = builder.graph.concat_columns(&[forward, x, backward]);
    let windows = builder.graph.unfold_windows(to_sequences(concatenated), 2);
    let filtered = builder.apply_linear(windows, builder.size.out_features);
    let pooled = builder.graph.pool_sequences(to_sequences(filtered), Pooling::Mean);
    let logits = builder.apply_linear(pooled, 2);
    builder.apply_cross_entropy(logits)
}

fn build_lora_adapter(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let (inputs, outputs, rank) = (builder.size.in_features, builder.size.out_features, 8);
    let x = builder.create_value(tokens, inputs);
    let [down, up] = [(rank, inputs), (outputs, rank)].map(|(rows, cols)| {
        LinearConfig::new(builder.create_param(rows, cols, 0.7 / (cols as f32).sqrt()), None)
    });
    let narrow = builder.graph.apply_linear(x, down);
    let residual = Some(builder.graph.apply_linear(narrow, up));
    let config = LinearConfig {
        residual,
        activation: Some(Activation::Gelu),
        ..builder.create_linear_config(inputs, outputs)
    };
    builder.graph.apply_linear(x, config)
}

fn build_dropout_add(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let (x, dropout) =
        (builder.create_value(tokens, builder.size.in_features), builder.create_dropout(tokens));
    let input = builder.create_input_like(x);
    let shifted = builder.graph.apply_dropout_add(x, None, Some(input));
    builder.graph.apply_dropout_add(shifted, dropout, Some(x))
}

fn build_residual_norm(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    build_pre_norm(builder, tokens)[1]
}

fn build_pre_norm(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> [Value; 2] {
    let [x, residual] = [(); 2].map(|()| builder.create_value(tokens, builder.size.in_features));
    let dropout = builder.create_dropout(tokens);
    builder.apply_pre_norm(x, dropout, Some(residual))
}

/// The residual has a mean of 1, which layer normalization would remove.
fn build_rms_norm(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let cols = builder.size.in_features;
    let (x, weight) = (builder.create_value(tokens, cols), builder.create_param(1, cols, 1.0));
    let values = builder.sample_values(builder.batch.get_row_count(tokens.dim) * cols, 1.0);
    let residual = builder.create_input(tokens.dim, values.into_iter().map(|value| value + 1.0).collect());
    builder.freeze_params();
    builder.graph.apply_rms_pre_norm(x, None, Some(residual), weight, 1e-2)[1]
}

fn build_self_attention(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let qkv = builder.create_sequences(tokens, 3 * builder.size.head_count * builder.size.head_size);
    builder.graph.apply_attention(qkv, qkv, builder.size.head_count, None)
}

fn build_masked_attention(
    builder: &mut TestCaseBuilder,
    tokens: SequenceLayout,
    mask: AttentionMask,
) -> Value {
    let (qkv, dropout) = (
        builder.create_sequences(tokens, 3 * builder.size.head_count * builder.size.head_size),
        builder.create_dropout(tokens),
    );
    let config = AttentionConfig { dropout, mask, ..AttentionConfig::new(builder.size.head_count) };
    builder.graph.apply_configured_attention(qkv, qkv, config)
}

fn build_cross_attention(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let (query_rows, width) =
        (builder.create_shorter_rows(), builder.size.head_count * builder.size.head_size);
    let (queries, key_value, dropout) = (
        builder.create_sequences(query_rows, width),
        builder.create_sequences(tokens, 2 * width),
        builder.create_dropout(query_rows),
    );
    builder.graph.apply_attention(queries, key_value, builder.size.head_count, dropout)
}

/// As in the first step of a T5 decoder.
fn build_single_query_attention(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let CaseSize { head_count, head_size, .. } = builder.size;
    let query_rows = builder.create_rows(&vec![1; builder.size.lengths.len()]);
    let queries = builder.create_prescaled_sequences(query_rows, head_count * head_size);
    let key_value = builder.create_prescaled_sequences(tokens, 2 * head_count * head_size);
    let dropout = builder.create_dropout(query_rows);
    let config = AttentionConfig { dropout, is_scaled: false, ..AttentionConfig::new(head_count) };
    builder.graph.apply_configured_attention(queries, key_value, config)
}

/// T5's attention, and a scaled and masked one that shares its table. Short sequences exceed `max_distance` too.
fn build_relative_bias_attention(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let CaseSize { head_count, head_size, .. } = builder.size;
    let qkv = builder.create_prescaled_sequences(tokens, 3 * head_count * head_size);
    let relative_bias =
        Some(RelativeBias { table: builder.create_param(16, head_count, 2.0), max_distance: 24 });
    builder.freeze_params();
    let both = [(false, AttentionMask::Full), (true, AttentionMask::Causal)].map(|(is_scaled, mask)| {
        let config = AttentionConfig { head_count, dropout: None, mask, is_scaled, relative_bias };
        builder.graph.apply_configured_attention(qkv, qkv, config)
    });
    builder.graph.concat_columns(&both)
}

/// Covers values stored in two dtypes, arena reuse and activation checkpointing.
fn build_transformer_layer(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    let width = builder.size.head_count * builder.size.head_size;
    let x = builder.create_value(tokens, width);
    builder.graph.end_checkpoint_segment();
    let qkv = PackedSequences { value: builder.apply_linear(x, 3 * width), cu_seqlens: tokens.cu_seqlens };
    let dropouts = [(); 2].map(|()| builder.create_dropout(tokens));
    let attended = builder.graph.apply_attention(qkv, qkv, builder.size.head_count, dropouts[0]);
    let projected = builder.apply_linear(attended, width);
    let x = builder.apply_layer_norm(projected, dropouts[1], Some(x));
    builder.graph.end_checkpoint_segment();
    let config = LinearConfig {
        activation: Some(Activation::Gelu),
        ..builder.create_linear_config(width, builder.size.out_features)
    };
    let wide = builder.graph.apply_linear(x, config);
    let narrow = builder.apply_linear(wide, width);
    builder.apply_layer_norm(narrow, None, Some(x))
}

/// The residual stream and its normalization both cross a checkpoint segment boundary.
fn build_decoder_layer(builder: &mut TestCaseBuilder, tokens: SequenceLayout) -> Value {
    const WIDTH: usize = 16;
    let x = builder.create_value(tokens, WIDTH);
    let [stream, x] = builder.apply_pre_norm(x, None, None);
    builder.graph.end_checkpoint_segment();
    let (qkv, dropout) = (
        PackedSequences { value: builder.apply_linear(x, 3 * WIDTH), cu_seqlens: tokens.cu_seqlens },
        builder.create_dropout(tokens),
    );
    let config = AttentionConfig { mask: AttentionMask::Causal, ..AttentionConfig::new(2) };
    let attended = builder.graph.apply_configured_attention(qkv, qkv, config);
    let projected = builder.apply_linear(attended, WIDTH);
    let [stream, x] = builder.apply_pre_norm(projected, dropout, Some(stream));
    builder.graph.end_checkpoint_segment();
    let projected = builder.apply_linear(x, WIDTH);
    builder.apply_layer_norm(projected, None, Some(stream))
}
