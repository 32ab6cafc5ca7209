//! The recipe: every setting of a run. The pages in `docs/training` describe the keys.

mod builder;
mod constraints;
mod loss_settings;
mod parser;
mod range;
mod recipe;
mod sections;
mod sets;

pub use builder::{RecipeBuilder, RecipeOverrides};
pub use loss_settings::{HterLoss, LossSettings};
pub use recipe::Recipe;
pub use sections::{
    AugmentationSettings, CalibrationSettings, Decay, DurationSettings, ExecutionSettings, ExpertSettings,
    InputSettings, ModelSettings, OptimizerSettings, TableSettings, Task, VocabularyKind,
};
pub use sets::{DevSetConfig, FalseAlarmRates, TrainSetConfig};
