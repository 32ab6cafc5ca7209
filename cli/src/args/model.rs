//! The flags that select the model and its inference options.

use std::num::NonZeroUsize;

use anyhow::Result;
use mtqe_engine::{
    CheckOptions, DEFAULT_MODEL, Detail, DeviceChoice, MonteCarlo, Options, Overlong, Precision, Scorer,
    parse_precision,
};

use crate::display::messages::{print_status, print_to_stderr, print_unsupported_language};
use crate::display::progress::{LoadProgress, describe_device};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// Model to score with: small, base, large, a model directory, a name on the Hugging Face hub, or an ensemble's .toml file
    /// [default: base]
    #[arg(long, value_name = "NAME|DIR")]
    pub model: Option<String>,
    /// Device to run on: auto, cpu, cuda, cuda:N, or several GPUs as in cuda:0,1
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// Numeric precision: auto, f32, f16, bf16 or int8; auto selects the fastest that stays close to f32 on built-in
    /// pairs
    #[arg(long, default_value = "auto", value_parser = parse_precision)]
    precision: PrecisionChoice,
    /// Number of CPU threads [default: one per core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Maximum number of rows per batch [default: selected for the device]
    #[arg(long, value_name = "ROWS")]
    batch_size: Option<NonZeroUsize>,
    /// Handling of input over the model's token limit: window (score it in sliding windows), truncate or error
    #[arg(long, default_value = "window")]
    overlong: Overlong,
    /// Split words at spaces only, for tokenized text [default: split raw text by Unicode's word boundary rules]
    #[arg(long)]
    pub pretokenized: bool,
    /// `--gpus` requested a GPU, so a fallback to the CPU is reported even with `--quiet`.
    #[arg(skip)]
    pub is_gpu_requested: bool,
    /// Set by `--enable-context`.
    #[arg(skip)]
    pub has_context: bool,
}

/// `None` is `auto`. An alias, because clap reads a literal `Option` as a flag that may be absent.
type PrecisionChoice = Option<Precision>;

impl ModelArgs {
    /// `base_options` supplies the options that these flags do not set.
    pub fn open_scorer(&self, base_options: Options) -> Result<Scorer> {
        self.open_named_scorer(self.model.as_deref().unwrap_or(DEFAULT_MODEL), base_options)
    }

    pub fn open_named_scorer(&self, model: &str, base_options: Options) -> Result<Scorer> {
        let Self { device, precision, threads, batch_size: batch_rows, overlong, pretokenized, .. } = *self;
        let options = Options {
            device,
            precision,
            threads,
            batch_rows,
            overlong,
            pretokenized,
            context: self.has_context,
            ..base_options
        };
        let load_progress = LoadProgress::default();
        let scorer = Scorer::open(model, &options, &|event| load_progress.show_event(event))?;
        let used = Precision::ALL.into_iter().filter(|precision| scorer.precisions().contains(precision));
        let used: Vec<_> = used.map(Precision::name).collect();
        let is_fallback = self.is_gpu_requested && scorer.device().why_no_gpu.is_some();
        let message = format!("scoring in {} on {}", used.join(" and "), describe_device(scorer.device()));
        if is_fallback {
            print_to_stderr(message)
        } else {
            print_status(message)
        }
        let languages = options.checks.iter_languages();
        languages.filter(|language| !scorer.supports_language(language)).for_each(print_unsupported_language);
        Ok(scorer)
    }
}

#[derive(clap::Args)]
pub struct DropoutArgs {
    /// Report the mean and standard deviation of N forward passes with dropout enabled (Monte Carlo dropout)
    #[arg(long, value_name = "N")]
    mc_dropout: Option<NonZeroUsize>,
    /// Enable dropout only in the last N encoder layers and the heads; earlier layers run once [default: all layers]
    #[arg(long, value_name = "N", requires = "mc_dropout")]
    mc_layers: Option<NonZeroUsize>,
}

impl DropoutArgs {
    pub fn to_options(&self, detail: Detail, checks: CheckOptions) -> Options {
        let monte_carlo = self.mc_dropout.map(|passes| MonteCarlo { passes, last_layers: self.mc_layers });
        Options { detail, monte_carlo, checks, ..Options::default() }
    }
}
