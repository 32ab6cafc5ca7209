use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it needs {:.1} GB of disk, and {} has {:.1} GB free; HF_HUB_CACHE chooses another directory",
        *required as f64 / 1e9, cache.display(), *available as f64 / 1e9
    )]
    DiskSpace { cache: PathBuf, required: u64, available: u64 },
    #[error("{0:?} is not a hub model's name, which has the form owner/name or owner/name@revision")]
    InvalidName(String),
    #[error("{0:?} is not the name of a file in a model")]
    InvalidFileName(String),
    #[error("there is no home directory to cache models in; set HF_HOME")]
    NoCacheDirectory,
    #[error("{model} is not fully in {}, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set", cache.display())]
    Offline { model: String, cache: PathBuf },
    #[error("{model} was not found at {endpoint}; if it is private, set HF_TOKEN")]
    NotFound { model: String, endpoint: String },
    #[error("{endpoint} does not have {model}, or denies access to it; if it is private, set HF_TOKEN")]
    Forbidden { model: String, endpoint: String },
    #[error("{repository} has no branch, tag or commit {revision}")]
    RevisionNotFound { repository: String, revision: String },
    #[error("{model} has no {file}")]
    MissingFile { model: String, file: String },
    #[error("{model} is gated; accept its terms at {page} and set HF_TOKEN")]
    Gated { model: String, page: String },
    #[error("the hub answered HTTP {status} for {model}: {message}")]
    Status { model: String, status: u16, message: String, retry_after: Option<Duration> },
    #[error("the hub answered HTTP {status} for {model}, and asks to retry in {seconds} s")]
    RetryTooLate { model: String, status: u16, seconds: u64 },
    #[error(
        "{variable} is not a proxy URL; expected http, https, socks4, socks4a, socks5 or socks5h://HOST:PORT"
    )]
    InvalidProxy { variable: String },
    #[error("cannot download {model} from {endpoint}: {cause}")]
    Network { model: String, endpoint: String, cause: String },
    #[error("cannot form a request to {endpoint:?} ({cause}); check HF_ENDPOINT and HF_TOKEN")]
    InvalidRequest { endpoint: String, cause: String },
    #[error("{endpoint} does not answer as the Hugging Face hub does: {reason}")]
    Protocol { endpoint: String, reason: String },
    #[error("the download of {file} did not match the hub's size or checksum, and was discarded")]
    Corrupt { file: String },
    #[error("cannot write {}: {cause}", path.display())]
    Disk { path: PathBuf, cause: io::Error },
}

impl Error {
    /// For `map_err`.
    pub(super) fn from_io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Disk { path: path.into(), cause }
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }

    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Network { .. } | Self::Status { status: 408 | 429 | 500.., .. })
    }
}
