//! `config.json`: Hugging Face's keys, and the `mtqe` section.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::architectures::{ConfigError, ModelConfig};
use crate::heads::{Heads, RatingScale, Thresholds};
use crate::{Error, ModelError, Result};

/// The version of the model format that this build writes. A plain Hugging Face directory has none.
const FORMAT_VERSION: u64 = 2;
/// The version of a model that has a `rating_scale`, which a program that reads only format 2 would ignore.
const RATING_FORMAT_VERSION: u64 = 3;

/// The base model of an adapter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaseModel {
    /// An absolute directory path, or a hub name with `@` and the commit.
    pub name: String,
    /// See [`super::Weights::compute_fingerprint`].
    pub fingerprint: String,
}

/// The training step and dev metrics at which a model was saved.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TrainingProvenance {
    /// The optimizer step.
    pub step: u32,
    /// Of the score, as a mean over the dev sets.
    pub dev_pearson: Option<f64>,
    /// The model selection metric, if it is not `dev_pearson`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dev_metric: Option<f64>,
}

impl TrainingProvenance {
    /// Higher is better.
    pub fn selection_metric(self) -> Option<f64> {
        self.dev_metric.or(self.dev_pearson)
    }
}

/// The maximum size of a JSON or YAML settings file.
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

pub(super) fn read_settings(path: &Path) -> Result<String> {
    let actual = path.metadata().map_err(Error::io(path))?.len();
    if actual > MAX_SETTINGS_BYTES {
        return Err(Error::unsupported(
            path,
            ModelError::TooLarge { part: "it", actual, max: MAX_SETTINGS_BYTES },
        ));
    }
    Ok(std::fs::read_to_string(path).map_err(Error::io(path))?.trim_start_matches('\u{feff}').into())
}

/// A parsed `config.json`.
#[derive(Clone)]
pub struct ModelMetadata {
    /// The architecture and its sizes.
    pub config: ModelConfig,
    /// `Some` for an adapter.
    pub base: Option<BaseModel>,
    /// `None` if the heads must be detected from the tensors, as in format 1 and plain Hugging Face directories.
    pub(super) heads: Option<Heads>,
    /// The decision thresholds of the classification outputs.
    pub thresholds: Thresholds,
    /// `Some` if the score is on the rating scale.
    pub rating_scale: Option<RatingScale>,
    /// The token count at which the original implementation truncates, if below the encoder's limit.
    pub truncate_at: Option<usize>,
    keys: Map<String, Value>,
}

impl ModelMetadata {
    /// Reads and validates a `config.json`.
    pub fn read_file(path: &Path) -> Result<Self> {
        Self::parse_json(path, &read_settings(path)?)
    }

    /// `path` is for messages.
    pub(super) fn parse_json(path: &Path, text: &str) -> Result<Self> {
        let keys: Map<String, Value> =
            serde_json::from_str(text).map_err(|error| Error::corrupt(path, error))?;
        let mtqe_section = keys.get("mtqe").unwrap_or(&Value::Null);
        let format_version = mtqe_section["format_version"].as_u64().unwrap_or(0);
        if !mtqe_section.is_null() && !(1..=RATING_FORMAT_VERSION).contains(&format_version) {
            let actual = mtqe_section["format_version"].to_string();
            return Err(Error::unsupported(
                path,
                ModelError::FormatVersion { actual, max: RATING_FORMAT_VERSION },
            ));
        }
        let mut config = ModelConfig::from_json(&keys).map_err(|cause| match cause {
            ConfigError::Json(_) => Error::corrupt(path, cause),
            _ => Error::unsupported(path, cause),
        })?;
        let to_corrupt_error = |error| Error::corrupt(path, error);
        let base = Option::deserialize(&mtqe_section["base"]).map_err(to_corrupt_error)?;
        let heads = Option::<Heads>::deserialize(&mtqe_section["heads"]).map_err(to_corrupt_error)?;
        if let Some(comet) = Option::deserialize(&mtqe_section["comet"]).map_err(to_corrupt_error)? {
            config = config.with_comet(comet).map_err(|cause| Error::unsupported(path, cause))?;
        }
        if let Some(heads) = heads {
            ConfigError::check_range("mtqe.heads.size", heads.size, 1, Heads::MAX_SIZE)
                .map_err(|cause| Error::corrupt(path, cause))?;
            if !heads.is_compatible_with(config.expert().is_some()) || !heads.matches_architecture(&config) {
                return Err(Error::corrupt(
                    path,
                    ModelError::IncompatibleHeads { family: config.family_name() },
                ));
            }
        }
        let thresholds =
            Option::deserialize(&mtqe_section["thresholds"]).map_err(to_corrupt_error)?.unwrap_or_default();
        let truncate_at = Option::deserialize(&mtqe_section["truncate_at"]).map_err(to_corrupt_error)?;
        let mut metadata =
            Self { config, base, heads, thresholds, rating_scale: None, truncate_at, keys: keys.clone() };
        if let Some(scale) = Option::deserialize(&mtqe_section["rating_scale"]).map_err(to_corrupt_error)? {
            if format_version != RATING_FORMAT_VERSION {
                return Err(Error::corrupt(
                    path,
                    ModelError::RatingScaleVersion {
                        actual: format_version,
                        expected: RATING_FORMAT_VERSION,
                    },
                ));
            }
            let heads = heads.unwrap_or_default();
            metadata.set_rating_scale(scale, heads).map_err(|cause| Error::corrupt(path, cause))?;
        }
        Ok(metadata)
    }

