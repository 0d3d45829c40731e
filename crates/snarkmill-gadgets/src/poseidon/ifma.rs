//! Eight scalars at once, in five 52-bit limbs, on AVX-512 IFMA.
//!
//! Values are kept in blst's Montgomery form, x·2²⁵⁶, and below the modulus r, so storing one only
//! regroups its bits. A reduction here divides by 2²⁶⁰, so each product is first made 16 times larger.

use std::arch::x86_64::{
    __m512i, _mm512_add_epi64, _mm512_and_si512, _mm512_cmplt_epi64_mask, _mm512_madd52hi_epu64, _mm512_madd52lo_epu64,
    _mm512_mask_blend_epi64, _mm512_or_si512, _mm512_permutex2var_epi64, _mm512_set1_epi64, _mm512_setr_epi64,
    _mm512_setzero_si512, _mm512_slli_epi64, _mm512_srai_epi64, _mm512_srli_epi64, _mm512_sub_epi64,
};
use std::{array, mem};

use blstrs::Scalar;
use snarkmill_witness::{Limbs, PackedWriter};

use super::lanes::Lanes;
use super::permutation::Permutation;

const LIMB_MASK: u64 = (1 << 52) - 1;
/// A product of two reduced values is below r², and r < 0.0284·2²⁶⁰. So the sum of this many products
/// is below r·2²⁶⁰, as a reduction requires.
const TERMS_PER_REDUCTION: usize = 32;

/// Limb `i` of all eight lanes.
type Vector = [__m512i; 5];
/// The columns of a product, with their carries not yet moved on.
type Product = [__m512i; 10];

/// Proof that the processor has AVX-512 IFMA.
pub(super) struct EightLanes {
    modulus: [u64; 5],
    /// −1/r modulo 2⁵².
    inverse: u64,
}

impl EightLanes {
    pub(super) fn detect() -> Option<Self> {
        let modulus = split(array::from_fn(|limb| u64::from_le_bytes(Scalar::char().as_chunks().0[limb])));
        // Newton's iteration doubles the correct bits each time.
        let step = |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(modulus[0].wrapping_mul(inverse)));
        let inverse = (0..6).fold(1, step).wrapping_neg() & LIMB_MASK;
        let supported = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512ifma");
        supported.then_some(Self { modulus, inverse })
    }

    /// Divides a product below r·2²⁶⁰ by 2²⁶⁰.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn reduce(&self, mut product: Product) -> Vector {
        let modulus = broadcast(&self.modulus);
        // Spelled out, as the loops in this file must unroll for their arrays to stay in registers.
        macro_rules! clear_columns {
            ($($column:literal)*) => {$(
                let multiple = _mm512_madd52lo_epu64(_mm512_setzero_si512(), product[$column], splat(self.inverse));
                add_row::<$column>(&mut product, &modulus, multiple);
                product[$column + 1] = _mm512_add_epi64(product[$column + 1], _mm512_srli_epi64::<52>(product[$column]));
            )*};
        }
        clear_columns!(0 1 2 3 4);
        // Below 2r.
        self.normalize([product[5], product[6], product[7], product[8], product[9]])
    }

    /// Brings a value below 2r, with limbs of up to 62 bits, below r and into limbs of 52.
    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn normalize(&self, value: Vector) -> Vector {
        let mut less = value;
        for (limb, modulus) in less.iter_mut().zip(self.modulus) {
            *limb = _mm512_sub_epi64(*limb, splat(modulus));
        }
        let (value, mut less) = (carry(value), carry(less));
        let is_negative = _mm512_cmplt_epi64_mask(less[4], _mm512_setzero_si512());
        for (limb, unchanged) in less.iter_mut().zip(value) {
            *limb = _mm512_mask_blend_epi64(is_negative, *limb, unchanged);
        }
        less
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn sum(&self, mut left: Vector, right: &Vector) -> Vector {
        for (limb, other) in left.iter_mut().zip(right) {
            *limb = _mm512_add_epi64(*limb, *other);
        }
        self.normalize(left)
    }

    #[target_feature(enable = "avx512f,avx512ifma")]
    fn product(&self, left: &Vector, right: &Vector) -> Vector {
        let mut product = [_mm512_setzero_si512(); 10];
        add_product(&mut product, left, right);
        // A column is below 10·2⁵², so it has room for four more bits. 16r² is below r·2²⁶⁰.
        for column in &mut product {
            *column = _mm512_slli_epi64::<4>(*column);
        }
        self.reduce(product)
    }

    #[target_feature(enable = "avx512f,avx512ifma")]
    fn sum_of_products(&self, vectors: &[Vector], factors: &[[u64; 5]]) -> Vector {
        let mut product = [_mm512_setzero_si512(); 10];
        for (vector, factor) in vectors.iter().zip(factors).take(TERMS_PER_REDUCTION) {
            add_product(&mut product, vector, &broadcast(factor));
        }
        let sum = self.reduce(product);
        if vectors.len() <= TERMS_PER_REDUCTION {
            return sum;
        }
        self.sum(sum, &self.sum_of_products(&vectors[TERMS_PER_REDUCTION..], &factors[TERMS_PER_REDUCTION..]))
    }
}

