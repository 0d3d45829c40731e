//! The scalars of an MSM, and how many of each sort a chunk holds.

use std::ops::Range;

use blstrs::Scalar;
use snarkmill_pce::Density;
use snarkmill_witness::{Limbs, Packed};

use crate::driver::Ptr;
use crate::kernels;

/// `factor · values[i]`, for each point `i`.
#[derive(Clone, Copy)]
pub(crate) struct Vector {
    pub(crate) values: Ptr<Limbs>,
    pub(crate) len: usize,
    /// The length's logarithm if the values are in bit-reversed order, else zero.
    pub(crate) reversed_bits: u32,
    pub(crate) factor: Scalar,
}

#[derive(Clone, Copy)]
pub(crate) enum Scalars<'a> {
    Vector(Vector),
    Witness { witness: kernels::Packed, density: kernels::Density, census: &'a Census },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    pub(super) points: usize,
    pub(super) ones: usize,
    pub(super) wide: usize,
}

impl Counts {
    pub(super) fn zip(self, other: Self, combine: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            points: combine(self.points, other.points),
            ones: combine(self.ones, other.ones),
            wide: combine(self.wide, other.wide),
        }
    }
}

/// Running counts over a witness's variables that have a point, so that the host can size each
/// chunk's launches without waiting for the device.
pub(crate) struct Census {
    words: usize,
    words_per_step: usize,
    before_step: Vec<Counts>,
}

impl Census {
    const MAX_STEPS: usize = 4096;

    pub(crate) fn new(values: &Packed, density: &Density) -> Self {
        let words = density.words().len();
        let words_per_step = words.div_ceil(Self::MAX_STEPS).max(1);
        let mut before_step = vec![Counts::default()];
        let mut counts = Counts::default();
        for first in (0..words).step_by(words_per_step) {
            let range = first..words.min(first + words_per_step);
            let members = &density.words()[range.clone()];
            let count =
                |plane: &[u64]| members.iter().zip(plane).map(|(x, y)| (x & y).count_ones() as usize).sum::<usize>();
            counts.points = density.ranks()[range.end] as usize;
            counts.ones += count(&values.is_one()[range.clone()]);
            counts.wide += count(&values.is_wide()[range]);
            before_step.push(counts);
        }
        Self { words, words_per_step, before_step }
    }

    pub(super) fn words(&self, steps: Range<usize>) -> Range<usize> {
        steps.start * self.words_per_step..self.words.min(steps.end * self.words_per_step)
    }
}

impl Scalars<'_> {
    /// The number of steps at whose borders chunks can be cut.
    pub(super) fn steps(&self) -> usize {
        match self {
            Self::Vector(vector) => vector.len,
            Self::Witness { census, .. } => census.before_step.len() - 1,
        }
    }

    pub(super) fn before(&self, step: usize) -> Counts {
        match self {
            Self::Vector(_) => Counts { points: step, ones: 0, wide: step },
            Self::Witness { census, .. } => census.before_step[step],
        }
    }

    pub(super) fn within(&self, steps: &Range<usize>) -> Counts {
        self.before(steps.end).zip(self.before(steps.start), |end, start| end - start)
    }
}
