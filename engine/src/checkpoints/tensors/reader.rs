//! Reads safetensors files.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use mtqe_kernels::{ElementType, Tensor};
use mtqe_platform::cache::FileEntry;
use mtqe_platform::fs::get_file_fingerprint;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensorError};

use super::watched_file::WatchedFile;
use crate::{Error, ModelError, Result};

/// About 30 times the header size of the largest supported model.
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// The header's size precedes it.
const HEADER_START: usize = size_of::<u64>();
const GIT_LFS_PREFIX: &[u8] = b"version https://git-lfs";

/// An open safetensors file, or the shards of one. Clones share its data.
#[derive(Clone)]
pub struct TensorFile {
    path: PathBuf,
    /// Changes when the file does.
    pub(crate) version: String,
    tensors: Arc<HashMap<String, StoredTensor>>,
    metadata: HashMap<String, String>,
    shards: Vec<Storage>,
    /// Of files, their size. Of converted or embedded data, the size without the header.
    stored_bytes: u64,
}

#[derive(Clone)]
struct StoredTensor {
    dtype: Dtype,
    shape: Vec<usize>,
    shard_index: usize,
    /// Within its shard's storage.
    bytes: Range<usize>,
}

#[derive(Clone)]
enum Storage {
    Memory(Bytes),
    File(Arc<WatchedFile>),
}

impl Storage {
    fn length(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File(file) => file.length() as usize,
        }
    }

    fn read_range(&self, range: Range<usize>) -> Result<Bytes> {
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(range)),
            Self::File(file) => {
                let mut bytes = vec![0; range.len()];
                file.read_unchecked(range.start as u64, &mut bytes);
                file.check_reads()?;
                Ok(bytes.into())
            }
        }
    }
}

impl TensorFile {
    /// Reads and validates the header.
    pub fn open(path: &Path) -> Result<Self> {
        // In this order, a concurrent replacement cannot get the old content cached under the new version.
        let version = get_file_fingerprint(path).map_err(Error::io(path))?;
        let file = WatchedFile::open(path).map_err(Error::io(path))?;
        let stored_bytes = file.length();
        Ok(Self { stored_bytes, ..Self::from_storage(path, version, Storage::File(Arc::new(file)), 0)? })
    }

    /// `entry` holds the tensors of `path` as safetensors.
    pub(super) fn from_cache_entry(path: &Path, version: String, entry: FileEntry) -> Result<Self> {
        let file = WatchedFile::from_cache_entry(path, entry).map_err(Error::io(path))?;
        Self::from_storage(path, version, Storage::File(Arc::new(file)), FileEntry::CONTENT_OFFSET)
    }

    /// Joins single files under the `path` of their index.
    pub(super) fn from_shards(path: &Path, files: Vec<Self>) -> Result<Self> {
        let version = files.iter().map(|file| &*file.version).collect::<Vec<_>>().join(" ");
        let stored_bytes = files.iter().map(|file| file.stored_bytes).sum();
        let (mut tensors, mut shards) = (HashMap::new(), Vec::new());
        for (shard_index, file) in files.into_iter().enumerate() {
            for (name, tensor) in Arc::unwrap_or_clone(file.tensors) {
                if tensors.insert(name.clone(), StoredTensor { shard_index, ..tensor }).is_some() {
                    return Err(Error::corrupt(path, ModelError::DuplicateTensor(name)));
                }
            }
            shards.extend(file.shards);
        }
        Ok(Self {
            path: path.into(),
            version,
            tensors: tensors.into(),
            metadata: HashMap::new(),
            shards,
            stored_bytes,
        })
    }

    /// Makes row `row_index` of the matrix `source` readable as a matrix called `name`.
    pub(crate) fn add_row_view(&mut self, name: &str, source: &str, row_index: usize) -> Result<()> {
        let tensor = self.find_tensor(source)?.clone();
        let (rows, cols) = if let [rows, cols] = tensor.shape[..] { (rows, cols) } else { (0, 0) };
        if row_index >= rows {
            let cause = ModelError::MissingRow { name: source.into(), shape: tensor.shape, row_index };
            return Err(Error::corrupt(&self.path, cause));
        }
        let row_bytes = tensor.bytes.len() / rows;
        let start = tensor.bytes.start + row_index * row_bytes;
        let view = StoredTensor { shape: vec![1, cols], bytes: start..start + row_bytes, ..tensor };
        Arc::make_mut(&mut self.tensors).insert(name.into(), view);
        Ok(())
    }

    /// `file` holds safetensors data, whatever the format of `path`.
    pub(crate) fn new(path: &Path, version: String, file: Bytes) -> Result<Self> {
        Self::from_storage(path, version, Storage::Memory(file), 0)
    }

