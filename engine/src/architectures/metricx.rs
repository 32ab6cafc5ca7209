//! MetricX-24 (Juraska et al., 2024): mT5 (Xue et al., 2021), whose score is one logit of the first decoder step.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::error::ConfigError;
use super::family::{AttentionNames, Family, LayerNames, TensorNames};
use super::spec::{
    DecoderInput, DropoutRates, FeedForwardActivation, LayerStyle, NormKind, NormPlacement, PositionEncoding,
    TransformerSpec,
};

/// MetricX-24 was trained on up to 1,536 tokens, counting an end token that it removes.
const MAX_TOKENS: usize = 1535;

const ENCODER_LAYER: LayerNames = LayerNames {
    self_attention: AttentionNames {
        query: "layer.0.SelfAttention.q",
        key: "layer.0.SelfAttention.k",
        value: "layer.0.SelfAttention.v",
        output: "layer.0.SelfAttention.o",
        norm: "layer.0.layer_norm",
    },
    cross_attention: None,
    feed_forward_up: "layer.1.DenseReluDense.wi_0",
    feed_forward_gate: Some("layer.1.DenseReluDense.wi_1"),
    feed_forward_down: "layer.1.DenseReluDense.wo",
    feed_forward_norm: "layer.1.layer_norm",
};

const DECODER_LAYER: LayerNames = LayerNames {
    cross_attention: Some(AttentionNames {
        query: "layer.1.EncDecAttention.q",
        key: "layer.1.EncDecAttention.k",
        value: "layer.1.EncDecAttention.v",
        output: "layer.1.EncDecAttention.o",
        norm: "layer.1.layer_norm",
    }),
    feed_forward_up: "layer.2.DenseReluDense.wi_0",
    feed_forward_gate: Some("layer.2.DenseReluDense.wi_1"),
    feed_forward_down: "layer.2.DenseReluDense.wo",
    feed_forward_norm: "layer.2.layer_norm",
    ..ENCODER_LAYER
};

pub(super) const METRICX: Family = Family {
    name: "MetricX",
    class_prefix: None,
    has_compatible_heads: false,
    tensor_names: TensorNames {
        root: "transformer",
        token_embedding: "shared",
        token_type_embedding: None,
        position_embedding: None,
        embedding_norm: None,
        layers: "{stack}.block",
        layer: ENCODER_LAYER,
        decoder_layer: Some(DECODER_LAYER),
        relative_bias: Some("encoder.block.0.layer.0.SelfAttention.relative_attention_bias"),
        final_norm: Some("{stack}.final_layer_norm"),
        classifier: "classifier",
    },
};

/// The settings that are specific to MetricX.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct MetricXConfig {
    /// The row of `lm_head` whose logit is the score.
    pub score_token_id: usize,
}

impl MetricXConfig {
    /// Scores are clipped to the range of an MQM penalty.
    pub(crate) const SCORE_RANGE: RangeInclusive<f32> = 0.0..=25.0;
    /// The text before the source, before the translation and before a reference.
    pub(crate) const PROMPTS: [&str; 3] = ["source:", "candidate:", "reference:"];
}

/// The defaults are those of `MT5Config`.
#[derive(Deserialize)]
#[serde(default)]
struct T5Keys {
    vocab_size: usize,
    d_model: usize,
    d_kv: usize,
    d_ff: usize,
    num_layers: usize,
    num_decoder_layers: Option<usize>,
    num_heads: usize,
    relative_attention_num_buckets: usize,
    relative_attention_max_distance: usize,
    dropout_rate: f32,
    layer_norm_epsilon: f32,
    score_token_id: usize,
}

impl Default for T5Keys {
    fn default() -> Self {
        Self {
            vocab_size: 250_112,
            d_model: 512,
            d_kv: 64,
            d_ff: 1024,
            num_layers: 8,
            num_decoder_layers: None,
            num_heads: 6,
            relative_attention_num_buckets: 32,
            relative_attention_max_distance: 128,
            dropout_rate: 0.1,
            layer_norm_epsilon: 1e-6,
            // `<extra_id_10>`
            score_token_id: 250_089,
        }
    }
}

pub(super) fn parse_spec(json: &Map<String, Value>) -> Result<(MetricXConfig, TransformerSpec), ConfigError> {
    ConfigError::check_value(json, "feed_forward_proj", json!("gated-gelu"))?;
    ConfigError::check_value(json, "tie_word_embeddings", json!(false))?;
    let keys = T5Keys::deserialize(json)?;
    let decoder_layers = keys.num_decoder_layers.unwrap_or(keys.num_layers);
    let (bucket_count, max_distance) =
        (keys.relative_attention_num_buckets, keys.relative_attention_max_distance);
    for (key, actual, min, max) in [
        ("num_layers", keys.num_layers, 1, 1 << 8),
        ("num_decoder_layers", decoder_layers, 1, 1 << 8),
        ("d_kv", keys.d_kv, 1, 1 << 8),
        ("relative_attention_num_buckets", bucket_count, 4, 1 << 8),
        ("relative_attention_max_distance", max_distance, bucket_count, 1 << 12),
    ] {
        ConfigError::check_range(key, actual, min, max)?;
    }
    let rate = keys.dropout_rate;
    let spec = TransformerSpec {
        vocab_size: keys.vocab_size,
        type_vocab_size: 1,
        max_position_embeddings: MAX_TOKENS,
        position_encoding: PositionEncoding::Relative { bucket_count, max_distance },
        scale_embedding: false,
        hidden_size: keys.d_model,
        intermediate_size: keys.d_ff,
        num_attention_heads: keys.num_heads,
        num_hidden_layers: keys.num_layers + decoder_layers,
        decoder_layers,
        norm_placement: NormPlacement::Pre,
        layer_norm_eps: keys.layer_norm_epsilon,
        activation: FeedForwardActivation::GeluTanh,
        dropout: DropoutRates { hidden: rate, attention: rate, activation: Some(rate), head: rate },
        style: LayerStyle {
            norm: NormKind::Rms,
            has_biases: false,
            scales_attention: false,
            head_size: Some(keys.d_kv),
            decoder_input: DecoderInput::StartToken,
        },
    };
    Ok((MetricXConfig { score_token_id: keys.score_token_id }, spec))
}
