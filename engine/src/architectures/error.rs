//! Errors in a model's configuration.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// Why no graph can be built from a `config.json`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum ConfigError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{key} is {actual}, expected {}", expected.join(" or "))]
    UnsupportedValue { key: &'static str, actual: String, expected: Vec<String> },
    #[error("{key} is {actual}, outside {min} to {max}")]
    OutOfRange { key: &'static str, actual: usize, min: usize, max: usize },
    #[error("{key} is {actual}, outside [0, 1)")]
    NotAFraction { key: &'static str, actual: f32 },
    #[error("hidden_size is {hidden_size}, expected a multiple of num_attention_heads ({head_count})")]
    HeadSize { hidden_size: usize, head_count: usize },
    #[error("the encoder of a COMET model is {actual}, expected XLM-R")]
    CometEncoder { actual: &'static str },
    #[error(
        "xcomet_metric needs a token classifier, and only unified_metric may also have one, but the class is {class}"
    )]
    CometTagger { class: &'static str },
    #[error("COMET's layer_weights are {actual:?}, expected {expected_count} finite values, not all 0")]
    CometLayerWeights { actual: Vec<f32>, expected_count: usize },
}

impl ConfigError {
    pub(crate) fn unsupported_value(
        key: &'static str,
        actual: impl Serialize,
        expected: &[impl Serialize],
    ) -> Self {
        let expected = expected.iter().map(|value| json!(value).to_string()).collect();
        Self::UnsupportedValue { key, actual: json!(actual).to_string(), expected }
    }

    pub(crate) fn check_range(key: &'static str, actual: usize, min: usize, max: usize) -> Result<(), Self> {
        (min..=max).contains(&actual).then_some(()).ok_or(Self::OutOfRange { key, actual, min, max })
    }

    pub(super) fn check_fraction(key: &'static str, actual: f32) -> Result<(), Self> {
        (0.0..1.0).contains(&actual).then_some(()).ok_or(Self::NotAFraction { key, actual })
    }

    /// Fails if `key` is present with another value than `expected`.
    pub(super) fn check_value(
        keys: &Map<String, Value>,
        key: &'static str,
        expected: Value,
    ) -> Result<(), Self> {
        match keys.get(key) {
            Some(actual) if *actual != expected => Err(Self::unsupported_value(key, actual, &[expected])),
            _ => Ok(()),
        }
    }
}
