//! Exporting the current weights as a model directory.

use std::fs;

use mtqe_engine::checkpoints::{
    ADAPTER_FILE, BaseModel, CONFIG_FILE, FEATURES_FILE, ModelDirectory, TensorWriter, TrainingProvenance,
    WEIGHTS_FILE,
};
use mtqe_engine::heads::RatingScale;
use mtqe_engine::layers::{ParamKind, ParamSpec};
use mtqe_kernels::{ParamBuffer, Tensor, TrainingSession};

use super::run_directory::RunDirectory;
use crate::data::TokenizedDataset;
use crate::error::{Error, Result};
use crate::optimization::{TrainableModel, rescale_score_output};
use crate::validation::Calibration;

/// Bounds the memory that copying the embedding table takes.
const EMBEDDING_ROWS_PER_CHUNK: usize = 1 << 14;

pub struct ModelExporter<'a> {
    pub encoder: &'a ModelDirectory,
    /// `Some` to write an adapter, which holds only what this run or its initial adapter trained.
    pub base: Option<BaseModel>,
    pub trainable_model: &'a TrainableModel,
    pub data: &'a TokenizedDataset,
    /// The initial model's, if the run leaves the score as it is.
    pub rating_scale: Option<RatingScale>,
}

impl ModelExporter<'_> {
    pub fn write_model(
        &self,
        directory: &RunDirectory,
        session: &mut dyn TrainingSession,
        unused_embedding_decay: f64,
        calibration: &Calibration,
        provenance: TrainingProvenance,
    ) -> Result<()> {
        let stored = self.encoder.get_weights();
        let calibrated =
            calibration.fold_into_heads(&self.trainable_model.model, self.data.heads, session)?;
        let is_written = |spec: &&ParamSpec| match self.base {
            Some(_) => self.is_trained(spec) || spec.kind.is_lora() && stored.has_param(spec),
            None => !spec.kind.is_lora(),
        };
        let specs: Vec<&ParamSpec> = self.trainable_model.model.params.iter().filter(is_written).collect();
        let shapes =
            specs.iter().flat_map(|spec| self.trainable_model.get_stored_spec(spec).stored_tensors());
        directory.write_file(
            if self.base.is_some() { ADAPTER_FILE } else { WEIGHTS_FILE },
            |out, path| {
                let mut writer = TensorWriter::write_header(out, shapes.collect(), ("format", "pt"))
                    .map_err(Error::io(path))?;
                let mut write_values = |values: &[f32]| writer.write_values(values).map_err(Error::io(path));
                for spec in &specs {
                    match spec.kind {
                        _ if let Some(values) = calibrated.get(&spec.param) => write_values(values)?,
                        ParamKind::TokenEmbedding => self.write_embedding_table(
                            spec,
                            session,
                            unused_embedding_decay as f32,
                            &mut write_values,
                        )?,
                        ParamKind::LoraA => {
                            write_values(&self.read_param(spec, session)?.repeat(spec.names.len()))?
                        }
                        _ => write_values(&self.read_param(spec, session)?)?,
                    }
                }
                stored.check_reads()?;
                writer.finish().map_err(Error::io(path))
            },
        )?;
        if let Some(quest) = self.data.quest.as_ref().filter(|_| !directory.path.join(FEATURES_FILE).exists())
        {
            directory.write_bytes(FEATURES_FILE, &quest.to_bytes())?;
        }
        for (name, source) in
            self.encoder.tokenizer_files().filter(|(name, _)| !directory.path.join(name).exists())
        {
            directory.write_bytes(name, &fs::read(&source).map_err(Error::io(&source))?)?;
        }
        // Written last, so that a directory with a configuration is a complete model.
        directory.write_bytes(CONFIG_FILE, self.create_config(calibration, provenance).as_bytes())
    }

    fn create_config(&self, calibration: &Calibration, provenance: TrainingProvenance) -> String {
        let (initial, mut thresholds) = (&self.encoder.metadata, calibration.thresholds);
        // The dev sets have no labels for a kept head.
        for &output in &self.data.kept_outputs {
            if let Some((threshold, initial)) = thresholds.get_mut(output).zip(initial.thresholds.get(output))
            {
                *threshold = initial;
            }
        }
        initial.to_trained_json(
            self.base.as_ref(),
            self.data.heads,
            thresholds,
            self.rating_scale,
            provenance,
        )
    }

    fn is_trained(&self, spec: &ParamSpec) -> bool {
        self.trainable_model.trainable[spec.param.index()]
    }

    fn read_param(&self, spec: &ParamSpec, session: &mut dyn TrainingSession) -> Result<Vec<f32>> {
        if self.is_trained(spec) {
            let mut values = session.read_buffer(spec.param, ParamBuffer::Weight)?;
            rescale_score_output(spec, &mut values, self.data.score_scale);
            return Ok(values);
        }
        let mut tensor = self.encoder.get_weights().load_merged(spec)?;
        let factors = spec
            .adapter
            .map(|factors| factors.map(|param| &self.trainable_model.model.params[param.index()]));
        if let Some([up, down]) = factors.filter(|[up, _]| self.is_trained(up)) {
            let mut read = |spec: &ParamSpec| {
                session
                    .read_buffer(spec.param, ParamBuffer::Weight)
                    .map(|values| Tensor::from_f32(spec.rows, spec.cols, values))
            };
            tensor = tensor.with_low_rank_update(&read(up)?, &read(down)?);
        }
        Ok(tensor.to_vec())
    }

    /// Writes the full embedding table: the trained rows at their token IDs, and the other rows multiplied by `decay`.
    fn write_embedding_table(
        &self,
        spec: &ParamSpec,
        session: &mut dyn TrainingSession,
        decay: f32,
        write_values: &mut dyn FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let (full_spec, cols) = (self.trainable_model.get_stored_spec(spec), spec.cols);
        let (trained, decay) = if self.is_trained(spec) {
            (session.read_buffer(spec.param, ParamBuffer::Weight)?, decay)
        } else {
            (Vec::new(), 1.0)
        };
        let mut trained = self
            .data
            .token_ids
            .iter()
            .map(|&token_id| token_id as usize)
            .zip(trained.chunks_exact(cols))
            .peekable();
        let stored = self.encoder.get_weights().load_merged(&full_spec)?;
        for first_row in (0..full_spec.rows).step_by(EMBEDDING_ROWS_PER_CHUNK) {
            let mut chunk = vec![0.0; EMBEDDING_ROWS_PER_CHUNK.min(full_spec.rows - first_row) * cols];
            stored.read_f32(first_row * cols, &mut chunk);
            chunk.iter_mut().for_each(|value| *value *= decay);
            while let Some((token_id, row)) =
                trained.next_if(|(token_id, _)| *token_id < first_row + EMBEDDING_ROWS_PER_CHUNK)
            {
                chunk[(token_id - first_row) * cols..][..cols].copy_from_slice(row);
            }
            write_values(&chunk)?;
        }
        Ok(())
    }
}
