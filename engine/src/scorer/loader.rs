//! Loads a model onto a device: packs its weights, selects a precision, and caches both.
//!
//! Both cover all of a model's outputs, so that the requested outputs change no value.

use std::cell::OnceCell;
use std::path::PathBuf;

use bytes::Bytes;
use mtqe_kernels::cpu::{Cpu, Isa};
use mtqe_kernels::{Device, InferenceSession, Program, Tensor};
use mtqe_platform::cache::CacheKey;
use mtqe_platform::fs::get_file_fingerprint;
use mtqe_platform::hash_bytes;
use rayon::prelude::*;
use serde_json::json;

use super::input_encoder::InputEncoder;
use super::{Event, Fidelity};
use crate::checkpoints::{FEATURES_FILE, MemoryBudget, ModelDirectory, Precomputed, Weights};
use crate::heads::{Heads, Output};
use crate::input::samples::{SAMPLE_PAIRS_TSV, calibration_pairs, degraded_pairs, validation_pairs};
use crate::input::words;
use crate::layers::Sequence;
use crate::model::{BatchLimits, Batches, Model};
use crate::{Cache, Error, Precision, ReferenceUse, Request, Result};

/// Raise this with any change to how fidelity is measured.
const PROBE_VERSION: u32 = 2;

/// A model's weights in one precision.
pub(super) struct PreparedWeights {
    pub precision: Precision,
    /// The comparison with f32, if the precision was selected by it.
    pub fidelity: Option<Fidelity>,
    packed: Bytes,
}

/// Each output's values over some pairs.
type OutputValues = Vec<Vec<f32>>;

/// The f32 values over the validation pairs and over the degraded pairs, once they have been computed.
type ReferenceValues = [OnceCell<OutputValues>; 2];

pub(super) struct ModelLoader<'a> {
    model: &'a Model,
    outputs: Vec<Output>,
    full_program: Program,
    stored: Weights,
    precomputed: Precomputed,
    weights: Vec<Tensor>,
    /// `cache_key` identifies the model, and `version` covers everything that its cache entries depend on.
    cache_key: String,
    version: String,
    input_encoder: &'a InputEncoder,
    device: &'a dyn Device,
    cache: &'a Cache,
    notify: &'a (dyn Fn(Event) + Sync),
}

/// The tokenizer file, and the QuEst++ features file if the model has one.
fn list_text_files(directory: &ModelDirectory, heads: Heads) -> impl Iterator<Item = PathBuf> {
    [directory.tokenizer_file.clone()]
        .into_iter()
        .chain(heads.quest_features.then(|| directory.path.join(FEATURES_FILE)))
}

impl<'a> ModelLoader<'a> {
    pub fn new(
        directory: &ModelDirectory,
        heads: Heads,
        model: &'a Model,
        input_encoder: &'a InputEncoder,
        device: &'a dyn Device,
        cache: &'a Cache,
        notify: &'a (dyn Fn(Event) + Sync),
    ) -> Result<Self> {
        let (config, stored) = (&directory.metadata.config, directory.get_weights());
        stored.check_layer_count(&model.params)?;
        let outputs = Output::from_fields(heads.fields());
        let full_program = model.graph.compile_inference(&model.get_output_values(&outputs));
        let weights = model.params.iter().map(|spec| stored.load_merged(spec)).collect::<Result<_>>()?;
        let versions = list_text_files(directory, heads)
            .map(|file| get_file_fingerprint(&file).map_err(Error::io(&file)));
        let version = json!({
            "weights": stored.version(),
            "text_files": versions.collect::<Result<Vec<_>>>()?,
            "samples": hash_bytes(SAMPLE_PAIRS_TSV.as_bytes()),
            "config": config,
            "heads": heads,
            "program": full_program.fingerprint(),
        })
        .to_string();
        let has_context = config.comet().is_some_and(|comet| comet.has_context);
        let cache_key =
            format!("{}{}", directory.weights_file.display(), if has_context { " with context" } else { "" });
        Ok(Self {
            model,
            outputs,
            full_program,
            stored,
            precomputed: directory.load_precomputed(),
            weights,
            cache_key,
            version,
            input_encoder,
            device,
            cache,
            notify,
        })
    }

