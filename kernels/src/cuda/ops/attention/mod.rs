//! Fused attention over packed sequences of any length.

use bytemuck::{Pod, Zeroable};

use super::add::convert_dtype;
use super::launch_context::{DropoutParams, LaunchContext};
use crate::cuda::fast_kernels::FastKernel;
use crate::cuda::runtime::compiler::{Variant, include_source};
use crate::cuda::runtime::driver::DevicePtr;
use crate::cuda::runtime::stream::Argument;
use crate::graph::plan::DType;
use crate::ops::{Attention, AttentionGrad};
use crate::{AttentionMask, Error, PackedSequences, Result, Value};

/// Head sizes are padded to one of these.
pub const HEAD_DIMS: [usize; 4] = [32, 64, 96, 128];

pub fn check_limits(op: &Attention) -> Result<()> {
    if op.head_size <= 128 && op.head_size.is_multiple_of(8) {
        return Ok(());
    }
    let head_size = op.head_size;
    Err(Error::Device(format!(
        "CUDA attention needs a head size that is a multiple of 8 up to 128, and this model has {head_size}"
    )))
}

#[derive(Clone, Copy)]
struct KernelConfig {
    uses_mma: bool,
    is_backward: bool,
    dtype: DType,
    head_dim: usize,
    /// Has a mask, dropout or a relative bias.
    is_general: bool,
}

impl KernelConfig {
    /// The `wmma` backward kernels hold five tiles in the 48 KiB of shared memory that every GPU gives a block.
    fn get_tile_rows(self) -> usize {
        let halvings =
            usize::from(self.dtype == DType::F32) + usize::from(self.head_dim > 64 && !self.uses_mma);
        64 >> halvings
    }

    fn get_variant(self) -> Variant {
        let (source, dynamic_tile_count) = match (self.uses_mma, self.is_backward) {
            (false, false) => (include_source!("tile_forward.cu"), 0),
            (false, true) => (include_source!("tile_backward.cu"), 0),
            (true, false) => (include_source!("mma_forward.cu"), 3),
            (true, true) => (include_source!("mma_backward.cu"), 4),
        };
        let tile_rows = self.get_tile_rows();
        Variant {
            macros: vec![
                ("TILE", tile_rows),
                ("HEAD_DIM", self.head_dim),
                ("GENERAL", self.is_general.into()),
            ],
            dynamic_shared_bytes: dynamic_tile_count * tile_rows * (2 * self.head_dim + 16),
            ..Variant::new(source)
        }
    }
}

pub fn list_variants(architecture: i32, dtype: DType) -> Vec<Variant> {
    let mut variants = Vec::new();
    for uses_mma in
        [false, true].into_iter().filter(|&uses_mma| !uses_mma || (architecture >= 80 && dtype != DType::F32))
    {
        for (is_backward, is_general) in [(false, false), (false, true), (true, false), (true, true)] {
            variants.extend(HEAD_DIMS.map(|head_dim| {
                KernelConfig { uses_mma, is_backward, dtype, head_dim, is_general }.get_variant()
            }));
        }
    }
    variants
}

/// As `RelativeBiasParams` in attention.cuh.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct RelativeBiasParams {
    table: DevicePtr,
    buckets: DevicePtr,
    max_distance: u32,
    padding: u32,
}

/// As `AttentionParams` in attention.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct AttentionParams {
    /// Queries, keys and values.
    inputs: [DevicePtr; 3],
    out: DevicePtr,
    lse: DevicePtr,
    query_offsets: DevicePtr,
    key_offsets: DevicePtr,
    dropout: DropoutParams,
    relative_bias: RelativeBiasParams,
    query_stride: u32,
    key_stride: u32,
    head_count: u32,
    head_size: u32,
    scale: f32,
    mask: u32,
}

/// As `AttentionGradParams` in attention.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct AttentionGradParams {
    grad_out: DevicePtr,
    delta: DevicePtr,
    /// Of the queries, keys and values.
    grad_inputs: [DevicePtr; 3],
}

/// As `AttentionMask` in attention.cuh.
fn get_mask_code(mask: AttentionMask) -> u32 {
    match mask {
        AttentionMask::Full => 0,
        AttentionMask::Causal => 1,
        AttentionMask::AntiCausal => 2,
    }
}

