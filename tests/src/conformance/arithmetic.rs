//! MSM, NTT and multiples of the generators, against their definitions.

use std::assert_matches;

use blstrs::{G1Affine, G2Affine, Scalar};
use ff::{BatchInvert, Field, PrimeField};
use group::Curve;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use snarkmill_backend::{Backend, BackendError, Direction};
use snarkmill_key::KeyPoint;

type Msm<'a, P, Sum> = &'a dyn Fn(&[P], &[Scalar]) -> Result<Sum, BackendError>;
type Multiples<'a> = &'a dyn Fn(&[Scalar], &mut [u8]) -> Result<(), BackendError>;

/// Checks [`Backend::msm_g1`].
pub fn msm_g1(backend: &dyn Backend, log_size: u32) {
    msm::<G1Affine>(&|points, scalars| backend.msm_g1(points, scalars), log_size);
}

/// Checks [`Backend::msm_g2`].
pub fn msm_g2(backend: &dyn Backend, log_size: u32) {
    msm::<G2Affine>(&|points, scalars| backend.msm_g2(points, scalars), log_size);
}

/// Every point comes with its discrete logarithm, so a sum of any length is one multiplication to check.
fn msm<P: KeyPoint>(msm: Msm<'_, P, P::Curve>, log_size: u32) {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let largest = (1 << log_size) + 3;
    let distinct = progression::<P>(largest.max(513), rng);
    for len in [0, 1, 2, 7, 33, 511, 512, 513, largest] {
        for (pattern, (points, logarithms)) in point_patterns(&distinct[..len], rng) {
            for (values, scalars) in scalar_patterns(len, rng) {
                let expected = if len <= 7 {
                    points.iter().zip(&scalars).map(|(&point, scalar)| point * scalar).sum()
                } else {
                    P::generator() * logarithms.iter().zip(&scalars).map(|(x, y)| x * y).sum::<Scalar>()
                };
                assert_eq!(msm(&points, &scalars).unwrap(), expected, "{len} {pattern} points, {values} scalars");
            }
        }
    }
    assert_matches!(msm(&[P::generator()], &[]), Err(BackendError::BadInput(_)));
}

/// Distinct points with their logarithms, one addition apart.
fn progression<P: KeyPoint>(len: usize, rng: &mut ChaCha8Rng) -> Vec<(P, Scalar)> {
    let runs: Vec<_> = (0..len).step_by(1024).map(|_| [(); 2].map(|()| Scalar::random(&mut *rng))).collect();
    let run = |[first, step]: [Scalar; 2]| {
        let stride = P::generator() * step;
        let next = move |&(point, logarithm): &(P::Curve, Scalar)| Some((point + stride, logarithm + step));
        let points = std::iter::successors(Some((P::generator() * first, first)), next);
        points.take(len.min(1024)).map(|(point, logarithm)| (point.to_affine(), logarithm))
    };
    runs.into_par_iter().flat_map_iter(run).collect()
}

type Known<P> = (Vec<P>, Vec<Scalar>);