    /// Without a `precision`, selects the fastest faithful one.
    pub fn prepare_weights(&self, precision: Option<Precision>) -> Result<PreparedWeights> {
        match precision {
            Some(precision) => {
                Ok(PreparedWeights { precision, fidelity: None, packed: self.get_packed_weights(precision)? })
            }
            None => self.select_precision(),
        }
    }

    pub fn create_session(
        &self,
        program: Program,
        weights: &PreparedWeights,
    ) -> Result<Box<dyn InferenceSession>> {
        let program = program.with_weights_packed_for(&self.full_program);
        let session = self.device.create_inference_session(
            &program,
            &self.weights,
            weights.precision,
            weights.packed.clone(),
        )?;
        self.stored.guard_session(session)
    }

    /// Hashes the weights as f32, and the text-processing files.
    fn compute_files_digest(&self, directory: &ModelDirectory) -> Result<Bytes> {
        const CHUNK_ELEMENTS: usize = 1 << 20;
        let hash_tensor = |tensor: &Tensor| {
            let count = tensor.rows() * tensor.cols();
            let hash_chunk = |start: usize| {
                let mut values = vec![0.0; CHUNK_ELEMENTS.min(count - start)];
                tensor.read_f32(start, &mut values);
                hash_bytes(bytemuck::cast_slice(&values))
            };
            hash_bytes((0..count).step_by(CHUNK_ELEMENTS).map(hash_chunk).collect::<Vec<_>>().as_flattened())
        };
        let key = CacheKey { kind: "digest", id: &self.cache_key, version: &self.version };
        self.cache.get_or_build(&key, || {
            let files = list_text_files(directory, directory.detect_heads()?)
                .map(|file| Ok(hash_bytes(&std::fs::read(&file).map_err(Error::io(&file))?)));
            let tensors = self.weights.par_iter().map(|tensor| Ok(hash_tensor(tensor)));
            let digests: Vec<[u8; 16]> = tensors.chain(files.collect::<Vec<_>>()).collect::<Result<_>>()?;
            self.stored.check_reads()?;
            Ok(Bytes::copy_from_slice(&hash_bytes(digests.as_flattened())))
        })
    }

    /// Hashes the files' digest, and the settings that tensor shapes do not determine.
    pub fn compute_digest(&self, directory: &ModelDirectory) -> Result<[u8; 16]> {
        let files_digest = match self.precomputed.digest {
            Some(digest) => Bytes::copy_from_slice(&digest),
            None => self.compute_files_digest(directory)?,
        };
        let (config, metadata) = (&directory.metadata.config, &directory.metadata);
        let settings = (
            config.transformer.num_attention_heads,
            config.transformer.layer_norm_eps,
            config.comet(),
            self.input_encoder.needs_amt,
            metadata.thresholds,
        );
        Ok(hash_bytes(&[&files_digest[..], json!(settings).to_string().as_bytes()].concat()))
    }

    fn get_packed_weights(&self, precision: Precision) -> Result<Bytes> {
        self.get_cached_weights(precision).map(Ok).unwrap_or_else(|| {
            (self.notify)(Event::Preparing(precision));
            self.pack_weights(precision).inspect(|packed| self.store_weights(precision, packed))
        })
    }

