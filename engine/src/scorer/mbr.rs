//! Minimum Bayes risk (MBR) utilities with a reference-based COMET model (Fernandes et al., 2022): each candidate is
//! scored against every other one as its reference. Each distinct sentence is encoded once.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use mtqe_kernels::{Batch, InferenceSession, Outputs};
use mtqe_statistics::to_nfc;

use super::{Outcome, Request, Scorer, Texts};
use crate::input::inline_codes::PlainText;
use crate::layers::Sequence;
use crate::model::{BatchLimits, TextVectors, build_batch, group_sequences};
use crate::{Estimate, Overlong, RejectionReason, Result};

/// The sessions before and after a model's sentence vectors. Run in turn, they give its ordinary scores.
#[derive(Clone)]
pub(super) struct SplitSession {
    pub encoder: Arc<dyn InferenceSession>,
    pub estimator: Arc<dyn InferenceSession>,
    pub vectors: TextVectors,
}

impl InferenceSession for SplitSession {
    fn run_batches(&self, batches: &[Batch]) -> mtqe_kernels::Result<Vec<Outputs>> {
        let mut batches_with_vectors = batches.to_vec();
        for (batch, mut outputs) in batches_with_vectors.iter_mut().zip(self.encoder.run_batches(batches)?) {
            batch.set_input(self.vectors.value, outputs.swap_remove(0));
        }
        self.estimator.run_batches(&batches_with_vectors)
    }
}

/// The distinct texts of a call, tokenized.
#[derive(Default)]
struct TextTable<'a> {
    indices: HashMap<&'a str, usize>,
    sequences: Vec<Sequence>,
    token_counts: Vec<usize>,
}

/// One source and its candidates, as indices into a [`TextTable`].
struct CandidateSet {
    source: usize,
    candidates: Vec<usize>,
    /// Each distinct candidate with its number of occurrences.
    distinct: Vec<(usize, usize)>,
}

impl Scorer {
    /// Returns an outcome for each translation of each of `rows`, whose score is the mean over the row's other
    /// translations as references. A text over the token limit is truncated, unless that is an error.
    ///
    /// # Panics
    /// Unless the scorer was opened with [`Options::mbr`](crate::Options::mbr).
    pub fn compute_mbr_utilities(&self, rows: &[Texts]) -> Result<Vec<Vec<Outcome>>> {
        let session = self.members[0].split_session.as_ref().expect("`Options::mbr` is set");
        let mut table = TextTable::default();
        let sets: Vec<_> =
            rows.iter().map(|row| self.add_candidate_set(&mut table, row)).collect::<Result<_>>()?;
        self.pool.install(|| {
            let vectors = self.encode_texts(session, &table.sequences)?;
            let utilities = self.estimate_utilities(session, &sets, &vectors)?;
            let list_outcomes = |((row, set), utilities): ((&Texts, &CandidateSet), HashMap<usize, f32>)| {
                let candidates = row.translations.iter().zip(&set.candidates);
                let to_outcome = |(translation, &index): (&String, &usize)| {
                    let request =
                        Request { source: row.source, translation, checks: row.checks, ..Request::default() };
                    self.build_mbr_outcome(
                        request,
                        utilities[&index],
                        table.token_counts[index].max(table.token_counts[set.source]),
                    )
                };
                candidates.map(to_outcome).collect()
            };
            Ok(rows.iter().zip(&sets).zip(utilities).map(list_outcomes).collect())
        })
    }

