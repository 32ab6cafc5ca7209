//! Combines the passes of a unified COMET model into its score, its word tags and its error spans.

use std::ops::Range;

use mtqe_estimate::{CometScores, ErrorSpan};

use crate::Prediction;
use crate::architectures::{CometClass, CometConfig};
use crate::heads::Output;
use crate::input::words::Words;

/// The weights of the passes over the source, over the reference and over both, in the token probabilities.
const TOKEN_WEIGHTS: [f32; 3] = [0.1667, 0.3333, 0.5];
/// The weights of the same passes in xCOMET's score.
const XCOMET_WEIGHTS: [f32; 3] = [0.12, 0.33, 0.33];
const MQM_WEIGHT: f32 = 0.22;
/// Of a minor, a major and a critical error.
const MQM_PENALTIES: [f32; 3] = [1.0, 5.0, 10.0];
const MAX_MQM_PENALTY: f32 = 25.0;

pub(super) struct PassCombiner {
    class: CometClass,
    /// Empty if the model has no token classifier.
    severities: Vec<String>,
}

/// Where the tokens of a translation are.
#[derive(Default)]
pub(super) struct TokenAlignment {
    /// The byte range of each token.
    pub ranges: Words,
    /// For each word, the indices of the tokens that overlap it.
    word_tokens: Vec<Range<usize>>,
}

impl TokenAlignment {
    /// `ranges` and `words` index the same text.
    pub fn new(ranges: Words, words: &Words) -> Self {
        let find_tokens = |word: &Range<usize>| {
            ranges.partition_point(|token| token.end <= word.start)
                ..ranges.partition_point(|token| token.start < word.end)
        };
        Self { word_tokens: words.iter().map(find_tokens).collect(), ranges }
    }
}

/// What a unified model gives beyond its [`Prediction`].
pub(super) struct UnifiedDetails {
    pub scores: CometScores,
    pub error_spans: Vec<ErrorSpan>,
}

/// Consecutive tokens whose likeliest class is an error.
struct ErrorRun {
    /// Position 0 is the start token.
    positions: Range<usize>,
    /// That of the first token.
    severity_index: usize,
    confidence: f32,
}

impl PassCombiner {
    /// `None` unless the model is a unified one.
    pub fn from_config(config: &CometConfig) -> Option<Self> {
        let severities = config.tagger.as_ref().map(|tagger| tagger.severities.clone()).unwrap_or_default();
        (!config.class.encodes_separately()).then_some(Self { class: config.class, severities })
    }

    /// `variants` are in the order of `InputEncoder::build_pairs`. Several references are averaged within each pass.
    pub fn combine_passes(
        &self,
        variants: &[Prediction],
        tokens: &TokenAlignment,
    ) -> (Prediction, UnifiedDetails) {
        let passes: Vec<Prediction> = match variants {
            [source, rest @ ..] if self.class.reads_source() && !rest.is_empty() => [source.clone()]
                .into_iter()
                .chain(rest.chunks(rest.len() / 2).map(Prediction::mean))
                .collect(),
            _ => vec![Prediction::mean(variants)],
        };
        let token_weights = if passes.len() == 1 { &[1.0][..] } else { &TOKEN_WEIGHTS };
        let probabilities: Vec<f32> = (0..passes[0][Output::MtWords].len())
            .map(|index| {
                passes
                    .iter()
                    .zip(token_weights)
                    .map(|(pass, weight)| weight * pass[Output::MtWords][index])
                    .sum()
            })
            .collect();
        let rows: Vec<&[f32]> = probabilities.chunks_exact(self.severities.len() + 1).collect();
        let runs = find_error_runs(&rows);

        let (mut combined, scores) = (Prediction::default(), self.list_scores(&passes, &runs));
        combined[Output::Score] = vec![match scores.mqm {
            // The mean is not finite if any value of a pass is not, and `min` would hide that.
            _ if !passes.iter().all(Prediction::is_finite) => f32::NAN,
            Some(mqm) => {
                let scores = passes.iter().cycle().map(|pass| pass[Output::Score][0].min(1.0));
                scores.zip(XCOMET_WEIGHTS).map(|(score, weight)| score * weight).sum::<f32>()
                    + MQM_WEIGHT * mqm
            }
            None => Prediction::mean(&passes)[Output::Score][0],
        }];
        let inner_rows = rows.get(1..rows.len().saturating_sub(1)).unwrap_or_default();
        // Truncation may have removed the last words.
        let word_rows = tokens.word_tokens.iter().map_while(|indices| inner_rows.get(indices.clone()));
        combined[Output::MtWords] =
            word_rows.map(|rows| rows.iter().fold(0.0, |max: f32, row| max.max(1.0 - row[0]))).collect();

        let to_span = |ErrorRun { positions, severity_index, confidence }| {
            let [first, last] = [positions.start, positions.end - 1].map(|position: usize| {
                position.checked_sub(1).map_or(0..0, |index| tokens.ranges[index].clone())
            });
            ErrorSpan {
                bytes: first.start..last.end,
                severity: String::clone(&self.severities[severity_index]),
                confidence,
            }
        };
        (combined, UnifiedDetails { scores, error_spans: runs.into_iter().map(to_span).collect() })
    }

    fn list_scores(&self, passes: &[Prediction], runs: &[ErrorRun]) -> CometScores {
        let [source, reference, unified] =
            [0, 1, 2].map(|index| passes.get(index).map(|pass| pass[Output::Score][0]));
        if self.class != CometClass::XComet {
            return CometScores {
                source: source.filter(|_| unified.is_some()),
                reference,
                unified,
                mqm: None,
            };
        }
        let penalty: f32 = runs.iter().filter_map(|run| MQM_PENALTIES.get(run.severity_index)).sum();
        let mqm = Some(1.0 - penalty.min(MAX_MQM_PENALTY) / MAX_MQM_PENALTY);
        // COMET reports the capped score only without a reference.
        CometScores {
            source: source.map(|score| if unified.is_some() { score } else { score.min(1.0) }),
            reference,
            unified,
            mqm,
        }
    }
}

/// `rows` has the class probabilities of each token. As in COMET, a run that includes the end token is dropped.
fn find_error_runs(rows: &[&[f32]]) -> Vec<ErrorRun> {
    let find_likeliest = |row: &&[f32]| {
        row.iter()
            .copied()
            .enumerate()
            .reduce(|best, class| if class.1 > best.1 { class } else { best })
            .expect("a row has a class")
    };
    let (labels, mut end): (Vec<(usize, f32)>, _) = (rows.iter().map(find_likeliest).collect(), 0);
    let to_run = |run: &[(usize, f32)]| {
        end += run.len();
        let confidence = run.iter().map(|(_, probability)| probability).sum::<f32>() / run.len() as f32;
        let severity_index = run[0].0.checked_sub(1).filter(|_| end < rows.len())?;
        Some(ErrorRun { positions: end - run.len()..end, severity_index, confidence })
    };
    labels.chunk_by(|left, right| (left.0 == 0) == (right.0 == 0)).filter_map(to_run).collect()
}
