//! CUDA graph capture and launch, over changing batches on two streams.

use std::sync::LazyLock;

use mtqe_cuda_sim::SimulatedGpu;
use mtqe_kernels::Precision::F16;
use mtqe_kernels::cuda::Cuda;
use mtqe_kernels::{
    AdamStepArgs, AttentionConfig, AttentionMask, Batch, Device, Graph, LinearConfig, Outputs,
    PackedSequences, ParamBuffer, ParamGroupOptions, Pooling, Profile, Program, Tensor, TrainingOptions,
};

use crate::{AMPERE, compute_cu_seqlens, create_matrix, load_f16, open_cached, open_gpu};

const ADAM: AdamStepArgs =
    AdamStepArgs { step: 1, beta1: 0.9, beta2: 0.99, epsilon: 1e-8, loss_scale: 1.0, clip_norm: 1.0 };
const PARAM_OPTIONS: [ParamGroupOptions; 5] =
    [ParamGroupOptions { learning_rate: 1e-3, weight_decay: 0.0 }; 5];

/// A layer with dropout and a loss, and batches for it with the given sentence lengths.
fn build_layer(lengths: &[&[u32]]) -> (Graph, Vec<Tensor>, mtqe_kernels::Value, Vec<Batch>) {
    const WIDTH: usize = 16;
    let mut graph = Graph::default();
    let [sentences, tokens] = [(); 2].map(|()| graph.declare_dim());
    let (ids, rng_counters) = (graph.declare_ids(tokens, 10), graph.declare_rng_counters(tokens));
    let (cu_seqlens, first_rows) =
        (graph.declare_cu_seqlens(sentences, tokens), graph.declare_row_indices(sentences, tokens));
    let shapes = [(10, WIDTH), (3 * WIDTH, WIDTH), (1, 3 * WIDTH), (1, WIDTH), (1, WIDTH)];
    let [table, weight, bias, norm_weight, norm_bias] =
        shapes.map(|(rows, cols)| graph.declare_param(rows, cols));
    let weights = shapes.map(|(rows, cols)| create_matrix(rows, cols));
    let dropouts = [(); 2].map(|()| graph.declare_dropout(0.1, rng_counters));
    let x = graph.apply_embedding(&[(table, ids)]);
    let qkv =
        PackedSequences { value: graph.apply_linear(x, LinearConfig::new(weight, Some(bias))), cu_seqlens };
    let attended = graph.apply_attention(qkv, qkv, 2, dropouts[0]);
    let x = graph.apply_layer_norm(attended, dropouts[1], Some(x), [norm_weight, norm_bias], 1e-5);
    let (first, target) = (graph.gather_rows(x, first_rows), graph.declare_input(sentences, WIDTH));
    let loss = graph.apply_squared_error(first, target, target);

    let batches = lengths.iter().zip(0..).map(|(lengths, batch_index)| {
        let mut batch = Batch::default();
        (batch.seed, batch.rng_step) = (batch_index, batch_index + 1);
        let starts = compute_cu_seqlens(lengths);
        let total = starts[lengths.len()];
        batch.set_row_count(sentences, lengths.len());
        batch.set_row_count(tokens, total as usize);
        batch.set_indices(ids, (0..total).map(|row| (row * row + batch_index) % 10).collect());
        batch.set_indices(rng_counters, (0..total).flat_map(|row| [batch_index, row]).collect());
        batch.set_indices(first_rows, starts[..lengths.len()].to_vec());
        batch.set_indices(cu_seqlens, starts);
        batch.set_input(target, vec![1.0 + batch_index as f32; lengths.len() * WIDTH]);
        batch
    });
    (graph, weights.into(), loss, batches.collect())
}

fn collect_bits(outputs: &Outputs) -> Vec<u32> {
    assert!(outputs.iter().flatten().all(|x| x.is_finite()));
    outputs.iter().flatten().map(|x| x.to_bits()).collect()
}

/// Under a profile, a batch is neither padded nor captured.
fn run_unpadded(program: &Program, weights: &[Tensor], batch: &Batch) -> Vec<u32> {
    static PROFILED: LazyLock<Cuda> = LazyLock::new(|| open_gpu(80));
    PROFILED.set_profile(Some(&Profile::default()));
    collect_bits(&load_f16(&*PROFILED, program, weights).run_batches(std::slice::from_ref(batch)).unwrap()[0])
}

