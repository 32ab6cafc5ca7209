//! A model's graph: an architecture with its heads, written once for every device, precision and training mode.

mod batches;
mod graph;
mod prediction;

pub use batches::{BatchLimits, Batches};
pub(crate) use batches::{build_batch, group_sequences, read_predictions, restore_order};
pub(crate) use graph::TextVectors;
pub use graph::{Model, QeBrainValues};
pub(crate) use prediction::CriticalPooling;
pub use prediction::Prediction;
