//! Chooses window widths and rounds of batched affine addition, by counting field multiplications.

use std::ops::Range;

use super::sort::Sort;
use crate::CudaDevice;
use crate::error::Result;
use crate::kernels::{Table, Windows};
use crate::point::Group;
use crate::unit::Unit;

/// Digits cover this many bits: a scalar between -r/2 and r/2, with its sign.
const DIGIT_BITS: u32 = 255;
/// From 4 bits, at which biased digits still fit, to 22, the most that the sort has bins for.
const WINDOW_COUNTS: Range<u32> = 12..64;
pub(super) const ADD_THREADS: usize = 128;
const MAX_ROUNDS: u32 = 6;
/// With fewer pairs to an inversion, a round costs more than it saves.
const MIN_BATCH: usize = 20;

/// The measured times of additions, in field multiplications.
const XYZZ_COST: f64 = 10.2;
const AFFINE_COST: f64 = 6.8;
const FULL_ADD_COST: f64 = 15.0;

/// How a device sorts and adds points of one group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Adder {
    pub(super) group: Group,
    /// The blocks that add pairs at once, if the device adds in batched affine form.
    pub(super) pair_blocks: Option<usize>,
    /// The workers that multiply at once: a warp on each of an SM's four schedulers.
    busy_workers: usize,
    pub(super) tile_len: usize,
}

impl Adder {
    pub(crate) fn new(device: &CudaDevice, group: Group) -> Result<Self> {
        let blocks =
            device.sm_count * device.module(Unit::Pairs(group))?.blocks_per_sm(c"add_gathered_pairs", ADD_THREADS)?;
        Ok(Self {
            group,
            pair_blocks: device.batched_affine.then_some(blocks / 4 * 4).filter(|&blocks| blocks > 0),
            busy_workers: device.sm_count * 4 * 32 / group.lanes(),
            tile_len: Sort::configure(device)?,
        })
    }

    /// The rounds of pairs that pay for `entries` in buckets of `bucket_len`.
    pub(super) fn rounds(&self, entries: usize, bucket_len: usize) -> u32 {
        let Some(blocks) = self.pair_blocks else { return 0 };
        let workers = blocks * ADD_THREADS / self.group.lanes();
        let by_batch = (entries / (workers * MIN_BATCH)).checked_ilog2().unwrap_or(0);
        // Each round halves a bucket's summands and doubles its loose entries.
        let by_bucket = (2 * bucket_len).checked_ilog2().unwrap_or(0) / 2;
        by_batch.min(by_bucket).min(MAX_ROUNDS)
    }
}

/// The windows of one MSM.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) window_count: u32,
    /// How many windows are sorted and summed together.
    pub(super) together: u32,
}

/// Windows that are summed together. Each has the buckets of the first, which is the widest.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub(super) first: u32,
    pub(super) count: u32,
    pub(super) bucket_bits: u32,
}

impl Batch {
    pub(super) fn buckets(&self) -> usize {
        (self.count as usize) << self.bucket_bits
    }

    pub(super) fn table(&self) -> Table {
        table(self.bucket_bits)
    }

    /// The sums that each window ends in.
    pub(super) fn outputs(&self) -> usize {
        1 + self.bucket_bits as usize
    }
}

pub(super) fn table(bucket_bits: u32) -> Table {
    Table { column_bits: bucket_bits.div_ceil(2), row_bits: bucket_bits / 2 }
}

impl Plan {
    /// No plan has more outputs.
    pub(super) const MAX_OUTPUTS: usize = (DIGIT_BITS + WINDOW_COUNTS.end) as usize;

    /// The cheapest windows for `scalars` scalars, with as many together as make `entries` entries.
    pub(super) fn new(adder: Adder, scalars: usize, entries: usize) -> Self {
        let plan = |window_count: u32| {
            let most_together = (entries / scalars.max(1)).clamp(1, window_count as usize) as u32;
            Self { window_count, together: window_count.div_ceil(window_count.div_ceil(most_together)) }
        };
        let cheapest = WINDOW_COUNTS.map(plan).min_by_key(|plan| plan.cost(adder, scalars) as u64);
        cheapest.expect("there are window counts")
    }

    fn cost(&self, adder: Adder, scalars: usize) -> f64 {
        let cost = |batch: Batch| {
            let entries = scalars * batch.count as usize;
            let summand = f64::from(1 << adder.rounds(entries, scalars >> batch.bucket_bits));
            let loose = batch.buckets() as f64 * (summand - 1.0) / 2.0;
            let in_xyzz = loose + (entries as f64 - loose) / summand;
            // Each line's last five additions keep a whole warp busy.
            let table = batch.table();
            let lines = f64::from(batch.count) * f64::from((1 << table.column_bits) + (1 << table.row_bits));
            let reduction = 2.0 * batch.buckets() as f64 + 4.0 * 32.0 * lines;
            // The device is partly idle while the longest runs end.
            let tail = 4.0 * in_xyzz / batch.buckets() as f64 * adder.busy_workers as f64;
            (entries as f64 - in_xyzz) * AFFINE_COST + (in_xyzz + tail) * XYZZ_COST + reduction * FULL_ADD_COST
        };
        self.batches().map(cost).sum()
    }

    pub(super) fn windows(&self) -> Windows {
        Windows { bits: DIGIT_BITS / self.window_count, wider: DIGIT_BITS % self.window_count }
    }

    /// The first bit of a window, or past the last one, the number of bits.
    fn offset(&self, window: u32) -> u32 {
        let Windows { bits, wider } = self.windows();
        window * bits + window.min(wider)
    }

    pub(super) fn batches(self) -> impl Iterator<Item = Batch> {
        (0..self.window_count).step_by(self.together as usize).map(move |first| Batch {
            first,
            count: self.together.min(self.window_count - first),
            bucket_bits: self.offset(first + 1) - self.offset(first) - 1,
        })
    }

    /// The integer with the top bit of each window set, little-endian.
    pub(super) fn bias(&self) -> [u8; 32] {
        let mut bias = [0; 32];
        for bit in (1..=self.window_count).map(|next| self.offset(next) as usize - 1) {
            bias[bit / 8] |= 1 << (bit % 8);
        }
        bias
    }

    /// For each output, the power of two that it weighs.
    pub(super) fn exponents(self) -> impl Iterator<Item = u32> {
        self.batches().flat_map(move |batch| {
            (batch.first..batch.first + batch.count).flat_map(move |window| {
                [0].into_iter().chain(0..batch.bucket_bits).map(move |bit| self.offset(window) + bit)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_tile_the_digits_and_their_outputs_fit() {
        for window_count in WINDOW_COUNTS {
            for together in 1..=window_count {
                let plan = Plan { window_count, together };
                assert_eq!(plan.offset(window_count), DIGIT_BITS);
                assert_eq!(plan.batches().map(|batch| batch.count).sum::<u32>(), window_count);
                assert!(plan.exponents().count() <= Plan::MAX_OUTPUTS);
                assert_eq!(plan.bias().iter().map(|byte| byte.count_ones()).sum::<u32>(), window_count);
            }
        }
    }

    #[test]
    fn more_scalars_get_wider_windows() {
        let adder = Adder { group: Group::G1, pair_blocks: Some(528), busy_workers: 16_896, tile_len: 1 << 14 };
        let counts = [0, 8, 16, 20, 27].map(|log| Plan::new(adder, 1 << log, 1 << 27).window_count);
        assert!(counts.is_sorted_by(|fewer, more| fewer >= more), "{counts:?}");
        assert_eq!(counts[4], 12);
    }
}
