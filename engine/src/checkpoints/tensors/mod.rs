//! Tensor file formats: safetensors, and PyTorch's pickles.

pub(super) mod int8;
pub(super) mod pickle;
mod reader;
pub(super) mod shards;
mod watched_file;
mod writer;

pub use reader::TensorFile;
pub(super) use reader::scale_name;
pub use writer::TensorWriter;
