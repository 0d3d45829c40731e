//! Lanes of Fp2, built on lanes of Fp.

use super::{Lanes, MAX_WIDTH, Mask};
use crate::field::{Fp, Fp2};

/// `real + imaginary · u`, where `u² = −1`.
#[derive(Clone, Copy)]
pub(crate) struct Quadratic<L> {
    real: L,
    imaginary: L,
}

impl<L: Lanes<Element = Fp>> Lanes for Quadratic<L> {
    type Element = Fp2;
    const WIDTH: usize = L::WIDTH;

    #[inline(always)]
    fn load<'a>(at: impl Fn(usize) -> &'a Fp2) -> Self {
        Self { real: L::load(|lane| &at(lane).fp[0]), imaginary: L::load(|lane| &at(lane).fp[1]) }
    }

    #[inline(always)]
    fn store(&self, mut put: impl FnMut(usize, Fp2)) {
        let mut reals = [Fp::default(); MAX_WIDTH];
        self.real.store(|lane, real| reals[lane] = real);
        self.imaginary.store(|lane, imaginary| put(lane, Fp2 { fp: [reals[lane], imaginary] }));
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let real = L::select(mask, &set.real, &clear.real);
        Self { real, imaginary: L::select(mask, &set.imaginary, &clear.imaginary) }
    }

    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        Self { real: self.real.plus(&other.real), imaginary: self.imaginary.plus(&other.imaginary) }
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        Self { real: self.real.minus(&other.real), imaginary: self.imaginary.minus(&other.imaginary) }
    }

    /// Karatsuba's three products.
    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        let (reals, imaginaries) = (self.real.times(&other.real), self.imaginary.times(&other.imaginary));
        let all = self.real.plus(&self.imaginary).times(&other.real.plus(&other.imaginary));
        Self { real: reals.minus(&imaginaries), imaginary: all.minus(&reals.plus(&imaginaries)) }
    }

    #[inline(always)]
    fn squared(&self) -> Self {
        let Self { real, imaginary } = self;
        let cross = real.times(imaginary);
        Self { real: real.plus(imaginary).times(&real.minus(imaginary)), imaginary: cross.plus(&cross) }
    }
}