    /// The safetensors data is at the byte offset `start`.
    fn from_storage(path: &Path, version: String, storage: Storage, start: usize) -> Result<Self> {
        let create_error = |cause: SafeTensorError| {
            Error::corrupt(path, ModelError::InvalidFormat { format: "safetensors", cause: cause.into() })
        };
        let (length, header_start) = (storage.length(), start + HEADER_START);
        let prefix = storage.read_range(start..length.min(start + GIT_LFS_PREFIX.len()))?;
        if prefix == GIT_LFS_PREFIX {
            return Err(Error::corrupt(path, ModelError::GitLfsPointer));
        }
        let header_bytes = u64::from_le_bytes(
            *prefix.first_chunk().ok_or_else(|| create_error(SafeTensorError::HeaderTooSmall))?,
        );
        if header_bytes > (length - header_start) as u64 {
            return Err(create_error(SafeTensorError::InvalidHeaderLength));
        }
        if header_bytes > MAX_HEADER_BYTES {
            let cause =
                ModelError::TooLarge { part: "its header", actual: header_bytes, max: MAX_HEADER_BYTES };
            return Err(Error::unsupported(path, cause));
        }
        let data_start = header_start + header_bytes as usize;
        // Deserializing validates each tensor's offsets against its shape and its neighbors.
        let header: Metadata = serde_json::from_slice(&storage.read_range(header_start..data_start)?)
            .map_err(|error| create_error(SafeTensorError::InvalidHeaderDeserialization(error)))?;
        if header.data_len() != length - data_start {
            return Err(create_error(SafeTensorError::MetadataIncompleteBuffer));
        }
        let tensors = header.tensors().into_iter().map(|(name, info)| {
            let bytes = data_start + info.data_offsets.0..data_start + info.data_offsets.1;
            (name, StoredTensor { dtype: info.dtype, shape: info.shape.clone(), shard_index: 0, bytes })
        });
        Ok(Self {
            path: path.into(),
            version,
            tensors: Arc::new(tensors.collect()),
            metadata: header.metadata().clone().unwrap_or_default(),
            shards: vec![storage],
            stored_bytes: header.data_len() as u64,
        })
    }

    /// The path for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    /// In the order of their data.
    pub fn tensor_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.tensors.keys().cloned().collect();
        names.sort_by_cached_key(|name| {
            (self.tensors[name].shard_index, self.tensors[name].bytes.start, name.clone())
        });
        names
    }

    /// Returns `None` if there is no such tensor.
    pub fn get_shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|tensor| tensor.shape.as_slice())
    }

    /// Returns a value of the header's `__metadata__` map.
    pub fn get_metadata_value(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// Reads a tensor's element type and data. Fails unless it has `shape` and a supported dtype.
    pub fn get_tensor(&self, name: &str, shape: &[usize]) -> Result<(ElementType, Bytes)> {
        let (element, tensor) = self.check_tensor(name, shape)?;
        Ok((element, self.read_bytes(tensor)?))
    }

    /// Returns a tensor as one row that uses no memory, since each read goes to the file. What it returns is valid only
    /// if a later [`TensorFile::check_reads`] succeeds.
    pub(crate) fn get_unbuffered_tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let ((element, tensor), count) = (self.check_tensor(name, shape)?, shape.iter().product());
        let Storage::File(file) = self.shards[tensor.shard_index].clone() else {
            return Ok(Tensor::new(1, count, vec![(element, self.read_bytes(tensor)?)])?);
        };
        let first_byte = tensor.bytes.start;
        Ok(Tensor::from_reader(1, count, move |start, out| {
            let offset = (first_byte + start * element.element_size()) as u64;
            if element == ElementType::F32 {
                return file.read_unchecked(offset, bytemuck::cast_slice_mut(out));
            }
            let mut bytes = vec![0; out.len() * element.element_size()];
            file.read_unchecked(offset, &mut bytes);
            element.decode_to_f32(&bytes, start, out);
        }))
    }

    /// Fails if a file was overwritten before any read so far.
    pub(crate) fn check_reads(&self) -> mtqe_kernels::Result<()> {
        self.shards
            .iter()
            .try_for_each(|shard| if let Storage::File(file) = shard { file.check_reads() } else { Ok(()) })
    }

    /// Whether tensors are read from a file, and not from memory.
    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(self.shards[..], [Storage::File(_), ..])
    }

    fn find_tensor(&self, name: &str) -> Result<&StoredTensor> {
        self.tensors
            .get(name)
            .ok_or_else(|| Error::corrupt(&self.path, ModelError::MissingTensor(name.into())))
    }

    fn read_bytes(&self, tensor: &StoredTensor) -> Result<Bytes> {
        self.shards[tensor.shard_index].read_range(tensor.bytes.clone())
    }

    /// Fails unless the tensor has `shape` and a supported dtype.
    fn check_tensor(&self, name: &str, shape: &[usize]) -> Result<(ElementType, &StoredTensor)> {
        let tensor = self.find_tensor(name)?;
        if tensor.shape != shape {
            let cause = ModelError::TensorShape {
                name: name.into(),
                actual: tensor.shape.clone(),
                expected: shape.into(),
            };
            return Err(Error::corrupt(&self.path, cause));
        }
        let element = match tensor.dtype {
            Dtype::F32 => Some(ElementType::F32),
            Dtype::F16 => Some(ElementType::F16),
            Dtype::BF16 => Some(ElementType::Bf16),
            Dtype::I8 => self.read_int8_element(name, shape.iter().product())?,
            _ => None,
        };
        let create_cause = || ModelError::TensorDtype { name: name.into(), actual: tensor.dtype.to_string() };
        Ok((element.ok_or_else(|| Error::unsupported(&self.path, create_cause()))?, tensor))
    }

    /// Returns `None` unless the tensor's F32 scales divide its `count` elements into equal groups.
    fn read_int8_element(&self, name: &str, count: usize) -> Result<Option<ElementType>> {
        let Some(tensor) = self.tensors.get(&scale_name(name)).filter(|tensor| tensor.dtype == Dtype::F32)
        else {
            return Ok(None);
        };
        let scales: Vec<f32> = bytemuck::pod_collect_to_vec(&self.read_bytes(tensor)?);
        let group_size = count
            .checked_div(scales.len())
            .filter(|group_size| *group_size > 0 && group_size * scales.len() == count);
        Ok(group_size.map(|group_size| ElementType::Int8 { scales: scales.into(), group_size }))
    }
}

/// The name of the tensor that holds an I8 tensor's scales, one per group of elements.
pub(crate) fn scale_name(name: &str) -> String {
    format!("{name}.scale")
}
