//! GEMM weights in a low precision, as one block that is cached on disk and copied to the GPU as it is.
//!
//! The host converts, calibrates and quantizes, so the GPU never holds these weights in f32.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use bytes::Bytes;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use crate::cuda::gemm::int8::MAX_BLOCK_N;
use crate::cuda::storage::{get_float_dtype, select_int8_linears};
use crate::graph::plan::{ALIGNMENT, DType};
use crate::progress::PackingProgress;
use crate::quantization::calibrate_smoothing;
use crate::quantization::rows::{ColumnPair, quantize_weights, round_smoothing};
use crate::{Batch, Param, Precision, Program, Result, Tensor, Value, cpu};

/// Raise this with any change to what [`pack_weights`] writes.
pub const LAYOUT_VERSION: u32 = 2;

/// Byte ranges of the block.
#[derive(Default)]
pub struct PackedLayout {
    pub float_weights: HashMap<Param, Range<usize>>,
    /// By the GEMM's result: its weights, and its dequantization parameters.
    pub int8_weights: HashMap<Value, [Range<usize>; 2]>,
    /// By the GEMM's input.
    pub smoothing: HashMap<Value, Range<usize>>,
    pub byte_count: usize,
}

impl PackedLayout {
    pub fn new(program: &Program, precision: Precision) -> Self {
        let mut layout = Self::default();
        let mut allocate = |byte_count: usize| {
            let start = layout.byte_count;
            layout.byte_count += byte_count.next_multiple_of(ALIGNMENT);
            start..start + byte_count
        };
        let int8_linears =
            if precision == Precision::Int8 { select_int8_linears(program) } else { HashSet::new() };
        for linear in program.get_low_precision_linears().filter(|_| precision != Precision::F32) {
            let (n, k) = program.graph.params[linear.config.weight.0];
            if int8_linears.contains(&linear.out) {
                let column_bytes = n.next_multiple_of(MAX_BLOCK_N) / 2 * size_of::<ColumnPair>();
                layout.int8_weights.insert(linear.out, [n * k, column_bytes].map(&mut allocate));
                layout.smoothing.entry(linear.x).or_insert_with(|| allocate(2 * k * size_of::<f16>()));
            } else {
                layout.float_weights.entry(linear.config.weight).or_insert_with(|| allocate(2 * n * k));
            }
        }
        layout
    }
}

/// Words, for their alignment.
struct PackedBlock(Vec<u32>);

impl AsRef<[u8]> for PackedBlock {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// Int8 is calibrated on `calibration`, on the CPU.
pub fn pack_weights(
    program: &Program,
    weights: &[Tensor],
    precision: Precision,
    calibration: &Batch,
    on_progress: &(dyn Fn(f32) + Sync),
) -> Result<Bytes> {
    program.check_weights(weights)?;
    let layout = PackedLayout::new(program, precision);
    let mut block = PackedBlock(vec![0; layout.byte_count / 4]);
    let bytes: &mut [u8] = cast_slice_mut(&mut block.0);

    let mut float_weights: Vec<_> = layout.float_weights.iter().collect();
    float_weights.sort_by_key(|(_, range)| range.start);
    let (mut remaining, mut offset, mut conversions) = (&mut *bytes, 0, Vec::new());
    for (param, range) in float_weights {
        let head = remaining.split_off_mut(..range.end - offset).expect("the layout is within the block");
        conversions.push((&weights[param.0], &mut head[range.start - offset..]));
        offset = range.end;
    }
    let quantized = program
        .get_low_precision_linears()
        .filter(|linear| layout.int8_weights.contains_key(&linear.out))
        .map(|linear| &weights[linear.config.weight.0]);
    let tensors = conversions.iter().map(|(tensor, _)| *tensor).chain(quantized);
    let progress = PackingProgress::new(tensors.map(Tensor::element_count).sum(), on_progress);
    conversions.into_par_iter().for_each(|(tensor, destination)| {
        match get_float_dtype(precision) {
            DType::Bf16 => convert_tensor::<bf16>(tensor, destination),
            _ => convert_tensor::<f16>(tensor, destination),
        }
        progress.add_packed(tensor.element_count());
    });

    if !layout.smoothing.is_empty() {
        cpu::observe_gemm_inputs(program, weights, calibration, |input, rows| {
            quantize_readers(program, weights, &layout, input, rows, bytes, &progress);
        })?;
    }
    Ok(Bytes::from_owner(block))
}

fn convert_tensor<T: Pod>(tensor: &Tensor, destination: &mut [u8])
where
    [T]: HalfFloatSliceExt,
{
    let mut row = vec![0.0; tensor.cols()];
    for (index, converted) in cast_slice_mut::<u8, T>(destination).chunks_exact_mut(tensor.cols()).enumerate()
    {
        tensor.read_f32(index * tensor.cols(), &mut row);
        converted.convert_from_f32_slice(&row);
    }
}

/// Chooses the smoothing of `input`, of which `rows` are typical, and quantizes the weights that multiply it.
fn quantize_readers(
    program: &Program,
    weights: &[Tensor],
    layout: &PackedLayout,
    input: Value,
    rows: &[f32],
    bytes: &mut [u8],
    progress: &PackingProgress,
) {
    let Some(range) = layout.smoothing.get(&input) else { return };
    let mut params = vec![0.0; 2 * program.get_shape(input).cols];
    let mut smoothing = vec![f16::ZERO; params.len()];
    calibrate_smoothing(program, weights, input, rows, &mut params);
    round_smoothing(&params, &mut smoothing);
    bytes[range.clone()].copy_from_slice(bytemuck::cast_slice(&smoothing));
    for linear in program.get_low_precision_linears().filter(|linear| linear.x == input) {
        let Some(ranges) = layout.int8_weights.get(&linear.out) else { continue };
        let [quantized, columns] = bytes.get_disjoint_mut(ranges.clone()).expect("ranges do not overlap");
        let weight = &weights[linear.config.weight.0];
        let bias =
            linear.config.bias.map_or_else(|| vec![0.0; weight.rows()], |bias| weights[bias.0].to_vec());
        quantize_weights(weight, &bias, &smoothing, cast_slice_mut(quantized), cast_slice_mut(columns));
        progress.add_packed(weight.element_count());
    }
}
