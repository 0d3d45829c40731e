//! Queues the kernels that take one chunk's lists to its sums.

use super::plan::{ADD_THREADS, Adder, Batch, Plan, table};
use super::sort::{Sort, Sorted};
use crate::arena::Arena;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{Digits, Gathered, Queue, RunLayout, Table, Totals, Waves};
use crate::point::Fp;
use crate::unit::Unit;

/// The most pairs that share an inversion. More save little, and urgent work waits for a block to end.
const MAX_BATCH: usize = 512;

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
        let (unit, blocks) = (Unit::Pairs(adder.group), adder.pair_blocks.unwrap_or(1));
        let waves = Waves { blocks: blocks as u32, max_batch: MAX_BATCH as u32 };
        let mut level = Ptr::NULL;
        for round in 0..self.count {
            let lanes = (self.entries >> (round + 1)) * adder.group.lanes();
            // Staggering takes most of one more wave.
            let grid = Grid::of((lanes.div_ceil(blocks * ADD_THREADS * MAX_BATCH) + 1) * blocks, ADD_THREADS);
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

/// The row and column sums of some windows' tables of buckets, which have one shape.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    adder: Adder,
    table: Table,
    windows: usize,
    sums: Ptr<Fp>,
}

impl Lines {
    pub(super) fn lay_out(arena: &mut Arena, adder: Adder, table: Table, windows: usize) -> Self {
        Self { adder, table, windows, sums: arena.take(adder.group.xyzz(windows * lines(table))) }
    }

    pub(super) fn slice(self, first: usize, windows: usize) -> Self {
        Self { windows, sums: self.sums.add(self.adder.group.xyzz(first * lines(self.table))), ..self }
    }

    fn sum(&self, queue: Queue<'_>, buckets: Ptr<Fp>) -> Result<()> {
        let warps = Grid::covering(32 * lines(self.table), ADD_THREADS).rows(self.windows);
        queue.sum_lines(Unit::Lines(self.adder.group), warps, buckets, self.table, self.sums)
    }

    /// Adds each window's first `outputs` sums to `bit_sums`, and returns where they end.
    pub(super) fn add_to(&self, queue: Queue<'_>, outputs: usize, bit_sums: Ptr<Fp>) -> Result<Ptr<Fp>> {
        queue.sum_bits(
            Unit::Bits(self.adder.group),
            Grid::of(outputs, 32).rows(self.windows),
            self.sums,
            self.table,
            bit_sums,
        )?;
        Ok(bit_sums.add(self.adder.group.jacobian(self.windows * outputs)))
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
    lines: Lines,
}

impl OnesSum {
    pub(super) fn lay_out(arena: &mut Arena, adder: Adder, count: usize) -> Self {
        const SUMMANDS_PER_SLOT: usize = 4;
        const MAX_SLOT_BITS: u32 = 16;
        let round_count = adder.rounds(count, count);
        // Each loose entry needs a slot.
        let slot_bits = ((count >> round_count) / SUMMANDS_PER_SLOT).max(1).ilog2().clamp(round_count, MAX_SLOT_BITS);
        Self {
            adder,
            count,
            totals: arena.take(1),
            rounds: Rounds::lay_out(arena, adder, round_count, count),
            slots: 1 << slot_bits,
            sums: arena.take(adder.group.xyzz(1 << slot_bits)),
            lines: Lines::lay_out(arena, adder, table(slot_bits), 1),
        }
    }

    /// Adds the first `count` points of `list`, at most as many as it was laid out for, to `sum`.
    pub(super) fn run(&self, queue: Queue<'_>, list: Gathered, count: usize, sum: Ptr<Fp>) -> Result<()> {
        assert!(count <= self.count);
        let adder = self.adder;
        queue.stream.fill(self.totals.cast(), count as u32, 1)?;
        let level = self.rounds.run(queue, adder, list, self.totals)?;
        let grid = Grid::covering(self.slots * adder.group.lanes(), ADD_THREADS);
        queue.sum_runs(
            Unit::Runs(adder.group),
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
        self.lines.sum(queue, self.sums)?;
        self.lines.add_to(queue, 1, sum).map(drop)
    }
}

/// Takes a batch of windows from digits to lines.
pub(super) struct BucketSums {
    adder: Adder,
    batch: Batch,
    sort: Sort,
    sorted: Sorted,
    rounds: Rounds,
    sums: Ptr<Fp>,
    lines: Lines,
}

impl BucketSums {
    pub(super) fn lay_out(
        arena: &mut Arena,
        adder: Adder,
        plan: Plan,
        batch: Batch,
        scalars: usize,
        lines: Lines,
    ) -> Self {
        let (entries, bucket_len) = (scalars * batch.count as usize, scalars >> batch.bucket_bits);
        let round_count = adder.rounds(entries, bucket_len);

        // A narrower window's buckets are twice as full, and should still not be split.
        let longest = 3 * (bucket_len >> round_count) + 16;
        // A split bucket has more than `longest` summands, so its pieces are over half full.
        let max_pieces = (2 * (entries >> round_count) / longest).next_multiple_of(32);
        let slots = max_pieces + batch.buckets();
        let sorted = Sorted {
            layout: RunLayout {
                rounds: round_count,
                first_loose: entries as u32,
                longest: longest as u32,
                max_pieces: max_pieces as u32,
            },
            totals: arena.take(1),
            entries: arena.take(entries + (batch.buckets() << round_count)),
            runs: arena.take(slots),
            split_buckets: arena.take(max_pieces / 2),
        };
        let start = *arena;
        let (rounds, sums) = (Rounds::lay_out(arena, adder, round_count, entries), arena.take(adder.group.xyzz(slots)));
        let sort = arena.reuse_from(start, |arena| Sort::lay_out(arena, adder, plan, batch, scalars));

        Self { adder, batch, sort, sorted, rounds, sums, lines }
    }

    /// Digit `i` belongs to point `indices[i]`, or without them to point `i`.
    pub(super) fn run(&self, queue: Queue<'_>, digits: Digits, indices: Ptr<u32>, points: Ptr<Fp>) -> Result<()> {
        let Self { adder, batch, sorted: Sorted { layout, totals, entries, runs, split_buckets }, sums, .. } = *self;
        self.sort.run(queue, digits, indices, self.sorted)?;
        let list = Gathered { points, entries };
        let level = self.rounds.run(queue, adder, list, totals)?;
        let slots = layout.max_pieces as usize + batch.buckets();
        let workers = Grid::covering(slots * adder.group.lanes(), ADD_THREADS);
        queue.sum_runs(
            Unit::Runs(adder.group),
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
        let warps = Grid::of(2 * queue.device.sm_count, ADD_THREADS);
        queue.join_pieces(Unit::Pieces(adder.group), warps, totals, split_buckets, sums)?;
        self.lines.sum(queue, sums.add(adder.group.xyzz(layout.max_pieces as usize)))
    }
}
