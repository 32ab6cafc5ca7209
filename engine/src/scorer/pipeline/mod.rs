//! Overlaps the stages of consecutive chunks, so that the device does not wait for the host.
//!
//! One thread encodes, one or two call the device, one finishes, and the caller's thread delivers. The channels
//! between them are bounded, and keep chunks and errors in input order.

mod chunk;
mod config;
mod result_cache;
mod row_queue;
mod stream;
mod task;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread;

use chunk::RequestChunk;
pub(super) use config::PipelineConfig;
use result_cache::ResultCache;
pub use stream::Texts;
pub use task::ScoringTask;

use super::{Outcome, Scorer};
use crate::{Error, Estimate, Request, Result};

/// Calls its closure when it is dropped, also in a panic.
struct DropGuard<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for DropGuard<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Scorer {
    /// Scores `chunks` and passes each one's payload and outcomes to `deliver`, until the first error.
    /// `close_input` must make a blocked `chunks.next()` return.
    fn run_pipeline<T: Send, E: From<Error> + Send>(
        &self,
        chunks: impl Iterator<Item = Result<(T, RequestChunk), E>> + Send,
        close_input: impl Fn(),
        mut deliver: impl FnMut(T, Vec<Outcome>) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_cancelled = &AtomicBool::new(false);
        thread::scope(|scope| {
            let _cancel = DropGuard(|| {
                is_cancelled.store(true, Ordering::Relaxed);
                close_input();
            });
            let spawn_device_thread = |_| {
                let (input_sender, inputs) = sync_channel::<Result<(T, RequestChunk), E>>(0);
                let (output_sender, outputs) = sync_channel(1);
                scope.spawn(move || {
                    let mut inputs = inputs.into_iter().take_while(|_| !is_cancelled.load(Ordering::Relaxed));
                    inputs.try_for_each(|input| {
                        let output = input.and_then(|(payload, chunk)| Ok((payload, self.run_chunk(chunk)?)));
                        output_sender.send(output).ok()
                    })
                });
                (input_sender, outputs)
            };
            // Chunks go to the device threads and are collected from them in round-robin order.
            let (senders, receivers): (Vec<_>, Vec<_>) =
                (0..self.pipeline.concurrent_runs).map(spawn_device_thread).unzip();
            scope.spawn(move || {
                chunks.zip(senders.iter().cycle()).try_for_each(|(chunk, sender)| {
                    let is_ok = chunk.is_ok();
                    (sender.send(chunk).is_ok() && is_ok).then_some(())
                })
            });
            let (result_sender, results) = sync_channel(0);
            scope.spawn(move || {
                receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()).try_for_each(|output| {
                    // A later chunk may refer to outcomes that a failed one never set.
                    let is_ok = output.is_ok();
                    let result = output.map(|(payload, chunk)| (payload, self.finish_chunk(chunk)));
                    (result_sender.send(result).is_ok() && is_ok).then_some(())
                })
            });
            results
                .into_iter()
                .try_for_each(|result| result.and_then(|(payload, outcomes)| deliver(payload, outcomes)))
        })
    }

    /// Scores (source, translation) pairs. For input that need not fit in memory, see [`Scorer::score_stream`].
    pub fn score<S: AsRef<str>>(&self, pairs: &[(S, S)]) -> Result<Vec<Estimate>> {
        let requests = pairs.iter().map(|(a, b)| Request {
            source: a.as_ref(),
            translation: b.as_ref(),
            ..Request::default()
        });
        self.score_requests(&requests.collect::<Vec<_>>())
    }

    /// Fails if any request is rejected.
    pub fn score_requests(&self, requests: &[Request]) -> Result<Vec<Estimate>> {
        let attach_index =
            |(index, outcome): (usize, Outcome)| outcome.map_err(|reason| Error::Pair { index, reason });
        self.collect_outcomes(requests)?.into_iter().enumerate().map(attach_index).collect()
    }

    /// Passes the outcomes to `deliver` in order, some hundreds or thousands at a time, until it breaks.
    pub fn score_with_callback(
        &self,
        mut requests: &[Request],
        mut deliver: impl FnMut(Vec<Outcome>) -> ControlFlow<()>,
    ) -> Result<()> {
        let (mut cache, mut chunks) = (ResultCache::default(), Vec::new());
        while !requests.is_empty() {
            let token_limit = match self.device.device.uses_rayon_pool() {
                true => self.pipeline.chunk_tokens,
                false => self.pipeline.compute_chunk_token_limit(chunks.len()),
            };
            chunks.push(take_requests(&mut requests, token_limit));
        }
        let is_single = chunks.len() <= 1;
        let mut chunks = chunks.into_iter().map(|requests| self.encode_chunk(requests, &mut cache));
        if is_single {
            // Nothing can overlap, so no thread is started.
            if let Some(chunk) = chunks.next() {
                let _last = deliver(self.finish_chunk(self.run_chunk(chunk?)?));
            }
            return Ok(());
        }
        // The error `None` means that `deliver` broke.
        let chunks = chunks.map(|chunk| Ok::<_, Option<Error>>(((), chunk?)));
        let result =
            self.run_pipeline(chunks, || (), |(), outcomes| deliver(outcomes).continue_value().ok_or(None));
        result.err().flatten().map_or(Ok(()), Err)
    }

    /// Each step computes the outcomes of some of the requests, in order. Drop the iterator to stop early.
    /// The device is idle between steps, which [`Scorer::score_with_callback`] avoids.
    pub fn score_in_steps(&self, mut requests: &[Request]) -> impl Iterator<Item = Result<Vec<Outcome>>> {
        const GPU_CHUNKS_PER_STEP: usize = 16;
        let chunk_count = if self.device.device.uses_rayon_pool() { 1 } else { GPU_CHUNKS_PER_STEP };
        std::iter::from_fn(move || {
            let step = take_requests(&mut requests, chunk_count * self.pipeline.chunk_tokens);
            (!step.is_empty()).then(|| self.collect_outcomes(step))
        })
    }

    /// Returns an outcome for each request, so that one rejection does not fail the rest.
    pub fn collect_outcomes(&self, requests: &[Request]) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(requests.len());
        self.score_with_callback(requests, |chunk| {
            outcomes.extend(chunk);
            ControlFlow::Continue(())
        })?;
        Ok(outcomes)
    }
}

/// Splits off the shortest prefix that has `token_limit` estimated tokens, or else all of `requests`.
fn take_requests<'a, 'text>(requests: &mut &'a [Request<'text>], token_limit: usize) -> &'a [Request<'text>] {
    let mut token_count = 0;
    let reaches_limit = |request: &Request| {
        token_count += request.estimated_tokens();
        token_count >= token_limit
    };
    let count = requests.iter().position(reaches_limit).map_or(requests.len(), |index| index + 1);
    requests.split_off(..count).expect("count is at most the length")
}
