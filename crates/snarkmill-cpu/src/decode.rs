//! Reads points straight from a key's bytes, fast enough that no decoded copy need be kept.

use group::prime::PrimeCurveAffine;
use snarkmill_key::{KeyPoint, Points};

use crate::affine::Affine;
use crate::field::Coordinate;
use crate::lanes::{Lanes, with_simd};
use crate::prefetch::{LOOKAHEAD, prefetch};

/// The index of a point that is not on the curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BadPoint(pub(crate) usize);

/// Decodes and checks the points of one section.
pub(crate) struct Decoder<'a, F: Coordinate> {
    points: Points<'a, F::Point>,
    /// The Montgomery radix: multiplying by it takes an integer into Montgomery form.
    radix: F,
    /// The curve's `y² − x³`.
    b: F,
}

impl<'a, F: Coordinate> Decoder<'a, F> {
    pub(crate) fn new(points: Points<'a, F::Point>) -> Self {
        let Affine { x, y } = F::import(&F::Point::generator());
        Self { points, radix: F::from_montgomery([1, 0, 0, 0, 0, 0]).inverse(), b: excess(&x, &y) }
    }

    /// Replaces the contents of `decoded` with the points at `indices`.
    pub(crate) fn decode(&self, indices: &[usize], decoded: &mut Vec<Affine<F>>) -> Result<(), BadPoint> {
        decoded.clear();
        with_simd!(S => self.decode_in::<F::Lanes<S>>(indices, decoded))
    }

    #[inline(always)]
    fn decode_in<L: Lanes<Element = F>>(
        &self,
        indices: &[usize],
        decoded: &mut Vec<Affine<F>>,
    ) -> Result<(), BadPoint> {
        for (place, &index) in indices.iter().enumerate() {
            if let Some(&coming) = indices.get(place + LOOKAHEAD) {
                prefetch(self.points.encoded(coming));
            }
            decoded.push(self.read(index).unwrap_or_default());
        }
        let radix = L::splat(&self.radix);
        for (points, indices) in decoded.chunks_mut(L::WIDTH).zip(indices.chunks(L::WIDTH)) {
            let at = L::indices(0, points.len());
            let x = L::load(|lane| &points[at(lane)].x).times(&radix);
            let y = L::load(|lane| &points[at(lane)].y).times(&radix);
            x.store(|lane, x| points[at(lane)].x = x);
            y.store(|lane, y| points[at(lane)].y = y);
            let mut all_on_curve = true;
            excess(&x, &y).store(|_, excess| all_on_curve &= excess == self.b);
            if !all_on_curve {
                // Infinity, or damage: blst decides.
                for (point, &index) in points.iter_mut().zip(indices) {
                    *point = F::import(&self.points.get(index).ok_or(BadPoint(index))?);
                }
            }
        }
        Ok(())
    }

    /// A point's integers, unless they need a closer look. Any flag bit puts x out of range.
    #[inline(always)]
    fn read(&self, index: usize) -> Option<Affine<F>> {
        let (x, y) = self.points.encoded(index).split_at(F::Point::ENCODED_LEN / 2);
        let x = F::from_big_endian_montgomery(x).filter(|x| x.sample() != 0)?;
        Some(Affine { x, y: F::from_big_endian_montgomery(y)? })
    }
}

#[inline(always)]
fn excess<L: Lanes>(x: &L, y: &L) -> L {
    y.squared().minus(&x.squared().times(x))
}
