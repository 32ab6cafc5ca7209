//! One term of a scalar mix of layers.

use super::launch_context::LaunchContext;
use crate::Result;
use crate::cuda::runtime::compiler::{Variant, include_source};
use crate::ops::{SCALAR_MIX_EPSILON, ScalarMix, Usage};

pub static KERNELS: Variant = Variant::new(include_source!("scalar_mix.cu"));

impl LaunchContext<'_> {
    pub(super) fn enqueue_scalar_mix(&self, op: &ScalarMix) -> Result<()> {
        let (x, residual, out) = (
            self.get_input(op.x, Usage::F32Input),
            self.get_optional_input(op.residual),
            self.get_output(op.out),
        );
        let normalized_rows = self.get_optional_input(op.normalize_over.map(|rows| rows.value));
        let cu_seqlens = op.normalize_over.map_or(0, |rows| self.get_indices(rows.cu_seqlens));
        self.launcher.launch_by_row(
            (&KERNELS, "scalar_mix"),
            out,
            &[&x, &normalized_rows, &cu_seqlens, &SCALAR_MIX_EPSILON, &op.scale.0, &residual, &out],
        )
    }
}
