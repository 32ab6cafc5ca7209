//! The op graph of mtqe and its CPU and CUDA kernels. This crate is independent of any model.
//!
//! A [`Graph`] is built once and compiled to a [`Program`] for inference or training. A [`Device`] runs programs over
//! [`Batch`]es. Programs are device-independent: the device chooses the dtype of each value.

pub mod conformance;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod data_parallel;
mod device;
mod error;
mod graph;
mod ops;
mod philox;
mod precision;
mod profile;
mod progress;
mod quantization;
mod tensor;
mod vector;

pub use data_parallel::DataParallel;
pub use device::{
    AdamStepArgs, Device, InferenceSession, Outputs, ParamBuffer, ParamGroupOptions, StepOutputs,
    TrainingSession,
};
pub use error::{Error, Result};
pub use graph::{Batch, DynamicDim, Graph, IndexTensor, Param, Program, TrainingOptions, Value};
pub use ops::{
    Activation, AttentionConfig, AttentionMask, BinaryOp, Dropout, LinearConfig, PackedSequences, Pooling,
    RelativeBias,
};
pub use precision::Precision;
pub use profile::{OpCost, OpKey, Profile, ProfileEntry};
pub use tensor::{ElementType, Tensor};
