//! The Bilingual Expert's configuration and tensor names.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::architectures::error::ConfigError;
use crate::architectures::family::{FAIRSEQ_LAYER, Family, TensorNames};
use crate::architectures::spec::{
    DropoutRates, FeedForwardActivation, LayerStyle, MIN_TOKEN_LIMIT, NormPlacement, PositionEncoding,
    TransformerSpec, default_dropout,
};
use crate::layers::Sequence;

pub(crate) const BILINGUAL_EXPERT: Family = Family {
    name: "Bilingual Expert",
    class_prefix: None,
    has_compatible_heads: false,
    tensor_names: TensorNames {
        root: "expert",
        token_embedding: "words",
        token_type_embedding: None,
        position_embedding: None,
        embedding_norm: None,
        layers: "{stack}.layers",
        layer: FAIRSEQ_LAYER,
        decoder_layer: None,
        relative_bias: None,
        final_norm: Some("{stack}.layer_norm"),
        classifier: "estimator",
    },
};

/// The settings that are specific to a Bilingual Expert.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ExpertConfig {
    /// The number of ids that it predicts, which are the first of the vocabulary. The others are source words.
    pub target_vocab_size: usize,
    /// The class of a token outside the target vocabulary.
    pub unk_token_id: u32,
    /// For training: the estimator reads its features from a graph input, so that they can be precomputed.
    pub features_are_given: bool,
}

impl ExpertConfig {
    /// The target class of each token of a sequence's translation, from `<s>` to `</s>`.
    pub fn target_classes(self, sequence: &Sequence) -> impl ExactSizeIterator<Item = u32> {
        let target = &sequence.ids[sequence.breaks[0] as usize..];
        target
            .iter()
            .map(move |&id| if (id as usize) < self.target_vocab_size { id } else { self.unk_token_id })
    }
}

#[derive(Deserialize)]
struct ExpertKeys {
    vocab_size: usize,
    target_vocab_size: usize,
    unk_token_id: u32,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    max_tokens: usize,
    layer_norm_eps: f32,
    #[serde(default = "default_dropout")]
    hidden_dropout_prob: f32,
    #[serde(default = "default_dropout")]
    attention_probs_dropout_prob: f32,
    classifier_dropout: Option<f32>,
}

pub(crate) fn parse_spec(json: &Map<String, Value>) -> Result<(ExpertConfig, TransformerSpec), ConfigError> {
    let keys = ExpertKeys::deserialize(json)?;
    let ExpertKeys { vocab_size, target_vocab_size, unk_token_id, .. } = keys;
    ConfigError::check_range("max_tokens", keys.max_tokens, MIN_TOKEN_LIMIT, 16_000)?;
    ConfigError::check_range("target_vocab_size", target_vocab_size, unk_token_id as usize + 1, vocab_size)?;
    let spec = TransformerSpec {
        vocab_size,
        type_vocab_size: 1,
        max_position_embeddings: keys.max_tokens,
        position_encoding: PositionEncoding::Sinusoidal,
        scale_embedding: true,
        hidden_size: keys.hidden_size,
        intermediate_size: keys.intermediate_size,
        num_attention_heads: keys.num_attention_heads,
        num_hidden_layers: keys.num_hidden_layers,
        decoder_layers: 0,
        norm_placement: NormPlacement::Pre,
        layer_norm_eps: keys.layer_norm_eps,
        activation: FeedForwardActivation::Relu,
        style: LayerStyle::STANDARD,
        dropout: DropoutRates {
            hidden: keys.hidden_dropout_prob,
            attention: keys.attention_probs_dropout_prob,
            activation: None,
            head: keys.classifier_dropout.unwrap_or(keys.hidden_dropout_prob),
        },
    };
    Ok((ExpertConfig { target_vocab_size, unk_token_id, features_are_given: false }, spec))
}
