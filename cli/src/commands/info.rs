//! `mtqe info`

use anyhow::Result;
use mtqe_engine::checkpoints::{Ensemble, ModelDirectory, ModelRequirement};
use mtqe_engine::heads::{Heads, Output};
use mtqe_engine::model::Model;
use mtqe_engine::{Cache, DeviceChoice, Options, Precision, Scorer};
use mtqe_kernels::Device;
use mtqe_kernels::cpu::{Cpu, Isa};
use mtqe_kernels::cuda::Cuda;

use crate::display::cache::format_total_size;
use crate::display::messages::print_stdout;
use crate::display::progress::LoadProgress;

#[derive(clap::Args)]
pub struct Args {
    /// Also describe this model, and the precision that `auto` selects for it
    #[arg(long, value_name = "NAME|DIR")]
    model: Option<String>,
    /// Device on which the model's precision is selected: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", requires = "model")]
    device: DeviceChoice,
}

fn print_field(topic: &str, text: impl std::fmt::Display) -> Result<()> {
    print_stdout(&format!("{topic:<10} {text}\n"))
}

fn describe_capabilities(device: &dyn Device) -> String {
    let names: Vec<_> = device.inference_precisions().into_iter().map(|precision| precision.name()).collect();
    format!("{}; precisions, fastest first: {}", device.name(), names.join(", "))
}

/// Reports the kernels for scoring in each low precision, and for training in the default precision.
fn print_kernel_report(cuda: &Cuda) -> Result<()> {
    let scoring = cuda.inference_precisions().into_iter().map(|precision| ("scoring", precision));
    let jobs = scoring.chain([("training", cuda.training_precisions()[0])]);
    for (job, precision) in jobs.filter(|&(_, precision)| precision != Precision::F32) {
        match cuda.get_kernel_report(precision, job == "training") {
            Ok(report) => report.iter().try_for_each(|(kernel, status)| {
                print_field("", format_args!("{job} in {precision}, {}: {status}", kernel.name()))
            })?,
            Err(error) => print_field("", format_args!("{job} in {precision} cannot be used: {error}"))?,
        }
    }
    Ok(())
}

pub fn run_info(args: Args) -> Result<()> {
    let (cache, cpu) = (Cache::from_env(), Cpu::new(Isa::from_env()?));
    print_field("version", env!("CARGO_PKG_VERSION"))?;
    print_field(
        "cpu",
        format_args!("{}; {} threads", describe_capabilities(&cpu), cpu.concurrent_batches()),
    )?;
    match Cuda::count() {
        Err(reason) => print_field("cuda", format_args!("none: {reason}"))?,
        Ok(count) => {
            for ordinal in 0..count {
                let topic = format!("cuda:{ordinal}");
                match Cuda::open(ordinal, &cache) {
                    Ok(cuda) => {
                        print_field(
                            &topic,
                            format_args!("{}; {}", describe_capabilities(&cuda), cuda.describe_libraries()),
                        )?;
                        print_kernel_report(&cuda)?;
                    }
                    Err(reason) => print_field(&topic, format_args!("cannot be used: {reason}"))?,
                }
            }
        }
    }
    let cache_description = match (cache.directory(), cache.list_entries()) {
        (None, _) => "none".into(),
        (Some(directory), Ok(entries)) => format!("{}; {}", directory.display(), format_total_size(&entries)),
        (Some(directory), Err(error)) => format!("{}; cannot be read: {error}", directory.display()),
    };
    print_field("cache", cache_description)?;
    let Some(name) = args.model else { return Ok(()) };
    Ensemble::from_name(&name)?.models.iter().try_for_each(|name| print_model_info(name, args.device))
}

fn print_model_info(name: &str, device: DeviceChoice) -> Result<()> {
    let load_progress = LoadProgress::default();
    let directory =
        ModelDirectory::find_model(name, ModelRequirement::Encoder, &Cache::from_env(), &|progress| {
            load_progress.show_download(progress)
        })?;
    let config = &directory.metadata.config;
    let heads = directory.detect_heads()?.for_scoring();
    let parameter_count =
        Model::new(config, if heads.can_score() { heads } else { Heads::SCORE }, 0).parameter_count();
    print_field("model", directory.path.display())?;
    if let Some(base) = &directory.metadata.base {
        print_field("adapts", &base.name)?;
    }
    let (layers, width, tokens) = (
        config.transformer.num_hidden_layers,
        config.transformer.hidden_size,
        config.transformer.max_tokens(),
    );
    let (family, millions) = (config.family_name(), parameter_count as f64 / 1e6);
    print_field(
        "encoder",
        format_args!(
            "{family}, {layers} layers of width {width}, {millions:.1}M parameters, up to {tokens} tokens"
        ),
    )?;
    if !heads.can_score() {
        return print_field("estimator", "none: it can be trained, but cannot score");
    }
    let get_threshold = |output| directory.metadata.thresholds.get(output).expect("it is a classification");
    let head_descriptions = [
        heads.score.then(|| match config.comet() {
            Some(comet) => format!("COMET's {}", comet.class.class_identifier()),
            None if config.metricx().is_some() => "MetricX's error score, from 0 to 25".into(),
            None => "a regressor on the first token".into(),
        }),
        heads.hter_only.then(|| "HTER".into()),
        heads.error_spans.then(|| "error spans and MT words".into()),
        heads.has_output(Output::Gaps).then(|| {
            format!(
                "HTER, MT words (BAD from {}) and gaps (from {})",
                get_threshold(Output::MtWords),
                get_threshold(Output::Gaps)
            )
        }),
        heads.src_words.then(|| format!("source words (BAD from {})", get_threshold(Output::SrcWords))),
        heads.critical.map(|kind| {
            format!("critical errors by {} (ERR from {})", kind.name(), get_threshold(Output::Critical))
        }),
    ];
    head_descriptions.into_iter().flatten().try_for_each(|text: String| print_field("estimator", text))?;
    if let Some(output) = heads.fields().main_output() {
        print_field("direction", format_args!("{}: {}", output.flag_value(), heads.fields().direction()))?;
    }
    if directory.metadata.rating_scale.is_some() {
        print_field("scale", "score = (rating - 62.5) / 25; a likely critical error lowers it")?;
    }
    if heads.quest_features {
        print_field("input", "source, translation and their 17 QuEst++ features")?;
    }
    if heads.amt {
        print_field("input", "source, translation and an additional machine translation (--amt)")?;
    }
    let scorer = Scorer::open(name, &Options { device, ..Options::default() }, &|event| {
        load_progress.show_event(event)
    })?;
    print_field("hash", scorer.model_hash())?;
    let fidelity = scorer.fidelity().map(|fidelity| format!("; {fidelity}")).unwrap_or_default();
    print_field(
        "precision",
        format_args!("{} on {}{fidelity}", scorer.precisions()[0], scorer.device().device.name()),
    )
}
