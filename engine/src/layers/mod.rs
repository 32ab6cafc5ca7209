//! The building blocks of architectures and heads: named parameters, linear layers and packed sequences.

mod bi_lstm;
mod builder;
mod params;
mod rows;
mod sequence;

pub(crate) use bi_lstm::build_bi_lstm;
pub(crate) use builder::ModelBuilder;
pub use params::{Head, LORA_A_SUFFIX, LORA_B_SUFFIX, ParamKind, ParamScope, ParamSpec};
pub(crate) use rows::{PackedRows, WordRows};
pub use sequence::{Collator, Sequence, TaggedTokens};
