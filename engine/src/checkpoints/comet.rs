//! The hyperparameters of a COMET checkpoint.

use std::path::Path;

use mtqe_kernels::Tensor;
use serde::Deserialize;
use serde_json::{Value, json};

use super::metadata::read_settings;
use super::tensors::{TensorFile, pickle};
use crate::architectures::{
    CometActivation, CometClass, CometConfig, CometPooling, CometTagger, ConfigError,
};
use crate::{Error, ModelError, Result};

/// Field names are COMET's. A field is optional if its default depends on the class.
#[derive(Deserialize)]
#[serde(default)]
pub(super) struct CometHyperparameters {
    class_identifier: String,
    encoder_model: String,
    pretrained_model: Option<String>,
    layer: Value,
    sent_layer: Value,
    layer_transformation: Option<String>,
    layer_norm: Option<bool>,
    word_level_training: bool,
    word_layer: Option<usize>,
    error_labels: Option<Vec<String>>,
    pool: String,
    activations: String,
    final_activation: Option<String>,
    input_segments: Vec<String>,
    dropout: f32,
    /// Saved by COMET 2.2.3 and later, so its absence dates a checkpoint.
    local_files_only: Option<bool>,
}

impl Default for CometHyperparameters {
    fn default() -> Self {
        Self {
            class_identifier: String::new(),
            encoder_model: ENCODER_MODELS[0].into(),
            pretrained_model: None,
            layer: json!("mix"),
            sent_layer: json!("mix"),
            layer_transformation: None,
            layer_norm: None,
            word_level_training: false,
            word_layer: None,
            error_labels: None,
            pool: "avg".into(),
            activations: "Tanh".into(),
            final_activation: None,
            input_segments: ["mt", "src", "ref"].map(String::from).into(),
            dropout: 0.1,
            local_files_only: None,
        }
    }
}

const ENCODER_MODELS: [&str; 2] = ["XLM-RoBERTa", "XLM-RoBERTa-XL"];
const SEVERITIES: [&str; 3] = ["minor", "major", "critical"];

/// The published unified models. All were trained before COMET 2.2.5.
const PUBLISHED_UNIFIED_MODELS: [&str; 7] = [
    "Unbabel/XCOMET-XL",
    "Unbabel/XCOMET-XXL",
    "Unbabel/unite-mup",
    "Unbabel/wmt22-cometkiwi-da",
    "Unbabel/wmt22-unite-da",
    "Unbabel/wmt23-cometkiwi-da-xl",
    "Unbabel/wmt23-cometkiwi-da-xxl",
];

/// `pinned_name` is a hub name with its commit, or a path, which may be in the hub's cache.
fn is_published_unified_model(pinned_name: &str) -> bool {
    let hub_name = pinned_name.split_once('@').map(|(name, _)| name);
    PUBLISHED_UNIFIED_MODELS.iter().any(|name| {
        let cache_directory = format!("models--{}", name.replace('/', "--"));
        hub_name.is_some_and(|hub_name| hub_name.eq_ignore_ascii_case(name))
            || Path::new(pinned_name).iter().any(|component| component.eq_ignore_ascii_case(&cache_directory))
    })
}

impl CometHyperparameters {
    /// Fails for an unsupported model, which is known before the checkpoint is downloaded.
    pub fn read_yaml(yaml: &Path) -> Result<Self> {
        let hyperparameters: Self = yaml_serde::from_str(&read_settings(yaml)?)
            .map_err(|error| Error::corrupt(yaml, ModelError::Yaml(error.into())))?;
        hyperparameters
            .parse_class()
            .map(|_| hyperparameters)
            .map_err(|cause| Error::unsupported(yaml, cause))
    }

    /// As in COMET, the checkpoint's hyperparameters take precedence. The YAML gives the class, and can force softmax.
    pub fn merge_checkpoint(self, checkpoint: &Path) -> Result<Self> {
        let Some(saved) = pickle::read_plain_data(checkpoint, "hyper_parameters")?.filter(Value::is_object)
        else {
            return Ok(self);
        };
        let saved = Self::deserialize(saved).map_err(|error| Error::corrupt(checkpoint, error))?;
        let patch = self.layer_transformation.filter(|name| name == "sparsemax_patch");
        Ok(Self {
            class_identifier: self.class_identifier,
            layer_transformation: patch.or(saved.layer_transformation),
            ..saved
        })
    }

    /// Before 2.2.5, COMET trained a unified model with softmax whatever `layer_transformation` said. Its authors later
    /// wrote `sparsemax_patch` into the published YAML files, but an older copy still says `sparsemax`.
    pub fn correct_layer_transformation(mut self, pinned_name: &str) -> Self {
        let is_unified = self.parse_class().is_ok_and(|class| !class.encodes_separately());
        if is_unified && (self.local_files_only.is_none() || is_published_unified_model(pinned_name)) {
            self.layer_transformation = Some("softmax".into());
        }
        self
    }

    /// The directory or hub name of the encoder's configuration and tokenizer.
    pub fn encoder_name(&self) -> &str {
        let default_name = match self.parse_class() {
            Ok(CometClass::XComet) => "facebook/xlm-roberta-xl",
            Ok(CometClass::Unified { .. }) => "microsoft/infoxlm-large",
            _ => "xlm-roberta-large",
        };
        self.pretrained_model.as_deref().unwrap_or(default_name)
    }

