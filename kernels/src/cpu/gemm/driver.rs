//! The GEMM driver for every dtype and ISA: cache blocking (KC, NR), prefetching and parallelism.
//!
//! An RHS panel stays in the L2 cache while the LHS streams past it, MR rows at a time. The summation order is fixed,
//! so a row's result depends neither on the other rows nor on the thread count.

use rayon::prelude::*;

use super::args::{GemmArgs, Rhs};
use super::epilogue::{PanelParams, apply_epilogue};
use super::partition::{count_row_blocks, split_into_panels, split_into_row_blocks};
use super::prefetch::PrefetchTarget;
use crate::cpu::buffer::with_scratch;
use crate::cpu::matrix::MatrixViewMut;
use crate::cpu::microkernels::MicroKernelArgs;
use crate::cpu::packing::{NR, WINOGRAD_BLOCK};
use crate::cpu::simd::simd;
use crate::vector::{LANES, Simd, Vector, prefetch_range};

/// The cache block along K, in K groups: 256 kB of a panel.
const KC: usize = 1024;

/// The chunks of NR elements that are prefetched before one microkernel call. More would stall it.
const MAX_PREFETCH_CHUNKS: usize = 16;

impl GemmArgs<'_> {
    /// Runs one task per panel and row block, with enough row blocks to occupy `thread_count` threads. Returns the task
    /// count.
    pub fn run_parallel(&self, out: MatrixViewMut, thread_count: usize) -> usize {
        let panels: Vec<_> = split_into_panels(out).collect();
        let mr = self.isa.select_microkernel(self.dtype).mr;
        let row_block_count = count_row_blocks(panels[0].rows(), panels.len(), mr, thread_count);
        let task_count = panels.len() * row_block_count;
        panels.into_par_iter().enumerate().for_each(|(index, out)| {
            self.with_panel(index, |panel, next| {
                if row_block_count == 1 {
                    return self.multiply_panel(0, index, panel, next, out);
                }
                // The row blocks share one packed panel. Another thread may take the next, so it is not prefetched.
                let blocks: Vec<_> = split_into_row_blocks(out, row_block_count, mr).collect();
                blocks.into_par_iter().for_each(|(first_row, out)| {
                    self.multiply_panel(first_row, index, panel, PrefetchTarget::None, out)
                });
            })
        });
        task_count
    }

    pub fn run_serial(&self, out: MatrixViewMut) {
        for (index, out) in split_into_panels(out).enumerate() {
            self.with_panel(index, |panel, next| self.multiply_panel(0, index, panel, next, out));
        }
    }

    /// Calls `callback` with the packed panel `index`, and with the source of the next one.
    fn with_panel(&self, index: usize, callback: impl FnOnce(&[f32], PrefetchTarget)) {
        let len = self.dtype.panel_len(self.k_groups);
        match self.rhs {
            Rhs::Packed(panels) => {
                let (panel, following) = panels[index * len..].split_at(len);
                callback(panel, following.get(..len).map_or(PrefetchTarget::None, PrefetchTarget::Panel));
            }
            Rhs::OnDemand(pack) => with_scratch([len], |[panel]| {
                let next = pack(index, panel).map_or(PrefetchTarget::None, PrefetchTarget::Unpacked);
                callback(panel, next);
            }),
        }
    }

    fn multiply_panel(
        &self,
        first_row: usize,
        panel_index: usize,
        panel: &[f32],
        next: PrefetchTarget,
        mut out: MatrixViewMut,
    ) {
        let (microkernel, rows, cols) = (self.isa.select_microkernel(self.dtype), out.rows(), out.cols());
        let k_block_count = self.k_groups.div_ceil(KC);
        let k_alignment = if self.dtype.is_winograd() { WINOGRAD_BLOCK } else { LANES };
        let kc = self.k_groups.div_ceil(k_block_count).next_multiple_of(k_alignment);
        let (panel, quant_params) = panel.split_at(self.k_groups * NR);
        let params = PanelParams::new(self, panel_index, quant_params);
        // Distribute the prefetches evenly over this panel's microkernel calls.
        let tile_count = rows.div_ceil(microkernel.mr);
        let (mut prefetch, mut cursor) = ((panel.as_ptr(), 0), None);
        match next {
            PrefetchTarget::None => {}
            PrefetchTarget::Panel(next) => prefetch = (next.as_ptr(), NR.div_ceil(tile_count).min(LANES)),
            PrefetchTarget::Unpacked(next) => {
                cursor =
                    Some((next, next.remaining.div_ceil(tile_count * k_block_count).min(MAX_PREFETCH_CHUNKS)))
            }
        }
        let partial_sums_len = if k_block_count > 1 { rows * NR } else { 0 };
        with_scratch(
            [microkernel.mr * NR, partial_sums_len, microkernel.get_compensation_len(kc)],
            |[accumulators, partial_sums, compensation]| {
                for (k_block, panel) in panel.chunks(kc * NR).enumerate() {
                    let (is_last_block, compensation) = (
                        (k_block + 1) * kc >= self.k_groups,
                        microkernel.compute_compensation(panel, compensation),
                    );
                    for row in (0..rows).step_by(microkernel.mr) {
                        let count = microkernel.mr.min(rows - row);
                        let lhs = self.lhs.offset_by(first_row + row, k_block * kc);
                        let accumulators = &mut accumulators[..count * NR];
                        let mut out = out.take_rows(if is_last_block { count } else { 0 });
                        for tile_row in 0..out.rows() {
                            prefetch_range(out.row(tile_row).as_ptr(), NR);
                            if let Some(residual) = &self.epilogue.residual {
                                prefetch_range(
                                    residual.row(first_row + row + tile_row)[panel_index * NR..].as_ptr(),
                                    NR,
                                );
                            }
                        }
                        if let Some((cursor, count)) = &mut cursor {
                            cursor.prefetch_chunks(*count);
                        }
                        microkernel.run(MicroKernelArgs {
                            lhs,
                            panel,
                            compensation,
                            cols,
                            accumulators: accumulators.as_chunks_mut().0,
                            prefetch,
                        });
                        prefetch.0 = prefetch.0.wrapping_add(prefetch.1 * panel.len() / NR);
                        if k_block_count > 1 {
                            simd!(
                                self.isa,
                                add_partial_sums(accumulators, &mut partial_sums[row * NR..], k_block == 0)
                            );
                        }
                        apply_epilogue(self, &params, first_row + row, accumulators, &mut out);
                    }
                }
            },
        );
    }
}

/// Stores the sum over all K blocks so far in both `accumulators` and `partial_sums`.
#[inline(always)]
fn add_partial_sums<S: Simd>(s: S, accumulators: &mut [f32], partial_sums: &mut [f32], is_first_block: bool) {
    for (accumulators, partial_sums) in
        accumulators.as_chunks_mut::<LANES>().0.iter_mut().zip(partial_sums.as_chunks_mut::<LANES>().0)
    {
        let total =
            if is_first_block { s.load(accumulators) } else { s.load(accumulators) + s.load(partial_sums) };
        total.store(accumulators);
        total.store(partial_sums);
    }
}
