//! One model input, and the collation of several into a batch.

use std::ops::Range;

use mtqe_estimate::{Granularity, Output};
use mtqe_kernels::Batch;

/// The token ids and word positions of one forward pass over one input.
#[derive(Clone, Debug, Default)]
pub struct Sequence {
    /// Including special tokens.
    pub ids: Vec<u32>,
    /// For the source, the translation and the AMT, if their words are required: the positions of the separator before
    /// the segment, of each word, and of the end token.
    pub segments: Vec<Vec<u32>>,
    /// For a model that encodes each text alone, where each text after the first starts.
    pub breaks: Vec<u32>,
    /// The QuEst++ features, for a model that reads them.
    pub features: Vec<f32>,
    /// For a model that encodes each text alone, the tokens of preceding sentences after each text's start token.
    pub context_lengths: Vec<u32>,
    /// `Some` for a model that classifies every token.
    pub tagged_tokens: Option<TaggedTokens>,
}

/// The part of a token classifier's output that belongs to the translation.
#[derive(Clone, Debug)]
pub struct TaggedTokens {
    /// The positions in the sequence.
    pub positions: Range<usize>,
    /// The logits per token.
    pub class_count: usize,
}

impl Sequence {
    /// A sequence without word positions.
    pub fn from_ids(ids: Vec<u32>) -> Self {
        Self { ids, ..Self::default() }
    }

    /// The token ranges that are encoded separately.
    pub(crate) fn iter_texts(&self) -> impl Iterator<Item = &[u32]> {
        let starts = || self.breaks.iter().map(|&offset| offset as usize);
        [0].into_iter()
            .chain(starts())
            .zip(starts().chain([self.ids.len()]))
            .map(|(start, end)| &self.ids[start..end])
    }

    /// The segments that the post-edit heads read.
    pub(crate) fn target_segments(&self) -> &[Vec<u32>] {
        self.segments.get(1..).unwrap_or_default()
    }

    /// This sequence's row counts in `output`: first for the translation, then for its AMT.
    pub fn row_counts(&self, output: Output) -> impl Iterator<Item = usize> {
        let granularity = output.spec().granularity;
        let (whole, segments) = match granularity {
            Granularity::Pair => (Some(1), &[][..]),
            Granularity::SourceWord => (None, self.segments.get(..1).unwrap_or_default()),
            _ => (None, self.target_segments()),
        };
        let count_rows = move |rows: &Vec<u32>| if granularity.is_sentence_level() { 1 } else { rows.len() };
        whole.into_iter().chain(segments.iter().map(count_rows))
    }
}

/// Fills a graph's inputs from sequences.
pub trait Collator: Send + Sync {
    /// Packs the sequences without padding. Each one's example index determines its dropout masks, in any batch.
    fn collate_batch(&self, sequences: &[(u32, &Sequence)]) -> Batch;
}
