//! Reads PyTorch pickles as data, without executing them. Their tensors are copied to the cache as safetensors, one at
//! a time, so that any row can be read by its offset.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use mtqe_platform::cache::CacheKey;
use mtqe_platform::fs::get_file_fingerprint;
use pytorch_reader::{DType, PickleValue, PytorchError, PytorchReader};
use safetensors::Dtype;
use serde_json::Value;

use super::{TensorFile, TensorWriter};
use crate::{Cache, Error, ModelError, Result};

/// Names under which `transformers` saves tied copies of the embedding table.
const TIED_WEIGHT_NAMES: [&str; 2] = [".embed_tokens.weight", "lm_head.decoder.weight"];

/// COMET's module names, and those that mtqe uses. The encoder's is that of `transformers`.
const COMET_PREFIXES: [(&str, &str); 2] =
    [("encoder.model.", "roberta."), ("hidden2tag.", "tagger.hidden2tag.")];

/// Raise this with any change to what [`write_safetensors`] writes.
const LAYOUT_VERSION: u32 = 2;

/// A pickle may declare any number of views of one storage. A larger ratio of tensor bytes to file bytes is invalid.
const MAX_EXPANSION_RATIO: u64 = 4;

fn map_pytorch_error(path: &Path) -> impl Fn(PytorchError) -> Error {
    move |error| match error {
        PytorchError::Io(cause) if cause.raw_os_error().is_some() => Error::io(path)(cause),
        error => Error::corrupt(
            path,
            ModelError::InvalidFormat { format: "a PyTorch checkpoint", cause: error.into() },
        ),
    }
}

/// `top_level_key` names the dictionary that holds the tensors, if it is not the root.
pub(crate) fn read_tensors(path: &Path, top_level_key: Option<&str>, cache: &Cache) -> Result<TensorFile> {
    let version = get_file_fingerprint(path).map_err(Error::io(path))?;
    let entry_version = format!("{LAYOUT_VERSION} {version}");
    let key = CacheKey { kind: "unpickled", id: &path.to_string_lossy(), version: &entry_version };
    let write_content = |file: &File| {
        write_safetensors(path, top_level_key, file)?;
        if get_file_fingerprint(path).map_err(Error::io(path))? != version {
            return Err(mtqe_kernels::Error::WeightsChanged { path: path.into() }.into());
        }
        Ok(())
    };
    let entry = cache.get_or_write_file(&key, write_content, |path, cause| Error::io(path)(cause))?;
    TensorFile::from_cache_entry(path, version, entry)
}

fn write_safetensors(path: &Path, top_level_key: Option<&str>, out: &File) -> Result<()> {
    let reader = top_level_key
        .map_or_else(|| PytorchReader::new(path), |key| PytorchReader::with_top_level_key(path, key));
    let mut tensors = Vec::new();
    for (name, tensor) in reader.map_err(map_pytorch_error(path))?.into_tensors() {
        let dtype = match tensor.dtype() {
            _ if TIED_WEIGHT_NAMES.iter().any(|tied| name.ends_with(tied)) => continue,
            DType::F32 => Dtype::F32,
            DType::F16 => Dtype::F16,
            DType::BF16 => Dtype::BF16,
            DType::F64 => {
                return Err(Error::unsupported(path, ModelError::TensorDtype { name, actual: "F64".into() }));
            }
            _ => continue,
        };
        let renamed =
            COMET_PREFIXES.iter().find_map(|(from, to)| Some(format!("{to}{}", name.strip_prefix(from)?)));
        tensors.push((renamed.unwrap_or(name), dtype, tensor));
    }
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let tensor_bytes =
        tensors.iter().fold(0u64, |sum, (.., tensor)| sum.saturating_add(tensor.byte_len() as u64));
    let file_bytes = path.metadata().map_err(Error::io(path))?.len();
    if tensor_bytes / MAX_EXPANSION_RATIO > file_bytes {
        return Err(Error::corrupt(path, ModelError::OversizedTensors { tensor_bytes, file_bytes }));
    }
    let to_error = |cause| Error::CacheWrite { path: path.into(), byte_count: tensor_bytes, cause };
    let shapes = tensors.iter().map(|(name, dtype, tensor)| (name.clone(), *dtype, tensor.shape().to_vec()));
    let mut writer =
        TensorWriter::write_typed_header(BufWriter::new(out), shapes.collect(), ("format", "pt"))
            .map_err(to_error)?;
    for (.., tensor) in tensors {
        let bytes = tensor.read().map_err(|cause| map_pytorch_error(path)(cause.into()))?;
        writer.write_values(&bytes).map_err(to_error)?;
    }
    writer.finish().map_err(to_error)
}

/// The plain data under `key`, if there is such a key. An object of any class is null.
pub(crate) fn read_plain_data(path: &Path, key: &str) -> Result<Option<Value>> {
    fn to_json(value: PickleValue) -> Value {
        match value {
            PickleValue::Bool(flag) => flag.into(),
            PickleValue::Int(number) => number.into(),
            PickleValue::Float(number) => number.into(),
            PickleValue::String(text) => text.into(),
            PickleValue::List(items) => items.into_iter().map(to_json).collect(),
            PickleValue::Dict(items) => items.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
            PickleValue::None | PickleValue::Bytes(_) | PickleValue::Unsupported(_) => Value::Null,
        }
    }
    match PytorchReader::read_pickle_data(path, Some(key)) {
        Err(PytorchError::KeyNotFound(_)) => Ok(None),
        result => result.map(to_json).map(Some).map_err(map_pytorch_error(path)),
    }
}
