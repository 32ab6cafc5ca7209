//! Distillation for `train_sets` and kept heads: the teacher's heads run on the student's own token sequences,
//! perturbed ones included, with none of a scorer's postprocessing.

use mtqe_engine::checkpoints::ModelDirectory;
use mtqe_engine::heads::{Heads, Output};
use mtqe_engine::input::validation_pairs;
use mtqe_engine::layers::Sequence;
use mtqe_engine::model::{BatchLimits, Batches, Model};
use mtqe_engine::tokenizer::Tokenizer;
use mtqe_engine::{Cache, Prediction};
use mtqe_kernels::{Device, InferenceSession, Outputs, Precision};
use mtqe_platform::hash_bytes;
use rayon::prelude::*;

use super::soft_labels::{ProgressCallback, TeacherInfo, blend_output, check_fields, pair_with_labels};
use crate::config::Recipe;
use crate::data::example::Example;
use crate::data::sampling::RowOrder;
use crate::data::text::TextFile;
use crate::error::{Result, TeacherError};
use crate::label_scale::LabelScale;
use crate::platt_scaling::PlattScaling;

/// The rows that are sorted by length and packed into batches together.
const ROWS_PER_CHUNK: usize = 8192;
/// The chunks that are packed, and later unpacked, in parallel.
const CHUNKS_PER_ROUND: usize = 16;
/// The rows on which the teacher's outputs are fitted to the labels.
const MAX_FIT_ROWS: usize = 50_000;
const INT8_CALIBRATION_ROWS: usize = 64;

pub struct TokenTeacher<'a> {
    directory: &'a ModelDirectory,
    heads: Heads,
    model: Model,
    outputs: Vec<Output>,
    device: &'a dyn Device,
    precision: Precision,
    report_progress: ProgressCallback<'a>,
}

impl<'a> TokenTeacher<'a> {
    /// It runs in the student's `precision`, if `device` can score in that.
    pub fn new(
        recipe: &Recipe,
        directories: &'a [ModelDirectory],
        student_tokenizer: &Tokenizer,
        device: &'a dyn Device,
        precision: Precision,
        report_progress: ProgressCallback<'a>,
    ) -> Result<Self> {
        let [directory] = directories else {
            return Err(TeacherError::Ensemble { model_count: directories.len() }.into());
        };
        let (config, heads) = (&directory.metadata.config, directory.detect_heads()?.for_scoring());
        if heads.amt || config.comet().is_some() || config.expert().is_some() {
            return Err(TeacherError::UnsupportedArchitecture.into());
        }
        let tokenizer = directory.open_tokenizer(&Cache::from_env())?;
        let encode_sample = |tokenizer: &Tokenizer| {
            let words = validation_pairs().flat_map(|(source, _)| source.split_whitespace().take(1));
            let ids = words.map(|word| tokenizer.encode(word)).collect::<Result<Vec<_>, _>>();
            ids.map(|ids| (ids, tokenizer.bos_id(), tokenizer.eos_id())).map_err(mtqe_engine::Error::from)
        };
        if encode_sample(&tokenizer)? != encode_sample(student_tokenizer)? {
            return Err(TeacherError::VocabularyMismatch.into());
        }
        let trained_fields = recipe.list_distilled_fields();
        let teacher = Self::from_directory(directory, device, precision, report_progress)?;
        Ok(Self { outputs: Output::from_fields(heads.fields() & trained_fields), ..teacher })
    }

    /// For all outputs of the model in `directory`, which must read the student's token sequences.
    pub fn from_directory(
        directory: &'a ModelDirectory,
        device: &'a dyn Device,
        precision: Precision,
        report_progress: ProgressCallback<'a>,
    ) -> Result<Self> {
        let heads = directory.detect_heads()?.for_scoring();
        let (model, outputs) =
            (Model::new(&directory.metadata.config, heads, 0), Output::from_fields(heads.fields()));
        let precision =
            if device.inference_precisions().contains(&precision) { precision } else { Precision::F32 };
        Ok(Self { directory, heads, model, outputs, device, precision, report_progress })
    }

    pub fn heads(&self) -> Heads {
        self.heads
    }

    /// Makes the teacher's predictions the labels of `outputs`, unchanged. `epoch_ends` are as for
    /// [`Self::predict_examples`].
    pub fn label_outputs(
        self,
        outputs: &[Output],
        examples: &mut [Example],
        epoch_ends: &[usize],
    ) -> Result<()> {
        Self { outputs: outputs.into(), ..self }.predict_examples(examples, epoch_ends)?;
        for example in examples {
            outputs.iter().for_each(|&output| blend_output(example, output, 1.0));
        }
        Ok(())
    }

    /// Fails if the teacher is incompatible with the train `files`.
    pub fn create_info(&self, files: &[TextFile]) -> Result<TeacherInfo> {
        check_fields(self.heads.fields(), &self.outputs, files)?;
        let weights = self.directory.get_weights();
        // The fingerprint covers only the encoder's layers.
        let last_values =
            weights.load_merged(self.model.params.last().expect("a model has parameters"))?.to_vec();
        let head_hash = u128::from_le_bytes(hash_bytes(bytemuck::cast_slice(&last_values)));
        let model_hash = format!("{}{head_hash:032x}", weights.compute_fingerprint(&self.model.params)?);
        Ok(TeacherInfo { model_hash, score_is_effort: self.heads.fields().score_is_effort })
    }

