//! The networks on top of an encoder, and the outputs that they predict.

mod comet;
mod critical;
mod language_model;
mod mlp;

mod post_edit;
mod qe_brain;
mod ranking;
mod rating_scale;
mod thresholds;

use mtqe_estimate::Fields;
use mtqe_kernels::Value;
use serde::{Deserialize, Serialize};

pub use crate::layers::Head;
pub(crate) use comet::CometStates;
pub use critical::CriticalHeadKind;
pub use language_model::LanguageModel;
pub use mtqe_estimate::Output;
pub(crate) use qe_brain::build_estimator;
pub use ranking::RankingHead;
pub use rating_scale::RatingScale;
pub use thresholds::Thresholds;

use crate::architectures::ModelConfig;
use crate::architectures::encoder::{EncoderOutput, RequiredStates};
use crate::architectures::inputs::EncoderInputs;
use crate::layers::{ModelBuilder, ParamScope};

/// Which heads are built on an encoder: `mtqe.heads` in a model's `config.json`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Heads {
    /// A regression head for the sentence score.
    pub score: bool,
    /// A lower score is better, since its labels were HTER or another measure of errors.
    pub score_is_effort: bool,
    /// The heads for HTER, translation word tags and gap tags.
    pub post_edit: bool,
    /// The post-edit heads were trained without word labels, so of their outputs only HTER is given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hter_only: bool,
    /// The gap head reads the rows on both sides of a gap. In the paper it reads the one before.
    pub two_sided_gaps: bool,
    /// A head for source word tags.
    pub src_words: bool,
    /// A head for critical errors.
    pub critical: Option<CriticalHeadKind>,
    /// For training only: which of a translation and its post-edit is the better.
    pub ranking: bool,
    /// For training only.
    pub language_model: bool,
    /// The input has a third segment, an additional machine translation.
    pub amt: bool,
    /// QE Brain's HTER estimator also reads the QuEst++ features.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub quest_features: bool,
    /// COMET's token classifier, which gives error spans and translation word tags.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub error_spans: bool,
    /// The hidden size of the post-edit heads, and the channels or units of TextCNN, Bi-LSTM and RCNN.
    pub size: usize,
}

impl Default for Heads {
    fn default() -> Self {
        Self::NONE
    }
}

impl Heads {
    /// A bare encoder.
    pub const NONE: Self = Self {
        score: false,
        score_is_effort: false,
        post_edit: false,
        hter_only: false,
        two_sided_gaps: false,
        src_words: false,
        critical: None,
        ranking: false,
        language_model: false,
        amt: false,
        quest_features: false,
        error_spans: false,
        size: 256,
    };
    /// The score head alone.
    pub const SCORE: Self = Self { score: true, ..Self::NONE };
    /// The limit of [`Heads::size`].
    pub const MAX_SIZE: usize = 4096;

    /// Removes the heads that only training uses.
    pub fn for_scoring(self) -> Self {
        Self { ranking: false, language_model: false, ..self }
    }

    /// Adds or removes the outputs that no task selects, keeping those that the training data `has_labels` for.
    pub fn with_labelled_outputs(self, has_labels: impl Fn(Output) -> bool) -> Self {
        let hter_only = self.post_edit && !has_labels(Output::MtWords);
        Self { src_words: has_labels(Output::SrcWords), hter_only, ..self }
    }

    /// Whether one of these heads predicts `output`.
    pub fn has_output(self, output: Output) -> bool {
        match output {
            Output::Score => self.score,
            Output::Hter => self.post_edit,
            Output::MtWords if self.error_spans => true,
            Output::MtWords | Output::Gaps => self.post_edit && !self.hter_only,
            Output::Critical => self.critical.is_some(),
            Output::SrcWords => self.src_words,
        }
    }

    /// The fields that these heads fill in an estimate.
    pub fn fields(self) -> Fields {
        let outputs = Fields::from_predicate(|output| self.has_output(output));
        Fields {
            score_is_effort: self.score && self.score_is_effort,
            error_spans: self.error_spans,
            ..outputs
        }
    }

    /// Whether the encoder supports these heads: a Bilingual Expert if `is_expert`, or else any other.
    pub fn is_compatible_with(self, is_expert: bool) -> bool {
        if is_expert {
            let post_edit_heads = Self { post_edit: self.post_edit, ..Self::NONE };
            self.fields() == post_edit_heads.fields() && !self.ranking && !self.amt
        } else {
            !self.quest_features
        }
    }

    /// Whether these are heads that COMET's or MetricX's architecture, if it is one of those, can have.
    pub(crate) fn matches_architecture(self, config: &ModelConfig) -> bool {
        let has_tagger = config.comet().is_some_and(|comet| comet.tagger.is_some());
        let is_score_only = self.fields().main() == self.fields() && self.score && !self.amt;
        self.error_spans == has_tagger
            && !(has_tagger && self.post_edit)
            && (config.metricx().is_none() || is_score_only)
    }

    /// Whether any head predicts an output.
    pub fn can_score(self) -> bool {
        self.fields().main_output().is_some()
    }
}

pub(crate) fn get_required_states(config: &ModelConfig, heads: Heads) -> RequiredStates {
    RequiredStates {
        sentences: heads.score || heads.ranking || heads.critical == Some(CriticalHeadKind::Ffn),
        tokens: config.comet().is_some()
            || heads.post_edit
            || heads.src_words
            || heads.language_model
            || heads.critical.is_some_and(|kind| kind != CriticalHeadKind::Ffn),
    }
}

/// Builds the heads that predict an [`Output`].
pub(crate) fn build_heads(
    builder: &mut ModelBuilder,
    config: &ModelConfig,
    heads: Heads,
    inputs: &EncoderInputs,
    states: &EncoderOutput,
    comet_states: CometStates,
) -> Vec<(Output, Value)> {
    let (spec, mut outputs) = (&config.transformer, Vec::new());
    if let Some(comet) = config.comet().filter(|_| heads.score) {
        outputs.push((Output::Score, comet.build_estimator(builder, inputs, comet_states)));
        outputs.extend(comet.build_tagger(builder, comet_states).map(|logits| (Output::MtWords, logits)));
    } else if heads.score {
        builder.enter_scope(
            ParamScope::Head(Head::Output(Output::Score)),
            config.family().tensor_names.classifier,
        );
        let (rng_counters, sizes) = (inputs.sequences.rng_counters, [spec.hidden_size, 1]);
        let score = match config.metricx() {
            Some(_) => mlp::build_output_layer(builder, spec, states.sentence_states(), rng_counters, 1),
            None => mlp::build_mlp_head(builder, spec, states.sentence_states(), rng_counters, sizes),
        };
        outputs.push((Output::Score, score));
    }
    if heads.post_edit {
        let values = post_edit::build_target_heads(
            builder,
            spec,
            states.token_states(),
            &inputs.target,
            heads.size,
            heads.two_sided_gaps,
        );
        outputs.extend([Output::MtWords, Output::Gaps, Output::Hter].into_iter().zip(values));
    }
    if heads.src_words {
        let tokens = states.token_states();
        let logits = post_edit::build_source_word_head(builder, spec, tokens, &inputs.source, heads.size);
        outputs.push((Output::SrcWords, logits));
    }
    if let Some(kind) = heads.critical {
        outputs.push((Output::Critical, kind.build_head(builder, spec, inputs, states, heads.size)));
    }
    outputs
}
