//! Opens a weights file of either format, or the shards that a `transformers` index lists.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;

use super::{TensorFile, pickle};
use crate::checkpoints::metadata::read_settings;
use crate::{Cache, Error, ModelError, Result};

pub(crate) fn is_shard_index(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|extension| extension == "json")
}

/// The names of the files beside `index_path` that hold the tensors.
pub(crate) fn read_shard_names(index_path: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct ShardIndex {
        weight_map: HashMap<String, String>,
    }

    let index: ShardIndex = serde_json::from_str(&read_settings(index_path)?)
        .map_err(|error| Error::corrupt(index_path, error))?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    match names
        .iter()
        .find(|name| Path::new(name).file_name().is_none_or(|file_name| file_name != name.as_str()))
    {
        Some(name) => Err(Error::corrupt(index_path, ModelError::ShardName(name.clone()))),
        None => Ok(names),
    }
}

pub(crate) fn open_weights(path: &Path, cache: &Cache) -> Result<TensorFile> {
    let open_file = |path: &Path| match path.extension().is_some_and(|extension| extension == "bin") {
        true => pickle::read_tensors(path, None, cache),
        false => TensorFile::open(path),
    };
    if !is_shard_index(path) {
        return open_file(path);
    }
    let names = read_shard_names(path)?;
    let files = names.iter().map(|name| open_file(&path.with_file_name(name)));
    TensorFile::from_shards(path, files.collect::<Result<_>>()?)
}
