//! Compiling a graph to a program: dropout removal, Monte Carlo dropout passes and dead-code elimination.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Batch, Graph, IndexTensor, Shape, Value};
use crate::error::check_length;
use crate::ops::{Add, Input, Linear, Op};
use crate::{Error, Result, Tensor};

/// Ops in execution order, in SSA form: each value is written by one op.
#[derive(Clone, Debug)]
pub struct Program {
    /// Shared only by clones, so that a device can cache what it derives from a program.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub(crate) id: u64,
    pub(crate) graph: Graph,
    pub(crate) outputs: Vec<Value>,
    /// The index tensors that the ops read, without duplicates.
    pub(crate) index_tensors: Vec<IndexTensor>,
    /// Maps each value that a dropout pass duplicated to its original.
    originals: HashMap<Value, Value>,
    full_program: Option<Arc<Program>>,
}

impl Graph {
    /// A program that computes `outputs` with dropout off.
    pub fn compile_inference(&self, outputs: &[Value]) -> Program {
        self.compile_with_dropout_from(self.ops.len(), outputs)
    }

    /// As [`Graph::compile_inference`], but the batch supplies `input`, which is the only output of its op.
    pub fn compile_inference_from(&self, input: Value, outputs: &[Value]) -> Program {
        let mut graph = self.clone();
        let producer = graph.ops.iter_mut().find(|op| op.list_outputs().eq([input]));
        *producer.expect("an op computes only `input`") = Op::Input(Input { out: input });
        graph.compile_inference(outputs)
    }

    /// A program that computes `outputs` with dropout on.
    pub fn compile_with_dropout(&self, outputs: &[Value]) -> Program {
        Program::new(self.clone(), outputs.to_vec())
    }

    /// The maximum `pass_count` of [`Graph::compile_dropout_passes`]: each pass has its own 16-bit dropout sites.
    pub fn max_pass_count(&self) -> usize {
        usize::from(u16::MAX / self.dropout_site_count.max(1))
    }

    /// Monte Carlo dropout: a program that returns `outputs` once per pass, with dropout only in the last
    /// `dropout_segment_count` checkpoint segments. Values that do not depend on dropout are computed once.
    pub fn compile_dropout_passes(
        &self,
        outputs: &[Value],
        pass_count: usize,
        dropout_segment_count: usize,
    ) -> Program {
        assert!(pass_count <= self.max_pass_count());
        let starts = [&[0], &self.checkpoint_segment_ends[..], &[self.ops.len()]].concat();
        let Program { mut graph, outputs, .. } = self.compile_with_dropout_from(
            starts[(starts.len() - 1).saturating_sub(dropout_segment_count)],
            outputs,
        );
        let mut stochastic_values = HashSet::new();
        let repeated: Vec<Op>;
        (repeated, graph.ops) = graph.ops.into_iter().partition(|op| {
            let is_stochastic =
                op.has_dropout() || op.list_inputs().any(|(value, _)| stochastic_values.contains(&value));
            stochastic_values.extend(op.list_outputs().filter(|_| is_stochastic));
            is_stochastic
        });
        let (mut all_outputs, mut originals) = (Vec::new(), HashMap::new());
        for pass in 0..pass_count as u16 {
            let written = repeated.iter().flat_map(Op::list_outputs);
            let copies: HashMap<_, _> =
                written.map(|value| (value, graph.create_value_like(value))).collect();
            for mut op in repeated.iter().cloned() {
                op.replace_values(&copies);
                op.shift_dropout_site(pass * self.dropout_site_count);
                graph.ops.push(op);
            }
            all_outputs.extend(outputs.iter().map(|out| *copies.get(out).unwrap_or(out)));
            originals.extend(copies.into_iter().map(|(original, copy)| (copy, original)));
        }
        Program { originals, ..Program::new(graph, all_outputs) }
    }

