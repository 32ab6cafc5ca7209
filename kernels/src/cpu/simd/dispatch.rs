//! Compiles a generic kernel for each SIMD back end, and selects one at run time.

#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

#[derive(Clone, Copy)]
pub(crate) enum SimdBackend {
    Portable(Portable),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

/// `simd!(isa, kernel(a, b))` calls `kernel(s, a, b)` compiled for the vectors of `isa`.
macro_rules! simd {
    ($isa:expr, $kernel:ident($($argument:expr),* $(,)?)) => {{
        use $crate::cpu::simd::SimdBackend;
        // In a module named after the kernel, which is then what a profiler shows.
        mod $kernel {
            // Unoptimized, an inlined kernel takes hundreds of kilobytes of stack. In its own function, that is freed
            // before the caller starts parallel tasks, which nest.
            pub fn baseline<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma")]
            pub fn avx2<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl")]
            pub fn avx512<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
        }
        match $isa.simd_backend() {
            SimdBackend::Portable(s) => $kernel::baseline(#[inline(always)] || $kernel(s, $($argument),*)),
            #[cfg(target_arch = "aarch64")]
            SimdBackend::Neon(s) => $kernel::baseline(#[inline(always)] || $kernel(s, $($argument),*)),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `s` exists only where these features do.
            SimdBackend::Avx2(s) => unsafe { $kernel::avx2(#[inline(always)] || $kernel(s, $($argument),*)) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            SimdBackend::Avx512(s) => unsafe { $kernel::avx512(#[inline(always)] || $kernel(s, $($argument),*)) },
        }
    }};
}

pub(crate) use simd;
