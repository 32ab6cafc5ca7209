//! A model whose files are all local.

use std::path::{Path, PathBuf};

use super::built_in::BuiltInModel;
use super::comet::CometHyperparameters;
use super::direction::{has_lower_better_label_column, is_hter_model_name};
use super::file_names::{
    ADAPTER_FILE, COMET_FILE, CONFIG_FILE, FEATURES_FILE, TOKENIZER_EXTRAS, TOKENIZER_FILES, WEIGHTS_FILES,
};
use super::locate::{ModelLocation, find_comet_encoder, find_first_file, find_metricx_tokenizer};
use super::metadata::{BaseModel, ModelMetadata};
use super::metricx;
use super::precomputed::Precomputed;
use super::requirement::ModelRequirement;
use super::tensors::{TensorFile, pickle, shards};
use super::transquest::{DEFAULT_MAX_SEQ_LENGTH, is_transquest_name, read_max_seq_length};
use super::weights::Weights;
use crate::heads::Heads;
use crate::input::quest::QuestFeatures;
use crate::model::Model;
use crate::tokenizer::Tokenizer;
use crate::{Cache, Error, ModelError, Progress, Result};

/// A model that has been found, and downloaded if necessary. It opens the model's weights and tokenizer.
pub struct ModelDirectory {
    /// Absolute, unless it is built in.
    pub path: PathBuf,
    /// The contents of `config.json`, or their equivalent for a COMET checkpoint.
    pub metadata: ModelMetadata,
    pub(crate) weights_file: PathBuf,
    pub(crate) tokenizer_file: PathBuf,
    /// Opened once, so that every use reads the same file even if its path is replaced.
    tensors: TensorFile,
    /// A name that resolves to these same files.
    pinned_name: String,
    /// The base model of an adapter.
    base: Option<Box<ModelDirectory>>,
}

impl ModelDirectory {
    /// `name` is a directory, a built-in model, a COMET checkpoint or a hub name.
    pub fn find_model(
        name: &str,
        requirement: ModelRequirement,
        cache: &Cache,
        progress: &dyn Fn(Progress),
    ) -> Result<Self> {
        let mut directory = Self::find_without_base(name, requirement, cache, progress)?;
        if let Some(expected) = &directory.metadata.base {
            let base = Self::find_without_base(&expected.name, ModelRequirement::Encoder, cache, progress)?;
            if base.as_base()?.fingerprint != expected.fingerprint {
                return Err(Error::BaseChanged { adapter: directory.path, base: expected.name.clone() });
            }
            if !directory.tokenizer_file.exists() {
                directory.tokenizer_file = base.tokenizer_file.clone();
            }
            directory.base = Some(Box::new(base));
        }
        if requirement.needs_trained_head() && !directory.detect_heads()?.can_score() {
            return Err(Error::NoEstimator(name.into()));
        }
        Ok(directory)
    }

    pub(crate) fn is_built_in(&self) -> bool {
        BuiltInModel::is_built_in_path(&self.path)
    }

    /// What is known ahead of a built-in model's first use.
    pub(crate) fn load_precomputed(&self) -> Precomputed {
        let model = BuiltInModel::find_by_name(&self.pinned_name).ok().flatten();
        model.map(BuiltInModel::load_precomputed).unwrap_or_default()
    }

    fn find_without_base(
        name: &str,
        requirement: ModelRequirement,
        cache: &Cache,
        progress: &dyn Fn(Progress),
    ) -> Result<Self> {
        if let Some(model) = BuiltInModel::find_by_name(name)? {
            return Ok(Self {
                path: model.path(),
                metadata: model.parse_metadata()?,
                weights_file: model.path(),
                tokenizer_file: PathBuf::new(),
                tensors: model.open_tensors()?,
                pinned_name: model.path().display().to_string(),
                base: None,
            });
        }
        let ModelLocation { directory: path, pinned_name, checkpoint } =
            ModelLocation::resolve_name(name, requirement, progress)?;
        let (metadata, encoder, weights_file, tensors) = if let Some(checkpoint) = checkpoint {
            let settings = CometHyperparameters::read_yaml(&path.join(COMET_FILE))?
                .merge_checkpoint(&checkpoint)?
                .correct_layer_transformation(&pinned_name);
            let encoder = find_comet_encoder(&path, settings.encoder_name(), progress)?;
            let mut metadata = ModelMetadata::read_file(&encoder.join(CONFIG_FILE))?;
            requirement.check_memory(name, &metadata.config)?;
            let tensors = pickle::read_tensors(&checkpoint, Some("state_dict"), cache)?;
            let comet =
                settings.build_head_config(&tensors, metadata.config.transformer.num_hidden_layers)?;
            let (score_is_effort, error_spans) = (is_hter_model_name(&pinned_name), comet.tagger.is_some());
            metadata.config =
                metadata.config.with_comet(comet).map_err(|cause| Error::unsupported(&checkpoint, cause))?;
            (metadata.heads, metadata.base) =
                (Some(Heads { score_is_effort, error_spans, ..Heads::SCORE }), None);
            (metadata, encoder, checkpoint, tensors)
        } else {
            let mut metadata = ModelMetadata::read_file(&path.join(CONFIG_FILE))?;
            metricx::declare_head(&mut metadata, &pinned_name)?;
            requirement.check_memory(name, &metadata.config)?;
            let is_transquest = metadata.heads.is_none() && is_transquest_name(&pinned_name);
            metadata.truncate_at = read_max_seq_length(&path)?
                .or(metadata.truncate_at)
                .or(is_transquest.then_some(DEFAULT_MAX_SEQ_LENGTH));
            if let Some(heads) =
                metadata.heads.as_mut().filter(|heads| heads.score && metadata.rating_scale.is_none())
            {
                heads.score_is_effort |= has_lower_better_label_column(&path);
            }
            let file = find_first_file(
                &path,
                if metadata.base.is_some() { &[ADAPTER_FILE] } else { &WEIGHTS_FILES },
            );
            let (mut tensors, mut encoder) = (shards::open_weights(&file, cache)?, path.clone());
            if let Some(config) = metadata.config.metricx() {
                metricx::add_score_row(&mut tensors, config)?;
                encoder = find_metricx_tokenizer(&path, progress)?;
            }
            (metadata, encoder, file, tensors)
        };
        let tokenizer_file = find_first_file(&encoder, &TOKENIZER_FILES);
        Ok(Self { path, metadata, weights_file, tokenizer_file, tensors, pinned_name, base: None })
    }

