//! Runs of points, as key files store them.

use std::marker::PhantomData;
use std::ops::Range;

use blstrs::{G1Affine, G2Affine};
use group::prime::PrimeCurveAffine;
use rayon::prelude::*;

/// A point of G1 or G2, in the uncompressed big-endian encoding of key files.
pub trait KeyPoint: PrimeCurveAffine<Scalar = blstrs::Scalar> {
    /// The bytes of one encoded point.
    const ENCODED_LEN: usize;

    /// Decodes a point that is on the curve. Whether it is in the subgroup is not checked.
    fn decode(bytes: &[u8]) -> Option<Self>;

    /// Encodes the point into [`ENCODED_LEN`](Self::ENCODED_LEN) bytes.
    fn encode(&self, bytes: &mut [u8]);

    /// Whether a point on the curve is in the subgroup of prime order.
    fn is_in_subgroup(&self) -> bool;
}

macro_rules! key_point {
    ($point:ty, $len:literal) => {
        impl KeyPoint for $point {
            const ENCODED_LEN: usize = $len;

            fn decode(bytes: &[u8]) -> Option<Self> {
                // blst would take a set top bit to mean a compressed point.
                let bytes: &[u8; $len] = bytes.try_into().ok().filter(|bytes: &&[u8; $len]| bytes[0] & 0x80 == 0)?;
                Self::from_uncompressed_unchecked(bytes).into()
            }

            fn encode(&self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_uncompressed());
            }

            fn is_in_subgroup(&self) -> bool {
                self.is_torsion_free().into()
            }
        }
    };
}

key_point!(G1Affine, 96);
key_point!(G2Affine, 192);

/// A range of the bytes of two runs that read as one, such as [`Points::runs`].
pub fn slice_runs([first, second]: [&[u8]; 2], Range { start, end }: Range<usize>) -> [&[u8]; 2] {
    let seam = first.len();
    [&first[start.min(seam)..end.min(seam)], &second[start.max(seam) - seam..end.max(seam) - seam]]
}

/// Encoded points, not yet checked, in up to two runs of bytes that read as one list.
///
/// Two runs let a section that stores its inputs first be read in a witness's order.
#[derive(Clone, Copy)]
pub struct Points<'a, P> {
    runs: [&'a [u8]; 2],
    point: PhantomData<P>,
}

impl<'a, P: KeyPoint> Points<'a, P> {
    /// The points in `bytes`, which holds a whole number of them.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::rotated(bytes, 0)
    }

    /// The points in `bytes`, with the first `count` of them moved to the end.
    pub fn rotated(bytes: &'a [u8], count: usize) -> Self {
        assert_eq!(bytes.len() % P::ENCODED_LEN, 0);
        let (moved, rest) = bytes.split_at(count * P::ENCODED_LEN);
        Self { runs: [rest, moved], point: PhantomData }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        (self.runs[0].len() + self.runs[1].len()) / P::ENCODED_LEN
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of all points, in order. Either run may be empty.
    pub fn runs(&self) -> [&'a [u8]; 2] {
        self.runs
    }

    /// The points in `range`.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let bytes = range.start * P::ENCODED_LEN..range.end * P::ENCODED_LEN;
        Self { runs: slice_runs(self.runs, bytes), point: PhantomData }
    }

    /// The bytes of one point.
    #[inline]
    pub fn encoded(&self, index: usize) -> &'a [u8] {
        let ([first, second], start) = (self.runs, index * P::ENCODED_LEN);
        &start.checked_sub(first.len()).map_or_else(|| &first[start..], |start| &second[start..])[..P::ENCODED_LEN]
    }

    /// Decodes one point, or returns `None` if it is not on the curve.
    #[inline]
    pub fn get(&self, index: usize) -> Option<P> {
        P::decode(self.encoded(index))
    }

    /// The first point that is off the curve or that `accept` refuses, sought on the current rayon pool.
    pub(crate) fn first_rejected(&self, accept: fn(&P) -> bool) -> Option<usize> {
        (0..self.len()).into_par_iter().find_first(|&index| !self.get(index).is_some_and(|point| accept(&point)))
    }
}
