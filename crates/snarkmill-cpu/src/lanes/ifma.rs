//! Eight field elements at once, in 52-bit limbs, with AVX-512 IFMA.
//!
//! Elements keep blst's Montgomery form, so they are only cut into other limbs as they are loaded.
//! [`Ifma`] is named only by [`with_simd`](super::with_simd), after it has found the instructions.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::marker::PhantomData;

use blstrs::Scalar;
use snarkmill_witness::Limbs;

use super::quadratic::Quadratic;
use super::{Lanes, Mask, Simd};
use crate::field::{Fp, P};

const LIMB_BITS: usize = 52;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;

pub(crate) struct Ifma;

impl Simd for Ifma {
    type Fr = Wide<Scalar, 5>;
    type Fp = Wide<Fp, 8>;
    type Fp2 = Quadratic<Self::Fp>;
}

/// Proof that the processor has the instructions.
pub(crate) struct Support(());

#[cfg(test)]
thread_local! {
    /// Lets tests reach the portable code on a processor that would never choose it.
    pub(crate) static IGNORED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

impl Support {
    #[inline]
    pub(crate) fn detect() -> Option<Self> {
        #[cfg(test)]
        if IGNORED.get() {
            return None;
        }
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma")).then_some(Self(()))
    }

    /// Runs `work` from a function that may use the instructions.
    #[inline(always)]
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512ifma")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: a `Support` exists only if both features were detected.
        unsafe { enabled(work) }
    }
}

/// An element of a prime field that is stored as the words of its Montgomery form.
pub(crate) trait Montgomery: Copy + 'static {
    /// The modulus, least significant word first. The Montgomery radix is 2⁶⁴ for each word.
    const MODULUS: &'static [u64];

    /// The element in the first of `words`.
    fn from_words(words: &[u64; 8]) -> Self;
}

impl Montgomery for Fp {
    const MODULUS: &'static [u64] = &P;

    #[inline(always)]
    fn from_words(words: &[u64; 8]) -> Self {
        Self { l: std::array::from_fn(|word| words[word]) }
    }
}

impl Montgomery for Scalar {
    const MODULUS: &'static [u64] =
        &[0xffff_ffff_0000_0001, 0x53bd_a402_fffe_5bfe, 0x3339_d808_09a1_d805, 0x73ed_a753_299d_7d48];

    #[inline(always)]
    fn from_words(words: &[u64; 8]) -> Self {
        Limbs(std::array::from_fn(|word| words[word])).into()
    }
}

/// Repeats `$body` for each `$index` below `$count`, which is at most 8, so that limbs stay in registers.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $(
            let $index: usize = $value;
            if $index < $count {
                $body;
            }
        )*
    }};
}

/// Limb `i` of all eight elements is vector `i`. Each limb is below 2⁵².
#[derive(Clone, Copy)]
pub(crate) struct Wide<F, const N: usize>([__m512i; N], PhantomData<F>);

impl<F: Montgomery, const N: usize> Wide<F, N> {
    const WORDS: usize = F::MODULUS.len();

    const MODULUS: [u64; N] = {
        let (mut limbs, mut bit) = ([0; N], 0);
        while bit < 64 * Self::WORDS {
            limbs[bit / LIMB_BITS] |= (F::MODULUS[bit / 64] >> (bit % 64) & 1) << (bit % LIMB_BITS);
            bit += 1;
        }
        limbs
    };

    /// −1 / modulus, mod 2⁵². Each of Newton's steps doubles the bits that are right.
    const NEGATED_INVERSE: u64 = {
        let (low, mut inverse) = (F::MODULUS[0], 1u64);
        while low.wrapping_mul(inverse) != 1 {
            inverse = inverse.wrapping_mul(2u64.wrapping_sub(low.wrapping_mul(inverse)));
        }
        inverse.wrapping_neg() & LIMB_MASK
    };

