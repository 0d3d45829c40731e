//! Queues the kernels that take one chunk's lists to its sums.

use super::plan::{ADD_THREADS, Adder, Batch, Plan, table};
use crate::arena::Arena;
use crate::compile::Unit;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{
    Digits, Gathered, NO_ENTRY, Queue, Run, RunLayout, SplitBucket, Staged, Table, Totals, Waves, WindowGroup,
};
use crate::point::Fp;
use crate::tune;

const SORT_THREADS: usize = 1024;
const DIGITS_PER_THREAD: usize = 16;

/// Rounds of batched affine additions over at most `entries` entries.
struct Rounds {
    count: u32,
    entries: usize,
    /// Rounds write to these in turn.
    levels: [Ptr<Fp>; 2],
}

impl Rounds {
    fn lay_out(arena: &mut Arena, adder: Adder, count: u32, entries: usize) -> Self {
        let sums = |round: u32| if round < count { (entries >> (round + 1)).next_multiple_of(32) } else { 0 };
        Self { count, entries, levels: [0, 1].map(|round| arena.take(adder.group.affine(sums(round)))) }
    }

    /// Returns the level that holds the last round's sums.
    fn run(&self, queue: Queue<'_>, adder: Adder, list: Gathered, totals: Ptr<Totals>) -> Result<Ptr<Fp>> {
        // Longer batches save little, and urgent work waits for a block to end.
        let max_batch = tune("MAX_BATCH", 256);
        let (unit, workers) = (adder.group.msm(), adder.pair_workers.unwrap_or(1));
        let waves = Waves { workers: workers as u32, max_batch: max_batch as u32 };
        let mut level = Ptr::NULL;
        for round in 0..self.count {
            let wave_count = (self.entries >> (round + 1)).div_ceil(workers * max_batch);
            let grid = Grid::covering(wave_count * workers * adder.group.lanes(), ADD_THREADS);
            let sums = self.levels[round as usize % 2];
            match round {
                0 => queue.add_gathered_pairs(unit, grid, list, totals, waves, sums)?,
                _ => queue.add_level_pairs(unit, grid, level, totals, round, waves, sums)?,
            }
            level = sums;
        }
        Ok(level)
    }
}

/// Takes tables of buckets to their bit sums.
struct Reduction {
    table: Table,
    windows: usize,
    lines: Ptr<Fp>,
}

impl Reduction {
    fn lay_out(arena: &mut Arena, adder: Adder, table: Table, windows: usize) -> Self {
        Self { table, windows, lines: arena.take(adder.group.xyzz(windows * lines(table))) }
    }

    /// Adds each window's first `outputs` sums to `bit_sums`.
    fn run(&self, queue: Queue<'_>, adder: Adder, buckets: Ptr<Fp>, outputs: usize, bit_sums: Ptr<Fp>) -> Result<()> {
        let (unit, warps) = (adder.group.msm(), Grid::covering(32 * lines(self.table), ADD_THREADS));
        queue.sum_lines(unit, warps.rows(self.windows), buckets, self.table, self.lines)?;
        queue.sum_bits(unit, Grid::of(outputs, 32).rows(self.windows), self.lines, self.table, bit_sums)
    }
}

fn lines(table: Table) -> usize {
    (1 << table.column_bits) + (1 << table.row_bits)
}

/// The sum of the points whose scalar is one.
pub(super) struct OnesSum {
    adder: Adder,
    count: usize,
    totals: Ptr<Totals>,
    rounds: Rounds,
    slots: usize,
    sums: Ptr<Fp>,
    reduction: Reduction,
}

impl OnesSum {
    /// The room that a list needs after its entries, for padding.
    pub(super) const PADDING: usize = 1 << 6;

    pub(super) fn lay_out(arena: &mut Arena, adder: Adder, count: usize) -> Self {
        const SUMMANDS_PER_SLOT: usize = 4;
        const MAX_SLOT_BITS: u32 = 16;
        let round_count = adder.rounds(count, count);
        let slot_bits = ((count >> round_count) / SUMMANDS_PER_SLOT).max(1).ilog2().min(MAX_SLOT_BITS);
        Self {
            adder,
            count,
            totals: arena.take(1),
            rounds: Rounds::lay_out(arena, adder, round_count, count.next_multiple_of(1 << round_count)),
            slots: 1 << slot_bits,
            sums: arena.take(adder.group.xyzz(1 << slot_bits)),
            reduction: Reduction::lay_out(arena, adder, table(slot_bits), 1),
        }
    }

    /// Adds the first `count` points of `list`, at most as many as it was laid out for, to `sum`.
    pub(super) fn run(&self, queue: Queue<'_>, list: Gathered, count: usize, sum: Ptr<Fp>) -> Result<()> {
        assert!(count <= self.count);
        let (adder, padded) = (self.adder, count.next_multiple_of(1 << self.rounds.count));
        queue.stream.fill(list.entries.add(count), NO_ENTRY, padded - count)?;
        queue.stream.fill(self.totals.cast(), padded as u32, 1)?;
        let level = self.rounds.run(queue, adder, list, self.totals)?;
        let grid = Grid::covering(self.slots * adder.group.lanes(), ADD_THREADS);
        queue.sum_runs(
            adder.group.msm(),
            grid,
            list,
            level,
            self.rounds.count,
            self.totals,
            Ptr::NULL,
            0,
            self.slots as u32,
            self.sums,
        )?;
        self.reduction.run(queue, adder, self.sums, 1, sum)
    }
}

