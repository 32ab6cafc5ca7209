//! Scoring: the one implementation behind every interface.

mod checks;
mod combine;
mod event;
mod fidelity;
mod fingerprint;
mod input_encoder;
mod loaded_model;
mod loader;
mod mbr;
mod options;
mod pipeline;
mod request;
mod unified;

use std::hash::RandomState;
use std::sync::atomic::AtomicUsize;

pub use checks::check_pair;
pub use event::Event;
pub use fidelity::Fidelity;
pub use fingerprint::Fingerprint;
use loaded_model::{LoadedModel, get_rating_scale};
use mtqe_platform::hash_bytes;
pub use options::{Detail, MonteCarlo, Options, parse_precision};
use pipeline::PipelineConfig;
pub use pipeline::{ScoringTask, Texts};
pub use request::{Outcome, ReferenceUse, Request};

use crate::checkpoints::{CombineMethod, Ensemble, MemoryBudget, ModelDirectory, ModelRequirement};
use crate::heads::{Heads, RatingScale, Thresholds};
use crate::{ChosenDevice, EnsembleError, Error, Fields, LanguageTag, Precision, Result, thread_pool};

/// A loaded model or ensemble. Threads may share it.
pub struct Scorer {
    pool: rayon::ThreadPool,
    device: ChosenDevice,
    options: Options,
    members: Vec<LoadedModel>,
    combine: CombineMethod,
    fields: Fields,
    rating_scale: Option<RatingScale>,
    /// Whether an error-severity issue sets `critical` and caps the score.
    caps_errors: bool,
    has_rating_scale: bool,
    /// Whether one of the models has XLM-R's vocabulary, the only one whose languages are known.
    has_xlm_r_vocabulary: bool,
    /// Halved whenever the device runs out of memory.
    max_batch_tokens: AtomicUsize,
    pipeline: PipelineConfig,
    /// Keys the digests that identify repeated requests.
    hasher: RandomState,
}

impl Scorer {
    /// `model` is a built-in name, a directory, a COMET checkpoint, a hub name or an ensemble file.
    pub fn open(model: &str, options: &Options, notify: &(dyn Fn(Event) + Sync)) -> Result<Self> {
        Self::open_with_device(|| options.device.open(&options.cache), model, options, notify)
    }

    /// As [`Scorer::open`], on a [`Device`](mtqe_kernels::Device) that the caller supplies. `options.device` is ignored.
    pub fn open_with_device(
        open_device: impl FnOnce() -> Result<ChosenDevice> + Send,
        model: &str,
        options: &Options,
        notify: &(dyn Fn(Event) + Sync),
    ) -> Result<Self> {
        let pool = thread_pool(options.threads)?;
        let Ensemble { combine, models } = Ensemble::from_name(model)?;
        let (mut has_rating_scale, mut has_xlm_r_vocabulary) = (false, false);
        let (device, members, fields, rating_scale) = pool.install(|| {
            let device = open_device()?;
            let smallest = device
                .device
                .inference_precisions()
                .into_iter()
                .min_by_key(|precision| precision.element_size());
            let precision = options.precision.or(smallest).expect("a device has a precision");
            let requirement =
                ModelRequirement::Scoring(MemoryBudget { precision, free_bytes: device.device.free_bytes() });
            let find = |name: &String| {
                let mut directory =
                    ModelDirectory::find_model(name, requirement, &options.cache, &|progress| {
                        notify(Event::Downloading(progress))
                    })?;
                options.apply_to_config(name, &mut directory.metadata.config, models.len())?;
                Ok((directory.detect_heads()?.for_scoring(), directory))
            };
            let directories: Vec<(Heads, ModelDirectory)> = models.iter().map(find).collect::<Result<_>>()?;
            // A mean of scores is on the rating scale only if each of them is.
            let scored = directories.iter().filter(|(heads, _)| heads.score);
            let scales: Option<Vec<_>> =
                scored.map(|(_, directory)| get_rating_scale(directory, options)).collect();
            let rating_scale = scales.and_then(|scales| RatingScale::average(&scales));
            has_rating_scale = directories
                .iter()
                .all(|(_, directory)| directory.is_built_in() || directory.metadata.rating_scale.is_some());
            has_xlm_r_vocabulary =
                directories.iter().any(|(_, directory)| directory.metadata.config.has_xlm_r_vocabulary());
            let derived = Fields {
                rating: rating_scale.is_some(),
                std: options.monte_carlo.is_some(),
                ..Fields::default()
            };
            let available = directories.iter().fold(derived, |fields, (heads, _)| fields | heads.fields());
            if directories
                .iter()
                .any(|(heads, _)| heads.score && heads.score_is_effort != available.score_is_effort)
            {
                return Err(Error::Ensemble { path: model.into(), cause: EnsembleError::MixedDirections });
            }
            let fields = if options.detail == Detail::Main { available.main() } else { available };
            let computed = Fields { critical: fields.critical || rating_scale.is_some(), ..fields };
            let members = directories.iter().map(|(heads, directory)| {
                LoadedModel::open(directory, *heads, computed, &*device.device, options, notify)
            });
            let members: Vec<LoadedModel> = members.collect::<Result<_>>()?;
            Ok::<_, Error>((device, members, fields, rating_scale))
        })?;
        let max_batch_tokens = device.device.batch_tokens().into();
        let pipeline = pool.install(|| PipelineConfig::new(&*device.device, options.monte_carlo.is_some()));
        Ok(Self {
            pool,
            device,
            options: options.clone(),
            members,
            combine,
            fields,
            rating_scale,
            caps_errors: has_rating_scale && options.runs_checks(),
            has_rating_scale,
            has_xlm_r_vocabulary,
            max_batch_tokens,
            pipeline,
            hasher: RandomState::new(),
        })
    }

