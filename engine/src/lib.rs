//! Loads quality-estimation models and scores translations. [`Scorer`] is the whole interface for scoring.
//!
//! ```no_run
//! use mtqe_engine::{DEFAULT_MODEL, Options, Scorer};
//!
//! let scorer = Scorer::open(DEFAULT_MODEL, &Options::default(), &|_event| ())?;
//! let estimates = scorer.score(&[("Bună dimineața.", "Good morning.")])?;
//! println!("{}", estimates[0].main());
//! # Ok::<(), mtqe_engine::Error>(())
//! ```
//!
//! The cargo features `built-in`, `hub` and `cuda` are on by default.
//!
//! # The model API
//!
//! The modules are the lower-level API on which [`Scorer`] and the trainer are built. It may change between
//! releases.
//!
//! | Module | Job |
//! |---|---|
//! | [`checkpoints`] | Finds a model, and reads and writes its configuration and weights |
//! | [`architectures`], [`heads`] | Describe the encoder, and select the networks on top of it |
//! | [`model`], [`layers`] | The graph and its named parameters, batches and predictions |
//! | [`tokenizer`], [`input`] | Turn text into the sequences that a model reads |
//!
//! This loads a model's weights and collates one batch, as a training loop does:
//!
//! ```no_run
//! use mtqe_engine::Cache;
//! use mtqe_engine::checkpoints::{ModelDirectory, ModelRequirement};
//! use mtqe_engine::heads::Heads;
//! use mtqe_engine::input::{TokenizedPair, TokenizedText};
//! use mtqe_engine::model::Model;
//!
//! let cache = Cache::from_env();
//! let directory = ModelDirectory::find_model("my-model", ModelRequirement::Encoder, &cache, &|_| ())?;
//! let config = &directory.metadata.config;
//! let (model, stored) = (Model::new(config, Heads::SCORE, 0), directory.get_weights());
//! let weights = model.params.iter().map(|spec| stored.load_merged(spec)).collect::<Result<Vec<_>, _>>()?;
//!
//! let tokenizer = directory.open_tokenizer(&cache)?;
//! let source = TokenizedText::encode(&tokenizer, "Plouă.", None)?;
//! let translation = TokenizedText::encode(&tokenizer, "It rains.", None)?;
//! let pair = TokenizedPair::new(&tokenizer, &source, &translation, None);
//! let batch = model.inputs.collate_batch(&[(0, &pair.truncate_to(config.transformer.max_tokens()))]);
//! # Ok::<(), mtqe_engine::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod architectures;
pub mod checkpoints;
mod device;
mod error;
pub mod heads;
#[cfg(feature = "hub")]
#[allow(missing_docs, reason = "the messages of its errors document them")]
pub mod hub;
pub mod input;
pub mod layers;
pub mod model;
mod progress;
mod scorer;
pub mod tokenizer;

pub use checkpoints::DEFAULT_MODEL;
pub use device::{ChosenDevice, DeviceChoice, thread_pool};
pub use error::{EnsembleError, Error, ModelError, MonteCarloError, RejectionReason, Result};
pub use input::Overlong;
pub use model::Prediction;
pub use mtqe_checks::{
    Check, CheckOptionError, CheckOptions, CheckOverrides, CheckSet, Checker, Issue, LanguageTag, Severity,
};
pub use mtqe_estimate::{CometScores, Direction, ErrorSpan, Estimate, Fields, Span, Verdict};
pub use mtqe_kernels::Precision;
pub use mtqe_platform::cache::Cache;
pub use progress::Progress;
pub use scorer::{
    Detail, Event, Fidelity, Fingerprint, MonteCarlo, Options, Outcome, ReferenceUse, Request, Scorer,
    ScoringTask, Texts, check_pair, parse_precision,
};