    /// Reducing by whole limbs divides by this many more bits than blst's radix has.
    const EXCESS_BITS: usize = LIMB_BITS * N - 64 * Self::WORDS;

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn gather(elements: [&F; 8]) -> Self {
        const { assert!(size_of::<F>() == 8 * Self::WORDS) };
        let mut rows = [splat(0); 8];
        unrolled!(lane < 8 => {
            let words = std::ptr::from_ref(elements[lane]).cast();
            // SAFETY: an element is exactly the words that the mask selects, and no others are read.
            rows[lane] = unsafe { _mm512_maskz_loadu_epi64((1 << Self::WORDS) - 1, words) };
        });
        let words = transposed(rows);
        let mut limbs = [splat(0); N];
        unrolled!(limb < N => {
            let (word, shift) = (LIMB_BITS * limb / 64, LIMB_BITS * limb % 64);
            limbs[limb] = shifted_right(words[word], shift);
            if shift + LIMB_BITS > 64 && word + 1 < Self::WORDS {
                limbs[limb] = _mm512_or_si512(limbs[limb], shifted_left(words[word + 1], 64 - shift));
            }
            limbs[limb] = low_bits(limbs[limb]);
        });
        Self(limbs, PhantomData)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn scatter(&self) -> [[u64; 8]; 8] {
        let mut words = [splat(0); 8];
        unrolled!(limb < N => {
            let (word, shift) = (LIMB_BITS * limb / 64, LIMB_BITS * limb % 64);
            words[word] = _mm512_or_si512(words[word], shifted_left(self.0[limb], shift));
            if shift + LIMB_BITS > 64 && word + 1 < Self::WORDS {
                words[word + 1] = shifted_right(self.0[limb], 64 - shift);
            }
        });
        // SAFETY: both types are 512 bytes of plain integers.
        unsafe { std::mem::transmute(transposed(words)) }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn blend(mask: Mask, set: &Self, clear: &Self) -> Self {
        let mut blended = *clear;
        unrolled!(limb < N => blended.0[limb] = _mm512_mask_mov_epi64(clear.0[limb], mask, set.0[limb]));
        blended
    }

    /// Reduces a number in [−modulus, modulus), whose limbs are signed and may be oversized.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn from_signed(mut limbs: [__m512i; N]) -> Self {
        let mut top = limbs[0];
        unrolled!(limb < N - 1 => top = _mm512_add_epi64(limbs[limb + 1], _mm512_srai_epi64::<52>(top)));
        let negative = _mm512_cmplt_epi64_mask(top, splat(0));
        unrolled!(limb < N => {
            limbs[limb] = _mm512_mask_add_epi64(limbs[limb], negative, limbs[limb], splat(Self::MODULUS[limb]))
        });
        unrolled!(limb < N - 1 => {
            limbs[limb + 1] = _mm512_add_epi64(limbs[limb + 1], _mm512_srai_epi64::<52>(limbs[limb]));
            limbs[limb] = low_bits(limbs[limb]);
        });
        Self(limbs, PhantomData)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn sum(&self, other: &Self) -> Self {
        let mut limbs = self.0;
        unrolled!(limb < N => {
            limbs[limb] = _mm512_sub_epi64(_mm512_add_epi64(limbs[limb], other.0[limb]), splat(Self::MODULUS[limb]))
        });
        Self::from_signed(limbs)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn difference(&self, other: &Self) -> Self {
        let mut limbs = self.0;
        unrolled!(limb < N => limbs[limb] = _mm512_sub_epi64(limbs[limb], other.0[limb]));
        Self::from_signed(limbs)
    }

    #[target_feature(enable = "avx512f,avx512ifma")]
    fn product(&self, other: &Self) -> Self {
        let left = self.scaled(Self::EXCESS_BITS);
        let mut columns = Self::empty_columns();
        unrolled!(i < N => unrolled!(j < N => multiply_add(&mut columns, i + j, left[i], other.0[j])));
        Self::reduce(columns)
    }

    #[target_feature(enable = "avx512f,avx512ifma")]
    fn square(&self) -> Self {
        let limbs = self.scaled(Self::EXCESS_BITS / 2);
        let (mut columns, mut crossed) = (Self::empty_columns(), [splat(0); 16]);
        unrolled!(i < N => unrolled!(j < i => multiply_add(&mut crossed, i + j, limbs[i], limbs[j])));
        unrolled!(i < N => {
            for column in [2 * i, 2 * i + 1] {
                columns[column] = _mm512_add_epi64(columns[column], shifted_left(crossed[column], 1));
            }
            multiply_add(&mut columns, 2 * i, limbs[i], limbs[i]);
        });
        Self::reduce(columns)
    }

    /// The number times 2^`bits`, which still fits. Bits above a limb's 52 are left: IFMA ignores them.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn scaled(&self, bits: usize) -> [__m512i; N] {
        let mut limbs = self.0;
        unrolled!(limb < N => limbs[limb] = shifted_left(self.0[limb], bits));
        unrolled!(limb < N - 1 => {
            limbs[limb + 1] = _mm512_or_si512(limbs[limb + 1], shifted_right(self.0[limb], LIMB_BITS - bits))
        });
        limbs
    }

    /// Columns for a product. The upper half starts at −modulus, which spares [`reduce`](Self::reduce) a pass.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn empty_columns() -> [__m512i; 16] {
        let mut columns = [splat(0); 16];
        unrolled!(limb < N => columns[N + limb] = splat(Self::MODULUS[limb].wrapping_neg()));
        columns
    }

    /// Montgomery's reduction. A column takes at most 4N terms of 52 bits, so it stays below 2⁵⁸; the
    /// quotient is below twice the modulus, and so with the columns' start in [−modulus, modulus).
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn reduce(mut columns: [__m512i; 16]) -> Self {
        unrolled!(i < N => {
            let factor = _mm512_madd52lo_epu64(splat(0), columns[i], splat(Self::NEGATED_INVERSE));
            unrolled!(j < N => multiply_add(&mut columns, i + j, factor, splat(Self::MODULUS[j])));
            columns[i + 1] = _mm512_add_epi64(columns[i + 1], shifted_right(columns[i], LIMB_BITS));
        });
        let mut upper = [splat(0); N];
        unrolled!(limb < N => upper[limb] = columns[N + limb]);
        Self::from_signed(upper)
    }
}

/// Defines a method of [`Lanes`] as a call to a function that needs the instructions.
macro_rules! forward {
    ($method:ident($($parameter:ident: $type:ty),*) => $function:ident) => {
        #[inline(always)]
        fn $method($($parameter: $type),*) -> Self {
            // SAFETY: these types are used only where the instructions were detected.
            unsafe { Self::$function($($parameter),*) }
        }
    };
}

impl<F: Montgomery, const N: usize> Lanes for Wide<F, N> {
    type Element = F;
    const WIDTH: usize = 8;

