//! The CPU's integer GEMMs, on inputs that the random cases do not cover.

use mtqe_kernels::conformance::{CaseSize, OpCase};
use mtqe_kernels::cpu::{Cpu, Isa};
use mtqe_kernels::{Batch, Device, DynamicDim, Graph, LinearConfig, Precision, Program, Tensor, Value};

const WIDTH: usize = 256;

type Row = [f32; WIDTH];

struct GemmFixture {
    program: Program,
    weights: Vec<Row>,
    axis: DynamicDim,
    x: Value,
}

impl GemmFixture {
    fn new(weights: Vec<Row>, allow_int7: bool) -> Self {
        let mut graph = Graph::default();
        let (axis, weight) = (graph.declare_dim(), graph.declare_param(weights.len(), WIDTH));
        let x = graph.declare_input(axis, WIDTH);
        let out = graph.apply_linear(x, LinearConfig { allow_int7, ..LinearConfig::new(weight, None) });
        Self { program: graph.compile_inference(&[out]), weights, axis, x }
    }

    fn create_batch(&self, rows: &[Row]) -> Batch {
        let mut batch = Batch::default();
        batch.set_row_count(self.axis, rows.len());
        batch.set_input(self.x, rows.concat());
        batch
    }

    fn create_tensors(&self) -> [Tensor; 1] {
        [Tensor::from_f32(self.weights.len(), WIDTH, self.weights.concat())]
    }

    fn run_int8_inference(&self, isa: Isa, calibration: &[Row], rows: &[Row]) -> Vec<f32> {
        let (cpu, weights) = (Cpu::new(isa), self.create_tensors());
        let packed = cpu
            .pack_weights(&self.program, &weights, Precision::Int8, &self.create_batch(calibration), &|_| ())
            .unwrap();
        let session = cpu.create_inference_session(&self.program, &weights, Precision::Int8, packed).unwrap();
        session.run_batches(&[self.create_batch(rows)]).unwrap().remove(0).remove(0)
    }

    fn run_bf16_training(&self, isa: Isa, rows: &[Row]) -> Vec<f32> {
        let mut session =
            Cpu::new(isa).create_training_session(&self.create_tensors(), &[true], Precision::Bf16).unwrap();
        session.run_program(&self.program, &self.create_batch(rows)).unwrap().remove(0)
    }

    /// The error of each output, relative to the norms of its two operand rows.
    fn compute_errors(&self, rows: &[Row], actual: &[f32]) -> Vec<f64> {
        let dot = |a: &Row, b: &Row| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
        let operands = rows.iter().flat_map(|row| self.weights.iter().map(move |weights| (row, weights)));
        let error = |((a, b), &actual)| {
            (f64::from(actual) - dot(a, b)).abs() / (dot(a, a) * dot(b, b)).sqrt().max(1e-30)
        };
        operands.zip(actual).map(error).collect()
    }
}

fn random_rows(rng: &mut fastrand::Rng, count: usize) -> Vec<Row> {
    (0..count).map(|_| std::array::from_fn(|_| rng.f32() - 0.5)).collect()
}

#[test]
fn gptq_reduces_error_on_calibration_distribution() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let (fixture, directions) = (GemmFixture::new(random_rows(rng, 64), false), random_rows(rng, 16));
    let [typical, rows] = [(); 2].map(|()| {
        let combine_directions = |coefficients: Row| {
            std::array::from_fn(|channel| {
                directions.iter().zip(coefficients).map(|(d, coefficient)| d[channel] * coefficient).sum()
            })
        };
        random_rows(rng, 200).into_iter().map(combine_directions).collect::<Vec<Row>>()
    });
    let unrelated = random_rows(rng, 2000);
    for isa in Isa::available() {
        let [matched_error, unrelated_error] = [&typical, &unrelated].map(|calibration| {
            let errors = fixture.compute_errors(&rows, &fixture.run_int8_inference(isa, calibration, &rows));
            errors.iter().map(|error| error * error).sum::<f64>()
        });
        assert!(matched_error < 0.7 * unrelated_error, "{isa:?}: {matched_error} against {unrelated_error}");
    }
}

