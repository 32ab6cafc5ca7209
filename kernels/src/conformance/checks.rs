//! The forward, gradient and optimizer checks, and their tolerances.

use std::sync::OnceLock;

use super::builder::TestCaseBuilder;
use super::{CaseSize, OpCase, reference};
use crate::cpu::{Cpu, Isa};
use crate::{
    AdamStepArgs, Device, InferenceSession, Param, ParamBuffer, ParamGroupOptions, Precision, Program,
    Result, Tensor, TrainingOptions, Value,
};

/// The difference between a device and the reference implementation.
#[derive(Clone, Copy, Debug)]
pub struct ErrorReport {
    pub max_error: f64,
    pub tolerance: f64,
}

impl ErrorReport {
    /// False for NaN too. Devices fill new memory with NaN, so an element that was never written fails.
    pub fn is_within_tolerance(self) -> bool {
        self.max_error <= self.tolerance
    }
}

/// Cases keep their values near 1, so these are about 15 times the typical rounding error of a GEMM.
fn get_tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 1e-4,
        Precision::F16 => 8e-3,
        Precision::Bf16 => 5e-2,
        Precision::Int8 => 0.12,
    }
}

/// The largest absolute value of `errors`, or NaN if there is a NaN.
fn find_max_abs(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// The error is relative where the expected value exceeds 1, and otherwise absolute.
fn compute_max_error(actual: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    find_max_abs(
        actual
            .iter()
            .zip(expected)
            .map(|(&actual, expected)| (f64::from(actual) - expected) / expected.abs().max(1.0)),
    )
}

fn convert_to_f64(weights: &[Tensor]) -> Vec<Vec<f64>> {
    weights.iter().map(|tensor| tensor.to_vec().into_iter().map(f64::from).collect()).collect()
}

/// Calibrates on the test case's own batch.
pub(super) fn load_calibrated(
    device: &dyn Device,
    builder: &TestCaseBuilder,
    program: &Program,
    precision: Precision,
) -> Result<Box<dyn InferenceSession>> {
    let packed = device.pack_weights(program, &builder.weights, precision, &builder.batch, &|_| ())?;
    device.create_inference_session(program, &builder.weights, precision, packed)
}

pub(super) fn compile_training_program(builder: &TestCaseBuilder, loss: Value) -> Program {
    let (trainable, activation_checkpointing) = (&builder.list_trainable_flags(), builder.size.seed % 2 == 1);
    builder.graph.compile_training(&[loss], &TrainingOptions { trainable, activation_checkpointing })
}

impl OpCase {
    /// See [`ForwardCheck::check_device`].
    pub fn check_forward(
        &self,
        device: &dyn Device,
        precision: Precision,
        size: &CaseSize,
    ) -> Result<ErrorReport> {
        ForwardCheck::new(self, size).check_device(device, precision)
    }

    /// See [`GradientCheck::check_device`].
    pub fn check_gradients(
        &self,
        device: &dyn Device,
        precision: Precision,
        size: &CaseSize,
    ) -> Result<ErrorReport> {
        GradientCheck::new(self, size).check_device(device, precision)
    }
}

/// A case with dropout on, and the reference result.
pub(super) struct ForwardCheck {
    builder: TestCaseBuilder,
    program: Program,
    expected: Vec<f64>,
}

impl ForwardCheck {
    pub fn new(case: &OpCase, size: &CaseSize) -> Self {
        let (builder, out) = case.build_graph(size);
        let program = builder.graph.compile_with_dropout(&[out]);
        let expected =
            reference::run_program(&program, &convert_to_f64(&builder.weights), &builder.batch).remove(0);
        Self { builder, program, expected }
    }

    /// Compares every element.
    pub fn check_device(&self, device: &dyn Device, precision: Precision) -> Result<ErrorReport> {
        let session = load_calibrated(device, &self.builder, &self.program, precision)?;
        let actual = session.run_batches(std::slice::from_ref(&self.builder.batch))?;
        Ok(ErrorReport {
            max_error: compute_max_error(&actual[0][0], &self.expected),
            tolerance: get_tolerance(precision),
        })
    }
}

/// A case with a loss appended.
///
/// f32 is compared with the reference's central differences along random directions. A direction of random signs turns
/// an error in any element of a gradient into an error of the same size in the directional derivative. That estimate is
/// too noisy for a tight bound in 16 bits, so those precisions are compared elementwise with the CPU's f32.
pub(super) struct GradientCheck {
    builder: TestCaseBuilder,
    program: Program,
    loss: Value,
    /// A parameter, a direction and the derivative along it.
    directional_derivatives: OnceLock<Vec<(Param, Vec<f64>, f64)>>,
}

fn compute_norm(values: impl Iterator<Item = f64>) -> f64 {
    values.map(|value| value * value).sum::<f64>().sqrt()
}

impl GradientCheck {
    pub fn new(case: &OpCase, size: &CaseSize) -> Self {
        let (mut builder, out) = case.build_graph(size);
        let loss = builder.ensure_loss(out);
        Self {
            program: compile_training_program(&builder, loss),
            builder,
            loss,
            directional_derivatives: OnceLock::new(),
        }
    }

    fn list_trained_params(&self) -> impl Iterator<Item = usize> {
        (0..)
            .zip(self.builder.list_trainable_flags())
            .filter_map(|(param, is_trainable)| is_trainable.then_some(param))
    }

    pub fn get_directional_derivatives(&self) -> &[(Param, Vec<f64>, f64)] {
        const DIRECTIONS: usize = 2;
        const FINITE_DIFFERENCE_STEP: f64 = 1e-6;
        self.directional_derivatives.get_or_init(|| {
            let (weights, mut rng) = (convert_to_f64(&self.builder.weights), self.builder.rng.clone());
            let forward = self.builder.graph.compile_with_dropout(&[self.loss]);
            let compute_derivative = |param: usize| {
                let signs: Vec<f64> =
                    weights[param].iter().map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect();
                let [above, below] = [FINITE_DIFFERENCE_STEP, -FINITE_DIFFERENCE_STEP].map(|step| {
                    let mut perturbed = weights.clone();
                    perturbed[param].iter_mut().zip(&signs).for_each(|(weight, sign)| *weight += step * sign);
                    reference::run_program(&forward, &perturbed, &self.builder.batch)[0].iter().sum::<f64>()
                });
                (Param(param), signs, (above - below) / (2.0 * FINITE_DIFFERENCE_STEP))
            };
            self.list_trained_params().flat_map(|param| [param; DIRECTIONS]).map(compute_derivative).collect()
        })
    }

    /// The gradient of a frozen parameter is empty.
    fn compute_gradients(&self, device: &dyn Device, precision: Precision) -> Result<Vec<Vec<f64>>> {
        let TestCaseBuilder { weights, batch, .. } = &self.builder;
        let mut session =
            device.create_training_session(weights, &self.builder.list_trainable_flags(), precision)?;
        // Twice, because gradients must accumulate.
        session.run_program(&self.program, batch)?;
        session.run_program(&self.program, batch)?;
        let mut gradients = vec![Vec::new(); weights.len()];
        for param in self.list_trained_params() {
            let sums = session.read_buffer(Param(param), ParamBuffer::Gradient)?;
            gradients[param] = sums.into_iter().map(|twice| f64::from(twice) / 2.0).collect();
        }
        Ok(gradients)
    }

    /// Errors are relative to the norm of each parameter's gradient.
    pub fn check_device(&self, device: &dyn Device, precision: Precision) -> Result<ErrorReport> {
        let actual = self.compute_gradients(device, precision)?;
        if precision == Precision::F32 {
            let errors = self.get_directional_derivatives().iter().map(|(param, signs, expected)| {
                let derivative: f64 =
                    actual[param.0].iter().zip(signs).map(|(gradient, sign)| gradient * sign).sum();
                (derivative - expected) / compute_norm(actual[param.0].iter().copied()).max(1.0)
            });
            return Ok(ErrorReport {
                max_error: find_max_abs(errors),
                tolerance: 2.0 * get_tolerance(precision),
            });
        }
        let expected = self.compute_gradients(&Cpu::new(Isa::from_env()?), Precision::F32)?;
        let norms: Vec<f64> =
            expected.iter().map(|gradient| compute_norm(gradient.iter().copied())).collect();
        // A gradient whose terms cancel keeps their rounding errors, which scale with the other gradients.
        let min_norm = 0.1 * norms.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let errors = actual.iter().zip(&expected).zip(&norms).map(|((actual, expected), norm)| {
            compute_norm(actual.iter().zip(expected).map(|(actual, expected)| actual - expected))
                / norm.max(min_norm)
        });
        Ok(ErrorReport { max_error: find_max_abs(errors), tolerance: get_tolerance(precision) / 2.0 })
    }
}

/// Takes three optimizer steps on random gradients, comparing the gradient norm and every buffer after each.
pub fn check_optimizer(device: &dyn Device, size: &CaseSize) -> Result<ErrorReport> {
    let mut builder = TestCaseBuilder::new(size);
    let param = builder.create_param(size.in_features, size.out_features, 1.0);
    let mut session = device.create_training_session(&builder.weights, &[true], Precision::F32)?;
    let mut state: Vec<[f64; 3]> =
        convert_to_f64(&builder.weights)[0].iter().map(|&weight| [weight, 0.0, 0.0]).collect();
    let options = ParamGroupOptions { learning_rate: 0.1, weight_decay: 0.2 };
    let mut errors = Vec::new();
    // No clipping, a `clip_norm` that is not reached, and one that halves the gradient.
    for (step, relative_clip_norm) in (1..).zip([0.0, 2.0, 0.5]) {
        let gradient = builder.sample_values(state.len(), 2.0);
        let norm = compute_norm(gradient.iter().map(|&scaled| f64::from(scaled) / 2.0));
        let adam = AdamStepArgs {
            step,
            beta1: 0.9,
            beta2: 0.99,
            epsilon: 1e-3,
            loss_scale: 2.0,
            clip_norm: relative_clip_norm * norm,
        };
        session.write_buffer(param, ParamBuffer::Gradient, &gradient)?;
        errors.push(session.take_step(&[], &adam, &[options])?.gradient_norm / norm - 1.0);
        errors.push(find_max_abs(
            session.read_buffer(param, ParamBuffer::Gradient)?.into_iter().map(f64::from),
        ));
        let scale = if step == 3 { 0.25 } else { 0.5 };
        for (state, gradient) in state.iter_mut().zip(gradient) {
            *state = reference::apply_adam(&adam, &options, scale * f64::from(gradient), *state);
        }
        for (index, buffer) in
            [ParamBuffer::Weight, ParamBuffer::FirstMoment, ParamBuffer::SecondMoment].into_iter().enumerate()
        {
            let expected: Vec<f64> = state.iter().map(|state| state[index]).collect();
            errors.push(compute_max_error(&session.read_buffer(param, buffer)?, &expected));
        }
    }
    Ok(ErrorReport { max_error: find_max_abs(errors), tolerance: 1e-5 })
}
