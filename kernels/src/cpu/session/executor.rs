//! The executor: plans the arena and runs the ops of one program on one batch.

use std::collections::HashSet;
use std::time::Instant;

use crate::cpu::buffer::Buffer;
use crate::cpu::context::{OpContext, ProgramContext, get_f32_range};
use crate::cpu::frozen_weights::get_frozen_key;
use crate::cpu::matrix::MatrixView;
use crate::cpu::ops;
use crate::cpu::packing::PackedDType;
use crate::graph::plan::{DType, Liveness, MemoryPlan, StorageSize};
use crate::ops::{Op, Usage};
use crate::{Batch, OpCost, Outputs, Precision, Program, Result, Value};

/// Only GEMM inputs have a low precision. Attention's backward pass recomputes what a GPU saves.
fn list_reads(op: &Op, precision: Precision) -> impl Iterator<Item = (Value, DType)> {
    let reads = op.list_inputs().filter(|&(_, usage)| usage != Usage::SavedForBackward);
    reads.map(move |(value, usage)| (value, if usage == Usage::GemmInput { precision } else { DType::F32 }))
}

pub(crate) fn compute_liveness(program: &Program, precision: Precision) -> Liveness {
    let mut liveness = Liveness::new(program);
    for (index, op) in program.ops().iter().enumerate() {
        list_reads(op, precision).for_each(|(value, dtype)| liveness.extend_lifetime(value, dtype, index));
    }
    for (index, op) in program.ops().iter().enumerate() {
        ops::list_staged_outputs(op, &liveness)
            .into_iter()
            .for_each(|value| liveness.extend_lifetime(value, DType::F32, index));
    }
    liveness
}

/// An int8 row stores its quantization parameters inline, so there is no separate scale tensor.
pub(crate) fn plan_memory(program: &Program, liveness: &Liveness, batch: &Batch) -> MemoryPlan {
    MemoryPlan::new(program, liveness, |value, dtype| {
        let shape = program.get_shape(value);
        let data_bytes = 4
            * batch.get_row_count(shape.dim)
            * PackedDType::from_precision(dtype, false).row_stride(shape.cols);
        StorageSize { data_bytes, scale_bytes: 0 }
    })
}

impl ProgramContext<'_> {
    /// `gradients` has one buffer per parameter, and may be empty if no parameter is trainable.
    pub fn execute_program(
        self,
        liveness: &Liveness,
        arena: &mut Buffer,
        gradients: &mut [Buffer],
    ) -> Result<Outputs> {
        self.execute_with(liveness, arena, |op, context| ops::run_op(op, context, gradients))
    }

    /// Runs in f32 and calls `observe` once with the LHS of every low-precision GEMM.
    pub fn observe_gemm_inputs(
        self,
        gradients: &mut [Buffer],
        mut observe: impl FnMut(Value, MatrixView),
    ) -> Result<()> {
        let mut observed = HashSet::new();
        self.execute_in_f32(|op, context| {
            if let Some(linear) = op.as_low_precision_linear().filter(|linear| observed.insert(linear.x)) {
                observe(linear.x, context.read_f32(linear.x));
            }
            ops::run_op(op, context, gradients);
        })
    }

    /// A calibration pass: stores every value in f32, and calls `run_op` to run each op.
    pub fn execute_in_f32(self, run_op: impl FnMut(&Op, &mut OpContext)) -> Result<()> {
        let liveness = compute_liveness(self.program, Precision::F32);
        Self { precision: Precision::F32, ..self }
            .execute_with(&liveness, &mut Buffer::default(), run_op)
            .map(drop)
    }

    fn compute_op_cost(self, node: &Op, plan: &MemoryPlan) -> OpCost {
        let gemm_precision = match node {
            Op::Linear(op) if self.frozen.contains_key(&get_frozen_key(self.program, op)) => Precision::Int8,
            Op::Linear(op) if !op.config.force_f32 => self.precision,
            Op::WeightGrad(op) if !op.force_f32 => self.precision,
            Op::Attention(_) => ops::attention::get_forward_precision(self),
            _ => Precision::F32,
        };
        OpCost::from_op(
            node,
            self.program,
            self.batch,
            plan,
            gemm_precision,
            list_reads(node, self.precision),
        )
    }

    fn execute_with(
        self,
        liveness: &Liveness,
        arena: &mut Buffer,
        mut run_op: impl FnMut(&Op, &mut OpContext),
    ) -> Result<Outputs> {
        self.program.check_batch(self.batch)?;
        let plan = plan_memory(self.program, liveness, self.batch);
        let arena = arena.reserve(plan.arena_bytes / 4);
        let find_range = |value| plan.get_slot(value, DType::F32).map(get_f32_range);
        let recorder = self.profiler.start_batch();
        for op in self.program.ops() {
            let start_time = Instant::now();
            let mut context = OpContext::new(self, &plan, op, arena);
            run_op(op, &mut context);
            if let Some(recorder) = &recorder {
                let seconds = start_time.elapsed().as_secs_f64();
                recorder
                    .record_op(self.compute_op_cost(op, &plan).with_task_count(context.task_count), seconds);
            }
        }
        Ok(self
            .program
            .outputs
            .iter()
            .filter_map(|&value| find_range(value))
            .map(|range| arena[range].to_vec())
            .collect())
    }
}
