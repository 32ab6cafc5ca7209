//! Packs the weights for inference. In int8 this includes calibration, SmoothQuant and GPTQ.

use std::collections::HashSet;

use bytes::Bytes;
use rayon::prelude::*;

use crate::cpu::buffer::Buffer;
use crate::cpu::context::ProgramContext;
use crate::cpu::int8::{Int8Config, calibrate_gptq, quantize_weights};
use crate::cpu::matrix::MatrixView;
use crate::cpu::ops::linear::run_linear_with_weights;
use crate::cpu::ops::run_op;
use crate::cpu::packed_weights::{PackedLayout, list_consumers};
use crate::cpu::packing::{NR, PackedDType, pack_transposed};
use crate::cpu::simd::simd;
use crate::progress::PackingProgress;
use crate::quantization::calibrate_smoothing;
use crate::quantization::gptq::GptqErrorCoefficients;
use crate::{Result, Tensor, Value};

/// With fewer calibration rows the Hessian is unreliable, and weights are rounded to nearest.
const MIN_GPTQ_ROWS: usize = 32;

/// Int8 is calibrated on the batch of `context`.
pub(crate) fn pack_weights(
    context: ProgramContext,
    tensors: &[Tensor],
    dtype: PackedDType,
    on_progress: &(dyn Fn(f32) + Sync),
) -> Result<Bytes> {
    let linears = || context.program.get_linears();
    let layout = PackedLayout::new(context.isa, context.program, dtype);
    let mut buffer = Buffer::zeroed(layout.len);
    for linear in linears() {
        if let Some(values) = linear.config.bias.map(|bias| context.get_vector(bias)) {
            let (_, [_, bias]) = &layout.linears[&linear.out];
            buffer[bias.start..][..values.len()].copy_from_slice(values);
        }
    }
    let total_elements = linears().map(|linear| tensors[linear.config.weight.0].element_count()).sum();
    let progress = PackingProgress::new(total_elements, on_progress);
    let mut packer = WeightPacker { context, tensors, layout, buffer, progress };
    // On a thread of the pool, each step starts its tasks without a thread switch.
    rayon::scope(|_| {
        packer.convert_float_weights();
        if dtype == PackedDType::Int8 { packer.quantize_sequentially() } else { Ok(()) }
    })?;
    Ok(Bytes::from_owner(packer.buffer))
}

struct WeightPacker<'a> {
    context: ProgramContext<'a>,
    tensors: &'a [Tensor],
    layout: PackedLayout,
    buffer: Buffer,
    progress: PackingProgress<'a>,
}

impl WeightPacker<'_> {
    fn convert_float_weights(&mut self) {
        let context = self.context;
        for linear in context.program.get_linears() {
            let (&(dtype, [ref panels, _]), weight) =
                (&self.layout.linears[&linear.out], linear.config.weight.0);
            if dtype.is_integer() {
                continue;
            }
            let panel_len = dtype.panel_len(dtype.packed_len(context.cols(linear.x)));
            self.buffer[panels.clone()].par_chunks_mut(panel_len).enumerate().for_each(|(index, panel)| {
                let pack = |rows: MatrixView| simd!(context.isa, pack_transposed(dtype, rows, panel));
                context.weights[weight].with_rows(index * NR, NR, pack);
            });
            self.progress.add_packed(self.tensors[weight].element_count());
        }
    }

    /// Runs the program once. Each weight is quantized just before its GEMM, which then runs in int8. That is faster
    /// than f32, and calibrates each GEMM on the inputs that it gets in inference.
    fn quantize_sequentially(&mut self) -> Result<()> {
        let (mut calibrated_inputs, mut workspace) = (HashSet::new(), Buffer::default());
        self.context.execute_in_f32(|op, context| {
            let Some(linear) = op.as_low_precision_linear() else { return run_op(op, context, &mut []) };
            if calibrated_inputs.insert(linear.x) {
                self.quantize_consumers(linear.x, context.read_f32(linear.x), &mut workspace);
            }
            let config = self.layout.get_int8_config(context.isa, linear.x, &self.buffer);
            run_linear_with_weights(
                linear,
                context,
                config.zip(self.layout.get_linear(linear, &self.buffer)),
            );
        })
    }

    /// Calibrates the smoothing of `value` on `rows`, and quantizes the weights of the GEMMs that read it.
    fn quantize_consumers(&mut self, value: Value, rows: MatrixView, workspace: &mut Buffer) {
        let Self { context: ProgramContext { isa, program, weights, .. }, tensors, .. } = *self;
        let (dtype, range) = &self.layout.smoothing[&value];
        calibrate_smoothing(program, tensors, value, rows.data, &mut self.buffer[range.clone()]);
        let smoothing = self.buffer[range.clone()].to_vec();
        let config = Int8Config::new(isa, *dtype, &smoothing);
        let compensation = if rows.rows >= MIN_GPTQ_ROWS {
            calibrate_gptq(isa, rows, config.smoothing, workspace)
        } else {
            GptqErrorCoefficients::default()
        };
        for linear in list_consumers(program, value) {
            let [panels, bias] = self
                .buffer
                .get_disjoint_mut(self.layout.linears[&linear.out].1.clone())
                .expect("the ranges of a layout are disjoint");
            quantize_weights(isa, &weights[linear.config.weight.0], config, &compensation, panels, bias);
            self.progress.add_packed(tensors[linear.config.weight.0].element_count());
        }
    }
}
