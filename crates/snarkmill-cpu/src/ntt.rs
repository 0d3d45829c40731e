//! The number-theoretic transform, as repeated splitting of `x²ʰ − w²` into `xʰ − w` and `xʰ + w`.
//!
//! All butterflies of a block then share one twiddle, a coset only changes the twiddles, and no
//! table grows with the length. Coefficients are in natural order and evaluations bit-reversed.

use std::sync::LazyLock;

use blstrs::Scalar;
use ff::{Field, PrimeField};
use rayon::prelude::*;
use snarkmill_backend::{BackendError, Direction};

use crate::lanes::{Lanes, Simd, with_simd};
use crate::precedence::{NEVER, Pause};
use crate::vectors;

/// A block this long goes through all its levels in the first-level cache.
const LEAF_LEN: usize = 1 << 10;

/// A longer block is cut into this many rows, so that four levels take one pass over memory.
const ROWS: usize = 16;

/// The columns of those rows that one task takes.
const TILE_WIDTH: usize = 128;

/// Transforms in place on the current rayon pool, natural order in and out, with bellperson's root
/// of unity. The length must be zero or a power of two.
pub fn ntt(values: &mut [Scalar], direction: Direction) -> Result<(), BackendError> {
    let len = values.len();
    if len == 0 {
        return Ok(());
    }
    if !len.is_power_of_two() || len.ilog2() > Scalar::S {
        return Err(BackendError::BadInput(format!("an NTT's length must be a power of two up to 2^32, not {len}")));
    }
    let transform = Transform::new(direction, Scalar::ONE, NEVER);
    if direction == Direction::Forward {
        transform.apply(values);
    }
    let mut permuted = vectors::zeroes(len);
    vectors::copy_reversed(&mut permuted, values);
    if direction == Direction::Inverse {
        transform.apply(&mut permuted);
        vectors::scale(&mut permuted, reciprocal(len));
    }
    vectors::copy(values, &permuted);
    Ok(())
}

/// `1 / len`, for a power of two.
pub(crate) fn reciprocal(len: usize) -> Scalar {
    Scalar::TWO_INV.pow_vartime([len.ilog2().into()])
}

/// The twiddles of one direction. That of block `b`, at any level, is the product over the set bits
/// `k` of `b` of the primitive 2ᵏ⁺²-th root of unity.
pub(crate) struct Twiddles {
    roots: Vec<Scalar>,
    /// For the first blocks.
    leading: Vec<Scalar>,
}

impl Twiddles {
    pub(crate) fn of(direction: Direction) -> &'static Self {
        static FORWARD: LazyLock<Twiddles> = LazyLock::new(|| Twiddles::new(Scalar::ROOT_OF_UNITY));
        static INVERSE: LazyLock<Twiddles> = LazyLock::new(|| Twiddles::new(Scalar::ROOT_OF_UNITY_INV));
        match direction {
            Direction::Forward => &FORWARD,
            Direction::Inverse => &INVERSE,
        }
    }

    fn new(deepest_root: Scalar) -> Self {
        let mut roots: Vec<_> = squares(deepest_root).take(Scalar::S as usize - 1).collect();
        roots.reverse();
        let twiddles = Self { roots, leading: Vec::new() };
        Self { leading: (0..LEAF_LEN / 2).map(|block| twiddles.at(block)).collect(), ..twiddles }
    }

    pub(crate) fn at(&self, block: usize) -> Scalar {
        self.roots.iter().enumerate().filter(|(bit, _)| block >> bit & 1 == 1).map(|(_, root)| root).product()
    }
}

fn squares(first: Scalar) -> impl Iterator<Item = Scalar> {
    std::iter::successors(Some(first), |value| Some(value.square()))
}

/// Evaluates on a coset, or interpolates from it without dividing by the length.
pub(crate) struct Transform<'a> {
    direction: Direction,
    twiddles: &'static Twiddles,
    /// `shift^(2^k)` for each k, or the inverses.
    shifts: Vec<Scalar>,
    pause: Pause<'a>,
}

/// The levels of one block, from the one whose butterflies span least.
struct Levels {
    /// Each level's first twiddle. Its others are that times the leading twiddles.
    firsts: Vec<Scalar>,
}

impl<'a> Transform<'a> {
    /// The transform for the roots of unity times the non-zero `shift`.
    pub(crate) fn new(direction: Direction, shift: Scalar, pause: Pause<'a>) -> Self {
        let shift = if direction == Direction::Forward { shift } else { shift.invert().expect("it is not zero") };
        let shifts = squares(shift).take(Scalar::S as usize).collect();
        Self { direction, twiddles: Twiddles::of(direction), shifts, pause }
    }

    pub(crate) fn apply(&self, values: &mut [Scalar]) {
        self.block(values, 0);
    }

