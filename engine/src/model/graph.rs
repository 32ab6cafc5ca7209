//! Builds the graph of an architecture and its heads.

use mtqe_kernels::{Graph, Value};

use crate::architectures::bilingual_expert::{BilingualInputs, build_expert};
use crate::architectures::encoder::build_encoder;
use crate::architectures::inputs::{EncoderInputs, TextGroups};
use crate::architectures::{ExpertConfig, ModelConfig};
use crate::heads::{
    CometStates, Heads, LanguageModel, Output, RankingHead, build_estimator, build_heads, get_required_states,
};
use crate::layers::{Collator, ModelBuilder, ParamSpec};

/// An encoder with its heads. It holds no weights.
pub struct Model {
    /// The forward pass. A trainer appends its losses.
    pub graph: Graph,
    /// One for each parameter of the graph, in the graph's order.
    pub params: Vec<ParamSpec>,
    /// Fills the graph's inputs.
    pub inputs: Box<dyn Collator>,
    /// One column for a regression output, and otherwise the logits of two classes.
    pub outputs: Vec<(Output, Value)>,
    /// `Some` if [`Heads::ranking`] is set.
    pub ranking: Option<RankingHead>,
    /// `Some` if [`Heads::language_model`] is set, except for a Bilingual Expert.
    pub language_model: Option<LanguageModel>,
    /// `Some` for a Bilingual Expert.
    pub brain: Option<QeBrainValues>,
    /// `Some` for a COMET model.
    pub(crate) text_vectors: Option<TextVectors>,
}

/// The boundary between COMET's encoder and its estimator.
#[derive(Clone, Copy)]
pub(crate) struct TextVectors {
    /// A row for each text.
    pub value: Value,
    /// The rows that each score combines.
    pub groups: TextGroups,
}

/// The values of QE Brain (Wang et al., 2018) that training reads.
pub struct QeBrainValues {
    /// The expert's settings.
    pub expert: ExpertConfig,
    /// The expert's prediction for each token of the translation, except `<s>` and `</s>`.
    pub logits: Value,
    /// The expert's features for each token of the translation.
    pub features: Value,
    /// The graph input that replaces `features`, if [`ExpertConfig::features_are_given`] is set.
    pub given_features: Option<Value>,
}

impl Model {
    /// If `lora_rank` is above 0, every linear layer of the encoder gets LoRA factors of that rank, for training.
    pub fn new(config: &ModelConfig, heads: Heads, lora_rank: usize) -> Self {
        if let Some(expert) = config.expert() {
            return Self::build_qe_brain(config, expert, heads);
        }
        let (spec, names) = (&config.transformer, &config.family().tensor_names);
        let mut builder = ModelBuilder::new(lora_rank);
        builder.has_biases = spec.style.has_biases;
        let mut inputs = EncoderInputs::declare_inputs(&mut builder.graph, spec);
        let (comet, mut comet_states) = (config.comet(), CometStates::default());
        if comet.is_some_and(|comet| comet.has_context) {
            inputs.declare_context(&mut builder.graph);
        }
        let read_layer = |builder: &mut ModelBuilder, layer, hidden_states| {
            comet.inspect(|comet| {
                comet.read_layer(builder, &inputs, &mut comet_states, layer, hidden_states, None)
            });
        };
        let states =
            build_encoder(&mut builder, spec, names, &inputs, get_required_states(config, heads), read_layer);
        if let Some(comet) = comet {
            let (layer, tokens) = (spec.num_hidden_layers, states.token_states());
            comet.read_layer(&mut builder, &inputs, &mut comet_states, layer, tokens, states.sentences);
        }
        let outputs = build_heads(&mut builder, config, heads, &inputs, &states, comet_states);
        let text_vectors = comet_states.layer_mix.map(|value| TextVectors { value, groups: inputs.groups });
        let ranking =
            heads.ranking.then(|| RankingHead::new(&mut builder, spec, &inputs, states.sentence_states()));
        let language_model = heads
            .language_model
            .then(|| LanguageModel::new(&mut builder, spec, &inputs, states.token_states()));
        let ModelBuilder { graph, params, .. } = builder;
        Self {
            graph,
            params,
            inputs: Box::new(inputs),
            outputs,
            ranking,
            language_model,
            brain: None,
            text_vectors,
        }
    }

    fn build_qe_brain(config: &ModelConfig, expert: ExpertConfig, heads: Heads) -> Self {
        let (spec, mut builder) = (&config.transformer, ModelBuilder::new(0));
        let inputs = BilingualInputs::declare_inputs(&mut builder.graph, spec, expert);
        let [logits, features] = build_expert(&mut builder, spec, expert, &inputs);
        let given_features = (expert.features_are_given && heads.post_edit)
            .then(|| builder.graph.declare_input(inputs.target.rows.axis, builder.graph.cols(features)));
        let outputs = match heads.post_edit {
            true => build_estimator(
                &mut builder,
                spec,
                heads.size,
                heads.quest_features,
                &inputs,
                given_features.unwrap_or(features),
            ),
            false => Vec::new(),
        };
        let ModelBuilder { graph, params, .. } = builder;
        let brain = Some(QeBrainValues { expert, logits, features, given_features });
        Self {
            graph,
            params,
            inputs: Box::new(inputs),
            outputs,
            ranking: None,
            language_model: None,
            brain,
            text_vectors: None,
        }
    }

    /// Returns the graph value of each of `outputs`.
    ///
    /// # Panics
    /// If the model lacks one of them.
    pub fn get_output_values(&self, outputs: &[Output]) -> Vec<Value> {
        let find = |requested: &Output| self.outputs.iter().find(|(output, _)| output == requested);
        outputs.iter().map(|requested| find(requested).expect("the model has this head").1).collect()
    }

    /// The total element count of all parameters.
    pub fn parameter_count(&self) -> usize {
        self.params.iter().map(|spec| spec.rows * spec.cols).sum()
    }
}
