//! The int8 microkernel for AVX2 without VNNI, which accumulates in 16 bits for as long as that cannot overflow.
//!
//! Contract: MR = 5, and NR is covered in steps of 16 columns. LHS rows are contiguous, K is a multiple of
//! [`K_GROUPS_PER_SUM`], both operands satisfy [`SaturationBound::Norm`], and each call has the panel's compensation.
//!
//! `vpmaddubsw` produces 16-bit sums, and widening each would take a second multiplication. So the sums of
//! [`K_GROUPS_PER_SUM`] K groups are added first and widened once. They wrap, since the LHS bytes are unsigned.
//! Subtracting the contribution of the zero point, 128, leaves a sum that the bound keeps in range.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::contract::{K_GROUPS_PER_SUM, MicroKernel, MicroKernelArgs, PREFETCH_DISTANCE, SaturationBound};
use crate::cpu::packing::NR;
use crate::vector::{LANES, prefetch_line, prefetch_line_into_l1};

/// The K groups in one AVX2 register.
const WIDTH: usize = 8;

pub(super) fn create_microkernel() -> MicroKernel {
    #[target_feature(enable = "avx2")]
    unsafe fn kernel(args: MicroKernelArgs) {
        // SAFETY: a microkernel is called only with checked arguments, and each arm has their row count.
        unsafe {
            match args.accumulators.len() {
                1 => run_microkernel::<1>(args),
                2 => run_microkernel::<2>(args),
                3 => run_microkernel::<3>(args),
                4 => run_microkernel::<4>(args),
                _ => run_microkernel::<5>(args),
            }
        }
    }
    MicroKernel {
        saturation_bound: SaturationBound::Norm,
        compute_compensation: Some(compute_compensation),
        ..MicroKernel::new(5, kernel)
    }
}

#[inline(always)]
fn load_register(packed: &[f32; NR], first_col: usize) -> __m256i {
    cast(packed.as_chunks::<WIDTH>().0[first_col / WIDTH])
}

/// Writes the negated 16-bit contribution of the zero point to each sum, and then one row with the 32-bit total of
/// those contributions.
#[target_feature(enable = "avx2")]
fn compute_compensation(panel: &[[f32; NR]], compensation: &mut [[f32; NR]]) {
    let (ones, mut totals) = (_mm256_set1_epi8(1), [_mm256_setzero_si256(); NR / WIDTH]);
    for (chunk, compensation) in panel.as_chunks::<K_GROUPS_PER_SUM>().0.iter().zip(&mut *compensation) {
        for (index, (total, offset)) in
            totals.iter_mut().zip(compensation.as_chunks_mut::<WIDTH>().0).enumerate()
        {
            let mut sum = _mm256_setzero_si256();
            for packed in chunk {
                sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(ones, load_register(packed, index * WIDTH)));
            }
            *offset = cast(_mm256_mullo_epi16(sum, _mm256_set1_epi16(-128)));
            *total = _mm256_add_epi32(*total, _mm256_madd_epi16(sum, _mm256_set1_epi16(128)));
        }
    }
    compensation[panel.len() / K_GROUPS_PER_SUM] = cast(totals);
}

/// An optimization barrier. It keeps LLVM from reassociating additions, which would spill registers.
#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn prevent_reassociation(mut accumulators: __m256i) -> __m256i {
    // SAFETY: the assembly has no instruction.
    unsafe { asm!("/* {} */", inout(ymm_reg) accumulators, options(nomem, nostack, preserves_flags)) };
    accumulators
}

/// # Safety
/// `args` has passed the checks of [`MicroKernel::run`] and has `ROWS` rows.
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn run_microkernel<const ROWS: usize>(args: MicroKernelArgs) {
    let (chunks, compensation) =
        (args.panel.as_chunks::<NR>().0.as_chunks::<K_GROUPS_PER_SUM>().0, args.compensation);
    assert!(
        args.lhs.k_stride == 1
            && chunks.len() * K_GROUPS_PER_SUM == args.k_groups()
            && compensation.len() == chunks.len() + 1
    );
    let (mut prefetch, row_stride) = (args.prefetch.0, args.lhs.row_stride);
    for first_col in (0..args.cols.min(NR)).step_by(LANES) {
        let halves = |packed| [load_register(packed, first_col), load_register(packed, first_col + WIDTH)];
        let (mut totals, mut lhs) = ([halves(&compensation[chunks.len()]); ROWS], args.lhs.data.as_ptr());
        for (chunk, compensation) in chunks.iter().zip(compensation) {
            prefetch_line(prefetch);
            prefetch_line_into_l1(
                compensation.as_ptr().wrapping_add(PREFETCH_DISTANCE / K_GROUPS_PER_SUM * NR + first_col),
            );
            let mut accumulators = [halves(compensation); ROWS];
            for (index, packed) in chunk.iter().enumerate() {
                prefetch_line_into_l1(packed.as_ptr().wrapping_add(PREFETCH_DISTANCE * NR + first_col));
                // SAFETY: `MicroKernel::run` checked that the last K group of the last row is inside the LHS.
                unsafe { accumulate_k_group(&mut accumulators, lhs.add(index), row_stride, halves(packed)) };
            }
            for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(accumulators.as_flattened()) {
                *total = _mm256_add_epi32(*total, _mm256_madd_epi16(sum, _mm256_set1_epi16(1)));
            }
            // The 32-bit totals stay in memory, which leaves the registers to the 16-bit accumulators.
            std::hint::black_box(&mut totals);
            (lhs, prefetch) = (lhs.wrapping_add(K_GROUPS_PER_SUM), prefetch.wrapping_add(args.prefetch.1));
        }
        for (out, [low, high]) in args.accumulators.iter_mut().zip(totals) {
            let accumulators: [f32; LANES] = cast([_mm256_cvtepi32_ps(low), _mm256_cvtepi32_ps(high)]);
            out[first_col..first_col + LANES].copy_from_slice(&accumulators);
        }
    }
}

/// # Safety
/// The CPU has AVX2, and `lhs` is valid for a read in each of the `ROWS` rows.
#[inline(always)]
unsafe fn accumulate_k_group<const ROWS: usize>(
    accumulators: &mut [[__m256i; 2]; ROWS],
    lhs: *const f32,
    row_stride: usize,
    rhs: [__m256i; 2],
) {
    for (row, accumulators) in accumulators.iter_mut().enumerate() {
        // SAFETY: the caller guarantees AVX2 and that this row is readable.
        unsafe {
            let bytes = cast([*lhs.add(row * row_stride); WIDTH]);
            let products = [_mm256_maddubs_epi16(bytes, rhs[0]), _mm256_maddubs_epi16(bytes, rhs[1])];
            accumulators[0] = prevent_reassociation(_mm256_add_epi16(accumulators[0], products[0]));
            accumulators[1] = prevent_reassociation(_mm256_add_epi16(accumulators[1], products[1]));
        }
    }
}