    fn select_precision(&self) -> Result<PreparedWeights> {
        let reference =
            [self.precomputed.f32_values.clone().map_or_else(OnceCell::new, OnceCell::from), OnceCell::new()];
        let precisions = self.device.rank_precisions(&self.full_program)?;
        for precision in precisions.into_iter().take_while(|&precision| precision != Precision::F32) {
            let cache_key = format!("{} {} {precision}", self.cache_key, self.device.name());
            let layout = self.device.packed_layout(precision).unwrap_or_default();
            let version = format!("{PROBE_VERSION} {layout} {}", self.version);
            let key = CacheKey { kind: "fidelity", id: &cache_key, version: &version };
            let shipped_fidelity = self.precomputed.fidelity.get(&layout).copied().map(bytemuck::cast);
            let cached_fidelity = shipped_fidelity
                .or_else(|| bytemuck::try_pod_read_unaligned::<Fidelity>(&self.cache.get(&key)?).ok());
            let (fidelity, packed) = match cached_fidelity {
                Some(fidelity) => (fidelity, None),
                None => {
                    let (fidelity, packed) = self.measure_fidelity(precision, &reference)?;
                    self.cache.put(&key, bytemuck::bytes_of(&fidelity));
                    (fidelity, Some(packed))
                }
            };
            if fidelity.is_within_tolerance() {
                let packed = packed.map_or_else(|| self.get_packed_weights(precision), Ok)?;
                return Ok(PreparedWeights { precision, fidelity: Some(fidelity), packed });
            }
            (self.notify)(Event::Unfaithful(precision, fidelity));
        }
        self.prepare_weights(Some(Precision::F32))
    }

    /// Returns the worst fidelity over the model's outputs, and the packed weights.
    fn measure_fidelity(
        &self,
        precision: Precision,
        reference: &ReferenceValues,
    ) -> Result<(Fidelity, Bytes)> {
        (self.notify)(Event::Preparing(precision));
        let cached = self.get_cached_weights(precision);
        let packed = cached.clone().map_or_else(|| self.pack_weights(precision), Ok)?;
        let probe = |reference: &OnceCell<OutputValues>, pairs: Vec<_>| {
            let actual = self.predict_pairs(self.device, precision, packed.clone(), &pairs)?;
            let expected = match reference.get() {
                Some(values) => values.clone(),
                // On the CPU, so that a GPU need not hold the model in f32.
                None => {
                    self.predict_pairs(&Cpu::new(Isa::from_env()?), Precision::F32, Bytes::new(), &pairs)?
                }
            };
            reference.get_or_init(|| expected.clone());
            Ok::<_, Error>(Vec::from_iter(actual.into_iter().zip(expected).map(<[_; 2]>::from)))
        };
        let ordinary = probe(&reference[0], validation_pairs().collect())?;
        let mut by_output: Vec<_> =
            ordinary.iter().map(|[actual, expected]| Fidelity::new(actual, expected)).collect();
        if !by_output.iter().all(|fidelity| fidelity.is_within_tolerance()) {
            let degraded = probe(&reference[1], degraded_pairs().collect())?;
            by_output = ordinary
                .iter()
                .zip(&degraded)
                .map(|(ordinary, degraded)| Fidelity::compare_over_full_range(ordinary, degraded))
                .collect();
        }
        let fidelity =
            by_output.into_iter().reduce(Fidelity::merge_worst).expect("the model has an estimator");
        if fidelity.is_within_tolerance() && cached.is_none() {
            self.store_weights(precision, &packed);
        }
        Ok((fidelity, packed))
    }

    fn predict_pairs(
        &self,
        device: &dyn Device,
        precision: Precision,
        packed: Bytes,
        pairs: &[(&'static str, &'static str)],
    ) -> Result<OutputValues> {
        let session =
            device.create_inference_session(&self.full_program, &self.weights, precision, packed)?;
        let session = self.stored.guard_session(session)?;
        let predictions = self.with_batches(pairs.iter().copied(), 512, |samples| {
            Ok(samples.collect_predictions(&self.outputs, &session.run_batches(&samples.batches)?))
        })?;
        let collect_values =
            |&output: &Output| predictions.iter().flat_map(|passes| &passes[0][output]).copied().collect();
        Ok(self.outputs.iter().map(collect_values).collect())
    }

    fn pack_weights(&self, precision: Precision) -> Result<Bytes> {
        MemoryBudget { precision, free_bytes: self.device.free_bytes() }
            .check_model(&self.cache_key, self.model)?;
        self.with_batches(calibration_pairs(), usize::MAX, |samples| {
            let on_progress = |fraction| (self.notify)(Event::Packing(fraction));
            let packed = self.device.pack_weights(
                &self.full_program,
                &self.weights,
                precision,
                &samples.batches[0],
                &on_progress,
            );
            Ok(self.stored.check_reads().and(packed)?)
        })
    }