    /// Returns the heads that the metadata declares, or else those that the tensors show.
    pub fn detect_heads(&self) -> Result<Heads> {
        match self.metadata.heads {
            Some(heads) => Ok(heads),
            None => Ok(Heads {
                score: self.metadata.config.expert().is_none() && self.get_weights().has_regressor()?,
                score_is_effort: is_hter_model_name(&self.pinned_name)
                    || has_lower_better_label_column(&self.path),
                ..Heads::NONE
            }),
        }
    }

    /// The size of the weights, including those of the base model.
    pub fn bytes_on_disk(&self) -> u64 {
        self.tensors.stored_bytes() + self.base.as_ref().map_or(0, |base| base.bytes_on_disk())
    }

    /// Whether `directory` holds this model's weights, or its base's.
    pub fn depends_on(&self, directory: &Path) -> bool {
        directory.canonicalize().is_ok_and(|directory| directory == self.path)
            || self.base.as_ref().is_some_and(|base| base.depends_on(directory))
    }

    /// The base of an adapter that is trained from this model: the model itself, or its own base.
    pub fn base_for_adapter(&self) -> Result<BaseModel> {
        self.metadata.base.clone().map_or_else(|| self.as_base(), Ok)
    }

    /// How an adapter of this model refers to it.
    fn as_base(&self) -> Result<BaseModel> {
        if self.metadata.base.is_some() {
            return Err(Error::unsupported(&self.path, ModelError::AdapterAsBase));
        }
        let fingerprint = self
            .get_weights()
            .compute_fingerprint(&Model::new(&self.metadata.config, Heads::SCORE, 0).params)?;
        Ok(BaseModel { name: self.pinned_name.clone(), fingerprint })
    }

    /// The weights as they were when the model was found, with those of its base.
    pub fn get_weights(&self) -> Weights {
        let (own, names) = (self.tensors.clone(), &self.metadata.config.family().tensor_names);
        match &self.base {
            Some(base) => Weights { model: base.tensors.clone(), adapter: Some(own), names },
            None => Weights { model: own, adapter: None, names },
        }
    }

    /// The name and path of each file that a copy of the tokenizer needs.
    pub fn tokenizer_files(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let own = TOKENIZER_FILES.into_iter().filter(|name| self.tokenizer_file.ends_with(name));
        own.chain(TOKENIZER_EXTRAS)
            .map(|name| (name, self.tokenizer_file.with_file_name(name)))
            .filter(|(_, path)| path.exists())
    }

    /// Returns `None` unless the model reads QuEst++ features.
    pub fn open_quest_features(&self) -> Result<Option<QuestFeatures>> {
        self.detect_heads()?
            .quest_features
            .then(|| QuestFeatures::open(&self.path.join(FEATURES_FILE)))
            .transpose()
    }

    /// Fails if the tokenizer has more pieces than the embedding table has rows.
    pub fn open_tokenizer(&self, cache: &Cache) -> Result<Tokenizer> {
        let tokenizer = match self.metadata.config.expert() {
            Some(_) => Tokenizer::open_trained(&self.tokenizer_file)?,
            None => Tokenizer::open(&self.tokenizer_file, cache)?,
        };
        let (piece_count, vocab_size) =
            (tokenizer.vocabulary_size(), self.metadata.config.transformer.vocab_size);
        if piece_count > vocab_size {
            return Err(Error::corrupt(&self.path, ModelError::VocabularySize { piece_count, vocab_size }));
        }
        Ok(tokenizer)
    }
}
