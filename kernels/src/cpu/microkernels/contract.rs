//! The interface of a GEMM microkernel: its arguments, its MR, and the bounds that it puts on int8 operands.

use crate::cpu::packing::NR;

/// The left-hand side (A operand) of a GEMM, as a strided matrix of K groups.
#[derive(Clone, Copy)]
pub(crate) struct Lhs<'a> {
    pub data: &'a [f32],
    pub row_stride: usize,
    pub k_stride: usize,
}

/// Requests `accumulators[row][col] = dot(lhs[row], panel[.., col])`. In int8 the panel's bytes are signed, and the LHS
/// bytes are unsigned unless `Simd::SIGNED_BYTES` is set. In the Winograd dtypes the result includes both correction
/// terms.
pub(crate) struct MicroKernelArgs<'a> {
    pub lhs: Lhs<'a>,
    pub panel: &'a [f32],
    /// The result of [`MicroKernel::compute_compensation`] for `panel`.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86 accumulates in 16 bits"))]
    pub compensation: &'a [[f32; NR]],
    /// The columns to compute. The accumulators of later columns are unspecified.
    pub cols: usize,
    /// The output: one row per LHS row, at most MR.
    pub accumulators: &'a mut [[f32; NR]],
    /// The address to prefetch for later calls, and its increment per K group.
    pub prefetch: (*const f32, usize),
}

impl<'a> MicroKernelArgs<'a> {
    /// For a microkernel that needs no compensation, with no prefetching.
    pub fn new(lhs: Lhs<'a>, panel: &'a [f32], cols: usize, accumulators: &'a mut [[f32; NR]]) -> Self {
        Self { lhs, panel, compensation: &[], cols, accumulators, prefetch: (panel.as_ptr(), 0) }
    }

    pub(super) fn k_groups(&self) -> usize {
        self.panel.len() / NR
    }
}

/// How far ahead, in K groups, a microkernel that reads one cache line of each panel row prefetches it. The hardware
/// prefetcher is late on that stride.
pub(super) const PREFETCH_DISTANCE: usize = 8;

/// The K groups whose products share a 16-bit sum under [`SaturationBound::Norm`].
pub(crate) const K_GROUPS_PER_SUM: usize = 4;

/// The bound that int8 operands must satisfy so that a microkernel's 16-bit intermediate sums do not saturate or
/// overflow. Each bound includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum SaturationBound {
    Unbounded,
    /// The sum of the two weights in half of a K group has a magnitude of at most 128.
    AdjacentPairs,
    /// Over the same half of [`K_GROUPS_PER_SUM`] K groups, the Euclidean norm of the weights is at most
    /// [`MAX_WEIGHT_NORM`], and that of the LHS bytes minus 128 is at most [`MAX_LHS_NORM`]. By Cauchy-Schwarz their
    /// dot product fits in 16 bits.
    Norm,
}

/// After the Hadamard transform, rows that use the full byte range rarely exceed these norms. With twice as many K
/// groups per sum, most rows would.
pub(crate) const MAX_WEIGHT_NORM: f32 = 148.0;
pub(crate) const MAX_LHS_NORM: f32 = 221.0;
const _: () = assert!(MAX_WEIGHT_NORM * MAX_LHS_NORM < i16::MAX as f32);

type CompensationFn = unsafe fn(&[[f32; NR]], &mut [[f32; NR]]);

#[derive(Clone, Copy)]
pub(crate) struct MicroKernel {
    /// MR: the maximum row count of one call.
    pub mr: usize,
    pub saturation_bound: SaturationBound,
    /// Requires the CPU features that it was selected for, and arguments that passed the checks of
    /// [`MicroKernel::run`].
    pub(super) kernel: unsafe fn(MicroKernelArgs),
    /// Requires the same CPU features.
    pub(super) compute_compensation: Option<CompensationFn>,
}

impl MicroKernel {
    pub(super) fn new(mr: usize, kernel: unsafe fn(MicroKernelArgs)) -> Self {
        Self { mr, saturation_bound: SaturationBound::Unbounded, kernel, compute_compensation: None }
    }

    /// The scratch length that [`MicroKernel::compute_compensation`] needs for a panel of `k_groups` rows.
    pub fn get_compensation_len(&self, k_groups: usize) -> usize {
        self.compute_compensation.map_or(0, |_| (k_groups / K_GROUPS_PER_SUM + 1) * NR)
    }

    /// The zero-point compensation that all calls on `panel` share. It is empty for most microkernels.
    pub fn compute_compensation<'a>(&self, panel: &[f32], scratch: &'a mut [f32]) -> &'a [[f32; NR]] {
        let compensation = scratch[..self.get_compensation_len(panel.len() / NR)].as_chunks_mut().0;
        if let Some(compute_compensation) = self.compute_compensation {
            // SAFETY: a `MicroKernel` is created only for CPU features that were detected.
            unsafe { compute_compensation(panel.as_chunks().0, compensation) };
        }
        compensation
    }

    #[inline]
    pub fn run(&self, args: MicroKernelArgs) {
        let (rows, k_groups, lhs) = (args.accumulators.len(), args.k_groups(), args.lhs);
        assert!(
            (1..=self.mr).contains(&rows) && k_groups > 0 && args.cols <= NR,
            "invalid microkernel tile shape"
        );
        assert!((rows - 1) * lhs.row_stride + (k_groups - 1) * lhs.k_stride < lhs.data.len());
        // SAFETY: a `MicroKernel` is created only for CPU features that were detected, and `args` was checked above.
        unsafe { (self.kernel)(args) }
    }
}
