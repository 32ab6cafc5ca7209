//! The fields that results add to a record: their names, order and types.

use std::sync::LazyLock;

use crate::output::{Fields, Output};
use crate::spec::{Granularity, OutputKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordField {
    /// A number, a verdict, or in JSON a list of spans.
    Value(Output),
    /// The probability of a sentence-level classification.
    Probability(Output),
    /// In TSV and CSV, the tags of an output's spans.
    Tags(Output),
    Rating,
    StdDev,
    /// Present, and true, only if a lower score is better.
    LowerIsBetter,
    ErrorSpans,
    Issues,
    Overlong,
}

/// The type of a field, for the schemas of the HTTP and Python interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Number,
    Boolean,
    /// A list of spans with their text.
    Words,
    /// A list of spans without text.
    Gaps,
    /// OK and BAD, separated by spaces.
    Tags,
    /// A list of spans with their text and severity.
    ErrorSpans,
    /// A list of issues.
    Issues,
}

impl RecordField {
    /// Every field of any format, in record order.
    pub fn list_all() -> &'static [Self] {
        static FIELDS: LazyLock<Vec<RecordField>> = LazyLock::new(|| {
            let (sentence_outputs, span_outputs): (Vec<_>, Vec<_>) =
                Output::ALL.into_iter().partition(|output| output.is_sentence_level());
            let mut fields = Vec::new();
            for output in sentence_outputs {
                fields.push(RecordField::Value(output));
                fields.extend(output.is_classification().then_some(RecordField::Probability(output)));
                if output == Output::Score {
                    fields.extend([RecordField::Rating, RecordField::StdDev, RecordField::LowerIsBetter]);
                }
            }
            let mut span_lists: Vec<_> = span_outputs.iter().copied().map(RecordField::Value).collect();
            span_lists.sort_by_key(|field| field.value_type() == ValueType::Gaps);
            fields.extend(span_lists);
            fields.extend(span_outputs.into_iter().map(RecordField::Tags));
            fields.extend([RecordField::ErrorSpans, RecordField::Issues, RecordField::Overlong]);
            fields
        });
        &FIELDS
    }

    /// The fields that a JSON record can have, in order.
    pub fn list_json() -> impl Iterator<Item = Self> {
        Self::list_all().iter().copied().filter(|field| field.value_type() != ValueType::Tags)
    }

    /// The fields in a record of a model that returns `fields`, in order: in JSON, or else in TSV and CSV.
    pub fn list_present(fields: Fields, is_json: bool) -> impl Iterator<Item = Self> {
        Self::list_all().iter().copied().filter(move |&field| match field {
            Self::Value(output) => fields.contains(output) && (is_json || output.is_sentence_level()),
            Self::Probability(output) => fields.contains(output),
            Self::Tags(output) => fields.contains(output) && !is_json,
            Self::Rating => fields.rating,
            Self::StdDev => fields.std,
            Self::LowerIsBetter => fields.score && fields.score_is_effort,
            Self::ErrorSpans => fields.error_spans,
            Self::Issues | Self::Overlong => true,
        })
    }

    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Self::Value(output) => output.spec().name,
            Self::Probability(output) => output.spec().probability_name,
            Self::Tags(output) => output.spec().tag_column.expect("an output with spans has a tag column"),
            Self::Rating => "rating",
            Self::StdDev => "std",
            Self::LowerIsBetter => "lower_is_better",
            Self::ErrorSpans => "error_spans",
            Self::Issues => "issues",
            Self::Overlong => "overlong",
        }
    }

    pub fn value_type(self) -> ValueType {
        match self {
            Self::Value(output) => match (output.spec().granularity, output.spec().kind) {
                (Granularity::Gap, _) => ValueType::Gaps,
                (Granularity::SourceWord | Granularity::TranslationWord, _) => ValueType::Words,
                (_, OutputKind::Classification) => ValueType::Boolean,
                (_, OutputKind::Regression { .. }) => ValueType::Number,
            },
            Self::Probability(_) | Self::Rating | Self::StdDev => ValueType::Number,
            Self::Tags(_) => ValueType::Tags,
            Self::ErrorSpans => ValueType::ErrorSpans,
            Self::Issues => ValueType::Issues,
            Self::LowerIsBetter | Self::Overlong => ValueType::Boolean,
        }
    }
}
