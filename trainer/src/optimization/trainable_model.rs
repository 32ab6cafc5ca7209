//! The model with its losses: the trainable parameters, their learning rates and their initialization.

use mtqe_engine::architectures::ModelConfig;
use mtqe_engine::checkpoints::Weights;
use mtqe_engine::heads::Head;
use mtqe_engine::layers::{ParamKind, ParamScope, ParamSpec};
use mtqe_engine::model::Model;
use mtqe_kernels::{ParamGroupOptions, Program, Tensor, TrainingOptions};

use super::losses::{Loss, Losses};
use crate::config::{Recipe, Task};
use crate::data::TokenizedDataset;
use crate::error::{RecipeError, Result};
use crate::label_scale::LabelScale;

const HTER_BIAS: &str = "post_edit.hter.out_proj.bias";

pub struct TrainableModel {
    /// Its embedding table has only the rows of [`TokenizedDataset::token_ids`].
    pub model: Model,
    pub losses: Losses,
    /// One for each parameter.
    pub trainable: Vec<bool>,
    peak_rates: Vec<ParamGroupOptions>,
    /// The row count of the full embedding table.
    vocabulary_size: usize,
}

impl TrainableModel {
    pub fn new(recipe: &Recipe, stored: &ModelConfig, data: &TokenizedDataset) -> Result<Self> {
        if recipe.model.freeze_layers > stored.transformer.num_hidden_layers {
            let expected = format!("at most the encoder's {} layers", stored.transformer.num_hidden_layers);
            return Err(
                RecipeError::unexpected_value("freeze_layers", recipe.model.freeze_layers, expected).into()
            );
        }
        if stored.metricx().is_some() {
            return Err(RecipeError::Conflict("MetricX cannot be trained, but it can be a teacher").into());
        }
        let mut config = stored.for_training(data.token_ids.len());
        recipe.model.dropout.inspect(|&rate| config.transformer.dropout.set_all(rate));
        if data.heads.language_model && config.transformer.decoder_layers > 0 {
            return Err(RecipeError::Conflict(
                "the task mlm needs an XLM-R or BERT encoder, and the encoder is mBART",
            )
            .into());
        }
        let mut model = Model::new(&config, data.heads, recipe.model.lora_rank);
        let losses = Losses::attach_to_model(&mut model, recipe, data);
        let is_trainable = |spec: &ParamSpec| match spec.scope {
            ParamScope::Embeddings | ParamScope::Layer(_) if stored.expert().is_some() => {
                recipe.has_task(Task::Expert)
            }
            ParamScope::Embeddings => {
                !recipe.model.freeze_embeddings
                    && recipe.model.freeze_layers == 0
                    && recipe.model.lora_rank == 0
            }
            ParamScope::Layer(layer) => {
                layer >= recipe.model.freeze_layers && (recipe.model.lora_rank == 0 || spec.kind.is_lora())
            }
            ParamScope::Head(_) => true,
        };
        let encoder_rate = recipe.get_encoder_learning_rate(stored);
        let rate = |spec: &ParamSpec| ParamGroupOptions {
            learning_rate: recipe
                .optimizer
                .head_learning_rate
                .filter(|_| matches!(spec.scope, ParamScope::Head(_)))
                .unwrap_or(encoder_rate),
            weight_decay: if spec.kind == ParamKind::Vector { 0.0 } else { recipe.optimizer.weight_decay },
        };
        let (trainable, peak_rates) =
            model.params.iter().map(|spec| (is_trainable(spec), rate(spec))).unzip();
        Ok(Self { model, losses, trainable, peak_rates, vocabulary_size: stored.transformer.vocab_size })
    }

    pub fn iter_trainable_params(&self) -> impl Iterator<Item = &ParamSpec> {
        self.model.params.iter().filter(|spec| self.trainable[spec.param.index()])
    }

    /// Its outputs are the weighted terms of each of `losses`.
    pub fn compile_training_program(&self, losses: &[Loss], recompute: bool) -> Program {
        let training = TrainingOptions { trainable: &self.trainable, activation_checkpointing: recompute };
        self.model.graph.compile_training(&self.losses.values(losses), &training)
    }

    pub fn scale_learning_rates(&self, factor: f64) -> Vec<ParamGroupOptions> {
        self.peak_rates
            .iter()
            .map(|peak| ParamGroupOptions { learning_rate: peak.learning_rate * factor, ..*peak })
            .collect()
    }

