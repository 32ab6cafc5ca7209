//! A SIMD abstraction with sixteen f32 lanes on every instruction set, so that each CPU kernel is written once.
//! `cpu::simd` implements it.
//!
//! A kernel is an `#[inline(always)]` function that is generic over [`Simd`] and is called through `simd!`. Everything
//! that it calls must be inlined too, or it is compiled without the target features and runs many times slower.

mod operators;
mod prefetch;
mod traits;
mod unrolled;

pub(crate) use operators::operators;
pub(crate) use prefetch::{prefetch_line, prefetch_line_into_l1, prefetch_range};
pub(crate) use traits::{
    LANES, ROUNDING_MAGIC, SIGN_MASK, Simd, UNROLLED_LANES, Vector, VectorX4, abs, add_x4, store_x4,
    transpose_16x16, vector_offsets,
};
pub(crate) use unrolled::{Unrolled4, UnrolledVector};