    /// A precision that needs no packing counts as cached.
    fn get_cached_weights(&self, precision: Precision) -> Option<Bytes> {
        self.with_weights_key(precision, |key| self.cache.get(key)).unwrap_or(Some(Bytes::new()))
    }

    fn store_weights(&self, precision: Precision, packed: &[u8]) {
        self.with_weights_key(precision, |key| self.cache.put(key, packed));
    }

    fn with_weights_key<R>(&self, precision: Precision, work: impl FnOnce(&CacheKey) -> R) -> Option<R> {
        let cache_key = format!("{} {}", self.cache_key, self.device.packed_layout(precision)?);
        Some(work(&CacheKey { kind: "weights", id: &cache_key, version: &self.version }))
    }

    /// Batching ignores the user's options, so that calibration and scores do not depend on them.
    fn with_batches<R>(
        &self,
        pairs: impl Iterator<Item = (&'static str, &'static str)>,
        batch_tokens: usize,
        work: impl FnOnce(&Batches) -> Result<R>,
    ) -> Result<R> {
        let encode = |(index, (source, translation)): (usize, (&str, &str))| {
            // An AMT or reference that shares all or only some of the translation's words.
            let shared = translation.floor_char_boundary(translation.len() * (2 + index % 3) / 4);
            let other = [translation[..shared].to_owned()];
            let references =
                if self.input_encoder.reference_use() == ReferenceUse::Required { &other[..] } else { &[] };
            let words = [source, translation].map(words::split_raw_text);
            let words = self.outputs.iter().any(|output| output.needs_words()).then_some(&words);
            let tokenized = self.input_encoder.tokenize_request(
                Request { source, translation, amts: &other, references, checks: None },
                words,
            )?;
            Ok(self.input_encoder.build_pairs(&tokenized)[0].truncate_to(self.input_encoder.max_tokens))
        };
        let sequences: Vec<Sequence> = pairs.enumerate().map(encode).collect::<Result<_>>()?;
        work(&Batches::new(
            self.model,
            &sequences.iter().collect::<Vec<_>>(),
            BatchLimits::from_max_tokens(batch_tokens),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoints::ModelRequirement;

    /// Keeps the fidelity of other instruction sets, if the model has not changed.
    #[test]
    #[ignore = "downloads the encoders, and rewrites models/*/precomputed.json"]
    fn regenerate_precomputed() -> Result<()> {
        let (cache, device) = (Cache::new(None), Cpu::new(Isa::from_env()?));
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../models")).unwrap() {
            let path = entry.unwrap().path();
            if !path.is_dir() {
                continue;
            }
            let name = format!("built-in:{}", path.file_name().unwrap().display());
            let directory =
                ModelDirectory::find_model(&name, ModelRequirement::TrainedHead, &cache, &|_| ())?;
            let (heads, mut precomputed) =
                (directory.detect_heads()?.for_scoring(), directory.load_precomputed());
            let layout = device.packed_layout(Precision::Int8).unwrap();
            if precomputed.fidelity.contains_key(&layout) {
                continue;
            }
            let (model, input_encoder) = (
                Model::new(&directory.metadata.config, heads, 0),
                InputEncoder::new(&directory, heads, &cache)?,
            );
            let loader =
                ModelLoader::new(&directory, heads, &model, &input_encoder, &device, &cache, &|_| ())?;
            let mut reference =
                [precomputed.f32_values.map_or_else(OnceCell::new, OnceCell::from), OnceCell::new()];
            precomputed
                .fidelity
                .insert(layout, bytemuck::cast(loader.measure_fidelity(Precision::Int8, &reference)?.0));
            precomputed.f32_values = reference[0].take();
            precomputed.digest = loader.compute_files_digest(&directory)?[..].try_into().ok();
            std::fs::write(
                path.join("precomputed.json"),
                serde_json::to_string(&precomputed).unwrap() + "\n",
            )
            .unwrap();
        }
        Ok(())
    }
}
