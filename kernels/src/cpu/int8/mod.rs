//! Quantizes GEMM operands into the packed int8 layout, with the algorithms of [`crate::quantization`].

mod activations;
mod config;
mod hessian;
mod saturation;
mod weights;

pub(crate) use activations::{quantize_row, with_quantized_rows};
pub(crate) use config::{Int8Config, get_smoothing_len};
pub(crate) use hessian::calibrate_gptq;
pub(crate) use weights::quantize_weights;
