//! A whole small XLM-R, through the engine and the trainer, against the CPU.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use mtqe_cuda_sim::{SimulatedGpu, install_simulator};
use mtqe_engine::architectures::{
    CometActivation, CometClass, CometConfig, CometPooling, ModelConfig, TransformerSpec,
};
use mtqe_engine::checkpoints::{CONFIG_FILE, ModelMetadata};
use mtqe_engine::heads::{CriticalHeadKind, Heads};
use mtqe_engine::layers::Sequence;
use mtqe_engine::model::Model;
use mtqe_engine::{Cache, DeviceChoice, MonteCarlo, Options, Scorer};
use mtqe_kernels::Precision::{self, Bf16, F16, F32, Int8};
use mtqe_kernels::cuda::Cuda;
use mtqe_kernels::{Device, OpCost, TrainingOptions};
use mtqe_trainer::{Event, LogRecord, Metric, Recipe, StartMode, Task, run_training};

pub const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/tiny-xlmr");
const TRAIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/train.tsv");
const SCORED: &str = include_str!("../../../fixtures/scores.tsv");

pub fn create_gpu(architecture: u32) -> DeviceChoice {
    DeviceChoice::Cuda(SimulatedGpu::new(architecture).ordinal())
}

pub fn score_fixture(model: &str, device: DeviceChoice, precision: Precision) -> Vec<f64> {
    score_with_cache(model, device, precision, Cache::from_env())
}

pub fn score_with_cache(model: &str, device: DeviceChoice, precision: Precision, cache: Cache) -> Vec<f64> {
    let rows = SCORED.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    let pairs: Vec<(&str, &str)> = rows.map(|fields| (fields[0], fields[1])).collect();
    let (precision, batch_rows) = (Some(precision), 9.try_into().ok());
    let options = Options { device, precision, batch_rows, cache, ..Options::default() };
    score_to_values(model, &options, &pairs)
}

/// Every numeric output of every estimate.
pub fn score_to_values(model: &str, options: &Options, pairs: &[(&str, &str)]) -> Vec<f64> {
    let mut values = Vec::new();
    for estimate in Scorer::open(model, options, &|_| ()).unwrap().score(pairs).unwrap() {
        let spans = [estimate.mt_words, estimate.src_words, estimate.gaps].into_iter().flatten().flatten();
        let classes =
            spans.map(|span| span.verdict).chain(estimate.critical).map(|verdict| verdict.probability);
        values.extend(
            [estimate.score, estimate.std, estimate.hter].into_iter().flatten().chain(classes).map(f64::from),
        );
    }
    values
}

pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!(
            (actual - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{actual} is not {expected}"
        );
    }
}

#[test]
fn scores_match_the_cpu() {
    install_simulator();
    let expected = score_fixture(MODEL, DeviceChoice::Cpu, F32);
    for architecture in [70, 75, 80, 90] {
        let gpu = create_gpu(architecture);
        for precision in gpu.open(&Cache::from_env()).unwrap().device.inference_precisions() {
            let tolerance = match precision {
                F32 => 1e-4,
                F16 => 1e-2,
                Bf16 | Int8 => 8e-2,
            };
            assert_close(&score_fixture(MODEL, gpu, precision), &expected, tolerance);
        }
    }
}

/// Trains with dropout on. Returns each step's loss and gradient norm, then the saved model's scores.
fn train_and_score(recipe: &Recipe, device: DeviceChoice, precision: Precision) -> Vec<f64> {
    let mut recipe = recipe.clone();
    (recipe.execution.device, recipe.execution.precision) = (device.to_string(), precision.to_string());
    let (directory, metrics) = (tempfile::tempdir().unwrap(), Mutex::new(Vec::new()));
    let out = directory.path().join("run");
    let on_event = |event: Event| match event {
        Event::Logged(LogRecord::Step { loss, gradient_norm, .. }) => {
            metrics.lock().unwrap().extend([*loss, *gradient_norm])
        }
        Event::Logged(LogRecord::Dev { sets, .. }) => {
            metrics.lock().unwrap().push(sets[0].metrics[&Metric::Rmse].unwrap())
        }
        _ => {}
    };
    run_training(&recipe, &out, StartMode::Fresh, &AtomicBool::new(false), &on_event).unwrap();
    let mut metrics = metrics.into_inner().unwrap();
    if !matches!(recipe.model.task[..], [Task::Mlm | Task::Expert]) {
        let options = Options { device, precision: Some(precision), ..Options::default() };
        let pairs =
            [("Podul este închis.", "The bridge is open."), ("Da", ""), ("Trenul a plecat", "It left")];
        metrics.extend(score_to_values(out.to_str().unwrap(), &options, &pairs));
    }
    metrics
}