    fn add_candidate_set<'a>(&self, table: &mut TextTable<'a>, row: &Texts<'a>) -> Result<CandidateSet> {
        let input_encoder = &self.members[0].input_encoder;
        let mut add_text = |text: &'a str| -> Result<usize> {
            if let Some(&index) = table.indices.get(text) {
                return Ok(index);
            }
            let tokens = input_encoder.tokenize_text(&PlainText::new(&to_nfc(text)).text, None)?;
            let input = input_encoder.build_single_text(&tokens);
            table.indices.insert(text, table.sequences.len());
            table.token_counts.push(input.token_count());
            table.sequences.push(input.truncate_to(input_encoder.max_tokens));
            Ok(table.sequences.len() - 1)
        };
        let source = add_text(row.source)?;
        let candidates: Vec<usize> =
            row.translations.iter().map(|text| add_text(text)).collect::<Result<_>>()?;
        // In the order of their text, so that the sums do not depend on the other rows of the call.
        let mut sorted: Vec<_> = row.translations.iter().zip(candidates.iter().copied()).collect();
        sorted.sort_unstable();
        let distinct =
            sorted.chunk_by(|left, right| left == right).map(|equal| (equal[0].1, equal.len())).collect();
        Ok(CandidateSet { source, candidates, distinct })
    }

    /// Returns the sentence vector of each of `sequences`.
    fn encode_texts(&self, session: &SplitSession, sequences: &[Sequence]) -> Result<Vec<Vec<f32>>> {
        let sequences: Vec<&Sequence> = sequences.iter().collect();
        let groups = group_sequences(
            &sequences,
            BatchLimits::from_max_tokens(self.max_batch_tokens.load(Ordering::Relaxed)),
        );
        let batches: Vec<_> =
            groups.iter().map(|group| build_batch(&self.members[0].model, &sequences, group)).collect();
        let mut vectors = vec![Vec::new(); sequences.len()];
        for (group, outputs) in groups.iter().zip(session.encoder.run_batches(&batches)?) {
            for (&index, vector) in group.iter().zip(outputs[0].chunks_exact(outputs[0].len() / group.len()))
            {
                vectors[index] = vector.into();
            }
        }
        Ok(vectors)
    }

    /// Returns, for each set, the utility of each of its distinct candidates.
    fn estimate_utilities(
        &self,
        session: &SplitSession,
        sets: &[CandidateSet],
        vectors: &[Vec<f32>],
    ) -> Result<Vec<HashMap<usize, f32>>> {
        let device = &self.device.device;
        let mut terms =
            sets.iter().enumerate().flat_map(|(set_index, set)| set.list_terms(set_index)).peekable();
        let mut sums = vec![HashMap::<usize, f64>::new(); sets.len()];
        // The number of terms is quadratic in that of the candidates, so only some batches exist at a time.
        while terms.peek().is_some() {
            let step: Vec<Term> =
                terms.by_ref().take(16 * device.concurrent_batches() * device.batch_tokens()).collect();
            let batches: Vec<_> = step
                .chunks(device.batch_tokens())
                .map(|terms| self.build_estimator_batch(session, terms, vectors))
                .collect();
            let scores = session.estimator.run_batches(&batches)?.into_iter().flatten().flatten();
            for (term, score) in step.iter().zip(scores) {
                *sums[term.set_index].entry(term.texts[0]).or_default() += term.weight * f64::from(score);
            }
        }
        Ok(sums
            .into_iter()
            .map(|sums| sums.into_iter().map(|(index, sum)| (index, sum as f32)).collect())
            .collect())
    }

    fn build_estimator_batch(&self, session: &SplitSession, terms: &[Term], vectors: &[Vec<f32>]) -> Batch {
        let (mut batch, mut rows, mut values) = (Batch::default(), HashMap::new(), Vec::new());
        let mut find_row = |index: usize| {
            let next_row = rows.len() as u32;
            *rows.entry(index).or_insert_with(|| {
                values.extend(&vectors[index]);
                next_row
            })
        };
        let groups: Vec<_> = terms.iter().map(|term| (0, term.texts.map(&mut find_row))).collect();
        session.vectors.groups.bind_groups(&mut batch, &groups);
        batch.set_row_count(self.members[0].model.graph.get_row_dim(session.vectors.value), rows.len());
        batch.set_input(session.vectors.value, values);
        batch
    }

    fn build_mbr_outcome(&self, request: Request, utility: f32, tokens: usize) -> Outcome {
        let limit = self.max_tokens();
        if tokens > limit && self.options.overlong == Overlong::Error {
            return Err(RejectionReason::Overlong { tokens, limit });
        }
        if !utility.is_finite() {
            return Err(RejectionReason::NotFinite(self.members[0].precision));
        }
        let issues = self.check_request(request).issues;
        Ok(Estimate { score: Some(utility), issues, overlong: tokens > limit, ..Estimate::default() })
    }
}

/// One score in a candidate's utility.
struct Term {
    set_index: usize,
    /// The candidate, the source and the reference.
    texts: [usize; 3],
    weight: f64,
}

impl CandidateSet {
    /// A candidate is its own reference only if it is repeated, or is the only one.
    fn list_terms(&self, set_index: usize) -> impl Iterator<Item = Term> {
        let other_count = self.candidates.len().saturating_sub(1);
        let list_candidate_terms = move |&(candidate, _): &(usize, usize)| {
            self.distinct.iter().filter_map(move |&(reference, count)| {
                let count = count - usize::from(reference == candidate && other_count > 0);
                let weight = count as f64 / other_count.max(1) as f64;
                (count > 0).then_some(Term { set_index, texts: [candidate, self.source, reference], weight })
            })
        };
        self.distinct.iter().flat_map(list_candidate_terms)
    }
}
