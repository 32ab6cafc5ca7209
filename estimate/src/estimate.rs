//! The methods of [`Output`], [`Estimate`] and [`Fields`] that are the same for every row of the output table.

use std::ops::{BitAnd, BitOr, Range};

use mtqe_checks::Issue;

use crate::output::{Estimate, Fields, Output};
use crate::spec::{Direction, Granularity, OutputKind};

impl Output {
    /// In table order.
    pub fn from_fields(fields: Fields) -> Vec<Self> {
        Self::ALL.into_iter().filter(|&output| fields.contains(output)).collect()
    }

    /// As on the command line.
    pub fn flag_value(self) -> &'static str {
        self.spec().flag_value
    }

    pub fn is_classification(self) -> bool {
        self.spec().kind == OutputKind::Classification
    }

    pub fn is_sentence_level(self) -> bool {
        self.spec().granularity.is_sentence_level()
    }

    /// Whether its head needs the text split into words.
    pub fn needs_words(self) -> bool {
        self.spec().granularity != Granularity::Pair
    }

    /// See [`Granularity::valid_row_range`].
    pub fn valid_row_range(self, row_count: usize) -> Range<usize> {
        self.spec().granularity.valid_row_range(row_count)
    }
}

impl Estimate {
    /// The primary value of the row: the score, or else HTER, or else the probability of a critical error.
    pub fn main(&self) -> f32 {
        Output::ALL.into_iter().find_map(|output| self.get(output).to_scalar()).unwrap_or(f32::NAN)
    }

    /// Whether one of the issues has the severity `error`.
    pub fn has_error_issue(&self) -> bool {
        self.issues.iter().any(Issue::is_error)
    }
}

impl Fields {
    /// The output that [`Estimate::main`] reads.
    pub fn main_output(self) -> Option<Output> {
        Output::ALL.into_iter().find(|&output| self.contains(output) && output.is_sentence_level())
    }

    /// Only the field that [`Estimate::main`] reads, its standard deviation, and the error spans that it may depend on.
    pub fn main(self) -> Self {
        let outputs = Self::from_predicate(|output| Some(output) == self.main_output());
        Self {
            score_is_effort: self.score_is_effort,
            std: self.std,
            error_spans: self.error_spans,
            ..outputs
        }
    }

    /// The direction of [`Estimate::main`].
    pub fn direction(self) -> Direction {
        match self.main_output() {
            Some(output) if !self.score_is_effort => output.spec().direction,
            _ => Direction::LowerIsBetter,
        }
    }

    pub fn needs_words(self) -> bool {
        Output::ALL.into_iter().any(|output| self.contains(output) && output.needs_words())
    }

    fn combine_with(self, other: Self, operator: fn(bool, bool) -> bool) -> Self {
        Self {
            score_is_effort: operator(self.score_is_effort, other.score_is_effort),
            rating: operator(self.rating, other.rating),
            std: operator(self.std, other.std),
            error_spans: operator(self.error_spans, other.error_spans),
            ..Self::from_predicate(|output| operator(self.contains(output), other.contains(output)))
        }
    }
}

impl BitOr for Fields {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine_with(other, bool::bitor)
    }
}

impl BitAnd for Fields {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine_with(other, bool::bitand)
    }
}