    fn parse_class(&self) -> Result<CometClass, ConfigError> {
        if !ENCODER_MODELS.contains(&self.encoder_model.as_str()) {
            return Err(ConfigError::unsupported_value(
                "encoder_model",
                &self.encoder_model,
                &ENCODER_MODELS,
            ));
        }
        let has_segment = |segment: &str| self.input_segments.iter().any(|name| name == segment);
        let classes = [
            CometClass::Unified { source: has_segment("src"), reference: has_segment("ref") },
            CometClass::XComet,
            CometClass::Referenceless,
            CometClass::Regression,
        ];
        classes.into_iter().find(|class| class.class_identifier() == self.class_identifier).ok_or_else(|| {
            ConfigError::unsupported_value(
                "class_identifier",
                &self.class_identifier,
                &classes.map(CometClass::class_identifier),
            )
        })
    }

    pub fn build_head_config(&self, tensors: &TensorFile, layers: usize) -> Result<CometConfig> {
        let unsupported = |cause: ConfigError| Error::unsupported(tensors.path(), cause);
        let class = self.parse_class().map_err(unsupported)?;
        let parse_activation = |name: &String| {
            CometActivation::deserialize(json!(name.to_lowercase())).map_err(|_| {
                unsupported(ConfigError::unsupported_value("an activation", name, &["Tanh", "Sigmoid"]))
            })
        };
        let (layer, pool, default_name) = match class {
            CometClass::Unified { .. } | CometClass::XComet => (&self.sent_layer, "cls", "sparsemax"),
            _ => (&self.layer, self.pool.as_str(), "softmax"),
        };
        // COMET's `default` pooling is the first token of the last layer.
        let (layer, pool) = if pool == "default" { (&json!(layers), "cls") } else { (layer, pool) };
        let pool = CometPooling::deserialize(json!(pool)).map_err(|_| {
            unsupported(ConfigError::unsupported_value("pool", pool, &["avg", "cls", "default"]))
        })?;
        let layer_weights = match layer.as_u64() {
            Some(only) => (0..=layers as u64).map(|layer| f32::from(layer == only)).collect(),
            None => compute_layer_weights(
                tensors,
                layers,
                self.layer_transformation.as_deref().unwrap_or(default_name) == "sparsemax",
            )?,
        };
        let sizes = (0..).map_while(|layer| {
            tensors.get_shape(&format!("estimator.ff.{}.weight", 3 * layer))?.first().copied()
        });
        let mut hidden_sizes: Vec<usize> = sizes.collect();
        hidden_sizes.pop();
        let is_xcomet = class == CometClass::XComet;
        let tagger = (is_xcomet || self.word_level_training && !class.encodes_separately()).then(|| {
            let default_severities =
                SEVERITIES[..if is_xcomet { 3 } else { 2 }].iter().map(|&name| name.into());
            CometTagger {
                layer: self.word_layer.unwrap_or(if is_xcomet { 36 } else { 24 }),
                severities: self.error_labels.clone().unwrap_or_else(|| default_severities.collect()),
            }
        });
        Ok(CometConfig {
            class,
            layer_weights,
            layer_norm: self.layer_norm.unwrap_or(!is_xcomet) && !layer.is_u64(),
            pool,
            hidden_sizes,
            activation: parse_activation(&self.activations)?,
            final_activation: self.final_activation.as_ref().map(parse_activation).transpose()?,
            dropout: self.dropout,
            tagger,
            has_context: false,
        })
    }
}

/// Returns the scalar mix weight of the embeddings and of each layer.
fn compute_layer_weights(tensors: &TensorFile, layers: usize, is_sparse: bool) -> Result<Vec<f32>> {
    let scalar = |name: String| {
        let stored = tensors.get_tensor(&format!("layerwise_attention.{name}"), &[1])?;
        Ok(f64::from(Tensor::new(1, 1, vec![stored])?.to_vec()[0]))
    };
    let logits: Vec<f64> =
        (0..=layers).map(|layer| scalar(format!("scalar_parameters.{layer}"))).collect::<Result<_>>()?;
    let gamma = scalar("gamma".into())?;
    let probabilities = if is_sparse { sparsemax(&logits) } else { softmax(&logits) };
    Ok(probabilities.into_iter().map(|probability| (gamma * probability) as f32).collect())
}

fn softmax(logits: &[f64]) -> Vec<f64> {
    logits.iter().map(|logit| logits.iter().map(|other| (other - logit).exp()).sum::<f64>().recip()).collect()
}

/// The Euclidean projection onto the probability simplex (Martins and Astudillo, 2016).
fn sparsemax(logits: &[f64]) -> Vec<f64> {
    let mut sorted = logits.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let compute_threshold = |kept: usize| (sorted[..kept].iter().sum::<f64>() - 1.0) / kept as f64;
    let threshold = (1..=sorted.len()).map(compute_threshold).fold(f64::MIN, f64::max);
    logits.iter().map(|logit| (logit - threshold).max(0.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unified_checkpoint_from_before_comet_2_2_3_uses_softmax() {
        for (class, local_files_only, expected) in [
            ("unified_metric", None, "softmax"),
            ("unified_metric", Some(false), "sparsemax"),
            ("regression_metric", None, "sparsemax"),
        ] {
            let saved = CometHyperparameters {
                class_identifier: class.into(),
                layer_transformation: Some("sparsemax".into()),
                local_files_only,
                ..Default::default()
            };
            assert_eq!(
                saved.correct_layer_transformation("/my-model").layer_transformation.unwrap(),
                expected
            );
        }
    }

    #[test]
    fn published_unified_models_are_recognized_by_exact_hub_name() {
        assert!(is_published_unified_model("Unbabel/wmt22-cometkiwi-da@1ad7851"));
        assert!(!is_published_unified_model("someone/wmt22-cometkiwi-da@1ad7851"));
        assert!(!is_published_unified_model("Unbabel/wmt22-cometkiwi-da-v2@1ad7851"));
    }
}
