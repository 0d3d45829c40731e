//! Cuts an MSM into chunks that fit the workspace, and weighs its results.

use std::ops::Range;

use group::Group as _;

use super::plan::{Adder, Plan};
use super::scalars::{Counts, Scalars};
use super::sums::{BucketSums, Lines, OnesSum};
use crate::CudaError;
use crate::arena::Arena;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{Digits, Gathered, Queue};
use crate::point::{CudaPoint, Fp, Group};
use crate::unit::Unit;

/// Keeps every index and count within 31 bits.
const MAX_CHUNK_POINTS: usize = 1 << 29;
/// With this many the device is full, and more would only take memory.
const MAX_ENTRIES_TOGETHER: usize = 1 << 27;

/// Where the points are.
pub(crate) enum Source<'a> {
    Resident(Ptr<Fp>),
    Streamed(&'a dyn Streamed),
}

/// Points that are brought to the device a chunk at a time.
pub(crate) trait Streamed {
    /// Has `points` in one of `buffers`, decoded, for what is queued next, which also uses the memory
    /// below `scratch_end`. One buffer fills while the other is summed.
    fn fetch(&self, points: Range<usize>, buffers: [Ptr<Fp>; 2], scratch_end: Ptr<u8>) -> Result<Ptr<Fp>>;
}

/// One pass over some points, for one or more sets of scalars.
pub(crate) struct Msm {
    adder: Adder,
    streamed: bool,
    /// The most that any chunk holds.
    largest: Counts,
    plan: Plan,
}

struct Scratch {
    cursors: Ptr<u32>,
    ones: Ptr<u32>,
    indices: Ptr<u32>,
    digits: Digits,
    ones_sum: OnesSum,
    batches: Vec<BucketSums>,
    /// With the outputs of each of their windows.
    lines: Vec<(Lines, usize)>,
}

impl Msm {
    /// The [`Fp`]s that an MSM's bit sums take at most.
    pub(crate) const RESULT_LEN: usize = 6 * Plan::MAX_OUTPUTS;

    /// Room for a chunk of a few thousand points.
    pub(crate) const LEAST_ROOM: usize = 8 << 20;

    /// The room in which a vector of `len` scalars over resident points runs fastest.
    pub(crate) fn best_room(adder: Adder, len: usize) -> usize {
        let points = len.min(MAX_CHUNK_POINTS);
        Self::new(
            adder,
            false,
            Counts { points, ones: 0, wide: points },
            Self::entries_together(points).next().unwrap_or(0),
        )
        .room()
    }

    fn new(adder: Adder, streamed: bool, largest: Counts, entries: usize) -> Self {
        Self { adder, streamed, largest, plan: Plan::new(adder, largest.wide, entries) }
    }

    /// How many entries to sum at once, best first.
    fn entries_together(scalars: usize) -> impl Iterator<Item = usize> {
        let most = MAX_ENTRIES_TOGETHER.min(64 * scalars).max(scalars);
        std::iter::successors(Some(most), move |&entries| (entries > scalars).then_some(entries / 2))
    }

    /// Whether every point gets digits, so that they need no list of points.
    fn is_dense(&self) -> bool {
        self.largest.wide == self.largest.points
    }

    fn room(&self) -> usize {
        Arena::measure(|arena| (self.lay_out(arena), [(); 2].map(|()| arena.take::<Fp>(self.buffer_len()))))
    }

    fn buffer_len(&self) -> usize {
        if self.streamed { self.adder.group.affine(self.largest.points) } else { 0 }
    }

    fn lay_out(&self, arena: &mut Arena) -> Scratch {
        let Self { adder, largest: Counts { ones, wide, .. }, plan, .. } = *self;
        let stride = wide.next_multiple_of(32);
        let (cursors, ones_list, indices) =
            (arena.take(2), arena.take(ones), arena.take(if self.is_dense() { 0 } else { wide }));
        let digits = Digits { planes: arena.take(8 * stride), count: 0, stride: stride as u32 };
        // Lines outlive their batches, so that the last, serial step is taken once for many windows.
        let all_batches: Vec<_> = plan.batches().collect();
        let (mut lines, mut batch_lines) = (Vec::new(), Vec::new());
        for alike in all_batches.chunk_by(|x, y| x.bucket_bits == y.bucket_bits) {
            let shared =
                Lines::lay_out(arena, adder, alike[0].table(), alike.iter().map(|batch| batch.count as usize).sum());
            batch_lines.extend(
                alike.iter().map(|batch| shared.slice((batch.first - alike[0].first) as usize, batch.count as usize)),
            );
            lines.push((shared, alike[0].outputs()));
        }

        let start = *arena;
        let ones_sum = OnesSum::lay_out(arena, adder, ones);
        let lay_out_batch = |(batch, lines)| {
            arena.reuse_from(start, |arena| BucketSums::lay_out(arena, adder, plan, batch, wide, lines))
        };
        let batches = all_batches.into_iter().zip(batch_lines).map(lay_out_batch).collect();
        Scratch { cursors, ones: ones_list, indices, digits, ones_sum, batches, lines }
    }