#[test]
fn captured_graphs_match_direct_launches_as_batches_change() {
    // The first four share a shape bucket. Then a longer sentence at the same row count, and a batch that is too
    // large to capture and moves the arena.
    let similar: [&[u32]; 4] = [&[30, 20, 25], &[20, 20, 20, 10], &[32, 32, 16], &[1, 31, 30, 3]];
    let lengths = [&similar[..], &similar, &[&[70, 2, 2], &[60; 20]], &similar, &similar].concat();
    let (graph, weights, loss, batches) = build_layer(&lengths);
    let program = graph.compile_with_dropout(&[loss]);
    let expected: Vec<_> = batches.iter().map(|batch| run_unpadded(&program, &weights, batch)).collect();

    let gpu = SimulatedGpu::new(80);
    let session = load_f16(&open_cached(&gpu), &program, &weights);
    let before = gpu.graph_launch_count();
    assert_eq!(session.run_batches(&batches).unwrap().iter().map(collect_bits).collect::<Vec<_>>(), expected);
    assert!(gpu.graph_launch_count() - before >= 12);
    std::thread::scope(|scope| {
        for (batch, expected) in batches.iter().zip(&expected).take(3) {
            let run = || session.run_batches(std::slice::from_ref(batch)).unwrap();
            scope.spawn(move || assert_eq!(&collect_bits(&run()[0]), expected));
        }
    });
}

/// Sentences, tokens and words are each padded, with rows that hold NaN or an earlier batch's values.
#[test]
fn bucket_padding_does_not_affect_real_rows() {
    let mut graph = Graph::default();
    let [sentences, tokens, words] = [(); 3].map(|()| graph.declare_dim());
    let (token_offsets, word_offsets) =
        (graph.declare_cu_seqlens(sentences, tokens), graph.declare_cu_seqlens(sentences, words));
    let (first_rows, classes) = (graph.declare_row_indices(words, tokens), graph.declare_ids(sentences, 2));
    let (recurrent, weights) = (graph.declare_param(24, 6), [create_matrix(24, 6)]);
    let (x, weight) = (graph.declare_input(tokens, 24), graph.declare_input(sentences, 1));
    let qkv = PackedSequences { value: x, cu_seqlens: token_offsets };
    let config = AttentionConfig { mask: AttentionMask::AntiCausal, ..AttentionConfig::new(1) };
    let attended = graph.apply_configured_attention(qkv, qkv, config);
    let gathered = graph.gather_rows(attended, first_rows);
    let by_word = |value| PackedSequences { value, cu_seqlens: word_offsets };
    let windows = graph.unfold_windows(by_word(gathered), 3);
    let states = graph.apply_lstm(by_word(windows), recurrent, true);
    let pooled =
        [graph.pool_sequences(by_word(states), Pooling::Max), graph.pool_sequences(qkv, Pooling::Mean)];
    let narrow = graph.apply_cross_entropy(pooled[0], classes, weight, weight);
    let logits = graph.concat_columns(&[pooled[0], pooled[1], pooled[0]]);
    let wide = graph.apply_cross_entropy(logits, classes, weight, weight);
    let program = graph.compile_inference(&[states, narrow, wide]);

    // All but the last share a shape bucket. Every other token starts a word.
    let lengths: [&[u32]; 4] = [&[12, 2, 8, 8], &[2, 14, 4], &[6, 6, 10], &[18]];
    let batches = lengths.repeat(3).into_iter().map(|lengths| {
        let (mut batch, starts) = (Batch::default(), compute_cu_seqlens(lengths));
        let total = starts[lengths.len()] as usize;
        for (dim, rows) in [(sentences, lengths.len()), (tokens, total), (words, total / 2)] {
            batch.set_row_count(dim, rows);
        }
        batch.set_indices(word_offsets, starts.iter().map(|start| start / 2).collect());
        batch.set_indices(token_offsets, starts);
        batch.set_indices(first_rows, (0..total as u32).step_by(2).collect());
        batch.set_indices(classes, vec![1; lengths.len()]);
        batch.set_input(x, create_matrix(total, 24).to_vec());
        batch.set_input(weight, vec![0.5; lengths.len()]);
        batch
    });
    let gpu = SimulatedGpu::new(80);
    let session = load_f16(&open_cached(&gpu), &program, &weights);
    let before = gpu.graph_launch_count();
    for batch in batches {
        let expected = run_unpadded(&program, &weights, &batch);
        assert_eq!(collect_bits(&session.run_batches(&[batch]).unwrap()[0]), expected);
    }
    assert!(gpu.graph_launch_count() - before >= 8);
}

