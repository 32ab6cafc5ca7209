//! GEMM on the CPU: one driver for every dtype, over [`super::packing`] and [`super::microkernels`].

mod args;
mod driver;
mod epilogue;
mod int16;
mod lhs;
mod partition;
mod peak;
mod prefetch;
mod small;
mod transposed;

pub(crate) use args::{Epilogue, GemmArgs, Rhs};
pub(crate) use int16::{Operand, convert_panel_to_int16, select_training_dtype, split_k, with_int16_rows};
pub(crate) use peak::measure_peak_flops;
pub(crate) use small::PackedRhs;
pub(crate) use transposed::TransposedGemm;