/// The bit sums of a batch of windows.
pub(super) struct BucketSums {
    adder: Adder,
    batch: Batch,
    group: WindowGroup,
    layout: RunLayout,
    /// The totals, then the bins: one fill clears both.
    counters: Ptr<u32>,
    entries: Ptr<u32>,
    staged: Ptr<Staged>,
    rounds: Rounds,
    runs: Ptr<Run>,
    split_buckets: Ptr<SplitBucket>,
    sums: Ptr<Fp>,
    reduction: Reduction,
}

impl BucketSums {
    const TOTALS_WORDS: usize = size_of::<Totals>() / 4;

    pub(super) fn lay_out(arena: &mut Arena, adder: Adder, plan: Plan, batch: Batch, scalars: usize) -> Self {
        let (entries, bucket_len) = (scalars * batch.count as usize, scalars >> batch.bucket_bits);
        let round_count = adder.rounds(entries, bucket_len);
        let padded = entries + batch.buckets() * ((1 << round_count) - 1);
        // A narrower window's buckets are twice as full, and should still not be split.
        let longest = 3 * (bucket_len >> round_count) + 24;
        // A split bucket has more than `longest` summands, so its pieces are over half full.
        let max_pieces = (2 * (padded >> round_count) / longest).next_multiple_of(32);
        let slots = max_pieces + batch.buckets();
        let low_bits = batch.bucket_bits.min(tune("LOW_BITS", 10) as u32).max(batch.bucket_bits.saturating_sub(12));
        let bin_bits = batch.bucket_bits - low_bits;

        let (staged, rounds) =
            arena.overlay(|arena| arena.take(entries), |arena| Rounds::lay_out(arena, adder, round_count, padded));
        Self {
            adder,
            batch,
            group: WindowGroup { windows: plan.windows(), first: batch.first, bin_bits, low_bits },
            layout: RunLayout { rounds: round_count, longest: longest as u32, max_pieces: max_pieces as u32 },
            counters: arena.take(Self::TOTALS_WORDS + ((batch.count as usize) << bin_bits)),
            entries: arena.take(padded),
            staged,
            rounds,
            runs: arena.take(slots),
            split_buckets: arena.take(max_pieces / 2),
            sums: arena.take(adder.group.xyzz(slots)),
            reduction: Reduction::lay_out(arena, adder, batch.table(), batch.count as usize),
        }
    }

    /// Adds to `bit_sums`. Digit `i` belongs to point `indices[i]`, or without them to point `i`.
    pub(super) fn run(
        &self,
        queue: Queue<'_>,
        digits: Digits,
        indices: Ptr<u32>,
        points: Ptr<Fp>,
        bit_sums: Ptr<Fp>,
    ) -> Result<()> {
        let Self { adder, batch, group, layout, counters, entries, staged, runs, split_buckets, sums, .. } = *self;
        let (totals, bins) = (counters.cast(), counters.add(Self::TOTALS_WORDS));
        let bin_count = (batch.count as usize) << group.bin_bits;
        let tiles = Grid::of((digits.count as usize).div_ceil(SORT_THREADS * DIGITS_PER_THREAD), SORT_THREADS)
            .rows(batch.count as usize);
        queue.stream.fill(counters, 0, Self::TOTALS_WORDS + bin_count)?;
        queue.count_bins(Unit::Sort, tiles, digits, group, bins)?;
        queue.place_bins(Unit::Sort, Grid::of(1, SORT_THREADS), bins, bin_count as u32)?;
        queue.fill_bins(Unit::Sort, tiles, digits, group, indices, bins, staged)?;
        queue.sort_bins(
            Unit::Sort,
            Grid::of(bin_count, SORT_THREADS),
            staged,
            bins,
            group.low_bits,
            layout,
            totals,
            entries,
            runs,
            split_buckets,
        )?;

        let (unit, list) = (adder.group.msm(), Gathered { points, entries });
        let level = self.rounds.run(queue, adder, list, totals)?;
        let slots = layout.max_pieces as usize + batch.buckets();
        let workers = Grid::covering(slots * adder.group.lanes(), ADD_THREADS);
        queue.sum_runs(
            unit,
            workers,
            list,
            level,
            layout.rounds,
            totals,
            runs,
            layout.max_pieces,
            slots as u32,
            sums,
        )?;
        queue.join_pieces(unit, Grid::of(2 * queue.device.sm_count, ADD_THREADS), totals, split_buckets, sums)?;
        self.reduction.run(
            queue,
            adder,
            sums.add(adder.group.xyzz(layout.max_pieces as usize)),
            batch.outputs(),
            bit_sums,
        )
    }
}