impl LaunchContext<'_> {
    /// The first column of the queries, keys and values, in two values with the shapes of the op's inputs.
    fn locate_qkv(&self, op: &Attention, queries: Value, key_value: Value) -> [DevicePtr; 3] {
        let dtype = self.launcher.dtype;
        [(queries, 0), (key_value, op.get_key_column()), (key_value, op.get_key_column() + op.width())]
            .map(|(value, column)| self.get_address(value, dtype) + (column * dtype.element_size()) as u64)
    }

    fn get_attention_params(&self, op: &Attention) -> AttentionParams {
        AttentionParams {
            inputs: self.locate_qkv(op, op.queries.value, op.key_value.value),
            out: self.get_address(op.out, self.launcher.dtype),
            lse: self.get_address(op.lse, DType::F32),
            query_offsets: self.get_indices(op.queries.cu_seqlens),
            key_offsets: self.get_indices(op.key_value.cu_seqlens),
            dropout: self.get_dropout(op.dropout),
            relative_bias: op.relative_bias.map_or_default(|bias| RelativeBiasParams {
                table: self.get_f32_weight(bias.table),
                buckets: self.input + self.staged.relative_buckets[&bias],
                max_distance: bias.max_distance as u32,
                padding: 0,
            }),
            query_stride: self.get_output(op.queries.value).cols,
            key_stride: self.get_output(op.key_value.value).cols,
            head_count: op.head_count as u32,
            head_size: op.head_size as u32,
            scale: op.get_scale(),
            mask: get_mask_code(op.mask),
        }
    }

    /// A block for each head of each sequence of `side`, and for each tile that the longest sequence has. `names` are
    /// those of the plain kernel and the fast one.
    fn launch_by_tile(
        &self,
        fast_kernel: FastKernel,
        names: [&'static str; 2],
        op: &Attention,
        side: PackedSequences,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let config = KernelConfig {
            uses_mma: self.loaded.selection.contains(fast_kernel),
            is_backward: fast_kernel == FastKernel::MmaAttentionGrad,
            dtype: self.launcher.dtype,
            head_dim: op.head_size.next_multiple_of(HEAD_DIMS[0]),
            is_general: op.mask != AttentionMask::Full || op.dropout.is_some() || op.relative_bias.is_some(),
        };
        let ((sequence_count, max_length), tile_rows) =
            (self.get_sequence_bounds(side.cu_seqlens), config.get_tile_rows());
        let grid = [sequence_count * op.head_count, max_length.div_ceil(tile_rows)];
        self.launcher.launch(
            (&config.get_variant(), names[usize::from(config.uses_mma)]),
            grid,
            2 * tile_rows,
            arguments,
        )
    }

    /// The kernels write only the module's dtype.
    fn convert_to_f32(&self, value: Value) -> Result<()> {
        let out = self.get_output(value);
        if out.f32 == 0 || out.half == 0 {
            return Ok(());
        }
        convert_dtype(self.launcher, out.without_storage(out.f32), out.without_storage(out.half))
    }

    pub(super) fn enqueue_attention(&self, op: &Attention) -> Result<()> {
        let names = ["tile_attention", "mma_attention"];
        self.launch_by_tile(
            FastKernel::MmaAttention,
            names,
            op,
            op.queries,
            &[&self.get_attention_params(op)],
        )?;
        self.convert_to_f32(op.out)
    }

    pub(super) fn enqueue_attention_grad(&self, op: &AttentionGrad) -> Result<()> {
        let params = self.get_attention_params(&op.forward);
        let grad_params = AttentionGradParams {
            grad_out: self.get_address(op.grad, self.launcher.dtype),
            delta: self.get_scratch(),
            grad_inputs: self.locate_qkv(
                &op.forward,
                op.grad_queries.unwrap_or(op.grad_key_value),
                op.grad_key_value,
            ),
        };
        for (names, side) in [
            (["tile_attention_query_grad", "mma_attention_query_grad"], op.forward.queries),
            (["tile_attention_key_grad", "mma_attention_key_grad"], op.forward.key_value),
        ] {
            self.launch_by_tile(
                FastKernel::MmaAttentionGrad,
                names,
                &op.forward,
                side,
                &[&params, &grad_params],
            )?;
        }
        op.grad_queries
            .into_iter()
            .chain([op.grad_key_value])
            .try_for_each(|value| self.convert_to_f32(value))
    }
}
