//! Data-parallel inference: each device holds the whole model and runs one shard of the batches.

use bytes::Bytes;

use crate::{
    Batch, Device, Error, InferenceSession, Outputs, Precision, Profile, Program, Result, Tensor,
    TrainingSession,
};

/// The devices must share a packed weight layout, as GPUs do.
pub struct DataParallel(Vec<Box<dyn Device>>);

impl DataParallel {
    /// # Panics
    /// If `devices` is empty.
    pub fn new(devices: Vec<Box<dyn Device>>) -> Self {
        assert!(!devices.is_empty());
        Self(devices)
    }
}

impl Device for DataParallel {
    fn name(&self) -> String {
        self.0.iter().map(|device| device.name()).collect::<Vec<_>>().join(" and ")
    }

    fn inference_precisions(&self) -> Vec<Precision> {
        let mut common = self.0[0].inference_precisions();
        common.retain(|precision| {
            self.0.iter().all(|device| device.inference_precisions().contains(precision))
        });
        common
    }

    fn rank_precisions(&self, program: &Program) -> Result<Vec<Precision>> {
        let rankings = map_in_parallel(&self.0, |device| device.rank_precisions(program))?;
        let mut common = rankings[0].clone();
        common.retain(|precision| rankings.iter().all(|ranking| ranking.contains(precision)));
        Ok(common)
    }

    fn packed_layout(&self, precision: Precision) -> Option<String> {
        self.0[0].packed_layout(precision)
    }

    fn pack_weights(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        calibration: &Batch,
        on_progress: &(dyn Fn(f32) + Sync),
    ) -> Result<Bytes> {
        self.0[0].pack_weights(program, weights, precision, calibration, on_progress)
    }

    fn training_precisions(&self) -> Vec<Precision> {
        Vec::new()
    }

    fn batch_tokens(&self) -> usize {
        self.0[0].batch_tokens()
    }

    fn concurrent_batches(&self) -> usize {
        self.0.iter().map(|device| device.concurrent_batches()).sum()
    }

    fn create_inference_session(
        &self,
        program: &Program,
        weights: &[Tensor],
        precision: Precision,
        packed: Bytes,
    ) -> Result<Box<dyn InferenceSession>> {
        let sessions = map_in_parallel(&self.0, |device| {
            device.create_inference_session(program, weights, precision, packed.clone())
        })?;
        Ok(Box::new(DataParallelSession(sessions)))
    }

    fn create_training_session(
        &self,
        _: &[Tensor],
        _: &[bool],
        _: Precision,
    ) -> Result<Box<dyn TrainingSession>> {
        Err(Error::Device(format!("training needs one device, not {}: choose it with --device", self.name())))
    }

    fn estimate_training_bytes(&self, _: &Program, _: &Batch, _: &[bool], _: Precision) -> u64 {
        0
    }

    fn free_bytes(&self) -> Option<u64> {
        self.0.iter().filter_map(|device| device.free_bytes()).min()
    }

    fn set_profile(&self, profile: Option<&Profile>) {
        self.0.iter().for_each(|device| device.set_profile(profile));
    }
}

struct DataParallelSession(Vec<Box<dyn InferenceSession>>);

impl InferenceSession for DataParallelSession {
    /// Sharding is static, so that results are reproducible even when the GPUs differ.
    fn run_batches(&self, batches: &[Batch]) -> Result<Vec<Outputs>> {
        let get_shard_start = |device_index: usize| (batches.len() * device_index).div_ceil(self.0.len());
        let shards =
            self.0.iter().enumerate().map(|(index, session)| {
                (session, &batches[get_shard_start(index)..get_shard_start(index + 1)])
            });
        let non_empty_shards = shards.filter(|(_, shard)| !shard.is_empty());
        Ok(map_in_parallel(non_empty_shards, |(session, shard)| session.run_batches(shard))?
            .into_iter()
            .flatten()
            .collect())
    }
}

/// One thread per task, since the tasks mostly wait for a GPU. Results are in input order.
fn map_in_parallel<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    run_task: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = tasks.into_iter().map(|task| scope.spawn(|| run_task(task))).collect();
        let join = |thread: std::thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    })
}