fn create_recipe() -> Recipe {
    install_simulator();
    let mut recipe = Recipe::default();
    recipe.inputs.encoder = MODEL.into();
    (recipe.inputs.train, recipe.inputs.dev) = (vec![TRAIN.into()], vec![TRAIN.into()]);
    (recipe.duration.max_steps, recipe.duration.eval_every) = (4.try_into().ok(), 2.try_into().ok());
    (recipe.optimizer.learning_rate, recipe.optimizer.weight_decay) = (Some(1e-3), 0.01);
    // Or Adam would amplify the rounding noise in gradients that are exactly zero.
    recipe.optimizer.epsilon = 1e-4;
    recipe
}

#[test]
fn training_matches_the_cpu() {
    let expected = train_and_score(&create_recipe(), DeviceChoice::Cpu, F32);
    // f16 trains with a loss scale.
    for (architecture, precision, tolerance) in [(80, F32, 2e-4), (70, F16, 2e-2), (80, Bf16, 0.15)] {
        assert_close(
            &train_and_score(&create_recipe(), create_gpu(architecture), precision),
            &expected,
            tolerance,
        );
    }
}

#[test]
fn lora_training_matches_the_cpu() {
    let mut recipe = create_recipe();
    recipe.model.lora_rank = 4;
    recipe.model.freeze_layers = 1;
    recipe.execution.recompute = Some(true);
    assert_close(
        &train_and_score(&recipe, create_gpu(70), F16),
        &train_and_score(&recipe, DeviceChoice::Cpu, F32),
        2e-2,
    );
}

#[test]
fn dropout_passes_match_the_cpu() {
    install_simulator();
    let monte_carlo = Some(MonteCarlo { passes: 3.try_into().unwrap(), last_layers: 2.try_into().ok() });
    let [actual, expected] = [create_gpu(70), DeviceChoice::Cpu].map(|device| {
        let options = Options { device, precision: Some(F32), monte_carlo, ..Options::default() };
        score_to_values(MODEL, &options, &[("Da.", "Yes."), ("Nu știu.", "I do not know.")])
    });
    assert_close(&actual, &expected, 1e-4);
}

#[test]
fn every_head_and_mbart_match_the_cpu() {
    let fixture = |name: &str| Path::new(MODEL).with_file_name(name);
    let mbart_directory = tempfile::tempdir().unwrap();
    for file in
        ["tiny-mbart/config.json", "tiny-mbart/model.safetensors", "tiny-xlmr/tokenizer.json"].map(fixture)
    {
        std::fs::copy(&file, mbart_directory.path().join(file.file_name().unwrap())).unwrap();
    }
    let mut critical = create_recipe();
    critical.model.task = vec![Task::Critical];
    critical.inputs.train = vec![fixture("heads/critical.tsv")];
    critical.inputs.dev = Vec::new();
    critical.model.estimator_size = 8;
    critical.duration.max_steps = 2.try_into().ok();
    let mut all = critical.clone();
    all.model.task = vec![Task::Da, Task::PostEdit, Task::Critical];
    all.inputs.train = ["train.tsv", "heads/edits", "heads/critical.tsv"].map(fixture).into();
    all.model.multitask = true;
    all.model.estimator = CriticalHeadKind::Rcnn;
    let mut mlm = critical.clone();
    mlm.model.task = vec![Task::Mlm];
    mlm.inputs.train = vec![fixture("heads/edits")];
    let mut mbart = critical.clone();
    mbart.inputs.encoder = mbart_directory.path().to_str().unwrap().into();
    let mut text_cnn = critical;
    text_cnn.model.estimator = CriticalHeadKind::TextCnn;
    for recipe in [all, mlm, mbart, text_cnn] {
        assert_close(
            &train_and_score(&recipe, create_gpu(70), F16),
            &train_and_score(&recipe, DeviceChoice::Cpu, F32),
            3e-2,
        );
    }
}

