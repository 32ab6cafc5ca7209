//! How the CPU splits work between threads, and that the split changes no bit.

use std::sync::Mutex;

use mtqe_kernels::cpu::{Cpu, Isa};
use mtqe_kernels::{
    Activation, Batch, Device, Graph, LinearConfig, PackedSequences, Param, ParamBuffer, Precision, Profile,
    Program, Tensor, TrainingOptions, Value,
};

const VOCABULARY_SIZE: usize = 100;

/// An embedding, the GEMMs and the attention of one transformer layer, and a loss.
struct LayerFixture {
    graph: Graph,
    batch: Batch,
    params: Vec<Param>,
    weights: Vec<Tensor>,
    loss: Value,
}

impl LayerFixture {
    fn new(width: usize, sequence_count: usize, sequence_len: usize) -> Self {
        let (mut graph, mut batch, mut rng) =
            (Graph::default(), Batch::default(), fastrand::Rng::with_seed(0));
        let [sequences, tokens] = [(); 2].map(|()| graph.declare_dim());
        let (ids, cu_seqlens) =
            (graph.declare_ids(tokens, VOCABULARY_SIZE), graph.declare_cu_seqlens(sequences, tokens));
        let shapes = [
            (VOCABULARY_SIZE, width),
            (3 * width, width),
            (width, width),
            (4 * width, width),
            (width, 4 * width),
        ];
        let params @ [table, qkv, output, up, down] =
            shapes.map(|(rows, cols)| graph.declare_param(rows, cols));
        let x = graph.apply_embedding(&[(table, ids)]);
        let qkv = PackedSequences { value: graph.apply_linear(x, LinearConfig::new(qkv, None)), cu_seqlens };
        let x = graph.apply_attention(qkv, qkv, width / 64, None);
        let x = graph.apply_linear(x, LinearConfig::new(output, None));
        let x = graph.apply_linear(
            x,
            LinearConfig { activation: Some(Activation::Gelu), ..LinearConfig::new(up, None) },
        );
        let x = graph.apply_linear(x, LinearConfig::new(down, None));
        let ones = graph.declare_input(tokens, width);
        let loss = graph.apply_squared_error(x, ones, ones);

        let token_count = sequence_count * sequence_len;
        batch.set_row_count(sequences, sequence_count);
        batch.set_row_count(tokens, token_count);
        batch.set_indices(ids, (0..token_count).map(|_| rng.u32(..VOCABULARY_SIZE as u32)).collect());
        batch.set_indices(cu_seqlens, (0..=token_count as u32).step_by(sequence_len).collect());
        batch.set_input(ones, vec![1.0; token_count * width]);
        let weights = shapes.map(|(rows, cols)| {
            Tensor::from_f32(rows, cols, (0..rows * cols).map(|_| 0.2 * rng.f32() - 0.1).collect())
        });
        Self { graph, batch, params: params.into(), weights: weights.into(), loss }
    }

    fn compile_inference(&self) -> Program {
        self.graph.compile_inference(&[self.loss])
    }
}

/// Returns the result of `work`, and the task count of each GEMM with weights that it ran.
fn run_with_threads<R: Send>(thread_count: usize, work: impl FnOnce(&Cpu) -> R + Send) -> (R, Vec<u64>) {
    let (cpu, profile) = (Cpu::new(Isa::from_env().unwrap()), Profile::default());
    cpu.set_profile(Some(&profile));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
    let result = pool.install(|| work(&cpu));
    let gemms = profile.take_entries().into_iter().filter(|entry| entry.cost.key.gemm_dims.is_some());
    (result, gemms.map(|entry| entry.cost.get_tasks_per_call().unwrap()).collect())
}

#[test]
fn base_training_step_has_a_task_per_thread_and_the_bits_of_one_thread() {
    let LayerFixture { graph, batch, params, weights, loss } = LayerFixture::new(768, 16, 22);
    let trainable = vec![true; weights.len()];
    let program = graph.compile_training(
        &[loss],
        &TrainingOptions { trainable: &trainable, activation_checkpointing: false },
    );
    for precision in [Precision::F32, Precision::Bf16] {
        let [(expected, _), (actual, task_counts)] = [1, 64].map(|thread_count| {
            run_with_threads(thread_count, |cpu| {
                let mut session = cpu.create_training_session(&weights, &trainable, precision).unwrap();
                let mut values = session.run_program(&program, &batch).unwrap();
                values.extend(
                    params.iter().map(|&param| session.read_buffer(param, ParamBuffer::Gradient).unwrap()),
                );
                values
            })
        });
        // The forward, input-gradient and weight-gradient GEMM of each linear layer.
        assert_eq!(task_counts.len(), 12);
        assert!(task_counts.iter().all(|&count| count >= 64), "{precision}: {task_counts:?}");
        assert!(actual == expected, "{precision}");
    }
}

#[test]
fn int8_packing_and_scoring_do_not_depend_on_thread_count() {
    // The widest GEMM has two Hessian blocks.
    let fixture = LayerFixture::new(320, 3, 47);
    let (program, LayerFixture { batch, weights, .. }) = (fixture.compile_inference(), &fixture);
    let [(expected, serial_counts), (actual, task_counts)] = [1, 16].map(|thread_count| {
        run_with_threads(thread_count, |cpu| {
            let packed = cpu.pack_weights(&program, weights, Precision::Int8, batch, &|_| ()).unwrap();
            let session =
                cpu.create_inference_session(&program, weights, Precision::Int8, packed.clone()).unwrap();
            (packed, session.run_batches(std::slice::from_ref(batch)).unwrap())
        })
    });
    assert!(actual == expected);
    assert_eq!(serial_counts[..4], [15, 5, 20, 5]);
    assert!(task_counts.iter().all(|&count| count >= 16), "{task_counts:?}");
}

#[test]
fn packing_reports_the_fraction_of_weight_elements_done() {
    let (fixture, cpu) = (LayerFixture::new(64, 1, 5), Cpu::new(Isa::from_env().unwrap()));
    for precision in cpu.inference_precisions() {
        let fractions = Mutex::new(Vec::new());
        let on_progress = |fraction| fractions.lock().unwrap().push(fraction);
        cpu.pack_weights(
            &fixture.compile_inference(),
            &fixture.weights,
            precision,
            &fixture.batch,
            &on_progress,
        )
        .unwrap();
        assert_eq!(
            fractions.into_inner().unwrap(),
            [3.0, 4.0, 8.0, 12.0].map(|done| done / 12.0),
            "{precision}"
        );
    }
}
