//! Embedding look-ups, and their gradients without atomics.

use bytemuck::{Pod, Zeroable};

use super::launch_context::LaunchContext;
use crate::Result;
use crate::cuda::runtime::compiler::{THREADS, Variant, include_source};
use crate::cuda::runtime::driver::DevicePtr;
use crate::ops::{Embedding, EmbeddingGrad, Usage};

pub static KERNELS: Variant = Variant::new(include_source!("embedding.cu"));

/// As `Terms` in embedding.cu.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Terms {
    weights: [DevicePtr; 3],
    ids: [DevicePtr; 3],
    scales: [f32; 3],
    padding: u32,
}

impl LaunchContext<'_> {
    pub(super) fn enqueue_embedding(&self, op: &Embedding) -> Result<()> {
        let mut terms = Terms::default();
        for (term, &(weights, ids, scale)) in op.terms.iter().enumerate() {
            terms.weights[term] = self.get_f32_weight(weights);
            terms.ids[term] = self.get_indices(ids);
            terms.scales[term] = scale.0;
        }
        let out = self.get_output(op.out);
        self.launcher.launch_by_element((&KERNELS, "embedding"), out, &[&terms, &out])
    }

    pub(super) fn enqueue_embedding_grad(&self, op: &EmbeddingGrad) -> Result<()> {
        let (grad, inverted) =
            (self.get_input(op.grad, Usage::F32Input), &self.staged.inverted_indices[&op.ids]);
        let (offsets, positions) = (self.input + inverted.offsets, self.input + inverted.positions);
        self.launcher.launch(
            (&KERNELS, "embedding_grad"),
            [inverted.count, grad.cols.div_ceil(256) as usize],
            THREADS,
            &[
                &grad,
                &self.get_indices(op.ids),
                &offsets,
                &positions,
                &op.scale.0,
                &self.weights.gradients[&op.weights],
            ],
        )
    }
}