#[test]
fn qe_brain_matches_the_cpu() {
    let fixture = |name: &str| Path::new(MODEL).with_file_name(name);
    let mut expert = create_recipe();
    expert.model.task = vec![Task::Expert];
    expert.inputs.encoder = fixture("brain").to_str().unwrap().into();
    expert.inputs.corpus_src = vec![fixture("heads/edits.src")];
    expert.inputs.corpus_tgt = vec![fixture("heads/edits.pe")];
    expert.inputs.train = Vec::new();
    expert.inputs.dev = Vec::new();
    expert.duration.max_steps = 2.try_into().ok();
    let mut estimator = expert.clone();
    estimator.model.task = vec![Task::PostEdit];
    estimator.inputs.train = vec![fixture("heads/edits")];
    estimator.model.estimator_size = 8;
    for (recipe, precision, tolerance) in
        [(&expert, F16, 3e-2), (&expert, F32, 2e-4), (&estimator, F32, 2e-4)]
    {
        assert_close(
            &train_and_score(recipe, create_gpu(70), precision),
            &train_and_score(recipe, DeviceChoice::Cpu, F32),
            tolerance,
        );
    }
}

#[test]
fn data_parallel_scores_match_one_gpu() {
    install_simulator();
    let all: DeviceChoice = "cuda:2,0,1".parse().unwrap();
    assert_close(&score_fixture(MODEL, all, F16), &score_fixture(MODEL, create_gpu(70), F16), 1e-2);
    let data_parallel = all.open(&Cache::from_env()).unwrap().device;
    assert!(
        data_parallel.name().matches("cuda:").count() == 3
            && data_parallel.inference_precisions() == [F16, F32]
    );
    let error =
        "cuda:0,3".parse::<DeviceChoice>().unwrap().open(&Cache::from_env()).err().unwrap().to_string();
    assert!(error.contains("cuda:3") && error.contains("sm_61"), "{error}");
    assert!(["cuda:0,0", "cuda:0,", "cuda:0,64"].iter().all(|text| text.parse::<DeviceChoice>().is_err()));
}

pub fn get_large_config() -> ModelConfig {
    let tiny = ModelMetadata::read_file(&Path::new(MODEL).join(CONFIG_FILE)).unwrap().config;
    let transformer = TransformerSpec {
        vocab_size: 250_002,
        hidden_size: 1024,
        num_hidden_layers: 24,
        num_attention_heads: 16,
        intermediate_size: 4096,
        max_position_embeddings: 514,
        ..tiny.transformer
    };
    ModelConfig { transformer, ..tiny }
}

#[test]
fn large_moves_little_memory_outside_its_gemms() {
    const TOKEN_COUNT: usize = 64 * 50;
    let model = Model::new(&get_large_config(), Heads::SCORE, 0);
    let program = model.graph.compile_inference(&[model.outputs[0].1]);
    let batch = model.inputs.collate_batch(&[(0, &Sequence::from_ids(vec![5; 50])); 64]);
    for (precision, max_kilobytes) in [(F16, 22.0), (Int8, 36.0)] {
        let get_bytes = |cost: &OpCost| match cost.key.gemm_dims {
            None => cost.bytes,
            // What a GEMM itself reads and writes. The rest is the kernel that quantizes its result.
            Some([k, n]) => {
                let (m, operand_bytes) =
                    (cost.flops as usize / (2 * k * n), if cost.key.precision == Some(Int8) { 1 } else { 2 });
                (cost.bytes - ((m + n) * k * operand_bytes + 2 * m * n) as f64).max(0.0)
            }
        };
        let bytes: f64 = Cuda::estimate_costs(&program, &batch, precision).iter().map(get_bytes).sum();
        let kilobytes = bytes / 1024.0 / (24 * TOKEN_COUNT) as f64;
        println!("{precision}: {kilobytes:.1} KB per token and layer");
        // Attention and two layer norms need 20 KB.
        assert!((19.0..=max_kilobytes).contains(&kilobytes), "{precision}: {kilobytes}");
    }
}

