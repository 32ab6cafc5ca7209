//! A model's tensors by name. An adapter's tensors override or update those of its base.

use std::collections::HashSet;

use mtqe_kernels::{Batch, InferenceSession, Outputs, Tensor};
use mtqe_platform::hash_bytes;

use super::TensorFile;
use crate::architectures::TensorNames;
use crate::layers::{LORA_A_SUFFIX, LORA_B_SUFFIX, ParamKind, ParamScope, ParamSpec};
use crate::{Error, ModelError, Result};

/// A larger parameter stays in its file. Each row read from a file costs a system call, which would be significant
/// for a small model.
const MAX_BUFFERED_ELEMENTS: usize = 8 << 20;

/// The stored weights of a model, from which each [`ParamSpec`] is loaded.
///
/// Large tensors are read from their file on demand, and that file may be overwritten at any time. So call
/// [`Weights::check_reads`] after reading tensors and before using the result, or use [`Weights::guard_session`].
#[derive(Clone)]
pub struct Weights {
    pub(super) model: TensorFile,
    pub(super) adapter: Option<TensorFile>,
    pub(super) names: &'static TensorNames,
}

struct GuardedSession {
    session: Box<dyn InferenceSession>,
    weights: Weights,
}

impl InferenceSession for GuardedSession {
    fn run_batches(&self, batches: &[Batch]) -> mtqe_kernels::Result<Vec<Outputs>> {
        let outputs = self.session.run_batches(batches);
        self.weights.check_reads().and(outputs)
    }
}

impl Weights {
    /// Fails if any tensor was read after its file had been overwritten or truncated.
    pub fn check_reads(&self) -> mtqe_kernels::Result<()> {
        self.adapter.iter().chain([&self.model]).try_for_each(TensorFile::check_reads)
    }

    /// Makes a session on these weights call [`Weights::check_reads`] before it returns any output.
    pub fn guard_session(&self, session: Box<dyn InferenceSession>) -> Result<Box<dyn InferenceSession>> {
        self.check_reads()?;
        Ok(Box::new(GuardedSession { session, weights: self.clone() }))
    }

    /// Changes when a file of these weights does.
    pub fn version(&self) -> String {
        format!("{} {}", self.model.version, self.adapter.as_ref().map_or("", |adapter| &adapter.version))
    }

    /// Identifies the weights independently of their path. It hashes the first row of each layer parameter, which any
    /// fine-tuning changes and which is cheap to read.
    pub fn compute_fingerprint(&self, params: &[ParamSpec]) -> Result<String> {
        let mut values = Vec::new();
        for spec in
            params.iter().filter(|spec| matches!(spec.scope, ParamScope::Layer(_)) && !spec.kind.is_lora())
        {
            let start = values.len();
            values.resize(start + spec.cols, 0.0);
            self.load_merged(spec)?.read_f32(0, &mut values[start..]);
        }
        self.check_reads()?;
        Ok(format!("{:032x}", u128::from_le_bytes(hash_bytes(bytemuck::cast_slice(&values)))))
    }

    /// Whether all of a parameter's tensors exist with the expected shape.
    pub fn has_param(&self, spec: &ParamSpec) -> bool {
        let mut shapes =
            spec.names.iter().map(|name| self.find_tensor(name)).map(|(file, name)| file.get_shape(name));
        shapes.all(|shape| shape == Some(&spec.stored_shape()))
    }

    /// Fails if the weights have more layers than `params`, since those would be silently ignored.
    pub(crate) fn check_layer_count(&self, params: &[ParamSpec]) -> Result<()> {
        let layered = params.iter().filter(|spec| matches!(spec.scope, ParamScope::Layer(_)));
        let names: Vec<&String> = layered.flat_map(|spec| &spec.names).collect();
        let next_layer = |name: &&String| {
            let layer_index: usize = name.split('.').find_map(|part| part.parse().ok())?;
            Some(name.replacen(&format!(".{layer_index}."), &format!(".{}.", layer_index + 1), 1))
        };
        let known: HashSet<&String> = names.iter().copied().collect();
        for name in names.iter().filter_map(next_layer).filter(|name| !known.contains(name)) {
            let (file, name) = self.find_tensor(&name);
            if file.get_shape(name).is_some() {
                return Err(Error::corrupt(file.path(), ModelError::ExtraLayer(name.into())));
            }
        }
        Ok(())
    }

    /// Whether there is a trained sequence classification head. Fails if it has more than one label.
    pub(super) fn has_regressor(&self) -> Result<bool> {
        let name = format!("{}.out_proj.weight", self.names.classifier);
        let (file, name) = self.find_tensor(&name);
        match file.get_shape(name) {
            None => Ok(false),
            Some([1, _]) => Ok(true),
            Some(shape) => Err(Error::unsupported(
                file.path(),
                ModelError::LabelCount(shape.first().copied().unwrap_or(0)),
            )),
        }
    }

