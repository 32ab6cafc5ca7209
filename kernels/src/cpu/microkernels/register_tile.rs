//! The register-tiled loop that most microkernels share. An instruction set supplies one [`MultiplyAccumulate`] for
//! each dtype.

use super::contract::{Lhs, MicroKernelArgs, PREFETCH_DISTANCE};
use crate::cpu::packing::{NR, WINOGRAD_BLOCK};
use crate::vector::{LANES, prefetch_line, prefetch_line_into_l1};

/// Multiplies one K group of one LHS row by sixteen RHS columns, and accumulates. A value of an implementing type
/// proves that the CPU has its instructions.
pub(super) trait MultiplyAccumulate: Copy {
    type Lhs: Copy;
    type Rhs: Copy;
    type Accumulators: Copy;

    const WINOGRAD: bool = false;

    fn zero_accumulators(self) -> Self::Accumulators;
    fn broadcast_lhs(self, k_group: f32) -> Self::Lhs;
    fn load_rhs(self, packed: &[f32; LANES]) -> Self::Rhs;
    fn multiply_accumulate(
        self,
        accumulators: Self::Accumulators,
        lhs: Self::Lhs,
        rhs: Self::Rhs,
    ) -> Self::Accumulators;
    fn convert_to_f32(self, accumulators: Self::Accumulators) -> [f32; LANES];

    /// Accumulates two K groups with one multiplication. Called only if [`MultiplyAccumulate::WINOGRAD`] is set.
    fn accumulate_winograd_pair(
        self,
        _accumulators: Self::Accumulators,
        _lhs: [Self::Lhs; 2],
        _rhs: [Self::Rhs; 2],
    ) -> Self::Accumulators {
        unreachable!("`WINOGRAD` is false for this multiply-accumulate")
    }
}

/// The microkernel for up to six rows. It keeps `MR` x `VECTORS` vectors of accumulators in registers.
///
/// # Safety
/// `args` has passed the checks of [`MicroKernel::run`].
#[inline(always)]
pub(super) unsafe fn run_microkernel<M: MultiplyAccumulate, const MR: usize, const VECTORS: usize>(
    mac: M,
    args: MicroKernelArgs,
) {
    // SAFETY: the caller checked `args`, and each arm has its row count.
    unsafe {
        match args.accumulators.len() {
            1 => multiply_rows::<M, 1, VECTORS>(mac, args),
            2 => multiply_rows::<M, 2, VECTORS>(mac, args),
            3 if MR >= 3 => multiply_rows::<M, 3, VECTORS>(mac, args),
            4 if MR >= 4 => multiply_rows::<M, 4, VECTORS>(mac, args),
            5 if MR >= 5 => multiply_rows::<M, 5, VECTORS>(mac, args),
            6 if MR >= 6 => multiply_rows::<M, 6, VECTORS>(mac, args),
            _ => unreachable!("the row count exceeds MR"),
        }
    }
}

/// # Safety
/// `args` has passed the checks of [`MicroKernel::run`] and has `ROWS` rows.
#[inline(always)]
unsafe fn multiply_rows<M: MultiplyAccumulate, const ROWS: usize, const VECTORS: usize>(
    mac: M,
    mut args: MicroKernelArgs,
) {
    let mut first_col = 0;
    while first_col < args.cols {
        // SAFETY: the caller upholds the same contract.
        unsafe {
            // The last panel of attention keys often has few columns.
            if VECTORS > 2 && args.cols - first_col <= 2 * LANES {
                return multiply_tile::<M, ROWS, 2>(mac, &mut args, first_col);
            }
            multiply_tile::<M, ROWS, VECTORS>(mac, &mut args, first_col);
        }
        first_col += VECTORS * LANES;
    }
}

/// # Safety
/// The contract of [`multiply_rows`].
#[inline(always)]
unsafe fn multiply_tile<M: MultiplyAccumulate, const ROWS: usize, const VECTORS: usize>(
    mac: M,
    args: &mut MicroKernelArgs,
    first_col: usize,
) {
    assert!(first_col <= NR - VECTORS * LANES);
    let mut accumulators = [[mac.zero_accumulators(); VECTORS]; ROWS];
    let (Lhs { data, row_stride, k_stride }, (prefetch, prefetch_stride)) = (args.lhs, args.prefetch);
    let winograd_len = if M::WINOGRAD { args.k_groups() / WINOGRAD_BLOCK * WINOGRAD_BLOCK } else { 0 };
    let (blocks, remainder) = args.panel.as_chunks::<NR>().0.split_at(winograd_len);
    // SAFETY: the caller checked `args`. Each arm repeats its strides as constants, which frees registers.
    unsafe {
        match (row_stride, k_stride) {
            _ if winograd_len == 0 => {}
            (_, 1) => accumulate_winograd_blocks(
                mac,
                &mut accumulators,
                Lhs { k_stride: 1, ..args.lhs },
                blocks,
                first_col,
                args.prefetch,
            ),
            (1, NR) => {
                let lhs = Lhs { data, row_stride: 1, k_stride: NR };
                accumulate_winograd_blocks(mac, &mut accumulators, lhs, blocks, first_col, args.prefetch);
            }
            _ => unreachable!("a Winograd LHS is row-major or a panel"),
        }
    }
    let mut lhs = data.as_ptr().wrapping_add(winograd_len * k_stride);
    let mut prefetch = prefetch.wrapping_add(winograd_len * prefetch_stride);
    for packed in remainder {
        prefetch_line(prefetch);
        // SAFETY: `MicroKernel::run` checked that the last K group of the last row is inside the LHS.
        unsafe {
            accumulate_k_group(
                mac,
                &mut accumulators,
                lhs,
                row_stride,
                load_rhs_vectors(mac, packed, first_col),
            )
        };
        lhs = lhs.wrapping_add(k_stride);
        prefetch = prefetch.wrapping_add(prefetch_stride);
    }
    let out = &mut args.accumulators[..ROWS];
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            out[row][first_col + vector * LANES..][..LANES]
                .copy_from_slice(&mac.convert_to_f32(accumulators[row][vector]));
        }
    }
}

