//! Scoring options.

use std::num::NonZeroUsize;

use crate::architectures::{Architecture, CometClass, CometPooling, ModelConfig};
use crate::{Cache, CheckOptions, DeviceChoice, Error, Overlong, Precision, Result};

/// The options of [`Scorer::open`](crate::Scorer::open).
#[derive(Clone, Debug)]
pub struct Options {
    /// By default, the first GPU if one is usable, and else the CPU.
    pub device: DeviceChoice,
    /// By default, the fastest that is faithful for this model.
    pub precision: Option<Precision>,
    /// By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The maximum pairs per batch. Batches are also limited by tokens.
    pub batch_rows: Option<NonZeroUsize>,
    /// What to do with a pair that exceeds the model's token limit.
    pub overlong: Overlong,
    /// Which outputs to compute.
    pub detail: Detail,
    /// Split words on white space. Otherwise the text is raw, and is split by Unicode's rules.
    pub pretokenized: bool,
    /// `None` scores once, without dropout.
    pub monte_carlo: Option<MonteCarlo>,
    /// The expected languages, and the checks to skip. [`Request::checks`](crate::Request::checks) replaces them.
    pub checks: CheckOptions,
    /// Run no check whatever a request says, and split and tag placeholders like other text. For training.
    pub model_only: bool,
    /// As `model_only`, and also ignore a model's rating scale: return its heads' own values. For a teacher.
    pub raw_heads: bool,
    /// Each `</s>` in a text ends a preceding sentence, which is encoded but not pooled, as with COMET's
    /// `--enable-context`. It needs a COMET model with average pooling.
    pub context: bool,
    /// Enables [`Scorer::compute_mbr_utilities`](crate::Scorer::compute_mbr_utilities). It needs a COMET model of the
    /// class `regression_metric`.
    pub mbr: bool,
    /// Where packed weights and other derived data are stored.
    pub cache: Cache,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: DeviceChoice::default(),
            precision: None,
            threads: None,
            batch_rows: None,
            overlong: Overlong::default(),
            detail: Detail::All,
            pretokenized: false,
            monte_carlo: None,
            checks: CheckOptions::default(),
            model_only: false,
            raw_heads: false,
            context: false,
            mbr: false,
            cache: Cache::from_env(),
        }
    }
}

impl Options {
    /// Fails if an option needs another kind of model than `config`, which is one of `model_count`.
    pub(super) fn apply_to_config(
        &self,
        model: &str,
        config: &mut ModelConfig,
        model_count: usize,
    ) -> Result<()> {
        let create_error =
            |option, expected| Error::UnsupportedOption { model: model.into(), option, expected };
        let is_regression = config.comet().is_some_and(|comet| comet.class == CometClass::Regression);
        if self.mbr && !(is_regression && model_count == 1 && self.monte_carlo.is_none()) {
            let expected = "one COMET model of the class regression_metric, such as Unbabel/wmt22-comet-da, without dropout";
            return Err(create_error("MBR", expected));
        }
        match &mut config.architecture {
            Architecture::Comet(comet)
                if comet.pool == CometPooling::Avg && comet.class.encodes_separately() =>
            {
                comet.has_context = self.context
            }
            _ if self.context => {
                return Err(create_error(
                    "context",
                    "a COMET model with average pooling, such as Unbabel/wmt22-comet-da",
                ));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn runs_checks(&self) -> bool {
        !self.model_only && !self.raw_heads
    }
}

/// For [`Options::precision`]: a precision's name, or `auto`.
pub fn parse_precision(text: &str) -> Result<Option<Precision>, String> {
    if text.eq_ignore_ascii_case("auto") { Ok(None) } else { text.parse().map(Some) }
}

/// Which outputs to compute. It changes no output's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Only [`Estimate::main`](crate::Estimate::main).
    Main,
    /// Every output that the model has.
    All,
}

/// Monte-Carlo dropout: score several times with dropout on, and return the mean and standard deviation.
#[derive(Clone, Copy, Debug)]
pub struct MonteCarlo {
    /// The number of forward passes.
    pub passes: NonZeroUsize,
    /// Apply dropout only in this many last layers and in the heads. Earlier layers run once.
    pub last_layers: Option<NonZeroUsize>,
}
