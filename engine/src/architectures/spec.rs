//! One description of a transformer for every family.

use mtqe_kernels::Activation;
use serde::Serialize;

use super::error::ConfigError;

/// The minimum token limit at which a pair can be split into windows.
pub(crate) const MIN_TOKEN_LIMIT: usize = 16;

/// The sizes and structure of a transformer. Sizes have the names of Hugging Face's BERT configuration.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TransformerSpec {
    /// The row count of the token embedding table.
    pub vocab_size: usize,
    /// The row count of the token type embedding table, of which only row 0 is used.
    pub type_vocab_size: usize,
    /// The number of position ids, including unused ones before the first token's.
    pub max_position_embeddings: usize,
    /// How token positions are encoded.
    pub position_encoding: PositionEncoding,
    /// Whether token embeddings are multiplied by `sqrt(hidden_size)`.
    pub scale_embedding: bool,
    /// The width of the residual stream.
    pub hidden_size: usize,
    /// The width of the feed-forward network.
    pub intermediate_size: usize,
    /// The head count of each attention layer.
    pub num_attention_heads: usize,
    /// Including `decoder_layers`. A Bilingual Expert has this many in each of its three stacks.
    pub num_hidden_layers: usize,
    /// If above 0, the decoder's last state represents the sequence. Otherwise the encoder's first state does.
    pub decoder_layers: usize,
    /// Where each sublayer's layer norm is applied.
    pub norm_placement: NormPlacement,
    /// The epsilon of every layer norm.
    pub layer_norm_eps: f32,
    /// The activation function of the feed-forward network.
    pub activation: FeedForwardActivation,
    /// The rates for training and for Monte-Carlo dropout.
    pub dropout: DropoutRates,
    /// The settings in which most families agree.
    pub style: LayerStyle,
}

/// The details of a layer that only some families change.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct LayerStyle {
    /// The kind of every layer norm.
    pub norm: NormKind,
    /// Whether linear layers have a bias.
    pub has_biases: bool,
    /// Whether attention logits are divided by `sqrt(head size)`.
    pub scales_attention: bool,
    /// `None` is `hidden_size / num_attention_heads`.
    pub head_size: Option<usize>,
    /// What a decoder reads.
    pub decoder_input: DecoderInput,
}

impl LayerStyle {
    /// As in Vaswani et al. (2017).
    pub const STANDARD: Self = Self {
        norm: NormKind::Layer,
        has_biases: true,
        scales_attention: true,
        head_size: None,
        decoder_input: DecoderInput::ShiftedInput,
    };
}

/// How a row is normalized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum NormKind {
    /// To zero mean and unit variance, with a weight and a bias.
    Layer,
    /// To unit root mean square, with a weight.
    Rms,
}

/// The tokens that a decoder reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum DecoderInput {
    /// The encoder's tokens, with the last one moved to the front.
    ShiftedInput,
    /// The token 0 alone.
    StartToken,
}

/// Where a sublayer's layer norm is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum NormPlacement {
    /// `x + sublayer(norm(x))`, with one more norm after the last layer.
    Pre,
    /// `norm(x + sublayer(x))`
    Post,
}

/// How token positions are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum PositionEncoding {
    /// An embedding table.
    Learned {
        /// The position id of a sequence's first token.
        first_position: usize,
    },
    /// Fixed sinusoids, which are an input of the graph.
    Sinusoidal,
    /// T5's bias on the encoder's attention logits, by bucketed distance.
    Relative {
        /// The row count of the bias table.
        bucket_count: usize,
        /// Longer distances share the last bucket.
        max_distance: usize,
    },
}

/// The activation function of a feed-forward network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FeedForwardActivation {
    /// The exact GELU, with `erf`.
    Gelu,
    /// `max(x, 0)`
    Relu,
    /// The tanh form of GELU.
    GeluTanh,
}

impl From<FeedForwardActivation> for Activation {
    fn from(activation: FeedForwardActivation) -> Self {
        match activation {
            FeedForwardActivation::Gelu => Self::Gelu,
            FeedForwardActivation::Relu => Self::Relu,
            FeedForwardActivation::GeluTanh => Self::GeluTanh,
        }
    }
}

/// Dropout probabilities.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct DropoutRates {
    /// On the embeddings and on each sublayer's output.
    pub hidden: f32,
    /// On the attention probabilities.
    pub attention: f32,
    /// After the feed-forward activation. `None` if the family has no dropout there.
    pub activation: Option<f32>,
    /// In the heads.
    pub head: f32,
}

impl DropoutRates {
    /// Sets every rate that the family has.
    pub fn set_all(&mut self, rate: f32) {
        *self = Self { hidden: rate, attention: rate, activation: self.activation.map(|_| rate), head: rate };
    }
}

/// For `#[serde(default)]`: the default rate of `transformers`.
pub(super) fn default_dropout() -> f32 {
    0.1
}

impl TransformerSpec {
    pub(crate) fn first_position(&self) -> usize {
        match self.position_encoding {
            PositionEncoding::Learned { first_position } => first_position,
            PositionEncoding::Sinusoidal | PositionEncoding::Relative { .. } => 0,
        }
    }

    /// The maximum sequence length, including special tokens.
    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings - self.first_position()
    }

    /// The width of the queries, of the keys and of the values.
    pub(super) fn get_attention_width(&self) -> usize {
        self.style.head_size.map_or(self.hidden_size, |head_size| head_size * self.num_attention_heads)
    }

    pub(super) fn embedding_scale(&self) -> f32 {
        if self.scale_embedding { (self.hidden_size as f32).sqrt() } else { 1.0 }
    }

    /// Fails if no graph can be built from this.
    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let min_positions = self.first_position().saturating_add(MIN_TOKEN_LIMIT);
        for (key, actual, min, max) in [
            ("vocab_size", self.vocab_size, 1, 1 << 24),
            ("hidden_size", self.hidden_size, 1, 1 << 14),
            ("num_hidden_layers", self.num_hidden_layers, 1, 1 << 8),
            ("num_attention_heads", self.num_attention_heads, 1, 1 << 8),
            ("intermediate_size", self.intermediate_size, 1, 1 << 16),
            ("max_position_embeddings", self.max_position_embeddings, min_positions, 1 << 14),
            ("type_vocab_size", self.type_vocab_size, 1, 1 << 8),
        ] {
            ConfigError::check_range(key, actual, min, max)?;
        }
        let (hidden_size, head_count) = (self.hidden_size, self.num_attention_heads);
        if self.style.head_size.is_none() && !hidden_size.is_multiple_of(head_count) {
            return Err(ConfigError::HeadSize { hidden_size, head_count });
        }
        let DropoutRates { hidden, attention, activation, head } = self.dropout;
        [
            ("hidden_dropout_prob", hidden),
            ("attention_probs_dropout_prob", attention),
            ("activation_dropout", activation.unwrap_or(0.0)),
            ("classifier_dropout", head),
            ("layer_norm_eps", self.layer_norm_eps),
        ]
        .into_iter()
        .try_for_each(|(key, actual)| ConfigError::check_fraction(key, actual))
    }
}
