//! `mtqe convert`

use std::path::PathBuf;

use anyhow::Result;
use mtqe_engine::Cache;
use mtqe_engine::checkpoints::{ModelDirectory, ModelRequirement};

use crate::display::messages::print_to_stderr;
use crate::display::progress::LoadProgress;

#[derive(clap::Args)]
pub struct Args {
    /// Model to convert: small, base, large, a model directory, a COMET checkpoint, or a name on the Hugging Face hub
    #[arg(long, value_name = "NAME|DIR", default_value = mtqe_engine::DEFAULT_MODEL)]
    model: String,
    /// Directory to write the model to, which must be absent or empty
    #[arg(short, long, alias = "output", value_name = "DIR")]
    out: PathBuf,
    /// Write only the adapter, quantized to int8, without its base model
    #[arg(long)]
    small_adapter: bool,
    /// Declare that the score is (rating - 62.5) / 25, so that records get a rating and a likely critical error lowers it
    #[arg(long)]
    rating_scale: bool,
    /// Precision of the stored weights: f32, or int8 for a compact model [default: f32]
    #[arg(long, value_parser = ["f32", "int8"], ignore_case = true, hide_possible_values = true, conflicts_with = "small_adapter")]
    precision: Option<String>,
}

pub fn run_convert(args: Args) -> Result<()> {
    let load_progress = LoadProgress::default();
    // Without a cache, the weights of a pickled checkpoint are not stored a second time.
    let mut model_directory =
        ModelDirectory::find_model(&args.model, ModelRequirement::Encoder, &Cache::new(None), &|progress| {
            load_progress.show_download(progress)
        })?;
    if args.rating_scale {
        model_directory.declare_rating_scale()?;
    }
    let compact = args.precision.is_some_and(|name| name.eq_ignore_ascii_case("int8"));
    if args.small_adapter {
        model_directory.shrink_adapter(&args.out)
    } else {
        model_directory.convert_to(&args.out, compact)
    }?;
    print_to_stderr(format_args!("wrote {}", args.out.display()));
    Ok(())
}
