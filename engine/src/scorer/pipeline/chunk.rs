//! The three stages of scoring a chunk: consecutive requests that are tokenized and batched together.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering;

use mtqe_kernels::{Batch, Outputs};
use mtqe_statistics::map_equivalent_ranges;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::result_cache::{ResultCache, SharedOutcome};
use crate::input::inline_codes::PlainText;
use crate::input::word_layout::WordLayout;
use crate::input::words::{self, Words};
use crate::layers::Sequence;
use crate::model::{BatchLimits, build_batch, group_sequences, read_predictions, restore_order};
use crate::scorer::checks::CheckResult;
use crate::scorer::combine::ReportedWords;
use crate::scorer::loaded_model::EncodedInput;
use crate::scorer::request::map_texts;
use crate::{Estimate, Issue, Outcome, Prediction, RejectionReason, Request, Result, Scorer, Span};

/// For fewer tokens, waking the thread pool takes longer than the host's work.
pub(super) const MIN_PARALLEL_TOKENS: usize = 1024;

pub(super) struct RequestChunk {
    /// One for each request.
    outcomes: Vec<SharedOutcome>,
    /// The distinct requests that have no outcome yet.
    pending: Vec<(SharedOutcome, EncodedRequest)>,
    by_model: Vec<ModelBatches>,
    is_parallel: bool,
}

pub(super) struct EncodedRequest {
    pub(super) by_model: Vec<EncodedInput>,
    words: ReportedWords,
    issues: Vec<Issue>,
}

pub(super) struct ModelBatches {
    /// For each batch, its indices into the sequences that it was built from.
    groups: Vec<Vec<usize>>,
    /// [`Scorer::run_batches`] replaces these with `outputs`.
    batches: Vec<Batch>,
    outputs: Vec<Outputs>,
}

impl Scorer {
    /// Tokenizes and batches the requests that `cache` does not have.
    pub(super) fn encode_chunk(&self, requests: &[Request], cache: &mut ResultCache) -> Result<RequestChunk> {
        let (mut new_outcomes, mut new_requests) = (HashMap::new(), Vec::new());
        let outcomes = requests.iter().map(|&request| {
            let digest = [0u8, 1].map(|half| self.hasher.hash_one((half, request)));
            cache.get(&digest).unwrap_or_else(|| {
                let create = || {
                    let outcome = SharedOutcome::default();
                    new_requests.push((digest, outcome.clone(), request));
                    outcome
                };
                new_outcomes.entry(digest).or_insert_with(create).clone()
            })
        });
        let outcomes = outcomes.collect();

        let token_count: usize = new_requests.iter().map(|(.., request)| request.estimated_tokens()).sum();
        let is_parallel = token_count >= MIN_PARALLEL_TOKENS;
        let encoded =
            map_in_pool(is_parallel.then_some(&self.pool), new_requests, |(digest, outcome, request)| {
                (digest, outcome, self.encode_request(request))
            });
        let mut pending = Vec::with_capacity(encoded.len());
        for (digest, outcome, encoded) in encoded {
            match encoded? {
                Ok(encoded) => {
                    let [source_words, translation_words] = &encoded.words.ranges;
                    let issue_bytes: usize =
                        encoded.issues.iter().map(|issue| size_of::<Issue>() + issue.message.len()).sum();
                    let token_count: usize =
                        encoded.by_model.iter().map(|input| input.tokens.ranges.len()).sum();
                    let tag_count = source_words.len() + 2 * translation_words.len() + token_count;
                    cache.insert(digest, outcome.clone(), tag_count + issue_bytes / size_of::<Span>());
                    pending.push((outcome, encoded));
                }
                Err(reason) => drop(outcome.set(Err(reason))),
            }
        }

        let by_model = (0..self.members.len())
            .map(|index| self.build_batches(&collect_sequences(&pending, index), index, is_parallel))
            .collect();
        Ok(RequestChunk { by_model, outcomes, pending, is_parallel })
    }