/// A decoder has one calibration row per sequence. After ReLU, most of its channels are zero in all of them.
#[test]
fn few_sparse_or_equal_calibration_rows_generalize() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let fixture = GemmFixture::new(random_rows(rng, 64), false);
    let [sparse, rows] = [49, 200].map(|count| {
        let sample_row = |_| std::array::from_fn(|_| if rng.f32() < 0.01 { rng.f32() } else { 0.0 });
        (0..count).map(sample_row).filter(|row: &Row| row.iter().any(|&x| x > 0.1)).collect::<Vec<Row>>()
    });
    for calibration in [&sparse, &vec![sparse[0]; 49], &vec![sparse[0]]] {
        for isa in Isa::available() {
            let errors = fixture.compute_errors(&rows, &fixture.run_int8_inference(isa, calibration, &rows));
            let rms = (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt();
            assert!(rms < 0.004, "{isa:?}, {} rows: {rms}", calibration.len());
        }
    }
}

/// The Hadamard transform maps a one-hot row to equal magnitudes, so every byte of both operands is at a limit of its
/// range.
#[test]
fn int8_gemm_does_not_overflow_on_extreme_values() {
    let one_hot =
        |channel: usize, value: f32| std::array::from_fn(|index| if index == channel { value } else { 0.0 });
    let rows: Vec<Row> =
        (0..WIDTH).flat_map(|channel| [1.0, -1.0].map(|value| one_hot(channel, value))).collect();
    for allow_int7 in [false, true] {
        let fixture = GemmFixture::new(rows.clone(), allow_int7);
        for isa in Isa::available() {
            let errors = fixture.compute_errors(&rows, &fixture.run_int8_inference(isa, &rows, &rows));
            assert!(errors.iter().all(|&error| error < 0.02), "{isa:?}, coarse: {allow_int7}");
        }
    }
}

#[test]
fn training_gemm_handles_any_magnitude_and_propagates_nan() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let mut rows = random_rows(rng, 64);
    (rows[0], rows[1], rows[2], rows[3][7]) = ([0.0; WIDTH], [1.0; WIDTH], [-1.0; WIDTH], 1e4);
    (rows[4], rows[5]) = (rows[4].map(|x| x * 1e-14), rows[5].map(|x| x * 1e14));
    // The weights equal the inputs, so the diagonal has the largest possible sums.
    let fixture = GemmFixture::new(rows.clone(), false);
    let mut nan_row = rows[6];
    nan_row[100] = f32::NAN;
    for isa in Isa::available() {
        let errors = fixture.compute_errors(&rows, &fixture.run_bf16_training(isa, &rows));
        assert!(errors.iter().all(|&error| error < 0.01), "{isa:?}");
        assert!(fixture.run_bf16_training(isa, &[nan_row]).iter().all(|sum| sum.is_nan()), "{isa:?}");
    }
}

#[test]
fn wide_gemm_gradients_beyond_kc_match_reference() {
    let large_k = CaseSize {
        lengths: vec![5],
        in_features: 2100,
        out_features: 70,
        head_count: 1,
        head_size: 8,
        seed: 0,
    };
    let large_m = CaseSize { lengths: vec![2100], in_features: 70, ..large_k.clone() };
    // Int16 splits K in the forward GEMM, the input gradient and the weight gradient, in that order.
    let split_k = [
        CaseSize { in_features: 4200, ..large_k.clone() },
        CaseSize { in_features: 70, out_features: 4200, ..large_k.clone() },
        CaseSize { lengths: vec![4200], ..large_m.clone() },
    ];
    let (case, cpu) = (OpCase::find_by_name("linear").unwrap(), Cpu::new(Isa::from_env().unwrap()));
    for size in [large_k, large_m].into_iter().chain(split_k) {
        let report = case.check_gradients(&cpu, Precision::Bf16, &size).unwrap();
        assert!(report.is_within_tolerance(), "{report:?} at {size:?}");
    }
}
