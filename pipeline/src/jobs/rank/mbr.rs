//! Minimum Bayes risk (MBR) selection: the candidates of a source are scored together, perhaps after pruning.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::mpsc::{Receiver, channel};

use mtqe_corpus::{RankingMetric, Row, Sink};
use mtqe_engine::{Estimate, Outcome, Request, Scorer, Texts};

use super::sink::compare_candidates;
use crate::error::Result;
use crate::languages::JobLanguages;
use crate::model_input::get_texts_without_reference;

/// Only the best candidates by a reference-free model take part in MBR, as candidates and as references.
#[derive(Clone, Copy)]
pub struct Pruning<'a> {
    pub scorer: &'a Scorer,
    pub candidate_count: NonZeroUsize,
}

/// Returns an outcome for each translation of `rows`. A pruned one has issues, and no score.
pub(super) fn score_candidates(
    scorer: &Scorer,
    pruning: Option<Pruning>,
    languages: &JobLanguages,
    rows: &[Row],
) -> Result<Vec<Outcome>> {
    let texts: Vec<Texts> = rows.iter().map(get_texts_without_reference).collect();
    let Some(Pruning { scorer: pruner, candidate_count }) = pruning else {
        return Ok(scorer.compute_mbr_utilities(&texts)?.concat());
    };
    let requests: Vec<Request> =
        rows.iter().flat_map(|row| get_texts_without_reference(row).iter_requests()).collect();
    let mut outcomes = pruner.collect_outcomes(&requests)?;
    if outcomes.iter().any(Outcome::is_err) {
        return Ok(outcomes);
    }
    // The final ranking has these issues too, so pruning must, or a pruned candidate could win.
    let candidates = rows.iter().flat_map(|row| (0..row.translations.len()).map(move |index| (row, index)));
    for ((row, index), estimate) in candidates.zip(outcomes.iter_mut().flatten()) {
        languages.add_issue(row, index, &mut estimate.issues);
    }
    let (metric, mut first_index) = (RankingMetric::from_fields(pruner.fields()), 0);
    let estimates: Vec<&Estimate> = outcomes.iter().flatten().collect();
    let select_indices = |row: &Row| {
        let mut indices = Vec::from_iter(first_index..first_index + row.translations.len());
        first_index += indices.len();
        indices.sort_by(|&left, &right| compare_candidates(metric, estimates[right], estimates[left]));
        indices.truncate(candidate_count.get());
        indices
    };
    let kept_indices: Vec<Vec<usize>> = rows.iter().map(select_indices).collect();
    let list_kept = |indices: &Vec<usize>| {
        Vec::from_iter(indices.iter().map(|&index| requests[index].translation.to_owned()))
    };
    let kept: Vec<Vec<String>> = kept_indices.iter().map(list_kept).collect();
    let texts: Vec<Texts> =
        texts.into_iter().zip(&kept).map(|(texts, translations)| Texts { translations, ..texts }).collect();
    let utilities = scorer.compute_mbr_utilities(&texts)?.concat();

    for estimate in outcomes.iter_mut().flatten() {
        *estimate = Estimate { issues: std::mem::take(&mut estimate.issues), ..Estimate::default() };
    }
    kept_indices.concat().into_iter().zip(utilities).for_each(|(index, utility)| outcomes[index] = utility);
    Ok(outcomes)
}

type RowResult = mtqe_corpus::Result<Row>;

/// Joins the rows of a table into one row for each source: up to `group_size` consecutive ones, or else all of them,
/// which are then held in memory. The returned sink passes the original rows on to `sink`.
pub(super) fn join_table_rows(
    rows: impl Iterator<Item = RowResult> + Send + 'static,
    group_size: Option<NonZeroUsize>,
    sink: &mut dyn Sink,
) -> mtqe_corpus::Result<(impl Iterator<Item = RowResult> + Send + 'static, impl Sink)> {
    let rows: Box<dyn Iterator<Item = RowResult> + Send> = match group_size {
        Some(_) => Box::new(rows),
        None => Box::new(sort_by_first_occurrence(rows.collect::<Result<_, _>>()?).into_iter().map(Ok)),
    };
    let (mut rows, (sender, groups)) = (rows.peekable(), channel());
    let joined_rows = std::iter::from_fn(move || {
        let mut group = match rows.next()? {
            Ok(row) => vec![row],
            error => return Some(error),
        };
        while group.len() < group_size.map_or(usize::MAX, usize::from)
            && let Some(Ok(row)) =
                rows.next_if(|row| row.as_ref().is_ok_and(|row| row.source == group[0].source))
        {
            group.push(row);
        }
        let translations = group.iter().flat_map(|row| row.translations.clone()).collect();
        let joined = Row { translations, ..group[0].clone() };
        sender.send(group).ok().map(|()| Ok(joined))
    });
    Ok((joined_rows, RowSplitter { sink, groups }))
}

fn sort_by_first_occurrence(mut rows: Vec<Row>) -> Vec<Row> {
    let mut ranks = HashMap::new();
    for row in &rows {
        let next_rank = ranks.len();
        ranks.entry(row.source.clone()).or_insert(next_rank);
    }
    rows.sort_by_cached_key(|row| ranks[&row.source]);
    rows
}

struct RowSplitter<'a> {
    sink: &'a mut dyn Sink,
    /// The original rows of each joined row that has been read.
    groups: Receiver<Vec<Row>>,
}

impl Sink for RowSplitter<'_> {
    fn write(&mut self, _: &Row, results: &[Estimate]) -> mtqe_corpus::Result<()> {
        let group = self.groups.try_recv().expect("a group is sent before its joined row is read");
        group.iter().zip(results.chunks(1)).try_for_each(|(row, result)| self.sink.write(row, result))
    }

    fn flush(&mut self) -> mtqe_corpus::Result<()> {
        self.sink.flush()
    }

    fn finish(&mut self) -> mtqe_corpus::Result<()> {
        self.sink.finish()
    }
}
