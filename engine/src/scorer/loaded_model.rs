//! One loaded model of a scorer: encodes requests, and merges the predictions of their windows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use mtqe_kernels::{Device, InferenceSession, Program};
use mtqe_platform::hash_bytes;

use super::input_encoder::InputEncoder;
use super::loader::ModelLoader;
use super::mbr::SplitSession;
use super::unified::{PassCombiner, TokenAlignment, UnifiedDetails};
use super::{Event, Fidelity, MonteCarlo, Options};
use crate::architectures::MetricXConfig;
use crate::checkpoints::ModelDirectory;
use crate::heads::{Heads, Output, RatingScale, Thresholds};
use crate::layers::Sequence;
use crate::model::{CriticalPooling, Model};

use crate::input::words::Words;
use crate::{
    Error, Fields, MonteCarloError, Overlong, Precision, Prediction, ReferenceUse, RejectionReason, Request,
    Result,
};

pub(super) struct LoadedModel {
    pub model: Model,
    pub input_encoder: InputEncoder,
    pub thresholds: Thresholds,
    critical_pooling: CriticalPooling,
    pass_combiner: Option<PassCombiner>,
    score_range: Option<RangeInclusive<f32>>,
    /// The outputs to compute. Empty if only other ensemble members have the requested ones.
    pub outputs: Vec<Output>,
    pub precision: Precision,
    pub fidelity: Option<Fidelity>,
    pub digest: [u8; 16],
    /// Every setting that can change a number.
    pub settings: serde_json::Value,
    pub bytes_on_disk: u64,
    pub session: Box<dyn InferenceSession>,
    /// `Some` for MBR.
    pub split_session: Option<SplitSession>,
}

/// A request encoded for one model.
#[derive(Default)]
pub(super) struct EncodedInput {
    /// The windows of each input variant, such as each AMT.
    variants: Vec<Vec<Sequence>>,
    pub tokens: TokenAlignment,
    pub overlong: bool,
}

impl EncodedInput {
    pub fn sequences(&self) -> impl Iterator<Item = &Sequence> {
        self.variants.iter().flatten()
    }
}

impl LoadedModel {
    pub fn open(
        directory: &ModelDirectory,
        heads: Heads,
        requested: Fields,
        device: &dyn Device,
        options: &Options,
        notify: &(dyn Fn(Event) + Sync),
    ) -> Result<Self> {
        let (mut input_encoder, model) = (
            InputEncoder::new(directory, heads, &options.cache)?,
            Model::new(&directory.metadata.config, heads, 0),
        );
        // Error spans are decoded from the token classifier's output.
        let requested = Fields { mt_words: requested.mt_words || heads.error_spans, ..requested };
        let outputs = Output::from_fields(heads.fields() & requested);
        let program = match options.monte_carlo.filter(|_| !outputs.is_empty()) {
            None => model.graph.compile_inference(&model.get_output_values(&outputs)),
            Some(monte_carlo) => compile_passes(&model, &outputs, monte_carlo)
                .map_err(|cause| Error::MonteCarlo { model: directory.path.display().to_string(), cause })?,
        };
        let loader =
            ModelLoader::new(directory, heads, &model, &input_encoder, device, &options.cache, notify)?;
        let packed = loader.prepare_weights(options.precision)?;
        let create_session = |program| loader.create_session(program, &packed);
        let split_session = model.text_vectors.filter(|_| options.mbr).map(|vectors| {
            let estimator =
                model.graph.compile_inference_from(vectors.value, &model.get_output_values(&outputs));
            let encoder = Arc::from(create_session(model.graph.compile_inference(&[vectors.value]))?);
            Ok::<_, Error>(SplitSession { encoder, estimator: create_session(estimator)?.into(), vectors })
        });
        let split_session = split_session.transpose()?;
        let session = match &split_session {
            Some(split_session) => Box::new(split_session.clone()),
            None => create_session(program)?,
        };
        let (mut digest, mut critical_pooling) = (loader.compute_digest(directory)?, CriticalPooling::Max);
        if let Some(scale) = get_rating_scale(directory, options) {
            digest = hash_bytes(&[&digest[..], serde_json::json!(scale).to_string().as_bytes()].concat());
            critical_pooling = CriticalPooling::MeanOdds;
        }
        if let (Overlong::Truncate, Some(tokens)) = (options.overlong, directory.metadata.truncate_at) {
            input_encoder.limit_tokens(tokens);
        }
        Ok(Self {
            model,
            input_encoder,
            thresholds: directory.metadata.thresholds,
            critical_pooling,
            pass_combiner: directory.metadata.config.comet().and_then(PassCombiner::from_config),
            score_range: directory
                .metadata
                .config
                .metricx()
                .filter(|_| !options.raw_heads)
                .map(|_| MetricXConfig::SCORE_RANGE),
            outputs,
            precision: packed.precision,
            fidelity: packed.fidelity,
            digest,
            settings: directory.metadata.serialize_settings(heads),
            bytes_on_disk: directory.bytes_on_disk(),
            session,
            split_session,
        })
    }

