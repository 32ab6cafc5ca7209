//! Weights that are packed once for inference, in one buffer that can be cached on disk and memory-mapped.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;

use super::int8::{Int8Config, get_smoothing_len};
use super::isa::Isa;
use super::packing::{NR, PackedDType, WINOGRAD_BLOCK};
use crate::error::check_length;
use crate::ops::Linear;
use crate::{Error, Program, Result, Value};

/// Increment this with any change to what `pack_weights` writes.
const LAYOUT_VERSION: u32 = 5;

pub(crate) fn get_layout_name(isa: Isa, dtype: PackedDType) -> String {
    // Calibration rounds differently on each instruction set.
    let isa_name = if dtype == PackedDType::Int8 { isa.name() } else { "any" };
    // Part of the cache key, so it does not follow the `Debug` output.
    let dtype_name = match dtype {
        PackedDType::F32 => "F32",
        PackedDType::Bf16 => "Bf16",
        PackedDType::Int8 => "Int8",
        PackedDType::Int7 => "Int7",
        PackedDType::Int16 => "Int16",
    };
    format!("cpu {dtype_name} {isa_name} v{LAYOUT_VERSION}")
}

pub(crate) fn list_consumers(program: &Program, value: Value) -> impl Iterator<Item = &Linear> {
    program.get_low_precision_linears().filter(move |linear| linear.x == value)
}

/// The element ranges in the buffer: the smoothing parameters, then the weights in execution order.
#[derive(Default)]
pub(crate) struct PackedLayout {
    /// Keyed by the GEMM's input. Empty except in int8.
    pub smoothing: HashMap<Value, (PackedDType, Range<usize>)>,
    /// Keyed by the GEMM's output: the ranges of its panels and of its bias.
    pub linears: HashMap<Value, (PackedDType, [Range<usize>; 2])>,
    pub len: usize,
}

impl PackedLayout {
    pub fn new(isa: Isa, program: &Program, dtype: PackedDType) -> Self {
        let mut layout = Self::default();
        let mut allocate = |len: usize| {
            layout.len += len;
            layout.len - len..layout.len
        };
        for linear in program.get_low_precision_linears().filter(|_| dtype == PackedDType::Int8) {
            let inputs = program.get_shape(linear.x).cols;
            let supports_winograd =
                isa.has_winograd_kernel(PackedDType::Int7) && dtype.packed_len(inputs) >= WINOGRAD_BLOCK;
            let use_int7 = supports_winograd
                && list_consumers(program, linear.x).all(|consumer| consumer.config.allow_int7);
            let dtype = if use_int7 { PackedDType::Int7 } else { dtype };
            layout.smoothing.entry(linear.x).or_insert_with(|| (dtype, allocate(get_smoothing_len(inputs))));
        }
        for linear in program.get_linears() {
            let dtype = match linear.config.force_f32 {
                true => PackedDType::F32,
                false => layout.smoothing.get(&linear.x).map_or(dtype, |(dtype, _)| *dtype),
            };
            let (k_groups, outputs) =
                (dtype.packed_len(program.get_shape(linear.x).cols), program.get_shape(linear.out).cols);
            let parts = [dtype.panels_len(k_groups, outputs), outputs.next_multiple_of(NR)];
            layout.linears.insert(linear.out, (dtype, parts.map(&mut allocate)));
        }
        layout
    }

    pub fn get_int8_config<'a>(&self, isa: Isa, value: Value, buffer: &'a [f32]) -> Option<Int8Config<'a>> {
        self.smoothing.get(&value).map(|(dtype, range)| Int8Config::new(isa, *dtype, &buffer[range.clone()]))
    }

    pub fn get_linear<'a>(&self, linear: &Linear, buffer: &'a [f32]) -> Option<PackedLinear<'a>> {
        let (dtype, [panels, bias]) = self.linears.get(&linear.out)?.clone();
        Some(PackedLinear { dtype, panels: &buffer[panels], bias: &buffer[bias] })
    }

    /// The layout of the full program, keyed by the values of `program`, which is a subprogram of it.
    fn for_subprogram(isa: Isa, program: &Program, dtype: PackedDType) -> Self {
        let full_layout = Self::new(isa, program.full_program(), dtype);
        let inputs: HashMap<Value, Value> =
            program.full_program().get_linears().map(|op| (op.out, op.x)).collect();
        let mut layout = Self { len: full_layout.len, ..Self::default() };
        for linear in program.get_linears() {
            let out = program.get_original_value(linear.out);
            layout.linears.extend(full_layout.linears.get(&out).map(|ranges| (linear.out, ranges.clone())));
            layout
                .smoothing
                .extend(full_layout.smoothing.get(&inputs[&out]).map(|range| (linear.x, range.clone())));
        }
        layout
    }
}

pub(crate) struct PackedLinear<'a> {
    pub dtype: PackedDType,
    pub panels: &'a [f32],
    pub bias: &'a [f32],
}

/// The default is empty: every GEMM then packs its weights on demand.
#[derive(Default)]
pub(crate) struct PackedWeights {
    layout: PackedLayout,
    bytes: Bytes,
}

impl PackedWeights {
    pub fn from_bytes(isa: Isa, program: &Program, dtype: PackedDType, bytes: Bytes) -> Result<Self> {
        if dtype == PackedDType::F32 && bytes.is_empty() {
            return Ok(Self::default());
        }
        let layout = PackedLayout::for_subprogram(isa, program, dtype);
        check_length("the packed weight buffer", 4 * layout.len, bytes.len())?;
        let address = bytes.as_ptr().addr();
        if !bytes.is_empty() && !address.is_multiple_of(64) {
            return Err(Error::MisalignedWeights { address, alignment: 64 });
        }
        Ok(Self { layout, bytes })
    }

    pub fn get_int8_config(&self, isa: Isa, value: Value) -> Option<Int8Config<'_>> {
        self.layout.get_int8_config(isa, value, self.as_f32())
    }

    pub fn get_linear(&self, linear: &Linear) -> Option<PackedLinear<'_>> {
        self.layout.get_linear(linear, self.as_f32())
    }

    fn as_f32(&self) -> &[f32] {
        // Empty bytes may be misaligned.
        if self.bytes.is_empty() { &[] } else { bytemuck::cast_slice(&self.bytes) }
    }
}