/// # Safety
/// The LHS has `ROWS` rows, each with at least as many K groups as `blocks` has rows.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant indices keep the accumulators in registers")]
unsafe fn accumulate_winograd_blocks<M: MultiplyAccumulate, const ROWS: usize, const VECTORS: usize>(
    mac: M,
    accumulators: &mut [[M::Accumulators; VECTORS]; ROWS],
    Lhs { data, row_stride, k_stride }: Lhs,
    blocks: &[[f32; NR]],
    first_col: usize,
    (mut prefetch, prefetch_stride): (*const f32, usize),
) {
    let (mut lhs, pair_distance) = (data.as_ptr(), LANES * k_stride);
    for block in blocks.as_chunks::<WINOGRAD_BLOCK>().0 {
        for [first, second, third] in block.as_chunks::<3>().0 {
            prefetch_line(prefetch);
            if VECTORS == 1 {
                for packed in [first, second, third] {
                    prefetch_line_into_l1(packed.as_ptr().wrapping_add(PREFETCH_DISTANCE * NR + first_col));
                }
            }
            let rhs = [
                load_rhs_vectors::<M, VECTORS>(mac, first, first_col),
                load_rhs_vectors(mac, second, first_col),
            ];
            for row in 0..ROWS {
                // SAFETY: all three K groups are in this block, which the caller guarantees to be inside the LHS.
                let lhs_pair = unsafe {
                    [
                        mac.broadcast_lhs(*lhs.add(row * row_stride)),
                        mac.broadcast_lhs(*lhs.add(row * row_stride + pair_distance)),
                    ]
                };
                for vector in 0..VECTORS {
                    accumulators[row][vector] = mac.accumulate_winograd_pair(
                        accumulators[row][vector],
                        lhs_pair,
                        [rhs[0][vector], rhs[1][vector]],
                    );
                }
            }
            // SAFETY: as above.
            unsafe {
                accumulate_k_group(
                    mac,
                    accumulators,
                    lhs.add(2 * pair_distance),
                    row_stride,
                    load_rhs_vectors(mac, third, first_col),
                )
            };
            (lhs, prefetch) = (lhs.wrapping_add(k_stride), prefetch.wrapping_add(3 * prefetch_stride));
        }
        lhs = lhs.wrapping_add(2 * pair_distance);
    }
}

/// Loads one K group of the columns from `first_col` on.
#[inline(always)]
fn load_rhs_vectors<M: MultiplyAccumulate, const VECTORS: usize>(
    mac: M,
    packed: &[f32; NR],
    first_col: usize,
) -> [M::Rhs; VECTORS] {
    let vectors = packed[first_col..first_col + VECTORS * LANES].as_chunks::<LANES>().0;
    let mut rhs = [mac.load_rhs(&vectors[0]); VECTORS];
    for vector in 1..VECTORS {
        rhs[vector] = mac.load_rhs(&vectors[vector]);
    }
    rhs
}

/// # Safety
/// `lhs` is valid for a read in each of the `ROWS` rows.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "as in `accumulate_winograd_blocks`")]
unsafe fn accumulate_k_group<M: MultiplyAccumulate, const ROWS: usize, const VECTORS: usize>(
    mac: M,
    accumulators: &mut [[M::Accumulators; VECTORS]; ROWS],
    lhs: *const f32,
    row_stride: usize,
    rhs: [M::Rhs; VECTORS],
) {
    for row in 0..ROWS {
        // SAFETY: the caller guarantees that this row is readable.
        let k_group = mac.broadcast_lhs(unsafe { *lhs.add(row * row_stride) });
        for vector in 0..VECTORS {
            accumulators[row][vector] =
                mac.multiply_accumulate(accumulators[row][vector], k_group, rhs[vector]);
        }
    }
}
