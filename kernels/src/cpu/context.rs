//! An op's access to the arena, the weights and the batch.

use std::ops::Range;

use super::frozen_weights::FrozenWeightMap;
use super::isa::Isa;
use super::matrix::MatrixView;
use super::output::{OutputWriter, get_rows_per_task};
use super::packed_weights::PackedWeights;
use super::packing::{PackedDType, TypedMatrixView};
use super::weights::Weights;
use crate::graph::plan::{DType, MemoryPlan, Slot};
use crate::ops::Op;
use crate::profile::ProfilerHandle;
use crate::{Batch, Param, Precision, Program, Value};

/// The state that all ops share during one execution of a program.
#[derive(Clone, Copy)]
pub(crate) struct ProgramContext<'a> {
    pub isa: Isa,
    pub profiler: &'a ProfilerHandle,
    pub precision: Precision,
    pub program: &'a Program,
    pub weights: &'a [Weights],
    pub packed: &'a PackedWeights,
    pub frozen: &'a FrozenWeightMap,
    pub batch: &'a Batch,
    /// The threads that this batch has to itself, which each GEMM is partitioned for.
    pub thread_count: usize,
}

impl<'a> ProgramContext<'a> {
    pub fn get_vector(&self, param: Param) -> &'a [f32] {
        self.weights[param.0].as_slice()
    }

    pub fn cols(&self, value: Value) -> usize {
        self.program.get_shape(value).cols
    }

    pub fn rows(&self, value: Value) -> usize {
        self.batch.get_row_count(self.program.get_shape(value).dim)
    }
}

pub(crate) struct OpContext<'a> {
    pub program_context: ProgramContext<'a>,
    /// The parallel tasks of the op's main loop, for the profile. An op that is not split by rows overwrites it.
    pub task_count: usize,
    plan: &'a MemoryPlan,
    /// The spans of the arena between this op's outputs, each with its start offset.
    readable: Vec<(usize, &'a [f32])>,
    writable: Vec<(Value, DType, &'a mut [f32])>,
}

impl<'a> std::ops::Deref for OpContext<'a> {
    type Target = ProgramContext<'a>;

    fn deref(&self) -> &ProgramContext<'a> {
        &self.program_context
    }
}

/// The element range of `slot` in the f32 arena.
pub(crate) fn get_f32_range(slot: &Slot) -> Range<usize> {
    slot.data.start / 4..slot.data.end / 4
}

impl<'a> OpContext<'a> {
    pub fn new(
        program_context: ProgramContext<'a>,
        plan: &'a MemoryPlan,
        op: &Op,
        mut arena: &'a mut [f32],
    ) -> Self {
        let get_slots =
            |value| plan.get_slots(value).map(move |(dtype, slot)| (value, dtype, get_f32_range(slot)));
        let mut slots: Vec<_> = op.list_outputs().flat_map(get_slots).collect();
        slots.sort_by_key(|(.., slot)| slot.start);
        let (mut readable, mut writable, mut start) = (Vec::new(), Vec::new(), 0);
        for (value, dtype, slot) in slots {
            let (before, rest) = arena.split_at_mut(slot.start - start);
            let (written, rest) = rest.split_at_mut(slot.len());
            readable.push((start, &*before));
            writable.push((value, dtype, written));
            (start, arena) = (slot.end, rest);
        }
        readable.push((start, arena));
        let count_tasks =
            |value| program_context.rows(value).div_ceil(get_rows_per_task(program_context.cols(value)));
        let task_count = op.list_outputs().map(count_tasks).max().unwrap_or(1);
        Self { program_context, task_count, plan, readable, writable }
    }

    pub fn is_stored(&self, value: Value) -> bool {
        self.plan.get_slot(value, DType::F32).is_some()
    }

    pub fn read_f32(&self, value: Value) -> MatrixView<'a> {
        self.read_typed(value, PackedDType::F32).matrix
    }

    pub fn read_typed(&self, value: Value, dtype: PackedDType) -> TypedMatrixView<'a> {
        let storage_dtype = if dtype == PackedDType::F32 { DType::F32 } else { self.precision };
        let slot = get_f32_range(
            self.plan.get_slot(value, storage_dtype).expect("the plan stores each dtype that is read"),
        );
        let (start, span) = self
            .readable
            .iter()
            .rfind(|(start, _)| *start <= slot.start)
            .expect("the first span starts at offset 0");
        let matrix = MatrixView::from_dense(
            &span[slot.start - start..slot.end - start],
            dtype.row_stride(self.cols(value)),
        );
        TypedMatrixView { matrix, dtype }
    }

    pub fn take_output(&mut self, value: Value) -> OutputWriter<'a> {
        let mut take = |dtype| {
            let index = self.writable.iter().position(|slot| (slot.0, slot.1) == (value, dtype))?;
            Some(self.writable.swap_remove(index).2)
        };
        let (f32_data, low_precision_data) = (take(DType::F32), take(self.program_context.precision));
        let ProgramContext { isa, precision, packed, .. } = self.program_context;
        let (rows, cols, dtype) =
            (self.rows(value), self.cols(value), PackedDType::from_precision(precision, false));
        OutputWriter {
            isa,
            rows,
            cols,
            f32_data,
            low_precision_data,
            dtype,
            int8_config: packed.get_int8_config(isa, value),
        }
    }
}
