//! The bounded request queue, and the worker thread that runs the requests in it step by step.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use mtqe_corpus::Row;
use mtqe_engine::{Scorer, ScoringTask};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::metrics::Metrics;
use crate::scheduler::{Flow, Scheduler};

/// A long row costs the time and memory of many, and so counts once for each of this many bytes.
const BYTES_PER_ROW: usize = 512;

/// The percentage of the queue that a request can take because its rows are long. Two such requests leave capacity
/// for short ones, and a third is rejected.
const MAX_LONG_REQUEST_PERCENT: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("the request queue is full (--queue-rows is {capacity}); retry later")]
    Full { capacity: u32 },
    #[error("the limit of concurrent requests is reached (see --max-connections); retry later")]
    TooManyRequests,
    #[error("the server is stopping")]
    Closed,
    #[error("{0}")]
    Device(String),
}

struct Job {
    task: ScoringTask,
    reply: oneshot::Sender<Result<ScoringTask, QueueError>>,
    /// See [`Flow::finish_tag`].
    finish_tag: u64,
}

pub struct Queue {
    jobs: mpsc::Sender<Job>,
    /// One permit for each row.
    row_permits: Arc<Semaphore>,
    capacity: u32,
    is_closed: AtomicBool,
    worker: std::thread::JoinHandle<()>,
}

impl Queue {
    pub fn start(scorer: Arc<Scorer>, capacity: u32, metrics: Arc<Metrics>) -> Self {
        let (jobs, receiver) = mpsc::channel();
        let worker = std::thread::spawn(move || run_worker(&scorer, &receiver, &metrics));
        let row_permits = Arc::new(Semaphore::new(capacity as usize));
        Self { jobs, row_permits, capacity, is_closed: AtomicBool::new(false), worker }
    }

    /// Counts `rows` against the capacity until the permit is dropped.
    pub fn admit_rows(&self, rows: &[Row]) -> Result<OwnedSemaphorePermit, QueueError> {
        if !self.is_open() {
            return Err(QueueError::Closed);
        }
        let compute_weight = |row: &Row| {
            // The pair is read again with each AMT and each reference.
            let pair_bytes = row.source.len() + row.translations[0].len();
            let weights = row
                .amts
                .iter()
                .chain(&row.references)
                .map(|text| 1 + (pair_bytes + text.len()) / BYTES_PER_ROW);
            weights.sum::<usize>().max(1 + pair_bytes / BYTES_PER_ROW)
        };
        let max_weight = (self.capacity as usize * MAX_LONG_REQUEST_PERCENT / 100).max(rows.len());
        let weight = rows.iter().map(compute_weight).sum::<usize>().min(max_weight).max(1);
        self.row_permits
            .clone()
            .try_acquire_many_owned(weight as u32)
            .map_err(|_| QueueError::Full { capacity: self.capacity })
    }

    /// Returns `task` once all of its sequences have run. Dropping the future cancels it after the current step.
    pub async fn run_task(&self, task: ScoringTask) -> Result<ScoringTask, QueueError> {
        if task.pending_lengths().is_empty() {
            return Ok(task);
        }
        let (reply, receiver) = oneshot::channel();
        self.jobs.send(Job { task, reply, finish_tag: 0 }).map_err(|_| QueueError::Closed)?;
        receiver.await.unwrap_or(Err(QueueError::Closed))
    }

    pub fn is_open(&self) -> bool {
        !self.is_closed.load(Ordering::Relaxed) && !self.worker.is_finished()
    }

    pub fn queued_row_count(&self) -> usize {
        self.capacity as usize - self.row_permits.available_permits()
    }

    /// Rejects further requests, and waits until the queue is empty.
    pub async fn close_and_drain(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        drop(self.row_permits.acquire_many(self.capacity).await);
    }
}

fn run_worker(scorer: &Scorer, receiver: &mpsc::Receiver<Job>, metrics: &Metrics) {
    let (mut scheduler, mut jobs) = (Scheduler::new(scorer.step_tokens()), Vec::<Job>::new());
    loop {
        let first = match jobs.is_empty().then(|| receiver.recv()).transpose() {
            Ok(first) => first,
            Err(mpsc::RecvError) => return,
        };
        let finish_tag = scheduler.virtual_time();
        jobs.extend(first.into_iter().chain(receiver.try_iter()).map(|job| Job { finish_tag, ..job }));
        let cancelled_count = jobs.extract_if(.., |job| job.reply.is_closed()).count();
        metrics.record_cancellations(cancelled_count);
        if !jobs.is_empty() {
            run_step(scorer, &mut scheduler, &mut jobs, metrics);
        }
    }
}

/// Replies to the jobs that the step completes or fails, and removes them.
fn run_step(scorer: &Scorer, scheduler: &mut Scheduler, jobs: &mut Vec<Job>, metrics: &Metrics) {
    let flows = jobs
        .iter_mut()
        .map(|job| Flow { finish_tag: &mut job.finish_tag, pending_lengths: job.task.pending_lengths() });
    let counts = scheduler.plan_step(&mut flows.collect::<Vec<_>>());
    let mut step: Vec<_> = jobs.iter_mut().map(|job| &mut job.task).zip(counts.iter().copied()).collect();
    let token_count = step.iter().flat_map(|(task, count)| &task.pending_lengths()[..*count]).sum();
    let result = scorer.advance_tasks(&mut step);
    metrics.record_step(token_count);
    for (job, count) in std::mem::take(jobs).into_iter().zip(counts) {
        // A reply fails if the client has disconnected meanwhile.
        match &result {
            Err(error) if count > 0 => drop(job.reply.send(Err(QueueError::Device(error.to_string())))),
            _ if job.task.pending_lengths().is_empty() => drop(job.reply.send(Ok(job.task))),
            _ => jobs.push(job),
        }
    }
}