/// With the full embedding table, which the trainer prunes to the rows in use.
#[test]
fn large_training_fits_a_v100_at_batch_16() {
    // Of 16 GiB, one is left for the driver and the code of cuBLAS.
    const MAX_BYTES: u64 = 15 << 30;
    let config = get_large_config();
    let Model { mut graph, params, inputs, outputs, .. } = Model::new(&config, Heads::SCORE, 0);
    let score = outputs[0].1;
    let target = graph.declare_input(graph.get_row_dim(score), 1);
    let (loss, trainable) = (graph.apply_squared_error(score, target, target), vec![true; params.len()]);
    let volta = crate::open_gpu(70);
    for (tokens, recompute) in [(128, false), (512, true)] {
        let sequence = Sequence::from_ids(vec![5; tokens]);
        let mut batch = inputs.collate_batch(&[(0, &sequence); 16]);
        batch.set_input(target, vec![0.0; 16]);
        let program = graph.compile_training(
            &[loss],
            &TrainingOptions { trainable: &trainable, activation_checkpointing: recompute },
        );
        let bytes = volta.estimate_training_bytes(&program, &batch, &trainable, F16);
        println!(
            "{tokens} tokens a pair, recompute {recompute}: {:.1} GiB",
            bytes as f64 / f64::from(1 << 30)
        );
        assert!((18 * 559_000_000..MAX_BYTES).contains(&bytes), "{bytes}");
    }
}

#[test]
fn out_of_memory_halves_the_batch() {
    let texts: Vec<String> = (0..200).map(|index| format!("Da {index}")).collect();
    let pairs: Vec<(&str, &str)> = texts.iter().map(|text| (text.as_str(), "Yes")).collect();
    let gpu = SimulatedGpu::new(70);
    let options =
        Options { device: DeviceChoice::Cuda(gpu.ordinal()), precision: Some(F32), ..Options::default() };
    let open = || Scorer::open(MODEL, &options, &|_| ()).unwrap();
    let score = |scorer: &Scorer, pairs: &[_]| {
        scorer
            .score(pairs)
            .map(|estimates| estimates.iter().map(|estimate| estimate.main()).collect::<Vec<_>>())
    };
    let (expected, scorer) = (score(&open(), &pairs).unwrap(), open());
    let loaded_bytes = gpu.allocated_bytes();

    gpu.set_memory_limit(loaded_bytes);
    let error = score(&scorer, &pairs[..1]).unwrap_err().to_string();
    assert!(error.contains("out of memory"), "{error}");
    // A batch of 128 tokens needs 80 KB.
    gpu.set_memory_limit(loaded_bytes + 30_000);
    assert_eq!(score(&scorer, &pairs).unwrap(), expected);
}

#[test]
fn comet_layer_mix_keeps_no_hidden_states() {
    let comet = CometConfig {
        class: CometClass::Referenceless,
        layer_weights: vec![0.04; 25],
        layer_norm: true,
        pool: CometPooling::Avg,
        hidden_sizes: vec![8],
        activation: CometActivation::Tanh,
        final_activation: None,
        dropout: 0.1,
        tagger: None,
        has_context: false,
    };
    let gpu = crate::open_gpu(70);
    let [with_mix, without] =
        [get_large_config().with_comet(comet).unwrap(), get_large_config()].map(|config| {
            let model = Model::new(&config, Heads::SCORE, 0);
            let program = model.graph.compile_inference(&[model.outputs[0].1]);
            let [large, small] = [64, 1].map(|count| {
                let batch = model.inputs.collate_batch(&vec![(0, &Sequence::from_ids(vec![5; 500])); count]);
                gpu.estimate_training_bytes(&program, &batch, &vec![false; model.params.len()], F16)
            });
            large - small
        });
    assert!(with_mix < without + without / 2, "{with_mix} against {without}");
}