    pub(super) fn build_batches(
        &self,
        sequences: &[&Sequence],
        model_index: usize,
        is_parallel: bool,
    ) -> ModelBatches {
        let rows = self.options.batch_rows.map_or(usize::MAX, usize::from);
        let groups = group_sequences(
            sequences,
            BatchLimits { max_tokens: self.max_batch_tokens.load(Ordering::Relaxed), max_rows: rows },
        );
        let build = |group: &Vec<usize>| build_batch(&self.members[model_index].model, sequences, group);
        let batches = map_in_pool(self.host_pool().filter(|_| is_parallel), groups.iter().collect(), build);
        ModelBatches { groups, batches, outputs: Vec::new() }
    }

    /// Also runs the checks, which thus overlap with the device's work on earlier chunks.
    pub(super) fn encode_request(&self, request: Request) -> Result<Result<EncodedRequest, RejectionReason>> {
        let split = match self.fields.needs_words() {
            false => |_: &str| Words::new(),
            true if self.options.pretokenized => words::split_on_whitespace,
            true => words::split_raw_text,
        };
        let CheckResult { issues, has_matching_placeholders } = self.check_request(request);
        request.with_nfc(|normalized| {
            let [source, translation] = [normalized.source, normalized.translation].map(PlainText::new);
            let references = map_texts(normalized.references, |reference| PlainText::new(reference).text);
            let plain = Request {
                source: &source.text,
                translation: &translation.text,
                references: &references,
                ..normalized
            };
            let mut words = [plain.source, plain.translation].map(split);
            let by_model = self
                .members
                .iter()
                .map(|loaded_model| loaded_model.encode_request(plain, &words, self.options.overlong));
            let mut by_model = by_model.collect::<Result<Result<Vec<_>, _>>>()?;
            for encoded in by_model.iter_mut().flatten().filter(|encoded| !encoded.tokens.ranges.is_empty()) {
                translation.restore_offsets(&mut encoded.tokens.ranges);
                if !std::ptr::eq(normalized.translation, request.translation) {
                    map_equivalent_ranges(
                        &mut encoded.tokens.ranges,
                        normalized.translation,
                        request.translation,
                    );
                }
            }
            source.restore_offsets(&mut words[0]);
            translation.restore_offsets(&mut words[1]);
            let mut layouts = [None, None];
            if self.fields.needs_words() && self.options.runs_checks() {
                let texts = [normalized.source, normalized.translation];
                layouts = WordLayout::from_pair(
                    texts,
                    &words,
                    self.options.pretokenized,
                    has_matching_placeholders,
                );
                for (words, layout) in words.iter_mut().zip(&layouts) {
                    if let Some(layout) = layout {
                        *words = layout.list_ranges();
                    }
                }
            }
            // Results index the caller's strings.
            let texts = [(normalized.source, request.source), (normalized.translation, request.translation)];
            for (words, (from, to)) in words.iter_mut().zip(texts) {
                if !words.is_empty() && !std::ptr::eq(from, to) {
                    map_equivalent_ranges(words, from, to);
                }
            }
            let words =
                ReportedWords { ranges: words, layouts, translation_bytes: request.translation.len() };
            Ok(by_model.map(|by_model| EncodedRequest { by_model, words, issues }))
        })
    }

    pub(super) fn run_chunk(&self, mut chunk: RequestChunk) -> Result<RequestChunk> {
        for (model_index, work) in chunk.by_model.iter_mut().enumerate() {
            self.run_batches(
                work,
                &collect_sequences(&chunk.pending, model_index),
                model_index,
                chunk.is_parallel,
            )?;
        }
        Ok(chunk)
    }

    /// Runs one model's batches of `sequences` on the device. If that runs out of memory, it continues with batches of
    /// half the size.
    pub(super) fn run_batches(
        &self,
        work: &mut ModelBatches,
        sequences: &[&Sequence],
        model_index: usize,
        is_parallel: bool,
    ) -> Result<()> {
        while !work.batches.is_empty() {
            let batches = std::mem::take(&mut work.batches);
            let run = || self.members[model_index].session.run_batches(&batches);
            // In the pool, a GPU's work would queue behind the tokenizing of the next chunk.
            match if self.device.device.uses_rayon_pool() { self.pool.install(run) } else { run() } {
                Err(error @ mtqe_kernels::Error::OutOfMemory(_)) => {
                    let count_tokens = |group: &Vec<usize>| {
                        group.iter().map(|&index| sequences[index].ids.len()).sum::<usize>()
                    };
                    let divisible = work.groups.iter().filter(|group| group.len() > 1);
                    self.max_batch_tokens
                        .fetch_min(divisible.map(count_tokens).max().ok_or(error)? / 2, Ordering::Relaxed);
                    *work = self.build_batches(sequences, model_index, is_parallel);
                }
                outputs => work.outputs = outputs?,
            }
        }
        Ok(())
    }

