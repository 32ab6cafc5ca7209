//! Model families. Each is a [`TransformerSpec`] parsed from `config.json`, and a map of tensor names.
//!
//! To add a family, write a file like `mbart.rs`, and give it a variant of [`Architecture`] here.

mod bert;
pub(crate) mod bilingual_expert;
mod comet;
pub(crate) mod encoder;
mod error;
mod family;
pub(crate) mod inputs;
mod mbart;
mod metricx;
mod spec;
mod transformer;
mod xlm_roberta_xl;

use serde::Serialize;
use serde_json::{Map, Value};

pub use bilingual_expert::ExpertConfig;
pub use comet::{CometActivation, CometClass, CometConfig, CometPooling, CometTagger};
pub use error::ConfigError;
pub(crate) use family::{Family, TensorNames};
pub use metricx::MetricXConfig;
pub(crate) use spec::MIN_TOKEN_LIMIT;
pub use spec::{
    DecoderInput, DropoutRates, FeedForwardActivation, LayerStyle, NormKind, NormPlacement, PositionEncoding,
    TransformerSpec,
};

/// The values of `model_type` that [`ModelConfig::from_json`] accepts.
const MODEL_TYPES: [&str; 7] =
    ["xlm-roberta", "xlm-roberta-xl", "bert", "mbart", "mt5", "t5", "bilingual-expert"];

/// A model's family, with the settings that only that family has.
#[derive(Clone, Debug, Serialize)]
pub enum Architecture {
    /// XLM-R, and encoders of its shape such as InfoXLM.
    XlmRoberta,
    /// XLM-R XL and XXL.
    XlmRobertaXl,
    /// BERT with a SentencePiece tokenizer.
    Bert,
    /// mBART's encoder and decoder.
    MBart,
    /// The feature extractor of QE Brain.
    BilingualExpert(ExpertConfig),
    /// XLM-R or XLM-R XL, with COMET's scalar mix of layers and its estimator.
    Comet(CometConfig),
    /// mT5, or T5 1.1, read as MetricX-24 does.
    MetricX(MetricXConfig),
}

/// Everything that determines a model's graph, apart from its heads.
#[derive(Clone, Debug, Serialize)]
pub struct ModelConfig {
    /// The family, which determines the tensor names.
    pub architecture: Architecture,
    /// The sizes and structure of the layers.
    pub transformer: TransformerSpec,
}

impl ModelConfig {
    /// Parses and validates the keys of a Hugging Face `config.json`.
    pub fn from_json(keys: &Map<String, Value>) -> Result<Self, ConfigError> {
        let model_type = keys.get("model_type").unwrap_or(&Value::Null);
        let (architecture, transformer) = match model_type.as_str() {
            Some("xlm-roberta") if !xlm_roberta_xl::has_xl_class(keys) => {
                (Architecture::XlmRoberta, bert::parse_xlm_roberta_spec(keys)?)
            }
            Some("xlm-roberta" | "xlm-roberta-xl") => {
                (Architecture::XlmRobertaXl, xlm_roberta_xl::parse_spec(keys)?)
            }
            Some("mt5" | "t5") => {
                let (metricx, transformer) = metricx::parse_spec(keys)?;
                (Architecture::MetricX(metricx), transformer)
            }
            Some("bert") => (Architecture::Bert, bert::parse_bert_spec(keys)?),
            Some("mbart") => (Architecture::MBart, mbart::parse_spec(keys)?),
            Some("bilingual-expert") => {
                let (expert, transformer) = bilingual_expert::parse_spec(keys)?;
                (Architecture::BilingualExpert(expert), transformer)
            }
            _ => return Err(ConfigError::unsupported_value("model_type", model_type, &MODEL_TYPES)),
        };
        transformer.validate()?;
        Ok(Self { architecture, transformer })
    }

    /// Turns an XLM-R encoder into a COMET model.
    pub fn with_comet(self, comet: CometConfig) -> Result<Self, ConfigError> {
        if !self.has_xlm_r_encoder() {
            return Err(ConfigError::CometEncoder { actual: self.family_name() });
        }
        comet.validate(self.transformer.num_hidden_layers)?;
        Ok(Self { architecture: Architecture::Comet(comet), ..self })
    }

    /// The configuration to train from this one, with an embedding table of `vocab_size` rows. COMET's estimator
    /// is dropped, and QE Brain's estimator reads precomputed features.
    pub fn for_training(&self, vocab_size: usize) -> Self {
        let architecture = match self.architecture.clone() {
            Architecture::Comet(_) if self.is_pre_norm() => Architecture::XlmRobertaXl,
            Architecture::Comet(_) => Architecture::XlmRoberta,
            Architecture::BilingualExpert(expert) => {
                Architecture::BilingualExpert(ExpertConfig { features_are_given: true, ..expert })
            }
            other => other,
        };
        Self { architecture, transformer: TransformerSpec { vocab_size, ..self.transformer } }
    }

    /// The settings of [`Architecture::BilingualExpert`].
    pub fn expert(&self) -> Option<ExpertConfig> {
        if let Architecture::BilingualExpert(expert) = self.architecture { Some(expert) } else { None }
    }

    /// The settings of [`Architecture::Comet`].
    pub fn comet(&self) -> Option<&CometConfig> {
        if let Architecture::Comet(comet) = &self.architecture { Some(comet) } else { None }
    }

    /// The settings of [`Architecture::MetricX`], which cannot be trained.
    pub fn metricx(&self) -> Option<MetricXConfig> {
        if let Architecture::MetricX(metricx) = self.architecture { Some(metricx) } else { None }
    }

    /// The family's name for messages, such as `XLM-R`.
    pub fn family_name(&self) -> &'static str {
        self.family().name
    }

    /// Multilingual MiniLM and E5 are BERT models that were distilled from XLM-R, with its tokenizer.
    pub(crate) fn has_xlm_r_vocabulary(&self) -> bool {
        const MINILM_VOCAB_SIZE: usize = 250_037;
        self.has_xlm_r_encoder()
            || matches!(self.architecture, Architecture::Bert)
                && self.transformer.vocab_size == MINILM_VOCAB_SIZE
    }

    fn has_xlm_r_encoder(&self) -> bool {
        matches!(
            self.architecture,
            Architecture::XlmRoberta | Architecture::XlmRobertaXl | Architecture::Comet(_)
        )
    }

    fn is_pre_norm(&self) -> bool {
        self.transformer.norm_placement == NormPlacement::Pre
    }

    pub(crate) fn family(&self) -> &'static Family {
        match self.architecture {
            Architecture::XlmRobertaXl => &xlm_roberta_xl::XLM_ROBERTA_XL,
            Architecture::Comet(_) if self.is_pre_norm() => &xlm_roberta_xl::XLM_ROBERTA_XL,
            Architecture::XlmRoberta | Architecture::Comet(_) => &bert::XLM_ROBERTA,
            Architecture::Bert => &bert::BERT,
            Architecture::MBart => &mbart::MBART,
            Architecture::MetricX(_) => &metricx::METRICX,
            Architecture::BilingualExpert(_) => &bilingual_expert::BILINGUAL_EXPERT,
        }
    }
}