    #[inline(always)]
    fn load<'a>(at: impl Fn(usize) -> &'a F) -> Self {
        let elements = [at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)];
        // SAFETY: these types are used only where the instructions were detected.
        unsafe { Self::gather(elements) }
    }

    #[inline(always)]
    fn store(&self, mut put: impl FnMut(usize, F)) {
        // SAFETY: these types are used only where the instructions were detected.
        let rows = unsafe { self.scatter() };
        unrolled!(lane < 8 => put(lane, F::from_words(&rows[lane])));
    }

    forward!(select(mask: Mask, set: &Self, clear: &Self) => blend);
    forward!(plus(self: &Self, other: &Self) => sum);
    forward!(minus(self: &Self, other: &Self) => difference);
    forward!(times(self: &Self, other: &Self) => product);
    forward!(squared(self: &Self) => square);
}

/// Adds the 104-bit product of two limbs to `column` and the next.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn multiply_add(columns: &mut [__m512i; 16], column: usize, x: __m512i, y: __m512i) {
    columns[column] = _mm512_madd52lo_epu64(columns[column], x, y);
    columns[column + 1] = _mm512_madd52hi_epu64(columns[column + 1], x, y);
}

/// Swaps rows and columns of 8 × 8 words: within blocks of 2 × 2, then of 4 × 4, then of all.
#[inline]
#[target_feature(enable = "avx512f")]
fn transposed(mut rows: [__m512i; 8]) -> [__m512i; 8] {
    unrolled!(stage < 3 => {
        let step = 1 << stage;
        let picks = |offset: usize| {
            let pick = |word: usize| ((word & !step) + offset + if word & step == 0 { 0 } else { 8 }) as i64;
            _mm512_setr_epi64(pick(0), pick(1), pick(2), pick(3), pick(4), pick(5), pick(6), pick(7))
        };
        unrolled!(row < 8 => if row & step == 0 {
            let (upper, lower) = (rows[row], rows[row | step]);
            rows[row] = _mm512_permutex2var_epi64(upper, picks(0), lower);
            rows[row | step] = _mm512_permutex2var_epi64(upper, picks(step), lower);
        });
    });
    rows
}

#[inline]
#[target_feature(enable = "avx512f")]
fn splat(word: u64) -> __m512i {
    _mm512_set1_epi64(word as i64)
}

#[inline]
#[target_feature(enable = "avx512f")]
fn low_bits(words: __m512i) -> __m512i {
    _mm512_and_si512(words, splat(LIMB_MASK))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn shifted_left(words: __m512i, bits: usize) -> __m512i {
    _mm512_sllv_epi64(words, splat(bits as u64))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn shifted_right(words: __m512i, bits: usize) -> __m512i {
    _mm512_srlv_epi64(words, splat(bits as u64))
}
