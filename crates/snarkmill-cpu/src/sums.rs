//! The sums that a proof needs, each as a source of terms for the one MSM.

use std::ops::Range;

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use group::Group;
use group::prime::PrimeCurveAffine;
use rayon::prelude::*;
use snarkmill_backend::{BackendError, Query, Section};
use snarkmill_key::Points;
use snarkmill_witness::{Limbs, Packed, Witness};

use crate::affine::{BATCH, Projective};
use crate::buckets::Buckets;
use crate::decode::{BadPoint, Decoder};
use crate::digits::Integer;
use crate::field::{Coordinate, Fp, Fp2};
use crate::msm::{Piece, Terms, msm};
use crate::precedence::{NEVER, Pause};

/// `Σ scalars[i] · points[i]`, on the current rayon pool.
pub fn msm_g1(points: &[G1Affine], scalars: &[Scalar]) -> Result<G1Projective, BackendError> {
    slice_sum::<Fp>(points, scalars)
}

/// `Σ scalars[i] · points[i]`, on the current rayon pool.
pub fn msm_g2(points: &[G2Affine], scalars: &[Scalar]) -> Result<G2Projective, BackendError> {
    slice_sum::<Fp2>(points, scalars)
}

/// `Σ wᵢ · Bᵢ` for a key's [`b_g2`](snarkmill_backend::CircuitKey::b_g2), on the current rayon pool.
///
/// Points are read where the key lies, and only those whose value is not zero.
pub fn query_sum_g2(query: Query<'_, G2Affine>, witness: &Witness) -> Result<G2Projective, BackendError> {
    let values = witness.values();
    if query.density.words().len() != values.is_one().len() || query.density.count() != query.points.len() {
        return Err(BackendError::BadInput("the witness, the density and the points do not match in length".into()));
    }
    query_sum::<Fp2>(query, values, NEVER).map_err(in_section(Section::BG2))
}

pub(crate) fn in_section(section: Section) -> impl Fn(BadPoint) -> BackendError {
    move |BadPoint(index)| BackendError::BadKeyPoint { section, index }
}

fn slice_sum<F: Coordinate>(points: &[F::Point], scalars: &[Scalar]) -> Result<Projective<F>, BackendError> {
    if points.len() != scalars.len() {
        return Err(BackendError::BadInput(format!("there are {} points but {} scalars", points.len(), scalars.len())));
    }
    let fill = |range: Range<usize>, piece: &mut Piece<F>| {
        piece.points.extend(points[range.clone()].iter().map(F::import));
        piece.scalars.extend(scalars[range].iter().map(Integer::from));
        Ok(())
    };
    Ok(msm(Terms { slots: points.len(), count: points.len(), fill: &fill }, NEVER).expect("nothing is decoded"))
}

/// `Σ scalars[i] · points[i]` over a key's points, without reading those whose scalar is zero.
pub(crate) fn section_sum(
    points: Points<'_, G1Affine>,
    scalars: &[Scalar],
    pause: Pause<'_>,
) -> Result<G1Projective, BadPoint> {
    let decoder = Decoder::<Fp>::new(points);
    let counts = |&index: &usize| Limbs::from(scalars[index]) != Limbs::default();
    let fill = |range: Range<usize>, piece: &mut Piece<Fp>| {
        let indices: Vec<usize> = range.filter(counts).collect();
        piece.scalars.extend(indices.iter().map(|&index| Integer::from(&scalars[index])));
        decoder.decode(&indices, &mut piece.points)
    };
    let count = (0..points.len()).into_par_iter().with_min_len(1 << 14).filter(counts).count();
    msm(Terms { slots: points.len(), count, fill: &fill }, pause)
}

/// `Σ values[i] · points[rank(i)]` over a query's members: zeroes cost nothing, and ones a plain sum.
pub(crate) fn query_sum<F: Coordinate>(
    query: Query<'_, F::Point>,
    values: &Packed,
    pause: Pause<'_>,
) -> Result<Projective<F>, BadPoint> {
    let decoder = Decoder::<F>::new(query.points);
    let (ones, wide) =
        rayon::join(|| sum_of_ones(query, &decoder, values, pause), || sum_of_wide(query, &decoder, values, pause));
    Ok(ones? + wide?)
}

fn sum_of_ones<F: Coordinate>(
    query: Query<'_, F::Point>,
    decoder: &Decoder<'_, F>,
    values: &Packed,
    pause: Pause<'_>,
) -> Result<Projective<F>, BadPoint> {
    let (members, is_one) = (query.density.words(), values.is_one());
    let task_len = members.len().div_ceil(8 * rayon::current_num_threads()).clamp(64, 1 << 12);
    let task = |start: usize| {
        let positions =
            (start..members.len()).take(task_len).flat_map(|word| set_bits(word, members[word] & is_one[word]));
        let indices: Vec<usize> = positions.map(|position| query.density.rank(position)).collect();
        let (mut total, mut points) = (Buckets::new(1), Vec::new());
        for indices in indices.chunks(BATCH) {
            pause();
            decoder.decode(indices, &mut points)?;
            points.iter().for_each(|point| total.add(0, point, false));
        }
        Ok(F::export(&total.finish()[0]).to_curve())
    };
    (0..members.len()).into_par_iter().step_by(task_len).map(task).try_reduce(Group::identity, |x, y| Ok(x + y))
}

/// A slot is a wide value, so that pieces are full however rare those are.
fn sum_of_wide<F: Coordinate>(
    query: Query<'_, F::Point>,
    decoder: &Decoder<'_, F>,
    values: &Packed,
    pause: Pause<'_>,
) -> Result<Projective<F>, BadPoint> {
    let (is_wide, ranks, wide) = (values.is_wide(), values.ranks(), values.wide());
    let fill = |range: Range<usize>, piece: &mut Piece<F>| {
        let first_word = ranks.partition_point(|&rank| rank as usize <= range.start) - 1;
        let positions = (first_word..is_wide.len()).flat_map(|word| set_bits(word, is_wide[word]));
        let mut indices = Vec::with_capacity(range.len());
        for (value, position) in
            wide[range.clone()].iter().zip(positions.skip(range.start - ranks[first_word] as usize))
        {
            if query.density.contains(position) {
                indices.push(query.density.rank(position));
                piece.scalars.push(Integer::from(&Scalar::from(*value)));
            }
        }
        decoder.decode(&indices, &mut piece.points)
    };
    let count = query.density.words().iter().zip(is_wide).map(|(members, wide)| (members & wide).count_ones() as usize);
    msm(Terms { slots: wide.len(), count: count.sum(), fill: &fill }, pause)
}

/// The positions of the bits that are set in a plane's word.
fn set_bits(word: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| 64 * word + bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}