    /// `words` are those of the source and of the translation, if any member reads words.
    pub fn encode_request(
        &self,
        request: Request,
        words: &[Words; 2],
        overlong: Overlong,
    ) -> Result<Result<EncodedInput, RejectionReason>> {
        let mut encoded = EncodedInput::default();
        if self.outputs.is_empty() {
            return Ok(Ok(encoded));
        }
        if self.input_encoder.needs_amt && request.amts.is_empty() {
            return Ok(Err(RejectionReason::NoAmt));
        }
        if self.input_encoder.reference_use() == ReferenceUse::Required && request.references.is_empty() {
            return Ok(Err(RejectionReason::NoReference));
        }
        let needs_words = self.outputs.iter().any(|output| output.needs_words());
        let mut tokenized = self.input_encoder.tokenize_request(request, needs_words.then_some(words))?;
        encoded.overlong = overlong == Overlong::Window && self.input_encoder.trim_context(&mut tokenized);
        if !tokenized.token_ranges.is_empty() {
            encoded.tokens = TokenAlignment::new(std::mem::take(&mut tokenized.token_ranges), &words[1]);
        }
        for pair in self.input_encoder.build_pairs(&tokenized) {
            let (tokens, limit) = (pair.token_count(), self.input_encoder.max_tokens);
            encoded.overlong |= tokens > limit;
            encoded.variants.push(match overlong {
                Overlong::Error if tokens > limit => {
                    return Ok(Err(RejectionReason::Overlong { tokens, limit }));
                }
                Overlong::Window => pair.split_into_windows(limit),
                Overlong::Truncate | Overlong::Error => vec![pair.truncate_to(limit)],
            });
        }
        Ok(Ok(encoded))
    }

    /// Returns the samples whose mean is the model's prediction. `predictions` has the dropout passes of each sequence.
    pub fn merge_predictions(
        &self,
        encoded: &EncodedInput,
        mut predictions: &[Vec<Prediction>],
    ) -> (Vec<Prediction>, Option<UnifiedDetails>) {
        let merge_variant = |windows: &Vec<Sequence>| -> Vec<Prediction> {
            let predictions = predictions.split_off(..windows.len()).expect("one for each sequence");
            (0..predictions[0].len()).map(|pass| self.merge_windows(windows, predictions, pass)).collect()
        };
        let by_variant = encoded.variants.iter().map(merge_variant);
        let Some(combiner) = self.pass_combiner.as_ref().filter(|_| !encoded.variants.is_empty()) else {
            return (by_variant.flatten().collect(), None);
        };
        let by_variant: Vec<Vec<Prediction>> = by_variant.collect();
        let combine = |select: &dyn Fn(&[Prediction]) -> Prediction| {
            combiner.combine_passes(
                &Vec::from_iter(by_variant.iter().map(|passes| select(passes))),
                &encoded.tokens,
            )
        };
        let (mean, details) = combine(&Prediction::mean);
        let samples = match by_variant[0].len() {
            1 => vec![mean],
            pass_count => (0..pass_count).map(|pass| combine(&|passes| passes[pass].clone()).0).collect(),
        };
        (samples, Some(details))
    }

    fn merge_windows(
        &self,
        windows: &[Sequence],
        predictions: &[Vec<Prediction>],
        pass: usize,
    ) -> Prediction {
        let lengths = windows.iter().map(|window| window.ids.len());
        let windows = lengths.zip(predictions.iter().map(|passes| &passes[pass]));
        let mut merged = Prediction::from_windows(windows, self.critical_pooling);
        if let Some(range) = self.score_range.as_ref().filter(|_| merged.is_finite()) {
            merged[Output::Score]
                .iter_mut()
                .for_each(|score| *score = score.clamp(*range.start(), *range.end()));
        }
        merged
    }
}

pub(super) fn get_rating_scale(directory: &ModelDirectory, options: &Options) -> Option<RatingScale> {
    directory.metadata.rating_scale.filter(|_| !options.raw_heads)
}

fn compile_passes(
    model: &Model,
    outputs: &[Output],
    monte_carlo: MonteCarlo,
) -> Result<Program, MonteCarloError> {
    let (passes, max_passes) = (monte_carlo.passes.get(), model.graph.max_pass_count());
    if passes > max_passes {
        return Err(MonteCarloError::TooManyPasses { actual: passes, max: max_passes });
    }
    let layers = monte_carlo.last_layers.map_or(usize::MAX, usize::from);
    let program = model.graph.compile_dropout_passes(&model.get_output_values(outputs), passes, layers);
    if program.has_dropout() { Ok(program) } else { Err(MonteCarloError::NoDropout) }
}
