//! Run-time detection and selection of the instruction set (ISA).

use std::fmt;

use super::microkernels::{MicroKernel, select_microkernel};
use super::packing::PackedDType;
#[cfg(target_arch = "x86_64")]
use super::simd::{Avx2, Avx512};
use super::simd::{IsaLevel, Portable, SimdBackend};
use crate::{Error, Result};

const ISA_NAMES: [(IsaLevel, &str); 10] = [
    (IsaLevel::Portable, "portable"),
    (IsaLevel::Neon, "neon"),
    (IsaLevel::NeonDot, "neon-dot"),
    (IsaLevel::Avx2, "avx2"),
    (IsaLevel::AvxVnni, "avx-vnni"),
    (IsaLevel::Avx512, "avx512"),
    (IsaLevel::Avx512Vnni, "avx512-vnni"),
    (IsaLevel::Avx512Bf16, "avx512-bf16"),
    (IsaLevel::Avx512Zen, "avx512-zen"),
    (IsaLevel::Amx, "amx"),
];

/// An instruction set that this CPU supports. A value of this type proves that its kernels are safe to run.
#[derive(Clone, Copy)]
pub struct Isa {
    level: IsaLevel,
    simd_backend: SimdBackend,
}

impl Isa {
    /// Slowest first.
    pub fn available() -> Vec<Self> {
        ISA_NAMES
            .iter()
            .filter_map(|&(level, _)| Some(Self { level, simd_backend: detect_simd_backend(level)? }))
            .collect()
    }

    pub(crate) fn detect_fastest() -> Self {
        Self::available().pop().expect("`portable` is always available")
    }

    /// The instruction set that `MTQE_ISA` names, or else the fastest available.
    pub fn from_env() -> Result<Self> {
        let Some(name) = std::env::var("MTQE_ISA").ok().filter(|name| !name.is_empty()) else {
            return Ok(Self::detect_fastest());
        };
        let available = Self::available();
        available.iter().copied().find(|isa| isa.name().eq_ignore_ascii_case(&name)).ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
            Error::Device(format!("MTQE_ISA is {name:?}, but this CPU has only {}", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        ISA_NAMES[self.level as usize].1
    }

    pub(crate) fn level(self) -> IsaLevel {
        self.level
    }

    pub(crate) fn has_fast_bf16(self) -> bool {
        self.level >= IsaLevel::Avx512Bf16
    }

    /// Whether GEMMs on bf16 operands, which may be converted to int16, are faster than in f32.
    pub(crate) fn is_bf16_training_faster(self) -> bool {
        self.has_fast_bf16() || self.has_winograd_kernel(PackedDType::Int16)
    }

    /// Whether it has a Winograd inner product microkernel for `dtype`.
    pub(crate) fn has_winograd_kernel(self, dtype: PackedDType) -> bool {
        match self.level {
            IsaLevel::Avx512Zen => dtype.is_winograd(),
            IsaLevel::Avx2 | IsaLevel::AvxVnni => dtype == PackedDType::Int16,
            _ => false,
        }
    }

    /// Whether its microkernel for `dtype` needs each LHS row to be contiguous.
    pub(crate) fn needs_contiguous_lhs(self, dtype: PackedDType) -> bool {
        match self.level {
            IsaLevel::Amx => dtype != PackedDType::F32,
            // These load LHS elements too often to fetch a cache line for each.
            IsaLevel::Avx2 | IsaLevel::AvxVnni => dtype == PackedDType::Int16,
            _ => false,
        }
    }

    pub(crate) fn select_microkernel(self, dtype: PackedDType) -> MicroKernel {
        // SAFETY: an `Isa` is constructed only for a level whose features were detected.
        unsafe { select_microkernel(self.level, dtype) }
    }

    pub(crate) fn simd_backend(self) -> SimdBackend {
        self.simd_backend
    }
}

impl fmt::Debug for Isa {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(target_arch = "x86_64")]
fn detect_simd_backend(level: IsaLevel) -> Option<SimdBackend> {
    let with_avx2 = |has_extensions: bool| Avx2::detect().filter(|_| has_extensions).map(SimdBackend::Avx2);
    let with_avx512 =
        |has_extensions: bool| Avx512::detect().filter(|_| has_extensions).map(SimdBackend::Avx512);
    let vnni = is_x86_feature_detected!("avx512vnni");
    let bf16 = vnni && is_x86_feature_detected!("avx512bf16");
    match level {
        IsaLevel::Portable => Some(SimdBackend::Portable(Portable)),
        IsaLevel::Neon | IsaLevel::NeonDot => None,
        IsaLevel::Avx2 => with_avx2(true),
        IsaLevel::AvxVnni => with_avx2(is_x86_feature_detected!("avxvnni")),
        IsaLevel::Avx512 => with_avx512(true),
        IsaLevel::Avx512Vnni => with_avx512(vnni),
        IsaLevel::Avx512Bf16 => with_avx512(bf16),
        IsaLevel::Avx512Zen => with_avx512(bf16 && is_amd()),
        IsaLevel::Amx => with_avx512(bf16 && super::microkernels::amx::is_usable()),
    }
}

#[cfg(target_arch = "x86_64")]
fn is_amd() -> bool {
    let vendor = std::arch::x86_64::__cpuid(0);
    [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).as_flattened() == b"AuthenticAMD"
}

#[cfg(target_arch = "aarch64")]
fn detect_simd_backend(level: IsaLevel) -> Option<SimdBackend> {
    let neon = SimdBackend::Neon(super::simd::Neon);
    match level {
        IsaLevel::Portable => Some(SimdBackend::Portable(Portable)),
        IsaLevel::Neon => Some(neon),
        IsaLevel::NeonDot => std::arch::is_aarch64_feature_detected!("dotprod").then_some(neon),
        _ => None,
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn detect_simd_backend(level: IsaLevel) -> Option<SimdBackend> {
    (level == IsaLevel::Portable).then_some(SimdBackend::Portable(Portable))
}
