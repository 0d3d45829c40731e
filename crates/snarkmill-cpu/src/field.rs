//! The fields that coordinates lie in, computed by blst. blstrs keeps its own wrappers private.

use std::mem::MaybeUninit;

use blst::{blst_fp, blst_fp2, blst_p1_affine, blst_p2_affine};
use blstrs::{G1Affine, G2Affine};
use snarkmill_key::KeyPoint;

use crate::affine::Affine;
use crate::lanes::{Lanes, Mask, Simd, single_lane};

pub(crate) type Fp = blst_fp;
pub(crate) type Fp2 = blst_fp2;

/// The modulus of [`Fp`], least significant word first.
pub(crate) const P: [u64; 6] = [
    0xb9fe_ffff_ffff_aaab,
    0x1eab_fffe_b153_ffff,
    0x6730_d2a0_f6b0_f624,
    0x6477_4b84_f385_12bf,
    0x4b1b_a7b6_434b_acd7,
    0x1a01_11ea_397f_e69a,
];

/// The field of G1's or G2's coordinates, which here stands for that group. The default is zero.
pub(crate) trait Coordinate: Lanes<Element = Self> + Default + Eq + Send + Sync + 'static {
    /// blstrs's type for the group's points.
    type Point: KeyPoint;
    /// As many elements as `S` computes at once.
    type Lanes<S: Simd>: Lanes<Element = Self>;

    /// The element of the base field whose Montgomery form is `words`.
    fn from_montgomery(words: [u64; 6]) -> Self;

    /// The element whose Montgomery form is the integer in a key file, unless that is out of range.
    fn from_big_endian_montgomery(bytes: &[u8]) -> Option<Self>;

    /// The inverse, or zero for zero.
    fn inverse(&self) -> Self;

    /// Some bits of the element: if they differ for two elements, so do the elements. Zero gives zero.
    fn sample(&self) -> u64;

    fn import(point: &Self::Point) -> Affine<Self>;

    fn export(point: &Affine<Self>) -> Self::Point;
}

/// Calls a blst function that writes its first argument and reads the others.
macro_rules! blst {
    ($function:ident($($operand:expr),*)) => {{
        let mut result = MaybeUninit::uninit();
        // SAFETY: the operands are references, and the function writes the whole of its result.
        unsafe {
            blst::$function(result.as_mut_ptr(), $($operand),*);
            result.assume_init()
        }
    }};
}

macro_rules! blst_lane {
    ($field:ty, $add:ident, $sub:ident, $mul:ident, $square:ident) => {
        #[allow(unsafe_code)]
        impl Lanes for $field {
            single_lane!();

            #[inline(always)]
            fn plus(&self, other: &Self) -> Self {
                blst!($add(self, other))
            }

            #[inline(always)]
            fn minus(&self, other: &Self) -> Self {
                blst!($sub(self, other))
            }

            #[inline(always)]
            fn times(&self, other: &Self) -> Self {
                blst!($mul(self, other))
            }

            #[inline(always)]
            fn squared(&self) -> Self {
                blst!($square(self))
            }
        }
    };
}

blst_lane!(Fp, blst_fp_add, blst_fp_sub, blst_fp_mul, blst_fp_sqr);
blst_lane!(Fp2, blst_fp2_add, blst_fp2_sub, blst_fp2_mul, blst_fp2_sqr);

impl Coordinate for Fp {
    type Point = G1Affine;
    type Lanes<S: Simd> = S::Fp;

    fn from_montgomery(words: [u64; 6]) -> Self {
        Self { l: words }
    }

    #[inline(always)]
    fn from_big_endian_montgomery(bytes: &[u8]) -> Option<Self> {
        let chunks = &bytes.as_chunks().0[..6];
        let words: [u64; 6] = std::array::from_fn(|word| u64::from_be_bytes(chunks[5 - word]));
        words.iter().rev().lt(P.iter().rev()).then_some(Self { l: words })
    }

    #[allow(unsafe_code)]
    fn inverse(&self) -> Self {
        blst!(blst_fp_inverse(self))
    }

    #[inline(always)]
    fn sample(&self) -> u64 {
        self.l[0]
    }

    #[inline(always)]
    fn import(point: &G1Affine) -> Affine<Self> {
        let blst_p1_affine { x, y } = *point.as_ref();
        Affine { x, y }
    }

    fn export(&Affine { x, y }: &Affine<Self>) -> G1Affine {
        let mut point = G1Affine::default();
        *point.as_mut() = blst_p1_affine { x, y };
        point
    }
}

impl Coordinate for Fp2 {
    type Point = G2Affine;
    type Lanes<S: Simd> = S::Fp2;

    fn from_montgomery(words: [u64; 6]) -> Self {
        Self { fp: [Fp::from_montgomery(words), Fp::default()] }
    }

    #[inline(always)]
    fn from_big_endian_montgomery(bytes: &[u8]) -> Option<Self> {
        let (imaginary, real) = bytes.split_at(size_of::<Fp>());
        Some(Self { fp: [Fp::from_big_endian_montgomery(real)?, Fp::from_big_endian_montgomery(imaginary)?] })
    }

    #[allow(unsafe_code)]
    fn inverse(&self) -> Self {
        blst!(blst_fp2_inverse(self))
    }

    #[inline(always)]
    fn sample(&self) -> u64 {
        self.fp[0].sample()
    }

    #[inline(always)]
    fn import(point: &G2Affine) -> Affine<Self> {
        let blst_p2_affine { x, y } = *point.as_ref();
        Affine { x, y }
    }

    fn export(&Affine { x, y }: &Affine<Self>) -> G2Affine {
        let mut point = G2Affine::default();
        *point.as_mut() = blst_p2_affine { x, y };
        point
    }
}
