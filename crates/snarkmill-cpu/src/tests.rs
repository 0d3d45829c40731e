//! What the conformance suite cannot reach: the instruction set that this processor does not
//! choose, field elements at the edges, and sums of several rounds.

use blstrs::{G1Affine, G2Affine, Scalar};
use ff::{Field, PrimeField};
use group::Curve;
use group::prime::PrimeCurveAffine;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::ThreadPoolBuilder;
use snarkmill_backend::Direction;
use snarkmill_key::{KeyPoint, Points};
use snarkmill_witness::Limbs;

use crate::affine::{Affine, add_pairs};
use crate::decode::{BadPoint, Decoder};
use crate::field::{Coordinate, Fp, Fp2, P};
use crate::lanes::{Lanes, Simd, with_simd};
use crate::{msm_g1, msm_g2, ntt};

/// Runs `test` with the processor's best instructions, and again with the portable ones.
fn on_each_instruction_set(test: impl Fn(&mut ChaCha8Rng) + Sync) {
    for _is_portable in [false, true] {
        let pool = ThreadPoolBuilder::new().num_threads(2);
        #[cfg(target_arch = "x86_64")]
        let pool = pool.start_handler(move |_| crate::lanes::ifma::IGNORED.set(_is_portable));
        pool.build().unwrap().install(|| test(&mut ChaCha8Rng::seed_from_u64(0)));
    }
}

/// Integers below `modulus` whose carries run far: next to zero, to the modulus and to each limb's edge.
fn edges<const N: usize>(modulus: [u64; N], rng: &mut ChaCha8Rng) -> Vec<[u64; N]> {
    let word = |bit: usize, index: usize| 1u64.unbounded_shl(bit.wrapping_sub(64 * index).min(64) as u32);
    let mut edges: Vec<[u64; N]> = vec![[0; N], std::array::from_fn(|index| modulus[index] - u64::from(index == 0))];
    for bit in (0..64 * N - 4).step_by(52).chain((64..64 * N).step_by(64)) {
        edges.push(std::array::from_fn(|index| word(bit, index)));
        edges.push(std::array::from_fn(|index| if index > bit / 64 { 0 } else { word(bit, index).wrapping_sub(1) }));
    }
    edges.extend((0..30).map(|_| modulus.map(|word| rng.gen_range(0..word))));
    edges
}

fn assert_lanes_agree<E: Lanes<Element = E> + PartialEq + std::fmt::Debug, L: Lanes<Element = E>>(elements: &[E]) {
    for (x, first) in elements.iter().flat_map(|x| (0..elements.len()).step_by(L::WIDTH).map(move |first| (x, first))) {
        let y = |lane| &elements[L::indices(first, elements.len())(lane)];
        let (xs, ys) = (L::splat(x), L::load(y));
        xs.plus(&ys).store(|lane, sum| assert_eq!(sum, x.plus(y(lane))));
        xs.minus(&ys).store(|lane, difference| assert_eq!(difference, x.minus(y(lane))));
        xs.times(&ys).store(|lane, product| assert_eq!(product, x.times(y(lane))));
        ys.squared().store(|lane, square| assert_eq!(square, y(lane).squared()));
    }
}

#[test]
fn lanes_agree_with_blst_at_the_edges() {
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let mut r: [u64; 4] = bytemuck::cast((-Scalar::ONE).to_bytes_le());
    r[0] += 1;
    let fr: Vec<_> = edges(r, rng).into_iter().map(|words| Scalar::from(Limbs(words))).collect();
    let fp: Vec<_> = edges(P, rng).into_iter().map(Fp::from_montgomery).collect();
    let fp2: Vec<_> =
        fp.iter().flat_map(|&x| [fp[0], fp[1], fp[rng.gen_range(0..fp.len())]].map(|y| Fp2 { fp: [x, y] })).collect();
    with_simd!(S => {
        assert_lanes_agree::<_, <S as Simd>::Fr>(&fr);
        assert_lanes_agree::<_, <S as Simd>::Fp>(&fp);
        assert_lanes_agree::<_, <S as Simd>::Fp2>(&fp2);
    });
}

/// `step · generator` for each step from −3 to 3.
fn small_multiples<P: KeyPoint>() -> Vec<P> {
    (0..7).map(|index| (P::generator() * (Scalar::from(index) - Scalar::from(3))).to_affine()).collect()
}

