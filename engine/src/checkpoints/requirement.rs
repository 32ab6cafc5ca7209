//! What a caller needs of a model, which is checked before its weights are downloaded.

use mtqe_kernels::Precision;

use crate::architectures::ModelConfig;
use crate::heads::Heads;
use crate::layers::ParamScope;
use crate::model::Model;
use crate::{Error, Result};

/// What the caller needs of a model.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModelRequirement {
    /// Any model, with or without heads.
    Encoder,
    /// A model without a trained head is rejected.
    TrainedHead,
    /// As `TrainedHead`, and the model must fit in memory.
    Scoring(MemoryBudget),
}

/// The memory for a model's packed weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MemoryBudget {
    /// The precision of the weights.
    pub precision: Precision,
    /// `None` if it is unknown.
    pub free_bytes: Option<u64>,
}

impl MemoryBudget {
    /// Counts only the layers' weights, so it never rejects a model that could run.
    pub(crate) fn check_model(self, name: &str, model: &Model) -> Result<()> {
        let layers = model.params.iter().filter(|spec| matches!(spec.scope, ParamScope::Layer(_)));
        let required =
            layers.map(|spec| (spec.rows * spec.cols * self.precision.element_size()) as u64).sum();
        match self.free_bytes {
            Some(available) if available < required => {
                Err(Error::TooLarge { name: name.into(), precision: self.precision, required, available })
            }
            _ => Ok(()),
        }
    }
}

impl ModelRequirement {
    pub(super) fn needs_trained_head(self) -> bool {
        self != Self::Encoder
    }

    pub(super) fn check_memory(self, name: &str, config: &ModelConfig) -> Result<()> {
        let Self::Scoring(budget) = self else { return Ok(()) };
        let heads = if config.expert().is_some() { Heads::NONE } else { Heads::SCORE };
        budget.check_model(name, &Model::new(config, heads, 0))
    }
}
