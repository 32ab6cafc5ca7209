//! mBART (Liu et al., 2020): a pre-norm encoder and decoder, read as `MBartForSequenceClassification` does.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::error::ConfigError;
use super::family::{FAIRSEQ_LAYER, Family, TensorNames};
use super::spec::{
    DropoutRates, FeedForwardActivation, LayerStyle, NormPlacement, PositionEncoding, TransformerSpec,
    default_dropout,
};

/// `max_position_embeddings` in its `config.json` excludes these unused rows of the position table.
const FIRST_POSITION: usize = 2;

pub(super) const MBART: Family = Family {
    name: "mBART",
    class_prefix: Some("MBart"),
    has_compatible_heads: true,
    tensor_names: TensorNames {
        root: "model",
        token_embedding: "shared",
        token_type_embedding: None,
        position_embedding: Some("{stack}.embed_positions"),
        embedding_norm: Some("{stack}.layernorm_embedding"),
        layers: "{stack}.layers",
        layer: FAIRSEQ_LAYER,
        decoder_layer: None,
        relative_bias: None,
        final_norm: Some("{stack}.layer_norm"),
        classifier: "classification_head",
    },
};

#[derive(Deserialize)]
struct MBartKeys {
    vocab_size: usize,
    d_model: usize,
    encoder_layers: usize,
    decoder_layers: usize,
    encoder_attention_heads: usize,
    decoder_attention_heads: usize,
    encoder_ffn_dim: usize,
    decoder_ffn_dim: usize,
    max_position_embeddings: usize,
    #[serde(default)]
    scale_embedding: bool,
    #[serde(default = "default_dropout")]
    dropout: f32,
    #[serde(default)]
    attention_dropout: f32,
    #[serde(default)]
    activation_dropout: f32,
    #[serde(default)]
    classifier_dropout: f32,
}

pub(super) fn parse_spec(json: &Map<String, Value>) -> Result<TransformerSpec, ConfigError> {
    let keys = MBartKeys::deserialize(json)?;
    ConfigError::check_value(json, "activation_function", json!("gelu"))?;
    for (key, actual, expected) in [
        ("decoder_attention_heads", keys.decoder_attention_heads, keys.encoder_attention_heads),
        ("decoder_ffn_dim", keys.decoder_ffn_dim, keys.encoder_ffn_dim),
    ] {
        if actual != expected {
            return Err(ConfigError::unsupported_value(key, actual, &[expected]));
        }
    }
    ConfigError::check_range("encoder_layers", keys.encoder_layers, 1, 1 << 8)?;
    ConfigError::check_range("decoder_layers", keys.decoder_layers, 1, 1 << 8)?;
    Ok(TransformerSpec {
        vocab_size: keys.vocab_size,
        type_vocab_size: 1,
        max_position_embeddings: keys.max_position_embeddings.saturating_add(FIRST_POSITION),
        position_encoding: PositionEncoding::Learned { first_position: FIRST_POSITION },
        scale_embedding: keys.scale_embedding,
        hidden_size: keys.d_model,
        intermediate_size: keys.encoder_ffn_dim,
        num_attention_heads: keys.encoder_attention_heads,
        num_hidden_layers: keys.encoder_layers + keys.decoder_layers,
        decoder_layers: keys.decoder_layers,
        norm_placement: NormPlacement::Pre,
        layer_norm_eps: 1e-5,
        activation: FeedForwardActivation::Gelu,
        style: LayerStyle::STANDARD,
        dropout: DropoutRates {
            hidden: keys.dropout,
            attention: keys.attention_dropout,
            activation: Some(keys.activation_dropout),
            head: keys.classifier_dropout,
        },
    })
}
