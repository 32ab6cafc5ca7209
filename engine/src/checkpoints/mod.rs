//! Finds models on disk and on the hub, and reads and writes their configuration and weights.

mod built_in;
mod comet;
mod convert;
mod direction;
mod directory;
mod ensemble;
mod file_names;
mod locate;
mod metadata;
mod metricx;
mod precomputed;
mod requirement;
mod tensors;
mod transquest;
mod weights;

pub use built_in::DEFAULT_MODEL;
pub use directory::ModelDirectory;
pub use ensemble::{CombineMethod, Ensemble};
pub use file_names::{
    ADAPTER_FILE, CONFIG_FILE, FEATURES_FILE, RECIPE_FILE, TOKENIZER_EXTRAS, TOKENIZER_FILES, WEIGHTS_FILE,
};
pub use metadata::{BaseModel, ModelMetadata, TrainingProvenance};
pub(crate) use precomputed::Precomputed;
pub use requirement::{MemoryBudget, ModelRequirement};
pub use tensors::{TensorFile, TensorWriter};
pub use weights::Weights;
