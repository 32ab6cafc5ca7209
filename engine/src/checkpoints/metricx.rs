//! What a MetricX checkpoint leaves unsaid: its version, its tokenizer and its head.

use super::{ModelMetadata, TensorFile};
use crate::architectures::MetricXConfig;
use crate::heads::Heads;
use crate::{Error, ModelError, Result};

/// The hub model whose tokenizer MetricX's own script uses. Every size of mT5 has the same one.
pub(super) const TOKENIZER_MODEL: &str = "google/mt5-xl";

/// Gives a published checkpoint its head. A plain mT5 has the same tensors, and so only its class or its `name` tells
/// it apart. MetricX-23 has the same class, and reads other prompts.
pub(super) fn declare_head(metadata: &mut ModelMetadata, name: &str) -> Result<()> {
    if metadata.config.metricx().is_none() || metadata.heads.is_some() {
        return Ok(());
    }
    // The last mention decides, since a parent directory may name another version.
    let lowercase_name = name.to_lowercase();
    let mut suffixes =
        lowercase_name.rmatch_indices("metricx").map(|(start, word)| &lowercase_name[start + word.len()..]);
    let version =
        suffixes.find_map(|suffix| suffix.trim_start_matches(['-', '_']).get(..2)?.parse::<u8>().ok());
    if version == Some(23) {
        return Err(Error::unsupported(name.as_ref(), ModelError::MetricXVersion));
    }
    if version != Some(24) && !metadata.has_class("ForRegression") {
        return Err(Error::unsupported(name.as_ref(), ModelError::NotMetricX));
    }
    metadata.heads = Some(Heads { score_is_effort: true, ..Heads::SCORE });
    Ok(())
}

/// Only one row of the language model head is read. A model that mtqe converted stores it under this name.
pub(super) fn add_score_row(tensors: &mut TensorFile, config: MetricXConfig) -> Result<()> {
    const NAME: &str = "classifier.out_proj.weight";
    match tensors.get_shape(NAME) {
        Some(_) => Ok(()),
        None => tensors.add_row_view(NAME, "lm_head.weight", config.score_token_id),
    }
}