fn point_patterns<P: KeyPoint>(distinct: &[(P, Scalar)], rng: &mut ChaCha8Rng) -> [(&'static str, Known<P>); 5] {
    let (indices, infinity) = (|| 0..distinct.len(), (P::identity(), Scalar::ZERO));
    let opposite = |index: usize| (-distinct[index].0, -distinct[index].1);
    let mixed =
        |index: usize| [distinct[index], distinct[index % 3], opposite(index % 3), infinity][rng.gen_range(0..4)];
    [
        ("distinct", distinct.iter().copied().unzip()),
        ("repeated", indices().map(|_| distinct[0]).unzip()),
        ("opposite", indices().map(|index| if index % 2 == 0 { distinct[index] } else { opposite(index - 1) }).unzip()),
        ("infinite", indices().map(|_| infinity).unzip()),
        ("mixed", indices().map(mixed).unzip()),
    ]
}

fn scalar_patterns(len: usize, rng: &mut ChaCha8Rng) -> [(&'static str, Vec<Scalar>); 6] {
    [
        ("zero", vec![Scalar::ZERO; len]),
        ("unit", vec![Scalar::ONE; len]),
        ("equal", vec![Scalar::random(&mut *rng); len]),
        ("r - 1", vec![-Scalar::ONE; len]),
        ("uniform", (0..len).map(|_| Scalar::random(&mut *rng)).collect()),
        ("mixed", (0..len).map(|_| awkward_scalar(rng)).collect()),
    ]
}

/// Bits, short values, and values at which signed digits carry.
fn awkward_scalar(rng: &mut ChaCha8Rng) -> Scalar {
    let power = |rng: &mut ChaCha8Rng| Scalar::ONE.shl(rng.gen_range(1..255));
    match rng.gen_range(0..8) {
        bit @ ..2 => Scalar::from(bit),
        2 => Scalar::from(u64::from(rng.r#gen::<u32>())),
        3 => -Scalar::from(rng.gen_range(1..4)),
        4 => power(rng),
        5 => power(rng) - Scalar::ONE,
        _ => Scalar::random(rng),
    }
}

/// Checks [`Backend::ntt`] at every length up to `2^log_size`.
pub fn ntt(backend: &dyn Backend, log_size: u32) {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    for log_len in 0..=log_size.max(9) {
        let omega = Scalar::ROOT_OF_UNITY.pow_vartime([1 << (Scalar::S - log_len)]);
        let powers: Vec<_> = std::iter::successors(Some(Scalar::ONE), |x| Some(x * omega)).take(1 << log_len).collect();
        let patterns = if log_len <= 12 { 0.. } else { 5.. };
        for (name, coefficients) in &scalar_patterns(powers.len(), rng)[patterns] {
            let mut values = coefficients.clone();
            backend.ntt(&mut values, Direction::Forward).unwrap();
            let is_right = if log_len <= 9 {
                powers.iter().zip(&values).all(|(&x, &value)| horner(coefficients, x) == value)
            } else {
                // The values' interpolating polynomial, at a random point: it is off if any value is.
                let z = Scalar::random(&mut *rng);
                let mut poles: Vec<_> = powers.iter().map(|x| z - x).collect();
                poles.iter_mut().batch_invert();
                let sum: Scalar = values.iter().zip(&powers).zip(poles).map(|((y, x), pole)| y * x * pole).sum();
                let n = powers.len() as u64;
                sum * (z.pow_vartime([n]) - Scalar::ONE) == horner(coefficients, z) * Scalar::from(n)
            };
            assert!(is_right, "forward, 2^{log_len} {name} values");
            backend.ntt(&mut values, Direction::Inverse).unwrap();
            assert!(values == *coefficients, "inverse, 2^{log_len} {name} values");
        }
    }
    for direction in [Direction::Forward, Direction::Inverse] {
        backend.ntt(&mut [], direction).unwrap();
        for len in [3, 511, 513] {
            assert_matches!(backend.ntt(&mut vec![Scalar::ONE; len], direction), Err(BackendError::BadInput(_)));
        }
    }
}

fn horner(coefficients: &[Scalar], x: Scalar) -> Scalar {
    coefficients.iter().rfold(Scalar::ZERO, |higher, coefficient| higher * x + coefficient)
}

/// Checks [`Backend::generator_multiples_g1`] and [`Backend::generator_multiples_g2`].
pub fn generator_multiples(backend: &dyn Backend, log_size: u32) {
    multiples::<G1Affine>(&|scalars, encoded| backend.generator_multiples_g1(scalars, encoded), log_size);
    multiples::<G2Affine>(&|scalars, encoded| backend.generator_multiples_g2(scalars, encoded), log_size);
}

fn multiples<P: KeyPoint>(multiples: Multiples<'_>, log_size: u32) {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let awkward = (0..300).map(|_| awkward_scalar(rng)).map(|scalar| ((P::generator() * scalar).to_affine(), scalar));
    let mut known: Vec<(P, Scalar)> = awkward.collect();
    let largest = (1 << log_size) + 3;
    known.extend(progression::<P>(largest.max(513), rng));
    for len in [0, 1, 511, 512, 513, largest] {
        let scalars: Vec<_> = known[..len].iter().map(|&(_, scalar)| scalar).collect();
        let (mut encoded, mut expected) = (vec![0xff; len * P::ENCODED_LEN], vec![0; P::ENCODED_LEN]);
        multiples(&scalars, &mut encoded).unwrap();
        for (index, (bytes, (point, scalar))) in encoded.chunks(P::ENCODED_LEN).zip(&known).enumerate() {
            point.encode(&mut expected);
            assert_eq!(bytes, expected, "point {index} of {len}, for {scalar:?}");
        }
    }
    assert_matches!(multiples(&[Scalar::ONE], &mut [0; 95]), Err(BackendError::BadInput(_)));
}