/// [`Permutation::run`], compiled for AVX-512.
#[allow(unsafe_code)]
pub(super) fn run(
    permutation: &Permutation<EightLanes>,
    preimages: &[Scalar],
    outs: &mut [PackedWriter],
) -> Vec<Scalar> {
    #[target_feature(enable = "avx512f,avx512ifma")]
    fn run(permutation: &Permutation<EightLanes>, preimages: &[Scalar], outs: &mut [PackedWriter]) -> Vec<Scalar> {
        permutation.run(preimages, outs)
    }
    // SAFETY: the permutation holds an `EightLanes`, which exists only where these features do.
    unsafe { run(permutation, preimages, outs) }
}

#[allow(unsafe_code)]
impl Lanes for EightLanes {
    type Vector = Vector;
    type Key = [u64; 5];
    type Factor = [u64; 5];

    fn key(&self, value: Scalar) -> [u64; 5] {
        split(Limbs::from(value).0)
    }

    fn factor(&self, value: Scalar) -> [u64; 5] {
        self.key(value * Scalar::from(16))
    }

    #[inline(always)]
    fn load(&self, values: impl Iterator<Item = Scalar>) -> Vector {
        let mut limbs = [[0; 8]; 5];
        for (lane, value) in (0..8).zip(values) {
            for (row, limb) in limbs.iter_mut().zip(self.key(value)) {
                row[lane] = limb;
            }
        }
        // SAFETY: both types are plain integers, of the same size.
        unsafe { mem::transmute::<[[u64; 8]; 5], Vector>(limbs) }
    }

    #[inline(always)]
    fn store(&self, vector: &Vector) -> impl IntoIterator<Item = Scalar> {
        // SAFETY: `self` exists only where the processor has the features.
        unsafe { join(vector) }.map(Scalar::from)
    }

    #[inline(always)]
    fn add_key(&self, vector: &Vector, key: &[u64; 5]) -> Vector {
        // SAFETY: `self` exists only where the processor has the features.
        unsafe { self.sum(broadcast(key), vector) }
    }

    #[inline(always)]
    fn add(&self, left: &Vector, right: &Vector) -> Vector {
        // SAFETY: `self` exists only where the processor has the features.
        unsafe { self.sum(*left, right) }
    }

    #[inline(always)]
    fn mul(&self, left: &Vector, right: &Vector) -> Vector {
        // SAFETY: `self` exists only where the processor has the features.
        unsafe { self.product(left, right) }
    }

    #[inline(always)]
    fn dot(&self, vectors: &[Vector], factors: &[[u64; 5]]) -> Vector {
        // SAFETY: `self` exists only where the processor has the features.
        unsafe { self.sum_of_products(vectors, factors) }
    }
}

/// Regroups 64-bit limbs into 52-bit ones.
#[inline]
fn split([a, b, c, d]: [u64; 4]) -> [u64; 5] {
    [a, a >> 52 | b << 12, b >> 40 | c << 24, c >> 28 | d << 36, d >> 16].map(|limb| limb & LIMB_MASK)
}

/// Regroups each lane into 64-bit limbs, and transposes.
#[allow(unsafe_code)]
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn join(&[a, b, c, d, e]: &Vector) -> [Limbs; 8] {
    let limb0 = _mm512_or_si512(a, _mm512_slli_epi64::<52>(b));
    let limb1 = _mm512_or_si512(_mm512_srli_epi64::<12>(b), _mm512_slli_epi64::<40>(c));
    let limb2 = _mm512_or_si512(_mm512_srli_epi64::<24>(c), _mm512_slli_epi64::<28>(d));
    let limb3 = _mm512_or_si512(_mm512_srli_epi64::<36>(d), _mm512_slli_epi64::<16>(e));
    let interleave = |x, y| {
        let (low, high) = (_mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15));
        [_mm512_permutex2var_epi64(x, low, y), _mm512_permutex2var_epi64(x, high, y)]
    };
    let (even, odd) = (interleave(limb0, limb2), interleave(limb1, limb3));
    let lanes = [interleave(even[0], odd[0]), interleave(even[1], odd[1])];
    // SAFETY: both types are plain integers, of the same size.
    unsafe { mem::transmute::<[[__m512i; 2]; 2], [Limbs; 8]>(lanes) }
}

#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn splat(limb: u64) -> __m512i {
    _mm512_set1_epi64(limb as i64)
}

#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn broadcast(&[a, b, c, d, e]: &[u64; 5]) -> Vector {
    [splat(a), splat(b), splat(c), splat(d), splat(e)]
}

/// Moves signed carries up. The top limb keeps the sign.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn carry(mut value: Vector) -> Vector {
    for limb in 0..4 {
        value[limb + 1] = _mm512_add_epi64(value[limb + 1], _mm512_srai_epi64::<52>(value[limb]));
        value[limb] = _mm512_and_si512(value[limb], splat(LIMB_MASK));
    }
    value
}

/// Adds `vector · limb` to the columns from `COLUMN` on.
#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn add_row<const COLUMN: usize>(product: &mut Product, vector: &Vector, limb: __m512i) {
    for index in 0..5 {
        product[COLUMN + index] = _mm512_madd52lo_epu64(product[COLUMN + index], vector[index], limb);
        product[COLUMN + index + 1] = _mm512_madd52hi_epu64(product[COLUMN + index + 1], vector[index], limb);
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512ifma")]
fn add_product(product: &mut Product, left: &Vector, right: &Vector) {
    add_row::<0>(product, left, right[0]);
    add_row::<1>(product, left, right[1]);
    add_row::<2>(product, left, right[2]);
    add_row::<3>(product, left, right[3]);
    add_row::<4>(product, left, right[4]);
}