    /// Dropout is off in the ops before `first_dropout_op`.
    fn compile_with_dropout_from(&self, first_dropout_op: usize, outputs: &[Value]) -> Program {
        let mut graph = self.clone();
        graph.ops[..first_dropout_op].iter_mut().for_each(Op::remove_dropout);
        let mut aliases = HashMap::new();
        graph.ops.retain_mut(|op| {
            op.replace_values(&aliases);
            if let Op::Add(Add { x, dropout: None, residual: None, out }) = *op {
                aliases.insert(out, x);
                return false;
            }
            true
        });
        Program::new(graph, outputs.iter().map(|out| *aliases.get(out).unwrap_or(out)).collect())
    }
}

impl Op {
    pub(crate) fn as_low_precision_linear(&self) -> Option<&Linear> {
        match self {
            Op::Linear(linear) if !linear.config.force_f32 => Some(linear),
            _ => None,
        }
    }
}

fn allocate_id() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

impl Program {
    pub(super) fn new(mut graph: Graph, outputs: Vec<Value>) -> Self {
        let mut needed: HashSet<Value> = outputs.iter().copied().collect();
        graph.ops.reverse();
        graph.ops.retain(|op| {
            let live = !op.list_trained_params().is_empty()
                || op.list_outputs().any(|value| needed.contains(&value));
            if live {
                needed.extend(op.list_inputs().map(|(value, _)| value));
            }
            live
        });
        graph.ops.reverse();
        let mut index_tensors: Vec<IndexTensor> = graph.ops.iter().flat_map(Op::list_index_tensors).collect();
        index_tensors.sort_by_key(|index_tensor| index_tensor.0);
        index_tensors.dedup();
        Self {
            id: allocate_id(),
            graph,
            outputs,
            index_tensors,
            originals: HashMap::new(),
            full_program: None,
        }
    }

    /// Lets this program run on the weights that were packed for `full_program`, a program of the same graph that
    /// contains every linear op of this one. Values that both compute without dropout are bit-identical.
    pub fn with_weights_packed_for(self, full_program: &Self) -> Self {
        Self { id: allocate_id(), full_program: Some(Arc::new(full_program.clone())), ..self }
    }

    /// The program for which this one's weights are packed.
    pub(crate) fn full_program(&self) -> &Self {
        self.full_program.as_deref().unwrap_or(self)
    }

    /// `value` itself, unless it is a dropout pass's copy of another.
    pub(crate) fn get_original_value(&self, value: Value) -> Value {
        *self.originals.get(&value).unwrap_or(&value)
    }

    pub fn has_dropout(&self) -> bool {
        self.ops().iter().any(Op::has_dropout)
    }

    /// A hash of every op's fields, the shapes and the outputs, for cache keys. Renaming a type or a field does not
    /// change it.
    pub fn fingerprint(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.graph, &self.outputs).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    pub(crate) fn ops(&self) -> &[Op] {
        &self.graph.ops
    }

    pub(crate) fn get_linears(&self) -> impl Iterator<Item = &Linear> {
        self.ops().iter().filter_map(|op| if let Op::Linear(linear) = op { Some(linear) } else { None })
    }

    /// The linear ops that run in the chosen precision.
    pub(crate) fn get_low_precision_linears(&self) -> impl Iterator<Item = &Linear> {
        self.ops().iter().filter_map(Op::as_low_precision_linear)
    }

    pub(crate) fn get_shape(&self, value: Value) -> Shape {
        self.graph.get_shape(value)
    }

    /// On success, every index in `batch` is in bounds and every value has at least one row.
    pub(crate) fn check_batch(&self, batch: &Batch) -> Result<()> {
        for &index_tensor in &self.index_tensors {
            self.graph.index_tensors[index_tensor.0].check_indices(index_tensor, batch)?;
        }
        for op in self.ops() {
            for value in op.list_outputs() {
                let Shape { dim, cols } = self.get_shape(value);
                if batch.get_row_count(dim) == 0 {
                    return Err(Error::EmptyDimension { dim: dim.0 });
                }
                if matches!(op, Op::Input(_)) {
                    let name = format_args!("input {}", value.0);
                    check_length(name, batch.get_row_count(dim) * cols, batch.get_input(value).len())?;
                }
            }
        }
        Ok(())
    }

