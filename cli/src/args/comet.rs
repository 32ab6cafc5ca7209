//! The flags of `comet-score`, so that an existing script only needs another command name.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use mtqe_engine::DeviceChoice;

use super::model::ModelArgs;
use crate::display::messages::{print_to_stderr, set_quiet};

/// The default model of `comet-score`.
pub const DEFAULT_MODEL: &str = "Unbabel/wmt22-comet-da";

#[derive(clap::Args, Default, PartialEq)]
#[command(
    next_help_heading = "Flags of comet-score, each of which implies --format comet",
    rename_all = "snake_case"
)]
pub struct CometArgs {
    /// Print only the mean score of each system
    #[arg(long)]
    pub only_system: bool,
    /// Also write the texts and scores to this file, as JSON
    #[arg(long, value_name = "FILE")]
    to_json: Option<OsString>,
    /// Hide progress and status messages; print only warnings and errors
    #[arg(long)]
    quiet: bool,
    /// Number of GPUs: 0 selects --device cpu, and any other number --device auto
    #[arg(long, value_name = "N", conflicts_with = "device")]
    gpus: Option<u32>,
    /// Read the text before the last </s> of each segment as context, which is encoded but not scored
    #[arg(long = "enable-context")]
    enable_context: bool,
    #[arg(id = "comet_batch_size", long = "batch_size", hide = true)]
    batch_size: Option<u32>,
    #[arg(long, hide = true)]
    num_workers: Option<u32>,
    #[arg(long, hide = true)]
    model_storage_path: Option<OsString>,
    #[arg(long, hide = true)]
    disable_cache: bool,
    #[arg(long, hide = true)]
    disable_length_batching: bool,
    #[arg(long, hide = true)]
    print_cache_info: bool,
    #[arg(short = 'd', long, hide = true, group = "input")]
    sacrebleu_dataset: Option<String>,
}

impl CometArgs {
    pub fn has_any_flag(&self, arguments: &[OsString]) -> bool {
        // clap does not report which alias of an argument was used.
        let is_plural = |argument: &OsString| {
            matches!(argument.to_string_lossy().split('=').next(), Some("--sources" | "--references"))
        };
        *self != Self::default() || arguments.iter().any(is_plural)
    }

    /// An empty `--to_json` value means no file, as in `comet-score`.
    pub fn json_path(&self) -> Option<&Path> {
        self.to_json.as_ref().filter(|name| !name.is_empty()).map(Path::new)
    }

    /// Applies the defaults and flags of `comet-score` to `model`.
    pub fn apply_to_model(&self, model: &mut ModelArgs) -> Result<()> {
        ensure!(
            self.sacrebleu_dataset.is_none(),
            "-d is not supported: save the test set with `sacrebleu -t SET -l PAIR --echo src`, and likewise ref, \
             and give the files with -s and -r"
        );
        model.has_context = self.enable_context;
        if self.quiet {
            set_quiet();
        }
        match self.gpus {
            Some(0) => model.device = DeviceChoice::Cpu,
            Some(count) => {
                model.is_gpu_requested = true;
                if count > 1 {
                    print_to_stderr("one GPU is used, whatever --gpus says");
                }
            }
            None => {}
        }
        if self.model_storage_path.is_some() {
            print_to_stderr("--model_storage_path is ignored; HF_HUB_CACHE chooses the directory for models");
        }
        model.model.get_or_insert_with(|| DEFAULT_MODEL.into());
        Ok(())
    }
}
