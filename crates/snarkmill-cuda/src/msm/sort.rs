//! Queues the sort of a batch of windows into buckets.

use super::plan::{Adder, Batch, Plan};
use crate::arena::Arena;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{Digits, Queue, Run, RunLayout, SplitBucket, Tiles, Totals, WindowGroup};
use crate::unit::Unit;
use crate::{CudaDevice, CudaError};

const THREADS: usize = 1024;
const MAX_LOW_BITS: u32 = 10;
/// Dynamic shared memory per digit of a tile, in the two kernels.
const TILE_BYTES: usize = 4;
const BIN_BYTES: usize = 6;

/// What a sort leaves for the kernels that add.
#[derive(Clone, Copy)]
pub(super) struct Sorted {
    pub(super) layout: RunLayout,
    pub(super) totals: Ptr<Totals>,
    pub(super) entries: Ptr<u32>,
    pub(super) runs: Ptr<Run>,
    pub(super) split_buckets: Ptr<SplitBucket>,
}

/// A sort's own scratch, which is free again when it ends.
pub(super) struct Sort {
    group: WindowGroup,
    windows: usize,
    tiles: Tiles,
}

impl Sort {
    /// Returns the digits of a tile: as many as shared memory holds, in 64 KiB or in 116.
    pub(super) fn configure(device: &CudaDevice) -> Result<usize> {
        let module = device.module(Unit::Sort)?;
        let room = device.shared_memory.saturating_sub(module.static_shared_memory(c"sort_bins")?);
        let refusal = || CudaError::BadInput(format!("{} bytes of shared memory are too few", device.shared_memory));
        let tile_len =
            [16 * THREADS, 7 * THREADS].into_iter().find(|len| len * BIN_BYTES <= room).ok_or_else(refusal)?;
        module.allow_shared_memory(c"sort_tiles", tile_len * TILE_BYTES)?;
        module.allow_shared_memory(c"sort_bins", tile_len * BIN_BYTES).map(|()| tile_len)
    }

    pub(super) fn lay_out(arena: &mut Arena, adder: Adder, plan: Plan, batch: Batch, scalars: usize) -> Self {
        let low_bits = batch.bucket_bits.min(MAX_LOW_BITS);
        let (bin_bits, per_thread) = (batch.bucket_bits - low_bits, (adder.tile_len / THREADS) as u32);
        let (windows, tiles) = (batch.count as usize, scalars.div_ceil(adder.tile_len));
        Self {
            group: WindowGroup { windows: plan.windows(), first: batch.first, bin_bits, low_bits, per_thread },
            windows,
            tiles: Tiles {
                items: arena.take(windows * tiles * adder.tile_len),
                bin_starts: arena.take(windows * tiles * ((1 << bin_bits) + 1)),
                count: 0,
            },
        }
    }

    /// Digit `i` belongs to point `indices[i]`, or without them to point `i`.
    pub(super) fn run(&self, queue: Queue<'_>, digits: Digits, indices: Ptr<u32>, sorted: Sorted) -> Result<()> {
        let Sorted { layout, totals, entries, runs, split_buckets } = sorted;
        let tile_len = self.group.per_thread as usize * THREADS;
        let tiles = Tiles { count: digits.count.div_ceil(tile_len as u32), ..self.tiles };
        let grid =
            |blocks, bytes| Grid { shared_bytes: tile_len * bytes, ..Grid::of(blocks, THREADS).rows(self.windows) };
        queue.stream.fill(totals.cast(), 0, size_of::<Totals>() / 4)?;
        queue.sort_tiles(Unit::Sort, grid(tiles.count as usize, TILE_BYTES), digits, self.group, tiles)?;
        let bins = grid(1 << self.group.bin_bits, BIN_BYTES);
        queue.sort_bins(Unit::Sort, bins, self.group, tiles, indices, layout, totals, entries, runs, split_buckets)
    }
}
