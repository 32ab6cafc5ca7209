//! The engine's errors.

#![expect(missing_docs, reason = "each variant's message documents it")]

use std::path::{Path, PathBuf};

use mtqe_kernels::Precision;

use crate::architectures::ConfigError;
use crate::tokenizer;

/// A result whose error is the engine's [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a library that parses a file format.
type ParseError = Box<dyn std::error::Error + Send + Sync>;

/// Why a model cannot be opened or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{}: no such model directory", .0.display())]
    DirectoryNotFound(PathBuf),
    #[error("this build has no built-in model named {0}; give another with --model")]
    NotBuiltIn(String),
    #[cfg(feature = "hub")]
    #[error("{0}: no such model directory; if you mean the model on the hub, write {0}@main")]
    LocalPathNotFound(String),
    #[cfg(feature = "hub")]
    #[error("{name} is not a local directory, and the hub gave no model: {cause}")]
    Hub { name: String, cause: crate::hub::Error },
    #[error("{}: the model is corrupt: {cause}", path.display())]
    Corrupt { path: PathBuf, cause: ModelError },
    #[error("{}: the model is not supported: {cause}", path.display())]
    Unsupported { path: PathBuf, cause: ModelError },
    #[error("{0} has no trained estimator, so its scores would be random; fine-tune it with `mtqe train`")]
    NoEstimator(String),
    #[error(
        "{name} does not fit in memory: in {precision} its layers take {:.1} GB, and {:.1} GB are free{}",
        *required as f64 / 1e9, *available as f64 / 1e9,
        if *precision == Precision::Int8 { "" } else { "; --precision int8 needs the least" }
    )]
    TooLarge { name: String, precision: Precision, required: u64, available: u64 },
    #[error(
        "cannot copy the tensors of {} ({:.1} GB) to the cache, whose directory MTQE_CACHE sets: {cause}",
        path.display(), *byte_count as f64 / 1e9
    )]
    CacheWrite { path: PathBuf, byte_count: u64, cause: std::io::Error },
    #[error("{model}: {option} needs {expected}")]
    UnsupportedOption { model: String, option: &'static str, expected: &'static str },
    #[error("{} adapts {base}, whose weights are no longer those that it was trained on", adapter.display())]
    BaseChanged { adapter: PathBuf, base: String },
    #[error(transparent)]
    Tokenizer(#[from] tokenizer::Error),
    #[error(transparent)]
    Device(#[from] mtqe_kernels::Error),
    #[error("cannot use cuda:{ordinal}: {cause}")]
    NoGpu { ordinal: usize, cause: mtqe_kernels::Error },
    #[error("cannot start threads: threads is {actual}, more than the limit of {max}")]
    TooManyThreads { actual: usize, max: usize },
    #[error("cannot start threads: {0}")]
    ThreadPool(#[from] rayon::ThreadPoolBuildError),
    #[error("{}: {cause}", path.display())]
    Ensemble { path: PathBuf, cause: EnsembleError },
    #[error("{model}: no Monte-Carlo dropout: {cause}")]
    MonteCarlo { model: String, cause: MonteCarloError },
    #[error("pair {index} (from 0): {reason}")]
    Pair { index: usize, reason: RejectionReason },
}

impl Error {
    /// Returns a function for `map_err` that adds `path` to an I/O error.
    pub fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn corrupt(path: &Path, cause: impl Into<ModelError>) -> Self {
        Self::Corrupt { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn unsupported(path: &Path, cause: impl Into<ModelError>) -> Self {
        Self::Unsupported { path: path.into(), cause: cause.into() }
    }
}

/// What is wrong with a model's file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Yaml(ParseError),
    #[error("it is truncated or not {format} ({cause})")]
    InvalidFormat { format: &'static str, cause: ParseError },
    #[error("it is a Git LFS pointer; run `git lfs pull`")]
    GitLfsPointer,
    #[error("it is truncated or modified: its checksum or structure is invalid")]
    InvalidChecksum,
    #[error("{part} has {actual} bytes, more than the limit of {max}")]
    TooLarge { part: &'static str, actual: u64, max: u64 },
    #[error("it declares {tensor_bytes} bytes of tensors in a file of {file_bytes} bytes")]
    OversizedTensors { tensor_bytes: u64, file_bytes: u64 },
    #[error("it has no tensor {0}")]
    MissingTensor(String),
    #[error("the tensor {0} is in two shards")]
    DuplicateTensor(String),
    #[error("its shard {0:?} is not a file name")]
    ShardName(String),
    #[error("{name} has the shape {shape:?}, expected a matrix with a row {row_index}")]
    MissingRow { name: String, shape: Vec<usize>, row_index: usize },
    #[error("it is MetricX-23, and only MetricX-24 is read")]
    MetricXVersion,
    #[error("it is a T5 model, and not MetricX-24: `architectures` does not name MT5ForRegression")]
    NotMetricX,
    #[error("{name} has the shape {actual:?}, expected {expected:?}")]
    TensorShape { name: String, actual: Vec<usize>, expected: Vec<usize> },
    #[error("{name} has the dtype {actual}, expected F32, F16, BF16, or I8 with scales")]
    TensorDtype { name: String, actual: String },
    #[error("it has the tensor {0}, but its configuration has fewer layers")]
    ExtraLayer(String),
    #[error("it is a classifier with {0} labels, expected 1")]
    LabelCount(usize),
    #[error("its tokenizer has {piece_count} pieces, more than vocab_size ({vocab_size})")]
    VocabularySize { piece_count: usize, vocab_size: usize },
    #[error("its format_version is {actual}, expected 1 to {max}; upgrade mtqe")]
    FormatVersion { actual: String, max: u64 },
    #[error("mtqe.heads has a head or input that the family {family} does not support")]
    IncompatibleHeads { family: &'static str },
    #[error("rating_scale needs format_version {expected}, not {actual}")]
    RatingScaleVersion { actual: u64, expected: u64 },
    #[error("rating_scale needs a score head that is not COMET's, and for which higher is better")]
    RatingScaleHead,
    #[error("rating_scale.{name} is {actual}, outside {min} to {max}")]
    RatingScaleRange { name: &'static str, actual: f32, min: f32, max: f32 },
    #[error("it is not an adapter")]
    NotAnAdapter,
    #[error("it is an adapter, and so cannot be the base of another; merge it with `mtqe convert`")]
    AdapterAsBase,
    #[error("it is a file; give the directory that holds config.json")]
    NotADirectory,
    #[error("a COMET checkpoint needs hparams.yaml in the parent of its directory")]
    MissingHyperparameters,
}

/// What is wrong with an ensemble's file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnsembleError {
    #[error("{0}")]
    Toml(ParseError),
    #[error("`models` is empty, expected at least one model")]
    NoModels,
    #[error(
        "lower scores are better for some of its models, and higher scores for others; `mtqe info` shows which"
    )]
    MixedDirections,
}

/// Why a model cannot run with Monte-Carlo dropout.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MonteCarloError {
    #[error("{actual} passes are more than this model's limit of {max}")]
    TooManyPasses { actual: usize, max: usize },
    #[error("its dropout rates are all 0")]
    NoDropout,
}

/// Why one pair was rejected, and so has no score.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum RejectionReason {
    #[error("the pair has {tokens} tokens, and the model's limit is {limit}")]
    Overlong { tokens: usize, limit: usize },
    #[error("the score is not finite: the weights are corrupt, or overflow in {0}")]
    NotFinite(Precision),
    #[error("the model reads an additional machine translation (AMT), and none was given")]
    NoAmt,
    #[error("the model needs a reference translation, and none was given")]
    NoReference,
}
