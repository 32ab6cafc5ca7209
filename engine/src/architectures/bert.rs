//! BERT (Devlin et al., 2019) and XLM-R (Conneau et al., 2020): post-norm encoders with learned positions.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::error::ConfigError;
use super::family::{AttentionNames, Family, LayerNames, TensorNames};
use super::spec::{
    DropoutRates, FeedForwardActivation, LayerStyle, NormPlacement, PositionEncoding, TransformerSpec,
    default_dropout,
};

pub(super) const XLM_ROBERTA: Family = Family {
    name: "XLM-R",
    class_prefix: Some("XLMRoberta"),
    has_compatible_heads: true,
    tensor_names: TensorNames { root: "roberta", ..BERT.tensor_names },
};

pub(super) const BERT: Family = Family {
    name: "BERT",
    class_prefix: Some("Bert"),
    // mtqe's heads have the shape of XLM-R's.
    has_compatible_heads: false,
    tensor_names: TensorNames {
        root: "bert",
        token_embedding: "embeddings.word_embeddings",
        token_type_embedding: Some("embeddings.token_type_embeddings"),
        position_embedding: Some("embeddings.position_embeddings"),
        embedding_norm: Some("embeddings.LayerNorm"),
        layers: "{stack}.layer",
        layer: LayerNames {
            self_attention: AttentionNames {
                query: "attention.self.query",
                key: "attention.self.key",
                value: "attention.self.value",
                output: "attention.output.dense",
                norm: "attention.output.LayerNorm",
            },
            cross_attention: None,
            feed_forward_up: "intermediate.dense",
            feed_forward_gate: None,
            feed_forward_down: "output.dense",
            feed_forward_norm: "output.LayerNorm",
        },
        decoder_layer: None,
        relative_bias: None,
        final_norm: None,
        classifier: "classifier",
    },
};

#[derive(Deserialize)]
struct BertKeys {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
    #[serde(default = "default_dropout")]
    hidden_dropout_prob: f32,
    #[serde(default = "default_dropout")]
    attention_probs_dropout_prob: f32,
    classifier_dropout: Option<f32>,
}

pub(super) fn parse_bert_spec(json: &Map<String, Value>) -> Result<TransformerSpec, ConfigError> {
    ConfigError::check_value(json, "hidden_act", json!("gelu"))?;
    ConfigError::check_value(json, "position_embedding_type", json!("absolute"))?;
    ConfigError::check_value(json, "is_decoder", json!(false))?;
    let keys = BertKeys::deserialize(json)?;
    Ok(TransformerSpec {
        vocab_size: keys.vocab_size,
        type_vocab_size: keys.type_vocab_size,
        max_position_embeddings: keys.max_position_embeddings,
        position_encoding: PositionEncoding::Learned { first_position: 0 },
        scale_embedding: false,
        hidden_size: keys.hidden_size,
        intermediate_size: keys.intermediate_size,
        num_attention_heads: keys.num_attention_heads,
        num_hidden_layers: keys.num_hidden_layers,
        decoder_layers: 0,
        norm_placement: NormPlacement::Post,
        layer_norm_eps: keys.layer_norm_eps,
        activation: FeedForwardActivation::Gelu,
        style: LayerStyle::STANDARD,
        dropout: DropoutRates {
            hidden: keys.hidden_dropout_prob,
            attention: keys.attention_probs_dropout_prob,
            activation: None,
            head: keys.classifier_dropout.unwrap_or(keys.hidden_dropout_prob),
        },
    })
}

/// XLM-R is BERT with position ids that start after `pad_token_id`.
pub(super) fn parse_xlm_roberta_spec(json: &Map<String, Value>) -> Result<TransformerSpec, ConfigError> {
    let pad_token_id = json.get("pad_token_id").map_or(Ok(1), usize::deserialize)?;
    let position_encoding = PositionEncoding::Learned { first_position: pad_token_id.saturating_add(1) };
    Ok(TransformerSpec { position_encoding, ..parse_bert_spec(json)? })
}
