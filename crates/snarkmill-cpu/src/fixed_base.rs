//! Multiples of a generator, from a table of each window's digits.

use blstrs::Scalar;
use ff::PrimeField;
use group::{Curve, Group};
use rayon::prelude::*;
use snarkmill_backend::BackendError;
use snarkmill_key::KeyPoint;

use crate::affine::{Affine, BATCH, Projective, add_pairs, encode};
use crate::buckets::doubled;
use crate::digits::Integer;
use crate::field::Coordinate;

const WIDTH: u32 = 11;

/// For each window w, `digit · 2^(w · WIDTH) · generator` for every digit that is not negative.
pub(crate) struct Table<F>(Vec<Vec<Affine<F>>>);

impl<F: Coordinate> Table<F> {
    pub(crate) fn new() -> Self {
        let bases = std::iter::successors(Some(Projective::<F>::generator()), |&base| Some(doubled(base, WIDTH)));
        let multiples = |base: Projective<F>| {
            let mut multiples = vec![Affine::default(), F::import(&base.to_affine())];
            for known in (0..WIDTH - 1).map(|round| 1 << round) {
                multiples.resize(2 * known + 1, multiples[known]);
                let (lower, upper) = multiples[1..].split_at_mut(known);
                add_pairs(upper, lower, &vec![false; known]);
            }
            multiples
        };
        Self(bases.take(Integer::windows(Scalar::NUM_BITS, WIDTH) as usize).map(multiples).collect())
    }

    /// Encodes each `scalars[i] · generator`, on the current rayon pool.
    pub(crate) fn encode_multiples(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        let (point_len, count, room) = (F::Point::ENCODED_LEN, scalars.len(), encoded.len());
        if room != count * point_len {
            return Err(BackendError::BadInput(format!(
                "{count} points of {point_len} bytes do not fill {room} bytes"
            )));
        }
        scalars.par_chunks(BATCH).zip(encoded.par_chunks_mut(BATCH * point_len)).for_each(|(scalars, encoded)| {
            let integers: Vec<_> = scalars.iter().map(Integer::from).collect();
            let mut sums = vec![Affine::default(); scalars.len()];
            let (mut addends, mut subtract) = (sums.clone(), vec![false; scalars.len()]);
            for (multiples, window) in self.0.iter().zip(0..) {
                for (index, integer) in integers.iter().enumerate() {
                    let digit = integer.digit(window, WIDTH);
                    (addends[index], subtract[index]) = (multiples[digit.unsigned_abs() as usize], digit < 0);
                }
                add_pairs(&mut sums, &addends, &subtract);
            }
            encode(&sums, encoded);
        });
        Ok(())
    }
}
