//! Pippenger's multi-scalar multiplication, streamed so that its memory does not grow with its length.

use std::ops::Range;

use blstrs::Scalar;
use ff::PrimeField;
use group::Group;
use rayon::prelude::*;

use crate::affine::{Affine, BATCH, Projective};
use crate::buckets::{Buckets, doubled, weighted_sum};
use crate::decode::BadPoint;
use crate::digits::Integer;
use crate::field::Coordinate;
use crate::precedence::Pause;
use crate::prefetch::LOOKAHEAD;

/// Wider windows have buckets that miss the cache, which costs more than their fewer additions save.
const MAX_WIDTH: u32 = 16;

/// The pieces that are decoded together and then read by every window.
const PIECES_PER_ROUND: usize = 256;

/// Some terms of a sum.
#[derive(Default)]
pub(crate) struct Piece<F> {
    pub(crate) points: Vec<Affine<F>>,
    pub(crate) scalars: Vec<Integer>,
}

/// Where the terms come from: a row of slots, each with one term or none.
pub(crate) struct Terms<'a, F> {
    pub(crate) slots: usize,
    /// How many slots have a term.
    pub(crate) count: usize,
    /// Writes the terms in a range of slots to an empty piece.
    pub(crate) fill: &'a Fill<'a, F>,
}

type Fill<'a, F> = dyn Fn(Range<usize>, &mut Piece<F>) -> Result<(), BadPoint> + Sync + 'a;

/// How the work is cut up: one task for each window and part.
#[derive(Clone, Copy)]
struct Plan {
    width: u32,
    /// Tasks that share a window's points, each with its own buckets.
    parts: usize,
}

impl Plan {
    /// The plan that ends soonest, counted in batched additions.
    fn new(count: usize, threads: usize) -> Self {
        let time = |plan: &Self| {
            let buckets = plan.buckets();
            // Two additions per bucket, less the one that its first point saves; then Jacobian sums and inversions.
            let reduction = 3 * buckets / 2 + 24 * buckets.isqrt() + 400;
            plan.tasks().div_ceil(threads) * (count.div_ceil(plan.parts) + reduction)
        };
        let plans = (2..=MAX_WIDTH).flat_map(|width| (1..=threads.min(32)).map(move |parts| Self { width, parts }));
        plans.min_by_key(time).expect("there is a thread")
    }

    fn buckets(self) -> usize {
        1 << (self.width - 1)
    }

    fn tasks(self) -> usize {
        Integer::windows(Scalar::NUM_BITS, self.width) as usize * self.parts
    }
}

/// `Σ scalar · point`, on the current rayon pool.
pub(crate) fn msm<F: Coordinate>(terms: Terms<'_, F>, pause: Pause<'_>) -> Result<Projective<F>, BadPoint> {
    if terms.count == 0 {
        return Ok(Projective::<F>::identity());
    }
    let threads = rayon::current_num_threads();
    let plan = Plan::new(terms.count, threads);
    let piece_len = terms.slots.div_ceil(8 * threads).clamp(32, BATCH);
    let mut pieces: Vec<Piece<F>> = Vec::new();
    let mut tasks: Vec<_> = (0..plan.tasks()).into_par_iter().map(|_| Buckets::new(plan.buckets())).collect();

    for start in (0..terms.slots).step_by(piece_len * PIECES_PER_ROUND) {
        pieces.resize_with((terms.slots - start).div_ceil(piece_len).min(PIECES_PER_ROUND), Piece::default);
        pieces.par_iter_mut().enumerate().try_for_each(|(index, piece)| {
            let first = start + index * piece_len;
            piece.points.clear();
            piece.scalars.clear();
            (terms.fill)(first..terms.slots.min(first + piece_len), piece)
        })?;
        tasks.par_iter_mut().with_max_len(1).enumerate().for_each(|(task, buckets)| {
            for piece in pieces.iter().skip(task % plan.parts).step_by(plan.parts) {
                pause();
                accumulate(buckets, piece, (task / plan.parts) as u32, plan.width);
            }
        });
    }

    let sums: Vec<_> = tasks.into_par_iter().with_max_len(1).map(|buckets| weighted_sum(&buckets.finish())).collect();
    let windows = sums.chunks(plan.parts).map(|parts| parts.iter().sum::<Projective<F>>());
    Ok(windows.rfold(Projective::<F>::identity(), |higher, window| doubled(higher, plan.width) + window))
}

fn accumulate<F: Coordinate>(buckets: &mut Buckets<F>, piece: &Piece<F>, window: u32, width: u32) {
    let digits: Vec<i32> = piece.scalars.iter().map(|scalar| scalar.digit(window, width)).collect();
    let bucket = |digit: i32| (digit.unsigned_abs() as usize).saturating_sub(1);
    for (index, (point, &digit)) in piece.points.iter().zip(&digits).enumerate() {
        if let Some(&coming) = digits.get(index + LOOKAHEAD) {
            buckets.prefetch(bucket(coming));
        }
        if digit != 0 {
            buckets.add(bucket(digit), point, digit < 0);
        }
    }
}
