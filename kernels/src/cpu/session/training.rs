//! The training session: f32 master weights, gradient accumulation and AdamW.

use std::collections::HashMap;

use rayon::prelude::*;

use super::executor::compute_liveness;
use crate::cpu::buffer::Buffer;
use crate::cpu::context::ProgramContext;
use crate::cpu::frozen_weights::{FrozenInt8Weights, FrozenWeightMap, get_frozen_key};
use crate::cpu::isa::Isa;
use crate::cpu::ops::adam;
use crate::cpu::packed_weights::PackedWeights;
use crate::cpu::weights::Weights;
use crate::error::check_length;
use crate::ops::{AdamCoefficients, Linear};
use crate::profile::{OpCost, ProfilerHandle};
use crate::quantization::ChannelStatistics;
use crate::{
    AdamStepArgs, Batch, Error, Outputs, Param, ParamBuffer, ParamGroupOptions, Precision, Program, Result,
    StepOutputs, Tensor, TrainingSession,
};

/// With fewer rows the channel statistics are unreliable, and the GEMM is not quantized.
const MIN_CALIBRATION_ROWS: usize = 64;

pub(crate) struct CpuTrainingSession {
    isa: Isa,
    profiler: ProfilerHandle,
    /// Never int8.
    precision: Precision,
    /// Whether calibration quantizes the GEMMs with frozen weights to int8. `frozen` holds the result.
    quantizes_frozen_weights: bool,
    frozen: FrozenWeightMap,
    weights: Vec<Weights>,
    /// Empty for a frozen parameter, as are `moments`.
    gradients: Vec<Buffer>,
    moments: Vec<[Buffer; 2]>,
    arena: Buffer,
}

/// The precision of the activations and of the GEMMs that are not int8.
pub(crate) fn get_storage_precision(isa: Isa, precision: Precision) -> Precision {
    match precision {
        Precision::Int8 if isa.has_fast_bf16() => Precision::Bf16,
        Precision::Int8 => Precision::F32,
        other => other,
    }
}

impl CpuTrainingSession {
    pub fn new(
        isa: Isa,
        profiler: &ProfilerHandle,
        weights: &[Tensor],
        trainable: &[bool],
        precision: Precision,
    ) -> Self {
        assert_eq!(weights.len(), trainable.len());
        let lens = || {
            weights
                .iter()
                .zip(trainable)
                .map(|(w, &is_trainable)| if is_trainable { w.rows() * w.cols() } else { 0 })
        };
        Self {
            isa,
            profiler: profiler.clone(),
            precision: get_storage_precision(isa, precision),
            quantizes_frozen_weights: precision == Precision::Int8,
            frozen: FrozenWeightMap::new(),
            weights: weights.par_iter().map(Weights::from_copy).collect(),
            gradients: lens().map(Buffer::zeroed).collect(),
            moments: lens().map(|len| [len; 2].map(Buffer::zeroed)).collect(),
            arena: Buffer::default(),
        }
    }

    fn with_context<R: Send>(
        &mut self,
        program: &Program,
        batch: &Batch,
        callback: impl FnOnce(ProgramContext, &mut Buffer, &mut [Buffer]) -> Result<R> + Send,
    ) -> Result<R> {
        let Self { isa, ref profiler, precision, ref weights, ref frozen, .. } = *self;
        program.check_shapes(weights.iter().map(Weights::shape))?;
        program.check_trainable(|index| !self.gradients[index].is_empty())?;
        let context = ProgramContext {
            isa,
            profiler,
            precision,
            program,
            weights,
            packed: &PackedWeights::default(),
            frozen,
            batch,
            thread_count: rayon::current_num_threads(),
        };
        // On a thread of the pool, each op starts its tasks without a thread switch.
        rayon::scope(|_| callback(context, &mut self.arena, &mut self.gradients))
    }

    fn count_trainable_elements(&self) -> usize {
        self.gradients.iter().map(|gradient| gradient.len()).sum()
    }

    fn count_update_tasks(&self) -> usize {
        self.gradients.iter().map(|gradient| adam::count_tasks(gradient.len())).sum()
    }

    fn compute_gradient_norm(&self) -> f64 {
        let recorder = self.profiler.start_batch();
        let partial_sums: Vec<f64> = self
            .gradients
            .par_iter()
            .map(|gradient| adam::compute_sum_of_squares(self.isa, gradient))
            .collect();
        recorder.inspect(|recorder| {
            recorder.record_elapsed(
                OpCost::for_gradient_norm(self.count_trainable_elements())
                    .with_task_count(self.count_update_tasks()),
            )
        });
        partial_sums.iter().sum::<f64>().sqrt()
    }

