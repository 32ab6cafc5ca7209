//! `mtqe score`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use mtqe_pipeline::jobs::{ScoreDestination, ScoreJob};

use crate::args::checks::CheckArgs;
use crate::args::comet::CometArgs;
use crate::args::format::{FormatArgs, View};
use crate::args::input::InputArgs;
use crate::args::model::{DropoutArgs, ModelArgs};
use crate::args::profile::ProfileArg;
use crate::args::require_arguments;
use crate::display::job::JobProgress;
use crate::display::messages::print_stdout;
use crate::display::terminal::TerminalWriter;

const DEFAULT_METRICX_MODEL: &str = "google/metricx-24-hybrid-large-v2p6";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    checks: CheckArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    dropout: DropoutArgs,
    /// With --format metricx, score without the reference, as MetricX's predict.py does
    #[arg(long)]
    qe: bool,
    /// Write WMT21 submission files into this directory, instead of other output
    #[arg(long, value_name = "DIR", requires = "pair", conflicts_with_all = ["output", "format", "only_system"])]
    submission: Option<PathBuf>,
    /// Language pair of the submission, such as en-de
    #[arg(long, requires = "submission")]
    pair: Option<String>,
    /// Method name of the submission
    #[arg(long, default_value = "mtqe", requires = "submission")]
    method: String,
    #[command(flatten)]
    profile: ProfileArg,
    #[command(flatten)]
    comet: CometArgs,
}

pub fn run_score(mut args: Args, arguments: &[OsString]) -> Result<()> {
    let has_comet_flags = args.comet.has_any_flag(arguments);
    let view =
        if args.format.selects_xliff() { None } else { Some(args.format.select_view(has_comet_flags)?) };
    if view == Some(View::Comet) || has_comet_flags {
        args.comet.apply_to_model(&mut args.model)?;
    }
    require_arguments(
        view == Some(View::Comet) || !args.comet.only_system,
        "--only_system goes only with --format comet",
    )?;
    require_arguments(view == Some(View::MetricX) || !args.qe, "--qe goes only with --format metricx")?;
    if view == Some(View::MetricX) {
        args.model.model.get_or_insert_with(|| DEFAULT_METRICX_MODEL.into());
    }

    let progress = JobProgress::default();
    let (job_input, path) =
        (args.input.to_job_input(None, args.checks.to_options(), &progress), args.format.output.clone());
    let destination = match (view, args.submission.zip(args.pair)) {
        (_, Some((directory, language_pair))) => {
            ScoreDestination::Submission { directory, language_pair, method: args.method }
        }
        (None, _) => ScoreDestination::Xliff { path },
        (Some(View::Formatted(format)), _) => ScoreDestination::Records { path, format },
        (Some(View::Comet), _) => ScoreDestination::Comet { path, only_system_means: args.comet.only_system },
        (Some(View::MetricX), _) => ScoreDestination::MetricX { path, is_reference_free: args.qe },
        (Some(View::Terminal), _) => {
            ScoreDestination::Sink(Box::new(TerminalWriter::new(job_input.input.translation_files())))
        }
    };
    let job = ScoreJob::new(job_input, destination, args.comet.json_path())?;
    let scorer = args.model.open_scorer(args.dropout.to_options(job.detail(), args.checks.to_options()))?;
    args.profile.start_profiling(&*scorer.device().device);
    job.run(&scorer)?;
    args.profile.print_profile();
    match args.comet.json_path().filter(|_| view == Some(View::Comet) && args.format.output.is_none()) {
        Some(path) => print_stdout(&format!("Predictions saved in: {}.\n", path.display())),
        None => Ok(()),
    }
}