    /// The spec of a parameter as it is stored, with the full embedding table.
    pub fn get_stored_spec(&self, spec: &ParamSpec) -> ParamSpec {
        ParamSpec {
            rows: if spec.kind == ParamKind::TokenEmbedding { self.vocabulary_size } else { spec.rows },
            ..spec.clone()
        }
    }

    /// Whether `stored` has every parameter of `head` in the expected shape, so that the head starts from those.
    pub fn has_pretrained_head(&self, stored: &Weights, head: Head) -> bool {
        self.model
            .params
            .iter()
            .filter(|spec| spec.scope == ParamScope::Head(head))
            .all(|spec| stored.has_param(spec))
    }

    pub fn has_reshaped_head(&self, stored: &Weights) -> bool {
        let is_discarded = |spec: &ParamSpec| matches!(spec.scope, ParamScope::Head(head) if stored.has_param(spec) && !self.has_pretrained_head(stored, head));
        self.model.params.iter().any(is_discarded)
    }

    pub fn has_only_pretrained_heads(&self, stored: &Weights) -> bool {
        self.model
            .params
            .iter()
            .all(|spec| !matches!(spec.scope, ParamScope::Head(_)) || stored.has_param(spec))
    }

    /// An adapter that is trained from an adapter starts from its LoRA factors. Any other run merges them.
    pub fn initialize_weights(
        &self,
        stored: &Weights,
        data: &TokenizedDataset,
        recipe: &Recipe,
    ) -> Result<Vec<Tensor>> {
        let continued_rank = stored.lora_rank().filter(|_| recipe.model.writes_adapter());
        if let Some(rank) = continued_rank.filter(|&rank| rank != recipe.model.lora_rank) {
            let expected =
                format!("{rank}, since the encoder is an adapter of rank {rank}, or else lora_merge = true");
            return Err(RecipeError::unexpected_value("lora_rank", recipe.model.lora_rank, expected).into());
        }
        let mut rng = fastrand::Rng::with_seed(!u64::from(recipe.optimizer.seed));
        let mut initialize_param = |spec: &ParamSpec| {
            let (rows, cols) = (spec.rows, spec.cols);
            let mut random = |std_dev: f32| sample_uniform(&mut rng, rows * cols, std_dev);
            let values = match (spec.kind, spec.scope) {
                (_, ParamScope::Layer(_)) if continued_rank.is_some() && stored.has_param(spec) => {
                    return Ok(stored.load_unmerged(spec)?);
                }
                (ParamKind::LoraA, _) => random((3.0 * cols as f32).sqrt().recip()),
                (ParamKind::LoraB, _) => random(0.0),
                // Adding the QuEst++ features changes one layer, and the rest is worth keeping.
                (_, ParamScope::Head(_)) if self.model.brain.is_some() && stored.has_param(spec) => {
                    return Ok(stored.load_merged(spec)?);
                }
                (kind, ParamScope::Head(head)) if !self.has_pretrained_head(stored, head) => {
                    let offset = if spec.names[0] == HTER_BIAS {
                        data.hter_scale.mean
                    } else {
                        f32::from(spec.is_norm_weight())
                    };
                    let values: Vec<f32> = random(if kind == ParamKind::Vector { 0.0 } else { 0.02 });
                    values.into_iter().map(|value| value + offset).collect()
                }
                (ParamKind::TokenEmbedding, _) => {
                    let (table, mut values) =
                        (stored.load_merged(&self.get_stored_spec(spec))?, vec![0.0; rows * cols]);
                    for (&token_id, row) in data.token_ids.iter().zip(values.chunks_exact_mut(cols)) {
                        table.read_f32(token_id as usize * cols, row);
                    }
                    values
                }
                _ => return Ok(stored.load_merged(spec)?),
            };
            Ok(Tensor::from_f32(rows, cols, values))
        };
        self.model.params.iter().map(&mut initialize_param).collect()
    }
}

/// Uniform random values with mean 0 and standard deviation `std_dev`.
pub fn sample_uniform(rng: &mut fastrand::Rng, count: usize, std_dev: f32) -> Vec<f32> {
    (0..count).map(|_| (rng.f32() - 0.5) * 12f32.sqrt() * std_dev).collect()
}

/// If `spec` belongs to the score's output layer, changes `values` so that it outputs `scale.destandardize(score)`.
pub fn rescale_score_output(spec: &ParamSpec, values: &mut [f32], scale: LabelScale) {
    if spec.is_output() {
        let mean = if spec.kind == ParamKind::Vector { scale.mean } else { 0.0 };
        values.iter_mut().for_each(|value| *value = LabelScale { mean, ..scale }.destandardize(*value));
    }
}