    fn update_weights(
        &mut self,
        step: &AdamStepArgs,
        gradient_scale: f32,
        group_options: &[ParamGroupOptions],
    ) {
        let recorder = self.profiler.start_batch();
        let params =
            (&mut self.weights, &mut self.gradients, &mut self.moments, group_options).into_par_iter();
        params.filter(|(_, gradient, ..)| !gradient.is_empty()).for_each(
            |(weights, gradient, [first, second], options)| {
                let arrays = [weights.as_mut_slice(), gradient, first, second];
                adam::update_weights(self.isa, &AdamCoefficients::new(step, options), gradient_scale, arrays);
            },
        );
        recorder.inspect(|recorder| {
            recorder.record_elapsed(
                OpCost::for_adam_update(self.count_trainable_elements())
                    .with_task_count(self.count_update_tasks()),
            )
        });
    }

    fn clear_gradients(&mut self) {
        self.gradients.par_iter_mut().for_each(|gradient| gradient.fill(0.0));
    }

    fn get_buffer_mut(&mut self, Param(index): Param, kind: ParamBuffer) -> Result<&mut [f32]> {
        if self.gradients.get(index).is_none_or(|gradient| gradient.is_empty()) {
            return Err(Error::FrozenParam { param: index });
        }
        Ok(match kind {
            ParamBuffer::Weight => self.weights[index].as_mut_slice(),
            ParamBuffer::Gradient => &mut self.gradients[index],
            ParamBuffer::FirstMoment => &mut self.moments[index][0],
            ParamBuffer::SecondMoment => &mut self.moments[index][1],
        })
    }
}

impl TrainingSession for CpuTrainingSession {
    fn run_program(&mut self, program: &Program, batch: &Batch) -> Result<Outputs> {
        self.with_context(program, batch, |context, arena, gradients| {
            context.execute_program(&compute_liveness(program, context.precision), arena, gradients)
        })
    }

    fn calibrate(&mut self, program: &Program, batch: &Batch) -> Result<()> {
        if !self.quantizes_frozen_weights {
            return Ok(());
        }
        let mut input_statistics = HashMap::new();
        self.frozen.clear();
        self.with_context(program, batch, |context, _, gradients| {
            context.observe_gemm_inputs(gradients, |value, rows| {
                drop(input_statistics.insert(value, ChannelStatistics::from_rows(rows.data, rows.cols)))
            })
        })?;
        let is_eligible = |op: &&Linear| {
            self.gradients[op.config.weight.0].is_empty()
                && batch.get_row_count(program.get_shape(op.x).dim) >= MIN_CALIBRATION_ROWS
        };
        let eligible: HashMap<_, _> = program
            .get_low_precision_linears()
            .filter(is_eligible)
            .map(|op| (get_frozen_key(program, op), op))
            .collect();
        let pack = |(key, op): (_, &Linear)| {
            (key, FrozenInt8Weights::new(self.isa, op, &self.weights, &input_statistics[&op.x]))
        };
        self.frozen = eligible.into_par_iter().map(pack).collect();
        self.clear_gradients();
        Ok(())
    }

    fn take_step(
        &mut self,
        micro_batches: &[(&Program, &Batch)],
        adam: &AdamStepArgs,
        group_options: &[ParamGroupOptions],
    ) -> Result<StepOutputs> {
        assert_eq!(group_options.len(), self.weights.len());
        // Gradient accumulation: each micro-batch adds to `gradients`, which only the update clears.
        let outputs = micro_batches
            .iter()
            .map(|(program, batch)| self.run_program(program, batch))
            .collect::<Result<_>>()?;
        let gradient_norm = self.compute_gradient_norm() / f64::from(adam.loss_scale);
        if gradient_norm.is_finite() {
            self.update_weights(adam, adam.get_gradient_scale(gradient_norm), group_options);
        } else {
            self.clear_gradients();
        }
        Ok(StepOutputs { outputs, gradient_norm })
    }

    fn read_buffer(&mut self, param: Param, kind: ParamBuffer) -> Result<Vec<f32>> {
        Ok(self.get_buffer_mut(param, kind)?.to_vec())
    }

    fn write_buffer(&mut self, param: Param, kind: ParamBuffer, values: &[f32]) -> Result<()> {
        let buffer = self.get_buffer_mut(param, kind)?;
        check_length(format_args!("the data for parameter {}", param.0), buffer.len(), values.len())?;
        buffer.copy_from_slice(values);
        Ok(())
    }
}