#[test]
fn invalidated_capture_loses_no_batch_and_is_repeated() {
    let (graph, weights, loss, batches) = build_layer(&[&[5, 9]]);
    let gpu = SimulatedGpu::new(80);
    let session = load_f16(&open_cached(&gpu), &graph.compile_inference(&[loss]), &weights);
    let run = || (collect_bits(&session.run_batches(&batches).unwrap()[0]), gpu.graph_launch_count());
    let (expected, launches) = run();
    gpu.invalidate_next_capture();
    assert_eq!(run(), (expected.clone(), launches));
    assert_eq!(run(), (expected, launches + 1));
}

/// The simulator runs threads and blocks in another order each time.
#[test]
fn gradients_are_bitwise_deterministic() {
    let (graph, weights, loss, batches) = build_layer(&[&[70, 9, 33]]);
    let program = graph.compile_training(
        &[loss],
        &TrainingOptions { trainable: &[true; 5], activation_checkpointing: false },
    );
    let mut names = Graph::default();
    let params = [(); 5].map(|()| names.declare_param(1, 1));
    let [first, second] = [(); 2].map(|()| {
        let mut session = AMPERE.create_training_session(&weights, &[true; 5], F16).unwrap();
        let mut outputs = session.run_program(&program, &batches[0]).unwrap();
        outputs.extend(params.map(|param| session.read_buffer(param, ParamBuffer::Gradient).unwrap()));
        let norm = session.take_step(&[], &ADAM, &PARAM_OPTIONS).unwrap().gradient_norm;
        assert!(norm > 0.0);
        (collect_bits(&outputs), norm.to_bits())
    });
    assert_eq!(first, second);
}

#[test]
fn training_session_stays_within_its_estimate_and_frees_memory() {
    let (graph, weights, loss, batches) = build_layer(&[&[8; 2000]]);
    let trainable = [false, true, true, true, true];
    let program = graph.compile_training(
        &[loss],
        &TrainingOptions { trainable: &trainable, activation_checkpointing: false },
    );
    let gpu = SimulatedGpu::new(80);
    let cuda = open_cached(&gpu);
    let planned = cuda.estimate_training_bytes(&program, &batches[0], &trainable, F16) as usize;
    let mut session = cuda.create_training_session(&weights, &trainable, F16).unwrap();
    session.run_program(&program, &batches[0]).unwrap();
    // The plan allows 5 MiB for weights in transit, which weights this small do not need.
    assert!(
        (planned - (5 << 20)..=planned).contains(&gpu.allocated_bytes()),
        "{} of {planned}",
        gpu.allocated_bytes()
    );
    drop(session);
    assert_eq!(gpu.allocated_bytes(), 0);
}

#[test]
fn optimizer_step_synchronizes_once() {
    let (graph, weights, loss, batches) = build_layer(&[&[7, 9], &[12], &[3, 3]]);
    let program = graph.compile_training(
        &[loss],
        &TrainingOptions { trainable: &[true; 5], activation_checkpointing: false },
    );
    let gpu = SimulatedGpu::new(80);
    let mut session = open_cached(&gpu).create_training_session(&weights, &[true; 5], F16).unwrap();
    let micro_batches: Vec<_> = batches.iter().map(|batch| (&program, batch)).collect();
    let separate: Vec<_> =
        batches.iter().map(|batch| session.run_program(&program, batch).unwrap()).collect();
    // The first step grows the buffers.
    assert_eq!(session.take_step(&micro_batches, &ADAM, &PARAM_OPTIONS).unwrap().outputs, separate);
    let before = gpu.synchronization_count();
    assert_ne!(session.take_step(&micro_batches, &ADAM, &PARAM_OPTIONS).unwrap().outputs, separate);
    assert_eq!(gpu.synchronization_count() - before, 1);
}
