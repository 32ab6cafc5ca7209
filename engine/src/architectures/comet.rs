//! The configuration of COMET's model classes (Rei et al., 2020 and 2022; Guerreiro et al., 2024).

use serde::{Deserialize, Serialize};

use super::error::ConfigError;

/// Which texts a COMET model reads, and how it combines them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CometClass {
    /// As CometKiwi. The translation is concatenated with the source, the reference or both.
    Unified {
        /// Whether it reads the source.
        source: bool,
        /// Whether it reads a reference.
        reference: bool,
    },
    /// A unified model whose score includes a penalty for its error spans.
    #[serde(rename = "xcomet")]
    XComet,
    /// The translation and the source are encoded separately.
    Referenceless,
    /// The translation, the source and the reference are encoded separately.
    Regression,
}

impl CometClass {
    /// The name of this class in `hparams.yaml`.
    pub fn class_identifier(self) -> &'static str {
        match self {
            Self::Unified { .. } => "unified_metric",
            Self::XComet => "xcomet_metric",
            Self::Referenceless => "referenceless_regression_metric",
            Self::Regression => "regression_metric",
        }
    }

    pub(crate) fn encodes_separately(self) -> bool {
        matches!(self, Self::Referenceless | Self::Regression)
    }

    pub(crate) fn reads_source(self) -> bool {
        !matches!(self, Self::Unified { source: false, .. })
    }
}

/// How token states become a sentence vector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CometPooling {
    /// The first token's state.
    Cls,
    /// The mean over all tokens, including special ones.
    Avg,
}

/// An activation function of COMET's estimator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CometActivation {
    /// The hyperbolic tangent.
    Tanh,
    /// The logistic function.
    Sigmoid,
}

/// `mtqe.comet` in `config.json`. Its serialized form is also part of the model hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CometConfig {
    /// Which texts the model reads.
    pub class: CometClass,
    /// The scalar mix weights of the embeddings and then of each layer.
    pub layer_weights: Vec<f32>,
    /// Each layer's states are first standardized over all tokens and dimensions of a sentence.
    pub layer_norm: bool,
    /// How token states become a sentence vector.
    pub pool: CometPooling,
    /// The widths of the estimator's hidden layers.
    pub hidden_sizes: Vec<usize>,
    /// After each hidden layer.
    pub activation: CometActivation,
    /// After the output layer.
    pub final_activation: Option<CometActivation>,
    /// The dropout rate after each hidden layer.
    pub dropout: f32,
    /// The token classifier of a unified model that was trained on error spans.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tagger: Option<CometTagger>,
    /// Average pooling skips the sentences before the last. It is a scoring option, and is not stored.
    #[serde(skip)]
    pub has_context: bool,
}

/// A linear classifier of each token of the translation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CometTagger {
    /// The hidden state that it reads, where 0 is the embeddings.
    pub layer: usize,
    /// The classes after the first, which is "no error".
    pub severities: Vec<String>,
}

impl CometTagger {
    pub(crate) fn class_count(&self) -> usize {
        self.severities.len() + 1
    }
}

impl CometConfig {
    pub(super) fn validate(&self, layer_count: usize) -> Result<(), ConfigError> {
        let (weights, expected_count) = (&self.layer_weights, layer_count + 1);
        if weights.len() != expected_count
            || !weights.iter().all(|weight| weight.is_finite())
            || weights.iter().all(|&weight| weight == 0.0)
        {
            return Err(ConfigError::CometLayerWeights { actual: weights.clone(), expected_count });
        }
        ConfigError::check_range("the length of hidden_sizes", self.hidden_sizes.len(), 0, 16)?;
        for &size in &self.hidden_sizes {
            ConfigError::check_range("an element of hidden_sizes", size, 1, 1 << 16)?;
        }
        match &self.tagger {
            Some(CometTagger { layer, severities }) if !self.class.encodes_separately() => {
                ConfigError::check_range("word_layer", *layer, 0, layer_count)?;
                ConfigError::check_range("the length of error_labels", severities.len(), 1, 16)?;
            }
            None if self.class != CometClass::XComet => {}
            _ => return Err(ConfigError::CometTagger { class: self.class.class_identifier() }),
        }
        ConfigError::check_fraction("dropout", self.dropout)
    }
}