    /// `shapes` are the rows and columns of each parameter.
    pub(crate) fn check_shapes(&self, shapes: impl ExactSizeIterator<Item = (usize, usize)>) -> Result<()> {
        check_length("the list of weights", self.graph.params.len(), shapes.len())?;
        for (param, (actual, &expected)) in shapes.zip(&self.graph.params).enumerate() {
            if actual != expected {
                return Err(Error::ShapeMismatch { param, expected, actual });
            }
        }
        Ok(())
    }

    /// For a [`crate::InferenceSession`], which has no gradient buffers.
    pub(crate) fn check_weights(&self, weights: &[Tensor]) -> Result<()> {
        self.check_trainable(|_| false)?;
        self.check_shapes(weights.iter().map(|tensor| (tensor.rows(), tensor.cols())))
    }

    pub(crate) fn check_trainable(&self, is_trainable: impl Fn(usize) -> bool) -> Result<()> {
        match self.ops().iter().flat_map(Op::list_trained_params).find(|param| !is_trainable(param.0)) {
            Some(param) => Err(Error::FrozenParam { param: param.0 }),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PackedSequences, Pooling};

    /// An embedding of two sequences of one and two tokens, pooled.
    fn build_program(scale: f32) -> (Program, Batch, [IndexTensor; 2]) {
        let (mut graph, mut batch) = (Graph::default(), Batch::default());
        let [sequences, tokens] = [(); 2].map(|()| graph.declare_dim());
        let (ids, cu_seqlens) = (graph.declare_ids(tokens, 5), graph.declare_cu_seqlens(sequences, tokens));
        let table = graph.declare_param(5, 4);
        let value = graph.apply_scaled_embedding(&[(table, ids, scale)]);
        let out = graph.pool_sequences(PackedSequences { value, cu_seqlens }, Pooling::Mean);
        batch.set_row_count(sequences, 2);
        batch.set_row_count(tokens, 3);
        batch.set_indices(ids, vec![0, 4, 2]);
        batch.set_indices(cu_seqlens, vec![0, 1, 3]);
        (graph.compile_inference(&[out]), batch, [ids, cu_seqlens])
    }

    #[test]
    fn fingerprint_depends_on_op_fields_and_not_on_identity() {
        let [first, same, other] = [1.0, 1.0, 2.0].map(|scale| build_program(scale).0.fingerprint());
        assert_eq!(first, same);
        assert_ne!(first, other);
    }

    #[test]
    fn check_batch_names_the_expected_and_actual_index() {
        let (program, batch, [ids, cu_seqlens]) = build_program(1.0);
        program.check_batch(&batch).unwrap();
        for (index_tensor, indices, expected) in [
            (ids, vec![0, 1], "index tensor 0 (ids) has length 2, expected 3"),
            (ids, vec![0, 5, 2], "entry 1 of index tensor 0 (ids) is 5, expected a value in 0..5"),
            (
                cu_seqlens,
                vec![1, 2, 3],
                "entry 0 of index tensor 1 (cu_seqlens) is 1, expected a value in 0..1",
            ),
            (
                cu_seqlens,
                vec![0, 0, 3],
                "entry 1 of index tensor 1 (cu_seqlens) is 0, expected a value in 1..4",
            ),
            (
                cu_seqlens,
                vec![0, 1, 2],
                "entry 2 of index tensor 1 (cu_seqlens) is 2, expected a value in 3..4",
            ),
        ] {
            let mut batch = batch.clone();
            batch.set_indices(index_tensor, indices);
            assert_eq!(program.check_batch(&batch).unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn check_weights_names_the_expected_and_actual_shape() {
        let check = |weights: &[Tensor]| build_program(1.0).0.check_weights(weights).unwrap_err().to_string();
        assert_eq!(check(&[]), "the list of weights has length 0, expected 1");
        assert_eq!(
            check(&[Tensor::from_f32(4, 5, vec![0.0; 20])]),
            "parameter 0 has shape 4 x 5, expected 5 x 4"
        );
    }
}
