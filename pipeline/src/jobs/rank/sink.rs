//! The sink that groups candidates by source and passes on the best of each group.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::num::NonZeroUsize;

use mtqe_corpus::{
    Error, ErrorKind, Field, Input, Output, RankingMetric, Result, Row, Sink, Value, describe_input,
};
use mtqe_estimate::{Check, Estimate};

#[derive(Debug, thiserror::Error)]
#[error("this source has {actual} consecutive rows, but --candidates is {expected}")]
struct GroupSizeError {
    actual: usize,
    expected: usize,
}

/// Writes one row per source to a sink: the best candidate, the first in a tie, with its 1-based index in the field
/// `best_candidate`. A candidate with an error-severity issue loses to any without one.
pub struct Ranker {
    sink: Box<dyn Sink>,
    metric: RankingMetric,
    file: String,
    grouping: Grouping,
    /// The groups that may still get candidates, in the order of their first rows.
    open_groups: Vec<CandidateGroup>,
    counts: RankCounts,
}

/// The sizes of the completed groups.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RankCounts {
    pub sources: u64,
    pub candidates: u64,
    /// The sources of which every candidate has an error-severity issue.
    pub sources_with_errors: u64,
}

/// Takes precedence over the model's number. Greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum IssueTier {
    /// Empty, a copy, or in the wrong language. A model's number does not compare such text with a translation.
    NoTranslation,
    OtherError,
    NoError,
}

impl IssueTier {
    fn from_estimate(estimate: &Estimate) -> Self {
        let tiers = estimate.issues.iter().filter(|issue| issue.is_error()).map(|issue| match issue.check {
            Check::Empty | Check::Untranslated | Check::Language => Self::NoTranslation,
            _ => Self::OtherError,
        });
        tiers.min().unwrap_or(Self::NoError)
    }
}

/// Greater is better. A candidate without a number is the worst.
pub(super) fn compare_candidates(metric: RankingMetric, left: &Estimate, right: &Estimate) -> Ordering {
    let [left_key, right_key] =
        [left, right].map(|estimate| metric.compute_ranking_key(estimate).max(f32::MIN));
    IssueTier::from_estimate(left).cmp(&IssueTier::from_estimate(right)).then(left_key.total_cmp(&right_key))
}

enum Grouping {
    /// This many consecutive rows. A row of line-aligned files holds all of its candidates.
    Consecutive(usize),
    /// All rows with the same source. Maps each source to its index in `open_groups`.
    BySource(HashMap<String, usize>),
}

struct CandidateGroup {
    best_row: Row,
    estimate: Estimate,
    best_number: u64,
    candidate_count: u64,
    row_count: usize,
}

impl Ranker {
    /// `table_rows` is the number of consecutive table rows per source, if that is known.
    pub fn new(
        sink: Box<dyn Sink>,
        metric: RankingMetric,
        input: &Input,
        table_rows: Option<NonZeroUsize>,
    ) -> Self {
        let grouping = match (input, table_rows) {
            (Input::Aligned { .. }, _) => Grouping::Consecutive(1),
            (Input::Table { .. }, Some(rows)) => Grouping::Consecutive(rows.get()),
            (Input::Table { .. }, None) => Grouping::BySource(HashMap::new()),
        };
        let file = describe_input(input.paths()[0]);
        Self { sink, metric, file, grouping, open_groups: Vec::new(), counts: RankCounts::default() }
    }

    pub fn counts(&self) -> RankCounts {
        self.counts
    }

    fn flush_groups(&mut self) -> Result<()> {
        for CandidateGroup { mut best_row, estimate, best_number, candidate_count, .. } in
            self.open_groups.drain(..)
        {
            let best_number = serde_json::value::to_raw_value(&best_number).expect("a number is JSON");
            best_row.fields.push(Field { name: "best_candidate".into(), value: Value::Json(best_number) });
            self.counts.sources_with_errors += u64::from(estimate.has_error_issue());
            self.sink.write(&best_row, &[estimate])?;
            self.counts.sources += 1;
            self.counts.candidates += candidate_count;
        }
        Ok(())
    }

    fn create_group_size_error(&self, group: &CandidateGroup, group_size: usize) -> Error {
        let error = GroupSizeError { actual: group.row_count, expected: group_size };
        Error::at(&self.file, &group.best_row.location, ErrorKind::Row(error.into()))
    }
}

impl Sink for Ranker {
    fn write(&mut self, row: &Row, results: &[Estimate]) -> Result<()> {
        let group_index = match (&mut self.grouping, self.open_groups.first()) {
            (&mut Grouping::Consecutive(group_size), Some(group)) if group.best_row.source != row.source => {
                return Err(self.create_group_size_error(group, group_size));
            }
            (Grouping::Consecutive(_), _) => 0,
            (Grouping::BySource(group_indices), _) => {
                *group_indices.entry(row.source.clone()).or_insert(self.open_groups.len())
            }
        };
        let compare_estimates = |left, right| compare_candidates(self.metric, left, right);
        let best = (0..results.len()).min_by(|&a, &b| compare_estimates(&results[b], &results[a]));
        let Some(best) = best else { return Ok(()) };
        let (candidate_count, rows) = self
            .open_groups
            .get(group_index)
            .map_or((0, 0), |group| (group.candidate_count, group.row_count));
        let create_group = || CandidateGroup {
            best_row: Row {
                translations: vec![row.translations[best].clone()],
                raw_texts: Vec::new(),
                ..row.clone()
            },
            estimate: results[best].clone(),
            best_number: candidate_count + best as u64 + 1,
            candidate_count,
            row_count: rows,
        };
        match self.open_groups.get(group_index) {
            None => self.open_groups.push(create_group()),
            Some(group) if compare_estimates(&results[best], &group.estimate).is_gt() => {
                self.open_groups[group_index] = create_group()
            }
            Some(_) => {}
        }
        self.open_groups[group_index].candidate_count += results.len() as u64;
        self.open_groups[group_index].row_count += 1;
        match self.grouping {
            Grouping::Consecutive(group_size) if group_size == rows + 1 => self.flush_groups(),
            _ => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn finish(&mut self) -> Result<()> {
        if let (Grouping::Consecutive(group_size), Some(group)) = (&self.grouping, self.open_groups.first()) {
            return Err(self.create_group_size_error(group, *group_size));
        }
        self.flush_groups()?;
        self.sink.finish()
    }
}

/// Writes only each row's translation, one per line.
pub struct TranslationWriter(pub Output);

impl Sink for TranslationWriter {
    fn write(&mut self, row: &Row, _: &[Estimate]) -> Result<()> {
        // A table's cell may have several lines.
        let line = row.translations[0].replace("\r\n", " ").replace('\n', " ") + "\n";
        self.0.write(line.as_bytes())
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.0.finish()
    }
}
