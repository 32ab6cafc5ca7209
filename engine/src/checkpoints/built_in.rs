//! The LoRA adapters that are embedded in the binary. Their encoders come from the hub.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use mtqe_platform::hash_bytes;

use super::{ModelMetadata, Precomputed, TensorFile};
use crate::input::samples::SAMPLE_PAIRS_TSV;
use crate::{Error, Result};

/// Selects the built-in model even if a directory has the same name.
const PREFIX: &str = "built-in:";

/// The model used when none is specified.
pub const DEFAULT_MODEL: &str = "built-in:base";

pub(super) struct BuiltInModel {
    name: &'static str,
    config: &'static str,
    adapter: &'static [u8],
    precomputed: &'static str,
}

/// Each name is a directory of `models/`, with `config.json`, `adapter.safetensors` and `precomputed.json`.
macro_rules! include_models {
    ($($name:literal),*) => {
        &[$(
            #[cfg(feature = "built-in")]
            BuiltInModel {
                name: $name,
                config: include_str!(concat!("../../../models/", $name, "/config.json")),
                adapter: include_bytes!(concat!("../../../models/", $name, "/adapter.safetensors")),
                precomputed: include_str!(concat!("../../../models/", $name, "/precomputed.json")),
            }
        ),*]
    };
}

const MODELS: &[BuiltInModel] = include_models!["small", "base", "large"];

impl BuiltInModel {
    /// Returns `None` if `name` does not refer to a built-in model.
    pub fn find_by_name(name: &str) -> Result<Option<&'static Self>> {
        let find = |name| MODELS.iter().find(|model| model.name == name);
        match name.strip_prefix(PREFIX) {
            Some(bare) => find(bare).map(Some).ok_or_else(|| Error::NotBuiltIn(bare.into())),
            None => Ok(find(name).filter(|_| !Path::new(name).is_dir())),
        }
    }

    /// Whether `path` is the [`BuiltInModel::path`] of a model. All other model paths are absolute.
    pub fn is_built_in_path(path: &Path) -> bool {
        path.to_str().is_some_and(|path| path.starts_with(PREFIX))
    }

    /// A pseudo-path for messages and cache keys.
    pub fn path(&self) -> PathBuf {
        format!("{PREFIX}{}", self.name).into()
    }

    pub fn parse_metadata(&self) -> Result<ModelMetadata> {
        ModelMetadata::parse_json(&self.path(), self.config)
    }

    /// Empty if the stored results are for another adapter, configuration or set of sample pairs.
    pub fn load_precomputed(&self) -> Precomputed {
        let parts = [self.adapter, self.config.as_bytes(), SAMPLE_PAIRS_TSV.as_bytes()].map(hash_bytes);
        let inputs_hash = format!("{:032x}", u128::from_le_bytes(hash_bytes(parts.as_flattened())));
        let stored = serde_json::from_str::<Precomputed>(self.precomputed).ok();
        stored
            .filter(|stored| stored.inputs_hash == inputs_hash)
            .unwrap_or(Precomputed { inputs_hash, ..Precomputed::default() })
    }

    pub fn open_tensors(&self) -> Result<TensorFile> {
        TensorFile::new(
            &self.path(),
            format!("{:032x}", u128::from_le_bytes(hash_bytes(self.adapter))),
            Bytes::from_static(self.adapter),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heads::Output;
    use crate::layers::{LORA_B_SUFFIX, ParamScope};
    use crate::model::Model;

    #[test]
    fn built_in_models_have_all_heads_pinned_encoder_and_bounded_size() {
        assert_eq!(BuiltInModel::find_by_name(DEFAULT_MODEL).is_ok(), cfg!(feature = "built-in"));
        assert!(MODELS.iter().map(|model| model.adapter.len()).sum::<usize>() <= 45_000_000);
        for model in MODELS {
            let (metadata, tensors) = (model.parse_metadata().unwrap(), model.open_tensors().unwrap());
            let heads = metadata.heads.unwrap();
            assert!(metadata.config.has_xlm_r_vocabulary());
            let is_current = model.load_precomputed().digest.is_some();
            assert!(is_current, "{}: run the ignored test regenerate_precomputed", model.name);
            assert_eq!(Output::from_fields(heads.fields()), Output::ALL);
            assert!(
                metadata.base.unwrap().name.split_once('@').is_some_and(|(_, commit)| commit.len() == 40)
            );
            assert!(tensors.tensor_names().iter().any(|name| name.ends_with(LORA_B_SUFFIX)));
            let params = Model::new(&metadata.config, heads, 0).params;
            for spec in params.iter().filter(|spec| matches!(spec.scope, ParamScope::Head(_))) {
                tensors.get_tensor(&spec.names[0], &spec.stored_shape()).unwrap();
            }
        }
    }
}
