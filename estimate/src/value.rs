//! The value of one output.

use std::ops::Range;

/// The value of a regression.
pub type Scalar = f32;

/// A binary classification.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// The probability of BAD, or of a critical error.
    pub probability: f32,
    /// By the model's own threshold, or by an ensemble's vote.
    pub is_bad: bool,
}

/// A word, or the gap between two words.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Its byte range in the caller's original text.
    pub bytes: Range<usize>,
    pub verdict: Verdict,
}

/// The value of a word-level or gap-level output, in text order.
pub type Spans = Vec<Span>;

/// A run of tokens that a COMET model marks as an error.
#[derive(Clone, Debug, PartialEq)]
pub struct ErrorSpan {
    /// Its byte range in the translation. As in COMET, it may start at the space before a word.
    pub bytes: Range<usize>,
    /// One of the model's labels: `minor`, `major` or `critical` for xCOMET.
    pub severity: String,
    /// The mean probability of its tokens' labels.
    pub confidence: f32,
}

impl ErrorSpan {
    /// [`ErrorSpan::bytes`] without the white space around its text.
    pub fn trim_range(&self, translation: &str) -> Range<usize> {
        let text = translation[self.bytes.clone()].trim_start();
        let start = self.bytes.end - text.len();
        start..start + text.trim_end().len()
    }
}

/// The terms of a unified COMET model's score, as in COMET's `metadata`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CometScores {
    /// Of the pass that reads the source.
    pub source: Option<f32>,
    /// Of the pass that reads the reference.
    pub reference: Option<f32>,
    /// Of the pass that reads both.
    pub unified: Option<f32>,
    /// xCOMET's score from its error spans alone, from 0 to 1.
    pub mqm: Option<f32>,
}

/// The field of an [`Estimate`](crate::Estimate) that holds an output.
#[derive(Clone, Copy, Debug)]
pub enum OutputRef<'a> {
    Scalar(&'a Option<Scalar>),
    Verdict(&'a Option<Verdict>),
    Spans(&'a Option<Spans>),
}

/// The mutable form of [`OutputRef`].
#[derive(Debug)]
pub enum OutputMut<'a> {
    Scalar(&'a mut Option<Scalar>),
    Verdict(&'a mut Option<Verdict>),
    Spans(&'a mut Option<Spans>),
}

impl<'a> OutputRef<'a> {
    /// The value of a regression, or the probability of a sentence-level classification.
    #[inline]
    pub fn to_scalar(self) -> Option<f32> {
        match self {
            Self::Scalar(value) => *value,
            Self::Verdict(verdict) => verdict.map(|verdict| verdict.probability),
            Self::Spans(_) => None,
        }
    }

    /// Empty if the output is absent or sentence-level.
    #[inline]
    pub fn as_spans(self) -> &'a [Span] {
        match self {
            Self::Spans(Some(spans)) => spans,
            _ => &[],
        }
    }

    /// [`OutputRef::to_scalar`], or the probability of each span.
    pub fn iter_values(self) -> impl Iterator<Item = f32> {
        self.to_scalar().into_iter().chain(self.as_spans().iter().map(|span| span.verdict.probability))
    }
}