    /// The threads for work on results, such as formatting. `None` if they run the model: such work would queue
    /// behind that, and is a negligible part of the whole.
    pub fn host_pool(&self) -> Option<&rayon::ThreadPool> {
        (!self.device.device.uses_rayon_pool()).then_some(&self.pool)
    }

    /// The device that runs the models.
    pub fn device(&self) -> &ChosenDevice {
        &self.device
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The fields of each estimate.
    pub fn fields(&self) -> Fields {
        self.fields
    }

    /// False if the encoder is known not to have been pretrained on `language`, so that its scores are unreliable.
    pub fn supports_language(&self, language: &LanguageTag) -> bool {
        !self.has_xlm_r_vocabulary || language.is_known_to_xlm_r()
    }

    /// Whether its scores correspond to ratings from 0 to 100: each model is built in, or declares the rating scale.
    pub fn has_rating_scale(&self) -> bool {
        self.has_rating_scale
    }

    /// Whether each request must have an additional machine translation.
    pub fn needs_amt(&self) -> bool {
        self.members.iter().any(|member| member.input_encoder.needs_amt)
    }

    /// The strictest requirement among its models.
    pub fn reference_use(&self) -> ReferenceUse {
        self.members
            .iter()
            .map(|member| member.input_encoder.reference_use())
            .max()
            .expect("there is a model")
    }

    /// Twelve hex digits that change with the weights, the tokenizer, the thresholds and the rating scale, and
    /// not with the machine, the release or the format of the model's files. [`Scorer::fingerprint`] adds all other
    /// settings.
    pub fn model_hash(&self) -> String {
        let digest = match &self.members[..] {
            [only] => only.digest,
            members => hash_bytes(
                &members
                    .iter()
                    .flat_map(|member| member.digest)
                    .chain([self.combine as u8])
                    .collect::<Vec<_>>(),
            ),
        };
        format!("{:012x}", u128::from_le_bytes(digest) >> 80)
    }

    /// One for each model.
    pub fn precisions(&self) -> Vec<Precision> {
        self.members.iter().map(|member| member.precision).collect()
    }

    /// One for each model.
    pub fn thresholds(&self) -> Vec<Thresholds> {
        self.members.iter().map(|member| member.thresholds).collect()
    }

    /// The worst comparison with f32 among the models whose precision was selected automatically.
    pub fn fidelity(&self) -> Option<Fidelity> {
        self.members.iter().filter_map(|member| member.fidelity).reduce(Fidelity::merge_worst)
    }

    /// The limit for a pair, special tokens included.
    pub fn max_tokens(&self) -> usize {
        self.members.iter().map(|member| member.input_encoder.max_tokens).min().expect("there is a model")
    }

    /// The number of matrices that the first model's program returns for each batch and pass.
    pub fn output_count(&self) -> usize {
        self.members[0].outputs.len()
    }

    /// The tokens that the first model reads for this request, special ones included.
    pub fn count_tokens(&self, request: Request) -> Result<usize> {
        let input_encoder = &self.members[0].input_encoder;
        let tokenized = request.with_nfc(|request| input_encoder.tokenize_request(request, None))?;
        Ok(input_encoder.build_pairs(&tokenized)[0].token_count())
    }

    /// The total size of the models' weights.
    pub fn bytes_on_disk(&self) -> u64 {
        self.members.iter().map(|member| member.bytes_on_disk).sum()
    }

    /// The total over all models.
    pub fn parameter_count(&self) -> u64 {
        self.members.iter().map(|member| member.model.parameter_count() as u64).sum()
    }
}
