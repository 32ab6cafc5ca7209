//! Errors in a tokenizer's file.

#![expect(missing_docs, reason = "each variant's message documents it")]

use std::io;
use std::path::PathBuf;

/// Why a tokenizer cannot be opened or used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {kind}", path.display())]
pub struct Error {
    /// The tokenizer file.
    pub path: PathBuf,
    pub kind: ErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error("cannot read the tokenizer: {0}")]
    Unreadable(#[from] io::Error),
    #[error("the tokenizer is corrupt: {0}")]
    Corrupt(Box<dyn std::error::Error + Send + Sync>),
    #[error("the tokenizer is not supported: {0}")]
    Unsupported(#[from] UnsupportedFeature),
}

impl From<serde_json::Error> for ErrorKind {
    fn from(error: serde_json::Error) -> Self {
        Self::Corrupt(error.into())
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UnsupportedFeature {
    #[error("its model is {0}, and only Unigram is read")]
    ModelType(String),
    #[error("it uses byte fallback")]
    ByteFallback,
    #[error("the token {0:?} was added to its vocabulary")]
    AddedToken(String),
    #[error("its unk_id is not a piece, so it cannot encode unknown text")]
    NoUnknownPiece,
    #[error("its vocabulary has no {0}")]
    MissingToken(&'static str),
    #[error(
        "its first pieces are {0:?}, expected <unk>, <s> and </s> as in XLM-R, or <pad>, </s> and <unk> as in T5"
    )]
    ControlTokens(Vec<String>),
    #[error("its model sets {0}, expected null")]
    ModelOption(&'static str),
}