    /// The fewest chunks, as ranges of steps, that `room` allows.
    fn fit(adder: Adder, streamed: bool, scalars: &[Scalars<'_>], room: usize) -> Result<(Self, Vec<Range<usize>>)> {
        let steps = scalars[0].steps();
        // A stream's first chunk arrives before any work can start, so it should be a small part.
        let mut count = if streamed { 4 } else { 1 };
        loop {
            let steps_per_chunk = steps.div_ceil(count).max(1);
            let chunks: Vec<_> =
                (0..steps).step_by(steps_per_chunk).map(|first| first..steps.min(first + steps_per_chunk)).collect();
            let counts = chunks.iter().flat_map(|chunk| scalars.iter().map(|scalars| scalars.within(chunk)));
            let mut largest = counts.fold(Counts::default(), |largest, counts| largest.zip(counts, usize::max));
            if largest.wide > largest.points / 4 * 3 {
                largest.wide = largest.points;
            }
            let mut needed = usize::MAX;
            for entries in Self::entries_together(largest.wide).filter(|_| largest.points <= MAX_CHUNK_POINTS) {
                let msm = Self::new(adder, streamed, largest, entries);
                needed = msm.room();
                if needed <= room {
                    return Ok((msm, chunks));
                }
            }
            if steps_per_chunk == 1 {
                return Err(CudaError::OutOfMemory { needed: needed as u64, available: room as u64 });
            }
            count += count.div_ceil(4);
        }
    }

    /// Queues an MSM for each of `scalars`, into the zeroed `results` beside it.
    pub(crate) fn queue(
        queue: Queue<'_>,
        adder: Adder,
        source: Source<'_>,
        scalars: &[Scalars<'_>],
        results: &[Ptr<Fp>],
        mut arena: Arena,
    ) -> Result<Pending> {
        let (msm, chunks) = Self::fit(adder, matches!(source, Source::Streamed(_)), scalars, arena.room())?;
        let scratch = msm.lay_out(&mut arena);
        // Far from the scratch and from each other, so that earlier work has most likely left one alone.
        let buffers = arena.ends_of_halves(msm.buffer_len());
        for steps in chunks {
            let range = scalars[0].before(steps.start).points..scalars[0].before(steps.end).points;
            let points = match source {
                Source::Resident(points) => points.add(adder.group.affine(range.start)),
                Source::Streamed(streamed) => streamed.fetch(range, buffers, arena.end())?,
            };
            for (scalars, &result) in scalars.iter().zip(results) {
                msm.queue_chunk(queue, &scratch, scalars, steps.clone(), points, result)?;
            }
        }
        Ok(Pending { group: adder.group, plan: msm.plan })
    }

    fn queue_chunk(
        &self,
        queue: Queue<'_>,
        scratch: &Scratch,
        scalars: &Scalars<'_>,
        steps: Range<usize>,
        points: Ptr<Fp>,
        result: Ptr<Fp>,
    ) -> Result<()> {
        let (counts, bias) = (scalars.within(&steps), self.plan.bias());
        let digits =
            Digits { count: if self.is_dense() { counts.points } else { counts.wide } as u32, ..scratch.digits };
        let indices = match *scalars {
            Scalars::Vector(vector) => {
                let (grid, factor) = (Grid::covering(counts.wide, 256), vector.factor.to_bytes_le());
                queue.recode(
                    Unit::Scalars,
                    grid,
                    vector.values,
                    steps.start as u32,
                    vector.reversed_bits,
                    factor,
                    bias,
                    digits,
                )?;
                Ptr::NULL
            }
            Scalars::Witness { witness, density, census } => {
                let words = census.words(steps);
                let (grid, first, end) = (Grid::covering(words.len(), 256), words.start as u32, words.end as u32);
                let indices = if self.is_dense() { Ptr::NULL } else { scratch.indices };
                queue.stream.fill(scratch.cursors, 0, 2)?;
                queue.split_witness(
                    Unit::Scalars,
                    grid,
                    witness,
                    density,
                    first,
                    end,
                    bias,
                    scratch.cursors,
                    scratch.ones,
                    indices,
                    digits,
                )?;
                indices
            }
        };
        if counts.ones > 0 {
            // The first output weighs one.
            scratch.ones_sum.run(queue, Gathered { points, entries: scratch.ones }, counts.ones, result)?;
        }
        if counts.wide > 0 {
            scratch.batches.iter().try_for_each(|batch| batch.run(queue, digits, indices, points))?;
            scratch
                .lines
                .iter()
                .try_fold(result, |bit_sums, (lines, outputs)| lines.add_to(queue, *outputs, bit_sums))?;
        }
        Ok(())
    }
}

/// What the host needs to read a queued MSM's results.
#[derive(Clone, Copy)]
pub(crate) struct Pending {
    group: Group,
    plan: Plan,
}

impl Pending {
    /// Weighs the bit sums by Horner's rule.
    pub(crate) fn finish<P: CudaPoint>(&self, bit_sums: &[Fp]) -> P::Curve {
        assert_eq!(self.group, P::GROUP);
        let mut terms: Vec<_> = self.plan.exponents().zip(bit_sums.chunks_exact(self.group.jacobian(1))).collect();
        terms.sort_by_key(|&(exponent, _)| std::cmp::Reverse(exponent));
        let (mut sum, mut scale) = (P::Curve::identity(), terms[0].0);
        for (exponent, coordinates) in terms {
            sum = (exponent..scale).fold(sum, |sum, _| sum.double()) + P::from_jacobian(coordinates);
            scale = exponent;
        }
        sum
    }
}
