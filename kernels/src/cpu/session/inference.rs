//! The inference session.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::executor::compute_liveness;
use crate::cpu::buffer::Buffer;
use crate::cpu::context::ProgramContext;
use crate::cpu::frozen_weights::FrozenWeightMap;
use crate::cpu::isa::Isa;
use crate::cpu::packed_weights::PackedWeights;
use crate::cpu::weights::Weights;
use crate::graph::plan::Liveness;
use crate::profile::ProfilerHandle;
use crate::{Batch, InferenceSession, Outputs, Precision, Program, Result, Tensor};

pub(crate) struct CpuInferenceSession {
    isa: Isa,
    profiler: ProfilerHandle,
    precision: Precision,
    program: Program,
    liveness: Liveness,
    weights: Vec<Weights>,
    packed: PackedWeights,
    /// Always empty: only training uses it.
    frozen: FrozenWeightMap,
    free_arenas: Mutex<Vec<Buffer>>,
}

impl CpuInferenceSession {
    pub fn new(
        isa: Isa,
        profiler: &ProfilerHandle,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        packed: PackedWeights,
    ) -> Result<Self> {
        program.check_weights(weights)?;
        Ok(Self {
            isa,
            profiler: profiler.clone(),
            precision,
            program: program.clone(),
            liveness: compute_liveness(program, precision),
            weights: weights.iter().map(Weights::for_inference).collect(),
            packed,
            frozen: FrozenWeightMap::new(),
            free_arenas: Mutex::default(),
        })
    }

    pub fn create_context<'a>(&'a self, batch: &'a Batch, thread_count: usize) -> ProgramContext<'a> {
        let Self { isa, ref profiler, precision, ref program, ref weights, ref packed, ref frozen, .. } =
            *self;
        ProgramContext { isa, profiler, precision, program, weights, packed, frozen, batch, thread_count }
    }

    fn run_batch(&self, batch: &Batch, thread_count: usize) -> Result<Outputs> {
        let lock_arenas = || self.free_arenas.lock().expect("nothing panics with the lock held");
        let mut arena = lock_arenas().pop().unwrap_or_default();
        let outputs =
            self.create_context(batch, thread_count).execute_program(&self.liveness, &mut arena, &mut []);
        lock_arenas().push(arena);
        outputs
    }
}

impl InferenceSession for CpuInferenceSession {
    /// Each thread takes whole batches, and so shares no data. When no batch is left, it steals tasks from the ops of
    /// the other threads.
    fn run_batches(&self, batches: &[Batch]) -> Result<Vec<Outputs>> {
        let next = AtomicUsize::new(0);
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < batches.len());
        let thread_count = rayon::current_num_threads();
        let threads_per_batch = (thread_count / batches.len().max(1)).max(1);
        let workers = (0..thread_count.min(batches.len())).into_par_iter().with_max_len(1);
        let mut results: Vec<_> = workers
            .flat_map_iter(|_| {
                std::iter::from_fn(take)
                    .map(|index| (index, self.run_batch(&batches[index], threads_per_batch)))
            })
            .collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, outputs)| outputs).collect()
    }
}
