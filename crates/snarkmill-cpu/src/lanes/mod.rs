//! Field arithmetic on several elements at once. Each hot loop is written once against [`Lanes`],
//! and runs on one lane through blst, or on eight with AVX-512 IFMA.

#[cfg(target_arch = "x86_64")]
pub(crate) mod ifma;
#[cfg(target_arch = "x86_64")]
mod quadratic;

use blstrs::Scalar;
use ff::Field;

use crate::field::{Fp, Fp2};

/// One bit for each lane.
pub(crate) type Mask = u8;

/// The most lanes that any implementation has.
pub(crate) const MAX_WIDTH: usize = Mask::BITS as usize;

/// [`WIDTH`](Self::WIDTH) field elements, always fully reduced.
pub(crate) trait Lanes: Copy {
    /// One element, as it lies in memory.
    type Element: Copy + 'static;
    const WIDTH: usize;

    /// Gathers `at(lane)` into each lane.
    fn load<'a>(at: impl Fn(usize) -> &'a Self::Element) -> Self;

    /// Hands each lane's element to `put`.
    fn store(&self, put: impl FnMut(usize, Self::Element));

    /// Each lane from `set` or `clear`, by its bit in `mask`.
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self;

    fn plus(&self, other: &Self) -> Self;

    fn minus(&self, other: &Self) -> Self;

    fn times(&self, other: &Self) -> Self;

    fn squared(&self) -> Self;

    /// The same element in every lane.
    #[inline(always)]
    fn splat(element: &Self::Element) -> Self {
        Self::load(|_| element)
    }

    /// The index of each lane in the group that starts at `first`. Lanes past `len` repeat the
    /// last index, so that a short group needs no code of its own.
    #[inline(always)]
    fn indices(first: usize, len: usize) -> impl Fn(usize) -> usize + Copy {
        move |lane| (first + lane).min(len - 1)
    }
}

/// An instruction set.
pub(crate) trait Simd {
    type Fr: Lanes<Element = Scalar>;
    type Fp: Lanes<Element = Fp>;
    type Fp2: Lanes<Element = Fp2>;
}

/// One lane, on any processor.
pub(crate) struct Portable;

impl Simd for Portable {
    type Fr = Scalar;
    type Fp = Fp;
    type Fp2 = Fp2;
}

/// Evaluates an expression with `$simd` naming the processor's best instruction set.
///
/// Generic functions that it calls must be `#[inline(always)]`, to be compiled for that set.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some(support) = $crate::lanes::ifma::Support::detect() {
                type $simd = $crate::lanes::ifma::Ifma;
                break 'chosen support.run(
                    #[inline(always)]
                    || $body,
                );
            }
            type $simd = $crate::lanes::Portable;
            $body
        }
    };
}
pub(crate) use with_simd;

/// The part of [`Lanes`] that is the same for every field whose element is its own single lane.
macro_rules! single_lane {
    () => {
        type Element = Self;
        const WIDTH: usize = 1;

        #[inline(always)]
        fn load<'a>(at: impl Fn(usize) -> &'a Self) -> Self {
            *at(0)
        }

        #[inline(always)]
        fn store(&self, mut put: impl FnMut(usize, Self)) {
            put(0, *self);
        }

        #[inline(always)]
        fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
            if mask == 0 { *clear } else { *set }
        }
    };
}
pub(crate) use single_lane;

impl Lanes for Scalar {
    single_lane!();

    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        self - other
    }

    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn squared(&self) -> Self {
        self.square()
    }
}
