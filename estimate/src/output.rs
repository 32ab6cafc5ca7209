//! The output table. Records, the journal, thresholds, losses, dev metrics, label columns, the OpenAPI description
//! and the Python types are all derived from it.

use mtqe_checks::Issue;

use crate::spec::Direction::{HigherIsBetter, LowerIsBetter};
use crate::spec::Granularity::{Gap, Pair, SourceWord, Translation, TranslationWord};
use crate::spec::OutputKind::{Classification, Regression};
use crate::spec::OutputSpec;
use crate::spec::SelectionMetric::{Mcc, Pearson};
use crate::value::{CometScores, ErrorSpan, OutputMut, OutputRef, Scalar, Spans, Verdict};

/// Each row `Variant => field: Type { .. }` becomes a variant of [`Output`], its [`OutputSpec`], and a field of
/// [`Estimate`] and of [`Fields`].
macro_rules! define_outputs {
    ($($(#[$doc:meta])* $variant:ident => $field:ident: $type:ident { $($spec:tt)* })*) => {
        /// One thing that a model predicts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Output {
            $($(#[$doc])* $variant,)*
        }

        impl Output {
            pub const COUNT: usize = [$(Self::$variant),*].len();
            /// In table order. The first sentence-level output that a model has is its main one.
            pub const ALL: [Self; Self::COUNT] = [$(Self::$variant),*];

            #[inline]
            pub const fn spec(self) -> &'static OutputSpec {
                match self {
                    $(Self::$variant => &OutputSpec {
                        name: stringify!($field),
                        probability_name: concat!("p_", stringify!($field)),
                        $($spec)*
                    },)*
                }
            }
        }

        /// The outputs for one translation. [`Fields`] says which are present. Every value is finite.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Estimate {
            $($(#[$doc])* pub $field: Option<$type>,)*
            /// `62.5 + 25 * score`, clipped to 0 to 100, if the model declares the rating scale.
            pub rating: Option<f32>,
            /// The standard deviation of [`Estimate::main`] over Monte-Carlo dropout passes, before any penalty for
            /// a critical error.
            pub std: Option<f32>,
            /// The errors in the translation with their severities, from a COMET model that marks them.
            pub error_spans: Option<Vec<ErrorSpan>>,
            /// `Some` for a unified COMET model. No record has them.
            pub comet_scores: Option<Box<CometScores>>,
            /// The findings of the checks, which need no model.
            pub issues: Vec<Issue>,
            /// The input was longer than the model's limit.
            pub overlong: bool,
        }

        impl Estimate {
            #[inline]
            pub fn get(&self, output: Output) -> OutputRef<'_> {
                match output {
                    $(Output::$variant => OutputRef::$type(&self.$field),)*
                }
            }

            #[inline]
            pub fn get_mut(&mut self, output: Output) -> OutputMut<'_> {
                match output {
                    $(Output::$variant => OutputMut::$type(&mut self.$field),)*
                }
            }
        }

        /// Which fields of an [`Estimate`] a model returns, or a caller requests.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Fields {
            $(pub $field: bool,)*
            /// A lower score is better, since its labels were HTER or another measure of errors.
            pub score_is_effort: bool,
            pub rating: bool,
            pub std: bool,
            pub error_spans: bool,
        }

        impl Fields {
            /// The outputs for which `is_present` holds, and nothing else.
            pub fn from_predicate(is_present: impl Fn(Output) -> bool) -> Self {
                Self { $($field: is_present(Output::$variant),)* ..Self::default() }
            }

            #[inline]
            pub fn contains(self, output: Output) -> bool {
                match output {
                    $(Output::$variant => self.$field,)*
                }
            }
        }
    };
}

// Add rows at the end: the order is that of a compiled program's results.
define_outputs! {
    /// Direct assessment: higher is better, but see [`Fields::score_is_effort`].
    Score => score: Scalar {
        flag_value: "score", title: "score",
        granularity: Pair, kind: Regression { min: f32::NEG_INFINITY, max: f32::INFINITY }, direction: HigherIsBetter,
        metric: Pearson, has_diagnostics: false, tag_column: None, label_column: None,
    }
    /// The fraction of the translation that needs editing, from 0 to 1.
    Hter => hter: Scalar {
        flag_value: "hter", title: "HTER",
        granularity: Translation, kind: Regression { min: 0.0, max: 1.0 }, direction: LowerIsBetter,
        metric: Pearson, has_diagnostics: false, tag_column: None, label_column: None,
    }
    /// Whether the translation has a critical error.
    Critical => critical: Verdict {
        flag_value: "critical", title: "critical-error",
        granularity: Pair, kind: Classification, direction: LowerIsBetter,
        metric: Mcc, has_diagnostics: true, tag_column: None, label_column: None,
    }
    /// The words of the translation.
    MtWords => mt_words: Spans {
        flag_value: "mt-words", title: "MT word",
        granularity: TranslationWord, kind: Classification, direction: LowerIsBetter,
        metric: Mcc, has_diagnostics: true, tag_column: Some("mt_tags"), label_column: None,
    }
    /// One before the first word of the translation, and one after each word.
    Gaps => gaps: Spans {
        flag_value: "gaps", title: "gap",
        granularity: Gap, kind: Classification, direction: LowerIsBetter,
        metric: Mcc, has_diagnostics: false, tag_column: Some("gap_tags"), label_column: None,
    }
    /// The words of the source.
    SrcWords => src_words: Spans {
        flag_value: "src-words", title: "source word",
        granularity: SourceWord, kind: Classification, direction: LowerIsBetter,
        metric: Mcc, has_diagnostics: false, tag_column: Some("src_tags"), label_column: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_has_the_type_and_columns_that_its_kind_and_granularity_need() {
        for output in Output::ALL {
            let spec = output.spec();
            let is_sentence_level = spec.granularity.is_sentence_level();
            let is_classification = spec.kind == Classification;
            let is_consistent = match Estimate::default().get(output) {
                OutputRef::Scalar(_) => is_sentence_level && !is_classification,
                OutputRef::Verdict(_) => is_sentence_level && is_classification,
                OutputRef::Spans(_) => !is_sentence_level && is_classification,
            };
            assert!(is_consistent, "{spec:?}");
            assert_eq!(spec.tag_column.is_none(), is_sentence_level, "{spec:?}");
            assert!(is_sentence_level || spec.label_column.is_none(), "{spec:?}");
            assert!(is_classification || spec.metric != Mcc && !spec.has_diagnostics, "{spec:?}");
        }
    }
}