    /// Transforms the block that has number `index` among those of its length.
    fn block(&self, values: &mut [Scalar], index: usize) {
        if values.len() <= LEAF_LEN {
            (self.pause)();
            let levels = self.levels(index, values.len(), 1);
            return with_simd!(S => self.leaf::<<S as Simd>::Fr>(values, &levels));
        }
        let rows = ROWS.min(values.len() / LEAF_LEN);
        let row_len = values.len() / rows;
        if self.direction == Direction::Forward {
            self.across_rows(values, index, rows);
        }
        values.par_chunks_mut(row_len).enumerate().for_each(|(row, values)| self.block(values, index * rows + row));
        if self.direction == Direction::Inverse {
            self.across_rows(values, index, rows);
        }
    }

    /// The levels that split block `index` into `rows` rows of `row_len`.
    fn levels(&self, index: usize, rows: usize, row_len: usize) -> Levels {
        let finest = self.shifts[row_len.ilog2() as usize] * self.twiddles.at(index * rows / 2);
        Levels { firsts: squares(finest).take(rows.ilog2() as usize).collect() }
    }

    /// Levels in the order of work: the widest butterflies come first going forward, and last going back.
    fn order(&self, levels: &Levels) -> impl Iterator<Item = usize> {
        let (count, is_forward) = (levels.firsts.len(), self.direction == Direction::Forward);
        (0..count).map(move |step| if is_forward { count - 1 - step } else { step })
    }

    fn across_rows(&self, values: &mut [Scalar], index: usize, rows: usize) {
        let row_len = values.len() / rows;
        let levels = self.levels(index, rows, row_len);
        let mut steps = Vec::new();
        for level in self.order(&levels) {
            for pair in 0..rows / 2 {
                let twiddle = levels.firsts[level] * self.twiddles.leading[pair >> level];
                steps.push((pair_of(pair, level), twiddle));
            }
        }
        self.tiles(values.chunks_mut(row_len).collect(), &steps);
    }

    fn tiles(&self, mut rows: Vec<&mut [Scalar]>, steps: &[([usize; 2], Scalar)]) {
        let width = rows[0].len();
        if width > TILE_WIDTH {
            let (left, right) = rows.into_iter().map(|row| row.split_at_mut(width / 2)).unzip();
            rayon::join(|| self.tiles(left, steps), || self.tiles(right, steps));
            return;
        }
        (self.pause)();
        for (pair, twiddle) in steps {
            let [upper, lower] = rows.get_disjoint_mut(*pair).expect("a pair is two rows");
            with_simd!(S => self.row_pair::<<S as Simd>::Fr>(upper, lower, twiddle));
        }
    }

    #[inline(always)]
    fn row_pair<L: Lanes<Element = Scalar>>(&self, upper: &mut [Scalar], lower: &mut [Scalar], twiddle: &Scalar) {
        let twiddle = L::splat(twiddle);
        for (upper, lower) in upper.chunks_exact_mut(L::WIDTH).zip(lower.chunks_exact_mut(L::WIDTH)) {
            let (x, y) = self.butterfly(&L::load(|lane| &upper[lane]), &L::load(|lane| &lower[lane]), &twiddle);
            x.store(|lane, value| upper[lane] = value);
            y.store(|lane, value| lower[lane] = value);
        }
    }

    #[inline(always)]
    fn leaf<L: Lanes<Element = Scalar>>(&self, values: &mut [Scalar], levels: &Levels) {
        let pairs = values.len() / 2;
        let mut twiddles = Vec::with_capacity(pairs);
        for level in self.order(levels) {
            twiddles.clear();
            twiddles.extend_from_slice(&self.twiddles.leading[..pairs >> level]);
            vectors::multiply_in::<L>(&mut twiddles, |_| &levels.firsts[level]);
            if 1 << level >= L::WIDTH.max(2) {
                for (block, twiddle) in values.chunks_exact_mut(2 << level).zip(&twiddles) {
                    let (upper, lower) = block.split_at_mut(1 << level);
                    self.row_pair::<L>(upper, lower, twiddle);
                }
                continue;
            }
            for first in (0..pairs).step_by(L::WIDTH) {
                let pair = L::indices(first, pairs);
                let at = |lane: usize, side: usize| pair_of(pair(lane), level)[side];
                let (x, y) = (L::load(|lane| &values[at(lane, 0)]), L::load(|lane| &values[at(lane, 1)]));
                let (x, y) = self.butterfly(&x, &y, &L::load(|lane| &twiddles[pair(lane) >> level]));
                x.store(|lane, value| values[at(lane, 0)] = value);
                y.store(|lane, value| values[at(lane, 1)] = value);
            }
        }
    }

    #[inline(always)]
    fn butterfly<L: Lanes>(&self, x: &L, y: &L, twiddle: &L) -> (L, L) {
        match self.direction {
            Direction::Forward => {
                let product = y.times(twiddle);
                (x.plus(&product), x.minus(&product))
            }
            Direction::Inverse => (x.plus(y), x.minus(y).times(twiddle)),
        }
    }
}

/// The two positions of butterfly number `pair`, at the level where they are `2^level` apart.
#[inline(always)]
fn pair_of(pair: usize, level: usize) -> [usize; 2] {
    let upper = pair + (pair >> level << level);
    [upper, upper + (1 << level)]
}