fn assert_all_pairs_add<F: Coordinate>() {
    let points = small_multiples::<F::Point>();
    let cases: Vec<_> = (0..2 * 49).map(|case| (points[case % 7], points[case / 7 % 7], case >= 49)).collect();
    let (mut sums, (addends, subtract)): (Vec<_>, (Vec<_>, Vec<_>)) =
        cases.iter().map(|(x, y, subtract)| (F::import(x), (F::import(y), *subtract))).collect();
    add_pairs(&mut sums, &addends, &subtract);
    for (sum, (x, y, subtract)) in sums.iter().zip(cases) {
        assert_eq!(F::export(sum), (x.to_curve() + if subtract { -y } else { y }).to_affine());
    }
}

#[test]
fn pairs_add_in_every_case() {
    on_each_instruction_set(|_| {
        assert_all_pairs_add::<Fp>();
        assert_all_pairs_add::<Fp2>();
    });
}

fn assert_decodes_as_blst_does<F: Coordinate>() {
    let (points, len) = (small_multiples::<F::Point>(), F::Point::ENCODED_LEN);
    let mut good = vec![0; 7 * len];
    points.iter().zip(good.chunks_mut(len)).for_each(|(point, bytes)| point.encode(bytes));
    let decode = |bytes: &[u8], indices: &[usize]| {
        let mut decoded: Vec<Affine<F>> = Vec::new();
        Decoder::new(Points::new(bytes)).decode(indices, &mut decoded)?;
        Ok(decoded.iter().map(F::export).collect::<Vec<_>>())
    };
    assert_eq!(decode(&good, &[0, 1, 2, 3, 4, 5, 6]), Ok(points.clone()));
    assert_eq!(decode(&good, &[6, 1]), Ok(vec![points[6], points[1]]));
    for bit in 0..8 * len {
        let mut bad = good.clone();
        bad[len + bit / 8] ^= 1 << (bit % 8);
        assert_eq!(decode(&bad, &[0, 1, 2]), Err(BadPoint(1)));
    }
    // The same residue, but not reduced.
    let mut carry = 0;
    for (byte, addend) in good[len..2 * len].iter_mut().rev().zip(P.iter().flat_map(|word| word.to_le_bytes())) {
        let sum = u16::from(*byte) + u16::from(addend) + carry;
        (*byte, carry) = (sum as u8, sum >> 8);
    }
    assert_eq!(decode(&good, &[1]), Err(BadPoint(1)));
}

#[test]
fn decoding_takes_only_exact_points() {
    on_each_instruction_set(|_| {
        assert_decodes_as_blst_does::<Fp>();
        assert_decodes_as_blst_does::<Fp2>();
    });
}

#[test]
fn sums_of_several_rounds_are_right() {
    on_each_instruction_set(|rng| {
        let (g1, g2) = (small_multiples::<G1Affine>(), small_multiples::<G2Affine>());
        // Short scalars keep the test quick: they leave most windows empty.
        let terms = (0..300_000).map(|_| (rng.gen_range(0..7), Scalar::from(rng.gen_range(0..1 << 20))));
        let (picks, scalars): (Vec<usize>, Vec<_>) = terms.unzip();
        let total = |len: usize| -> Scalar {
            picks[..len]
                .iter()
                .zip(&scalars)
                .map(|(&pick, by)| (Scalar::from(pick as u64) - Scalar::from(3)) * by)
                .sum()
        };
        let points: Vec<_> = picks.iter().map(|&pick| g1[pick]).collect();
        assert_eq!(msm_g1(&points, &scalars).unwrap(), G1Affine::generator() * total(picks.len()));
        let points: Vec<_> = picks[..3000].iter().map(|&pick| g2[pick]).collect();
        assert_eq!(msm_g2(&points, &scalars[..3000]).unwrap(), G2Affine::generator() * total(3000));
    });
}

#[test]
fn transforms_evaluate_and_interpolate() {
    on_each_instruction_set(|rng| {
        for log_len in [0, 1, 4, 10, 11, 15] {
            let coefficients: Vec<_> = (0..1 << log_len).map(|_| Scalar::random(&mut *rng)).collect();
            let mut values = coefficients.clone();
            ntt(&mut values, Direction::Forward).unwrap();
            for index in [(); 8].map(|()| rng.gen_range(0..values.len())) {
                let x = Scalar::ROOT_OF_UNITY.pow_vartime([(index as u64) << (Scalar::S - log_len)]);
                assert_eq!(values[index], coefficients.iter().rfold(Scalar::ZERO, |higher, next| higher * x + next));
            }
            ntt(&mut values, Direction::Inverse).unwrap();
            assert!(values == coefficients);
        }
    });
}