    /// Returns the passes of each of `sequences`, whose batches have run.
    pub(super) fn read_batches(
        &self,
        work: ModelBatches,
        sequences: &[&Sequence],
        model_index: usize,
        is_parallel: bool,
    ) -> Vec<Vec<Prediction>> {
        let (pool, outputs) = (self.host_pool().filter(|_| is_parallel), &self.members[model_index].outputs);
        let by_batch =
            map_in_pool(pool, work.groups.iter().zip(work.outputs).collect(), |(group, results)| {
                read_predictions(sequences, group, outputs, &results)
            });
        restore_order(&work.groups, by_batch)
    }

    /// Returns an outcome for each request. The chunks that share a cache must be finished in order.
    pub(super) fn finish_chunk(&self, chunk: RequestChunk) -> Vec<Outcome> {
        let RequestChunk { outcomes, pending, by_model, is_parallel } = chunk;
        let pool = self.host_pool().filter(|_| is_parallel);
        // For each request and member, the passes of each sequence.
        let mut predictions: Vec<Vec<Vec<Vec<Prediction>>>> = vec![Vec::new(); pending.len()];
        for (model_index, work) in by_model.into_iter().enumerate() {
            let sequences = collect_sequences(&pending, model_index);
            let mut by_sequence = self.read_batches(work, &sequences, model_index, is_parallel).into_iter();
            for ((_, request), predictions) in pending.iter().zip(&mut predictions) {
                let sequence_count = request.by_model[model_index].sequences().count();
                predictions.push(by_sequence.by_ref().take(sequence_count).collect());
            }
        }
        map_in_pool(
            pool,
            pending.into_iter().zip(predictions).collect(),
            |((outcome, request), predictions)| {
                outcome.get_or_init(|| self.compute_outcome(&request, &predictions));
            },
        );
        map_in_pool(pool, outcomes, |outcome| outcome.get().expect("chunks finish in order").clone())
    }

    pub(super) fn compute_outcome(
        &self,
        request: &EncodedRequest,
        predictions: &[Vec<Vec<Prediction>>],
    ) -> Outcome {
        let by_model = self.members.iter().zip(&request.by_model).zip(predictions);
        let (samples, details): (Vec<_>, Vec<_>) = by_model
            .map(|((loaded_model, encoded), predictions)| {
                loaded_model.merge_predictions(encoded, predictions)
            })
            .unzip();
        let overlong = request.by_model.iter().any(|encoded| encoded.overlong);
        let mut estimate = self.combine_samples(&samples, &request.words)?;
        self.apply_issues(&mut estimate, &request.issues);
        // An ensemble has the spans of all its models, and no single set of terms.
        estimate.error_spans = self.fields.error_spans.then(Vec::new);
        for details in details.into_iter().flatten() {
            estimate.comet_scores = (self.members.len() == 1).then(|| details.scores.into());
            if let Some(spans) = &mut estimate.error_spans {
                spans.extend(details.error_spans);
                spans.sort_by_key(|span| span.bytes.start);
            }
        }
        Ok(Estimate { overlong, ..estimate })
    }
}

fn collect_sequences(pending: &[(SharedOutcome, EncodedRequest)], model_index: usize) -> Vec<&Sequence> {
    pending.iter().flat_map(|(_, request)| request.by_model[model_index].sequences()).collect()
}

/// Runs on the calling thread if there is no `pool`.
pub(super) fn map_in_pool<T: Send, R: Send>(
    pool: Option<&ThreadPool>,
    items: Vec<T>,
    map: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    match pool {
        Some(pool) => pool.install(|| items.into_par_iter().map(&map).collect()),
        None => items.into_iter().map(map).collect(),
    }
}
