//! Int8 training: the forward and backward GEMMs with frozen weights, which are nearly all of the work under LoRA.
//! Weight gradients, attention and stored activations keep their precision.

use std::collections::HashMap;

use super::buffer::Buffer;
use super::int8::{Int8Config, get_smoothing_len, quantize_weights};
use super::isa::Isa;
use super::packed_weights::PackedLinear;
use super::packing::PackedDType;
use super::weights::Weights;
use crate::ops::Linear;
use crate::quantization::gptq::GptqErrorCoefficients;
use crate::quantization::{ChannelStatistics, compute_smoothing};
use crate::{DynamicDim, Param, Program};

/// The weight, whether the GEMM is a backward one, and its row dimension. Value IDs differ between programs, so they
/// cannot be the key.
pub(crate) type FrozenWeightKey = (Param, bool, DynamicDim);

pub(crate) type FrozenWeightMap = HashMap<FrozenWeightKey, FrozenInt8Weights>;

pub(crate) fn get_frozen_key(program: &Program, op: &Linear) -> FrozenWeightKey {
    (op.config.weight, op.is_backward, program.get_shape(op.x).dim)
}

pub(crate) struct FrozenInt8Weights {
    smoothing: Vec<f32>,
    panels: Buffer,
    bias: Vec<f32>,
}

impl FrozenInt8Weights {
    /// `input_statistics` describes the channels of the GEMM's LHS.
    pub fn new(isa: Isa, op: &Linear, weights: &[Weights], input_statistics: &ChannelStatistics) -> Self {
        let transposed = op.is_backward.then(|| weights[op.config.weight.0].to_transposed());
        let matrix = transposed.as_ref().unwrap_or(&weights[op.config.weight.0]);
        let (outputs, inputs) = matrix.shape();
        let mut smoothing = vec![0.0; get_smoothing_len(inputs)];
        compute_smoothing(
            input_statistics,
            &ChannelStatistics::from_rows(matrix.as_slice(), inputs),
            &mut smoothing,
        );
        if op.is_backward {
            // Gradient rows differ by orders of magnitude, so a centering offset would dominate the small ones.
            smoothing[get_smoothing_len(inputs) / 2..].fill(0.0);
        }
        let mut panels =
            Buffer::zeroed(PackedDType::Int8.panels_len(PackedDType::Int8.packed_len(inputs), outputs));
        let mut bias =
            op.config.bias.map_or_else(|| vec![0.0; outputs], |bias| weights[bias.0].as_slice().to_vec());
        quantize_weights(
            isa,
            matrix,
            Int8Config::new(isa, PackedDType::Int8, &smoothing),
            &GptqErrorCoefficients::default(),
            &mut panels,
            &mut bias,
        );
        Self { smoothing, panels, bias }
    }

    pub fn as_packed(&self, isa: Isa) -> (Int8Config<'_>, PackedLinear<'_>) {
        let dtype = PackedDType::Int8;
        (
            Int8Config::new(isa, dtype, &self.smoothing),
            PackedLinear { dtype, panels: &self.panels, bias: &self.bias },
        )
    }
}