    /// The rank of the adapter, if there is one.
    pub fn lora_rank(&self) -> Option<usize> {
        let adapter = self.adapter.as_ref()?;
        let down = adapter.tensor_names().into_iter().find(|name| name.ends_with(LORA_A_SUFFIX))?;
        adapter.get_shape(&down)?.first().copied()
    }

    /// Loads a parameter without its LoRA update.
    pub fn load_unmerged(&self, spec: &ParamSpec) -> Result<Tensor> {
        let names = if spec.kind == ParamKind::LoraA { &spec.names[..1] } else { &spec.names };
        let (sources, shape) = (names.iter().map(|name| self.find_tensor(name)), spec.stored_shape());
        // A layer's matrices are read only to pack them, which a cached model skips.
        let is_packed = spec.kind == ParamKind::Matrix && matches!(spec.scope, ParamScope::Layer(_));
        let is_unbuffered = is_packed || spec.rows * spec.cols > MAX_BUFFERED_ELEMENTS;
        if is_unbuffered && sources.clone().any(|(file, _)| file.is_on_disk()) {
            let parts = sources.map(|(file, name)| file.get_unbuffered_tensor(name, &shape));
            return Ok(concatenate_parts(spec.rows, spec.cols, parts.collect::<Result<_>>()?));
        }
        let parts = sources.map(|(file, name)| file.get_tensor(name, &shape));
        Ok(Tensor::new(spec.rows, spec.cols, parts.collect::<Result<_>>()?)?)
    }

    /// Loads a parameter with its LoRA update, which is computed on each read.
    pub fn load_merged(&self, spec: &ParamSpec) -> Result<Tensor> {
        let (shape, stored) = (spec.stored_shape(), self.load_unmerged(spec)?);
        let updates =
            spec.names.iter().map(|name| self.get_lora_factors(name, &shape)).collect::<Result<Vec<_>>>()?;
        if updates.iter().all(Option::is_none) {
            return Ok(stored);
        }
        let part_rows = spec.rows / updates.len();
        let merge_part = |(index, update): (usize, Option<[Tensor; 2]>)| {
            let (stored, offset) = (stored.clone(), index * part_rows * spec.cols);
            let part = Tensor::from_reader(part_rows, spec.cols, move |start, out| {
                stored.read_f32(offset + start, out)
            });
            update.iter().fold(part, |part, [up, down]| part.with_low_rank_update(up, down))
        };
        Ok(concatenate_parts(spec.rows, spec.cols, updates.into_iter().enumerate().map(merge_part).collect()))
    }

    /// Returns the file that holds a tensor, and its name there. A bare encoder's names lack the module prefix.
    fn find_tensor<'a>(&self, name: &'a str) -> (&TensorFile, &'a str) {
        if let Some(adapter) = self.adapter.as_ref().filter(|adapter| adapter.get_shape(name).is_some()) {
            return (adapter, name);
        }
        let bare = name
            .strip_prefix(self.names.root)
            .and_then(|rest| rest.strip_prefix('.'))
            .filter(|bare| self.model.get_shape(bare).is_some());
        (&self.model, bare.unwrap_or(name))
    }

    /// Returns the LoRA factors B and A of a matrix, if the adapter has them.
    fn get_lora_factors(&self, name: &str, shape: &[usize]) -> Result<Option<[Tensor; 2]>> {
        let (Some(adapter), Some(module), &[rows, cols]) =
            (&self.adapter, name.strip_suffix("weight"), shape)
        else {
            return Ok(None);
        };
        let [up, down] = [LORA_B_SUFFIX, LORA_A_SUFFIX].map(|leaf| format!("{module}{leaf}"));
        if adapter.get_shape(&up).or(adapter.get_shape(&down)).is_none() {
            return Ok(None);
        }
        let rank = adapter.get_shape(&down).and_then(<[_]>::first).map_or(1, |&rank| rank.max(1));
        let factor = |name, rows, cols| {
            Ok::<_, Error>(concatenate_parts(
                rows,
                cols,
                vec![adapter.get_unbuffered_tensor(name, &[rows, cols])?],
            ))
        };
        Ok(Some([factor(&up, rows, rank)?, factor(&down, rank, cols)?]))
    }
}

/// The matrix whose elements are those of `parts`, which have equal sizes. Nothing is copied.
fn concatenate_parts(rows: usize, cols: usize, parts: Vec<Tensor>) -> Tensor {
    let part_length = parts[0].rows() * parts[0].cols();
    Tensor::from_reader(rows, cols, move |mut start, mut out| {
        while !out.is_empty() {
            let (filled, rest) = out.split_at_mut(out.len().min(part_length - start % part_length));
            parts[start / part_length].read_f32(start % part_length, filled);
            (start, out) = (start + filled.len(), rest);
        }
    })
}