    /// Serializes every setting that can change a number, for a model with `heads`.
    pub(crate) fn serialize_settings(&self, heads: Heads) -> Value {
        // The pattern has no `..`, so a new field does not compile until it is classified here.
        let Self {
            config,
            thresholds,
            rating_scale,
            truncate_at,
            // The model hash covers the weights of the base.
            base: _,
            // Replaced by the heads in use.
            heads: _,
            // Scoring reads only the fields that were parsed from these.
            keys: _,
        } = self;
        json!([config, heads, thresholds, rating_scale, truncate_at])
    }

    /// Fails unless `scale` is valid for a model with `heads`.
    pub(super) fn set_rating_scale(&mut self, scale: RatingScale, heads: Heads) -> Result<(), ModelError> {
        if !heads.score || heads.score_is_effort || self.config.comet().is_some() {
            return Err(ModelError::RatingScaleHead);
        }
        scale.validate().map(|()| self.rating_scale = Some(scale))
    }

    /// Returns `None` unless mtqe trained the model.
    pub fn provenance(&self) -> Option<TrainingProvenance> {
        TrainingProvenance::deserialize(&self.keys.get("mtqe")?["origin"]).ok()
    }

    /// Whether the model is known to have no trained head, before the weights are fetched.
    pub fn is_bare_encoder(&self) -> bool {
        if let Some(heads) = self.heads {
            return !heads.can_score();
        }
        let classes = self.keys.get("architectures").and_then(Value::as_array);
        classes.is_some_and(|classes| !classes.is_empty()) && !self.has_class("SequenceClassification")
    }

    /// Whether `architectures` names a class that ends with `suffix`.
    pub(super) fn has_class(&self, suffix: &str) -> bool {
        let classes = self.keys.get("architectures").and_then(Value::as_array).into_iter().flatten();
        classes.filter_map(Value::as_str).any(|class| class.ends_with(suffix))
    }

    /// The `config.json` of a model trained from this one, which is an adapter if it has a `base`.
    /// A trained score follows its own labels, so only a run that does not change it passes a `rating_scale`.
    pub fn to_trained_json(
        &self,
        base: Option<&BaseModel>,
        heads: Heads,
        thresholds: Thresholds,
        rating_scale: Option<RatingScale>,
        provenance: TrainingProvenance,
    ) -> String {
        let mut mtqe_section = json!({ "base": base, "thresholds": thresholds, "origin": provenance });
        if let Some(scale) = rating_scale {
            mtqe_section["rating_scale"] = json!(scale);
        }
        self.to_json(heads, mtqe_section)
    }

    /// The `config.json` of this same model, which is an adapter only if it has a `base`.
    pub(super) fn to_converted_json(&self, base: Option<&BaseModel>, heads: Heads) -> String {
        let Self { config, thresholds, rating_scale, truncate_at, .. } = self;
        let mut mtqe_section = json!({
            "base": base,
            "thresholds": thresholds,
            "rating_scale": rating_scale,
            "origin": self.provenance(),
            "comet": config.comet(),
            "truncate_at": truncate_at,
        });
        mtqe_section.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
        self.to_json(heads, mtqe_section)
    }

    fn to_json(&self, heads: Heads, mut mtqe_section: Value) -> String {
        let version =
            if mtqe_section["rating_scale"].is_null() { FORMAT_VERSION } else { RATING_FORMAT_VERSION };
        (mtqe_section["format_version"], mtqe_section["heads"]) = (json!(version), json!(heads));
        let mut keys = self.keys.clone();
        keys.retain(|key, _| !["num_labels", "torch_dtype", "_name_or_path"].contains(&key.as_str()));
        keys.insert("mtqe".into(), mtqe_section.clone());
        let family = self.config.family();
        let Some(class_prefix) = family.class_prefix else { return format!("{:#}\n", Value::Object(keys)) };
        // The class that loads the most parameters in `transformers`.
        let class = match heads {
            _ if !family.has_compatible_heads => "Model",
            Heads { score: true, .. } if mtqe_section["comet"].is_null() => "ForSequenceClassification",
            Heads { language_model: true, .. } => "ForMaskedLM",
            _ => "Model",
        };

        for (key, value) in [
            ("architectures", json!([format!("{class_prefix}{class}")])),
            ("problem_type", json!("regression")),
            ("id2label", json!({ "0": "score" })),
            ("label2id", json!({ "score": 0 })),
            ("dtype", json!("float32")),
        ] {
            keys.insert(key.into(), value);
        }
        format!("{:#}\n", Value::Object(keys))
    }
}
