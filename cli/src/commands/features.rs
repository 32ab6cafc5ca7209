//! `mtqe features`

use std::path::PathBuf;

use anyhow::Result;
use mtqe_corpus::{Format, read_parallel, write_features};
use mtqe_pipeline::Job;
use mtqe_statistics::Features;

use crate::args::input::InputArgs;
use crate::args::require_arguments;
use crate::display::job::JobProgress;
use crate::display::progress::create_progress_bar;

#[derive(clap::Args)]
#[command(mut_args(hide_if_for_models))]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Source side of the parallel corpus for the n-gram and alignment statistics, one sentence per line
    #[arg(long, value_name = "FILE")]
    corpus_src: PathBuf,
    /// Target side of that corpus, line-aligned with --corpus-src
    #[arg(long, value_name = "FILE")]
    corpus_tgt: PathBuf,
    /// Write the features to this TSV file, which is replaced only when complete [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn hide_if_for_models(argument: clap::Arg) -> clap::Arg {
    let is_for_models =
        matches!(argument.get_id().as_str(), "references" | "ref_column" | "amt" | "amt_command");
    argument.hide(is_for_models)
}

pub fn run_features(args: Args) -> Result<()> {
    require_arguments(
        args.input.translation_file_count() <= 1,
        "features takes one translation file after -t",
    )?;
    let progress = JobProgress::default();
    let (mut job, corpus) = (
        Job::new(args.input.to_job_input(None, Default::default(), &progress))?,
        [args.corpus_src, args.corpus_tgt],
    );
    require_arguments(
        corpus.iter().all(|path| path.as_os_str() != "-"),
        "--corpus-src and --corpus-tgt cannot be standard input",
    )?;
    let format = args.output.as_deref().map(Format::from_path).transpose()?;
    require_arguments(
        matches!(format, None | Some(Format::Plain | Format::Tsv)),
        "features are written with tabs: give -o a .tsv file",
    )?;
    let mut output = job.create_output_excluding(args.output.as_deref(), &corpus)?;
    let features = Features::new(read_parallel(&corpus[0], &corpus[1], job.input().encoding())?);
    let bar = create_progress_bar(job.row_count(), "rows");
    Ok(write_features(&features, job.read_rows()?, &mut output, |rows| bar.inc(rows))?)
}
