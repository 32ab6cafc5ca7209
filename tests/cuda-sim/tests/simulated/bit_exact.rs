//! Bit-exact properties, which a tolerance-based comparison cannot check. They apply to the CPU too.

use mtqe_kernels::Precision::F32;
use mtqe_kernels::cpu::{Cpu, Isa};
use mtqe_kernels::{
    AttentionConfig, AttentionMask, Batch, Device, DynamicDim, Graph, PackedSequences, Param, ParamBuffer,
    Pooling, Tensor, TrainingOptions, Value,
};

use crate::{AMPERE, compute_cu_seqlens, create_matrix};

fn run_on_each_device(test: impl Fn(&dyn Device)) {
    Isa::available().into_iter().for_each(|isa| test(&Cpu::new(isa)));
    test(&*AMPERE);
}

/// A graph whose input is a parameter, with its rows split into packed sequences.
struct Fixture {
    graph: Graph,
    batch: Batch,
    weights: Vec<Tensor>,
    source: Param,
    sentences: DynamicDim,
    tokens: DynamicDim,
    rows: PackedSequences,
}

impl Fixture {
    fn new(lengths: &[u32], matrix: Tensor) -> Self {
        let (mut graph, mut batch) = (Graph::default(), Batch::default());
        let [sentences, tokens] = [(); 2].map(|()| graph.declare_dim());
        let (ids, cu_seqlens) =
            (graph.declare_ids(tokens, matrix.rows()), graph.declare_cu_seqlens(sentences, tokens));
        let source = graph.declare_param(matrix.rows(), matrix.cols());
        let rows = PackedSequences { value: graph.apply_embedding(&[(source, ids)]), cu_seqlens };
        batch.set_row_count(sentences, lengths.len());
        batch.set_row_count(tokens, matrix.rows());
        batch.set_indices(ids, (0..matrix.rows() as u32).collect());
        batch.set_indices(cu_seqlens, compute_cu_seqlens(lengths));
        Self { graph, batch, weights: vec![matrix], source, sentences, tokens, rows }
    }

    fn create_input(&mut self, dim: DynamicDim, values: &[f32]) -> Value {
        let input = self.graph.declare_input(dim, values.len() / self.batch.get_row_count(dim));
        self.batch.set_input(input, values.to_vec());
        input
    }

    /// `out`, and the gradient of the first parameter if that is a loss.
    fn run_training(&self, device: &dyn Device, out: Value) -> [Vec<f32>; 2] {
        let trainable = vec![true; self.weights.len()];
        let program = self.graph.compile_training(
            &[out],
            &TrainingOptions { trainable: &trainable, activation_checkpointing: false },
        );
        let mut session = device.create_training_session(&self.weights, &trainable, F32).unwrap();
        let result = session.run_program(&program, &self.batch).unwrap().remove(0);
        [result, session.read_buffer(self.source, ParamBuffer::Gradient).unwrap()]
    }
}

#[test]
fn max_pool_routes_gradient_to_first_maximum() {
    let mut fixture = Fixture::new(&[3], Tensor::from_f32(3, 2, vec![1.0, -2.0, 3.0, -2.0, 3.0, -2.0]));
    let pooled = fixture.graph.pool_sequences(fixture.rows, Pooling::Max);
    let [target, weight] = [0.0, 0.5].map(|value| fixture.create_input(fixture.sentences, &[value; 2]));
    let loss = fixture.graph.apply_squared_error(pooled, target, weight);
    run_on_each_device(|device| {
        assert_eq!(fixture.run_training(device, loss)[1], [0.0, -2.0, 3.0, 0.0, 0.0, 0.0])
    });
}

#[test]
fn max_pool_propagates_nan() {
    let mut fixture = Fixture::new(&[3], Tensor::from_f32(3, 1, vec![1.0, f32::NAN, 3.0]));
    let pooled = fixture.graph.pool_sequences(fixture.rows, Pooling::Max);
    run_on_each_device(|device| assert!(fixture.run_training(device, pooled)[0][0].is_nan()));
}

#[test]
fn cross_entropy_handles_huge_logits_and_zero_weight_rows() {
    for cols in [2, 100] {
        let mut logits = vec![-1e4; 2 * cols];
        (logits[0], logits[cols]) = (1e4, f32::INFINITY);
        let mut fixture = Fixture::new(&[2], Tensor::from_f32(2, cols, logits));
        let (classes, weight) = (
            fixture.graph.declare_ids(fixture.tokens, cols),
            fixture.create_input(fixture.tokens, &[0.5, 0.0]),
        );
        fixture.batch.set_indices(classes, vec![1, 1]);
        let smoothing = fixture.create_input(fixture.tokens, &[0.0, 0.1]);
        let loss = fixture.graph.apply_cross_entropy(fixture.rows.value, classes, smoothing, weight);
        run_on_each_device(|device| {
            let [losses, gradient] = fixture.run_training(device, loss);
            assert_eq!(losses, [1e4, 0.0]);
            assert!((gradient[0] - 0.5).abs() < 1e-6 && gradient[1] == -0.5);
            assert_eq!(gradient[cols..], vec![0.0; cols]);
        });
    }
}

#[test]
fn attention_output_is_independent_of_masked_keys() {
    const ROWS: usize = 100;
    const CHANGED: usize = 50;
    for (mask, unaffected_rows) in
        [(AttentionMask::Causal, 0..CHANGED), (AttentionMask::AntiCausal, CHANGED + 1..ROWS)]
    {
        run_on_each_device(|device| {
            let [plain, changed] = [1.0, 1e30].map(|factor| {
                let mut matrix = create_matrix(ROWS, 24).to_vec();
                matrix[CHANGED * 24..][8..24].iter_mut().for_each(|value| *value *= factor);
                let mut fixture = Fixture::new(&[ROWS as u32], Tensor::from_f32(ROWS, 24, matrix));
                let config = AttentionConfig { mask, ..AttentionConfig::new(1) };
                let out = fixture.graph.apply_configured_attention(fixture.rows, fixture.rows, config);
                let [result, _] = fixture.run_training(device, out);
                result
            });
            assert_ne!(plain, changed);
            assert_eq!(
                plain[8 * unaffected_rows.start..8 * unaffected_rows.end],
                changed[8 * unaffected_rows.start..8 * unaffected_rows.end]
            );
        });
    }
}

#[test]
fn lstm_output_is_independent_of_other_sequences() {
    const UNITS: usize = 19;
    let gates = create_matrix(60, 4 * UNITS).to_vec();
    run_on_each_device(|device| {
        let [alone, together] = [&[5][..], &[5, 9, 1, 7, 5, 2, 11, 3, 8, 9]].map(|lengths| {
            let rows = lengths.iter().sum::<u32>() as usize;
            let mut fixture =
                Fixture::new(lengths, Tensor::from_f32(rows, 4 * UNITS, gates[..rows * 4 * UNITS].to_vec()));
            fixture.weights.push(create_matrix(4 * UNITS, UNITS));
            let recurrent = fixture.graph.declare_param(4 * UNITS, UNITS);
            let states = fixture.graph.apply_lstm(fixture.rows, recurrent, true);
            let ones = fixture.create_input(fixture.tokens, &vec![1.0; rows * UNITS]);
            let loss = fixture.graph.apply_squared_error(states, ones, ones);
            fixture.run_training(device, loss)
        });
        for (alone, together) in alone.iter().zip(together) {
            assert_eq!(*alone, together[..alone.len()]);
        }
    });
}