    /// Moves each label towards the teacher's by `weight`, and takes the teacher's where there is none.
    pub fn distill_into(self, examples: &mut [Example], order: &RowOrder, weight: f32) -> Result<()> {
        self.predict_examples(examples, &order.distinct_row_counts)?;
        // Both fits are affine in the teacher's raw output, so a calibration that is folded into its heads cancels.
        let fit_examples = &examples[..order.distinct_row_counts[0].min(MAX_FIT_ROWS)];
        let (scores, labels) =
            pair_with_labels(fit_examples.iter().filter(|example| !example.is_perturbed), Output::Score);
        let score_map = LabelScale::fit_regression(&scores, &labels);
        let scalings = Output::ALL.map(|output| {
            let (probabilities, labels) = pair_with_labels(fit_examples, output);
            output
                .is_classification()
                .then(|| PlattScaling::fit(probabilities.into_iter().zip(labels)))
                .flatten()
        });
        examples.par_iter_mut().for_each(|example| {
            for (output, scaling) in Output::ALL.into_iter().zip(scalings) {
                for value in &mut example.soft_labels[output] {
                    *value = match output {
                        Output::Score => {
                            score_map.map_or(*value, |affine_map| affine_map.destandardize(*value))
                        }
                        _ if !output.is_classification() => output.spec().kind.clamp_value(*value),
                        _ => scaling.map_or(*value, |scaling| scaling.apply_to_probability(*value)),
                    };
                }
                blend_output(example, output, weight);
            }
        });
        Ok(())
    }

    /// Stores each example's soft labels. `epoch_ends` has, for each epoch, the count of the examples drawn so far.
    fn predict_examples(&self, examples: &mut [Example], epoch_ends: &[usize]) -> Result<()> {
        let config = &self.directory.metadata.config;
        let fits_teacher = |sequence: &Sequence| {
            sequence.ids.len() <= config.transformer.max_tokens()
                && sequence.ids.iter().all(|&id| (id as usize) < config.transformer.vocab_size)
        };
        if !examples.par_iter().all(|example| fits_teacher(&example.sequence)) {
            return Err(TeacherError::InputTooLarge {
                max_tokens: config.transformer.max_tokens(),
                vocabulary_size: config.transformer.vocab_size,
            }
            .into());
        }
        let session = self.load_session(&examples[..epoch_ends[0].min(INT8_CALIBRATION_ROWS)])?;
        let (mut done, row_count) = (0, examples.len());
        // Epoch by epoch, so that a longer run puts the same rows in each batch.
        for &end in epoch_ends {
            for round in examples[done..end].chunks_mut(ROWS_PER_CHUNK * CHUNKS_PER_ROUND) {
                self.predict_round(&*session, round, |count| {
                    (self.report_progress)(done + count, row_count);
                })?;
                done += round.len();
            }
        }
        Ok(())
    }

    fn load_session(&self, calibration_examples: &[Example]) -> Result<Box<dyn InferenceSession>> {
        let stored = self.directory.get_weights();
        let weights =
            self.model.params.iter().map(|spec| stored.load_merged(spec)).collect::<Result<Vec<_>, _>>()?;
        let program = self.model.graph.compile_inference(&self.model.get_output_values(&self.outputs));
        let sequences: Vec<_> = calibration_examples.iter().map(|example| (0, &example.sequence)).collect();
        let packed = match self.device.packed_layout(self.precision) {
            Some(_) => self.device.pack_weights(
                &program,
                &weights,
                self.precision,
                &self.model.inputs.collate_batch(&sequences),
                &|_| (),
            )?,
            None => Default::default(),
        };
        Ok(stored.guard_session(self.device.create_inference_session(
            &program,
            &weights,
            self.precision,
            packed,
        )?)?)
    }

    /// Stores each example's soft labels. `report_progress` gets the count of finished rows.
    fn predict_round(
        &self,
        session: &dyn InferenceSession,
        examples: &mut [Example],
        report_progress: impl Fn(usize),
    ) -> Result<()> {
        let (model, outputs) = (&self.model, &self.outputs);
        let sequences: Vec<&Sequence> = examples.iter().map(|example| &example.sequence).collect();
        let limits = BatchLimits::from_max_tokens(self.device.batch_tokens());
        let chunks: Vec<Batches> =
            sequences.par_chunks(ROWS_PER_CHUNK).map(|chunk| Batches::new(model, chunk, limits)).collect();
        let run_chunk = |(index, chunk): (usize, &Batches)| {
            report_progress(index * ROWS_PER_CHUNK);
            session.run_batches(&chunk.batches)
        };
        let results: Vec<Vec<Outputs>> =
            chunks.iter().enumerate().map(run_chunk).collect::<Result<_, _>>()?;
        let predictions: Vec<Vec<Prediction>> = chunks
            .into_par_iter()
            .zip(results)
            .flat_map_iter(|(chunk, results)| chunk.collect_predictions(outputs, &results))
            .collect();
        if !predictions.par_iter().flatten_iter().all(Prediction::is_finite) {
            return Err(TeacherError::NotFinite(self.precision).into());
        }
        examples
            .par_iter_mut()
            .zip(predictions)
            .for_each(|(example, mut passes)| example.soft_labels = passes.remove(0));
        Ok(())
    }
}
