//! `mtqe rank`

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mtqe_engine::{DEFAULT_MODEL, Detail, Options};
use mtqe_pipeline::jobs::rank::{Pruning, RankCounts, RankDestination, RankJob};

use crate::args::checks::CheckArgs;
use crate::args::comet;
use crate::args::format::{FormatArgs, FormatName, View};
use crate::args::input::InputArgs;
use crate::args::model::{DropoutArgs, ModelArgs};
use crate::display::job::JobProgress;
use crate::display::messages::print_to_stderr;
use crate::display::terminal::TerminalWriter;

#[derive(clap::Args)]
#[command(mut_arg("format", |format| format.value_parser(create_format_parser())))]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Number of candidates per source: consecutive lines in the translation file, or consecutive rows in the table
    #[arg(long, alias = "num_samples", value_name = "N")]
    candidates: Option<NonZeroUsize>,
    /// Select by minimum Bayes risk: the best mean score against the other candidates as references; --model then
    /// defaults to Unbabel/wmt22-comet-da
    #[arg(long, conflicts_with_all = ["mc_dropout", "references", "ref_column"])]
    mbr: bool,
    /// Keep only the best K candidates of each source by --qe-model before MBR
    #[arg(long, alias = "rerank_top_k", value_name = "K", requires = "mbr")]
    top_k: Option<NonZeroUsize>,
    /// Reference-free model for --top-k [default: base]
    #[arg(long, alias = "qe_model", value_name = "NAME|DIR", requires = "top_k")]
    qe_model: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    checks: CheckArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    dropout: DropoutArgs,
}

fn create_format_parser() -> impl TypedValueParser<Value = FormatName> {
    PossibleValuesParser::new(["plain", "tsv", "csv", "jsonl"])
        .try_map(|name| FormatName::from_str(&name, true))
}

pub fn run_rank(mut args: Args) -> Result<()> {
    let destination = match args.format.select_view(false)? {
        View::Formatted(format) => RankDestination::Records { path: args.format.output, format },
        View::Terminal => RankDestination::Sink(Box::new(TerminalWriter::new(&[]))),
        View::Comet | View::MetricX => unreachable!("create_format_parser rejects them"),
    };
    let progress = JobProgress::default();
    let job = RankJob::new(
        args.input.to_job_input(args.candidates, args.checks.to_options(), &progress),
        args.candidates,
        destination,
    )?;
    if args.mbr {
        args.model.model.get_or_insert_with(|| comet::DEFAULT_MODEL.into());
    }
    let options = args.dropout.to_options(job.detail(), args.checks.to_options());
    let scorer = args.model.open_scorer(Options { mbr: args.mbr, ..options.clone() })?;
    let qe_model = args.qe_model.as_deref().unwrap_or(DEFAULT_MODEL);
    let open_pruner = |_| args.model.open_named_scorer(qe_model, Options { detail: Detail::Main, ..options });
    let pruner = args.top_k.map(open_pruner).transpose()?;
    let pruning =
        pruner.as_ref().zip(args.top_k).map(|(scorer, candidate_count)| Pruning { scorer, candidate_count });
    let RankCounts { sources, candidates, sources_with_errors } = job.run(&scorer, pruning)?;
    print_to_stderr(format_args!("chose among {candidates} candidates for {sources} sources"));
    if sources_with_errors > 0 {
        print_to_stderr(format_args!(
            "sources whose every candidate has an error-severity issue: {sources_with_errors}"
        ));
    }
    Ok(())
}
