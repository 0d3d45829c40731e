//! The verifier against bellperson's, on a key whose trapdoor lets the test make any proof.

use bellperson::groth16::{VerifyingKey, prepare_verifying_key, verify_proof};
use blstrs::{Bls12, G1Affine, G1Projective, G2Projective, Scalar};
use ff::Field;
use group::{Curve, Group};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill_assembly::{Proof, Verifier};

fn g1(scalar: Scalar) -> G1Affine {
    (G1Projective::generator() * scalar).to_affine()
}

/// A key, random inputs, and a valid proof for them whose A is `a` times the generator.
fn simulate(inputs: usize, a: Scalar) -> (VerifyingKey<Bls12>, Vec<Scalar>, Proof) {
    let mut rng = ChaCha8Rng::seed_from_u64(inputs as u64);
    let mut random = |count| (0..count).map(|_| Scalar::random(&mut rng)).collect::<Vec<_>>();
    let ([alpha, beta, gamma, delta, b], ic, inputs) =
        (random(5).try_into().unwrap(), random(inputs + 1), random(inputs));
    let g2 = |scalar: Scalar| (G2Projective::generator() * scalar).to_affine();
    let statement = ic[0] + ic[1..].iter().zip(&inputs).map(|(point, input)| point * input).sum::<Scalar>();
    let c = (a * b - alpha * beta - statement * gamma) * delta.invert().unwrap();
    let key = VerifyingKey {
        alpha_g1: g1(alpha),
        beta_g1: g1(beta),
        beta_g2: g2(beta),
        gamma_g2: g2(gamma),
        delta_g1: g1(delta),
        delta_g2: g2(delta),
        ic: ic.into_iter().map(g1).collect(),
    };
    (key, inputs, Proof { a: g1(a), b: g2(b), c: g1(c) })
}

#[test]
fn it_agrees_with_bellperson() {
    for count in [0, 1, 40] {
        let (key, inputs, proof) = simulate(count, Scalar::from(5));
        let (ours, theirs) = (Verifier::new(&key), prepare_verifying_key(&key));
        let verdict = |proof: &Proof, inputs: &[Scalar]| {
            let verdict = ours.verify(proof, inputs);
            assert_eq!(verdict, verify_proof(&theirs, proof, inputs).unwrap_or(false));
            verdict
        };
        assert!(verdict(&proof, &inputs));
        assert!(verdict(&Proof { a: -proof.a, b: -proof.b, c: proof.c }, &inputs));
        assert!(!verdict(&Proof { a: -proof.a, ..proof }, &inputs));
        assert!(!verdict(&Proof { b: -proof.b, ..proof }, &inputs));
        assert!(!verdict(&Proof { c: -proof.c, ..proof }, &inputs));
        assert!(!verdict(&proof, &[&inputs[..], &[Scalar::ZERO]].concat()));
        assert_eq!(verdict(&proof, &inputs.iter().map(Field::double).collect::<Vec<_>>()), count == 0);
    }
}

/// A point on the curve with no component in the subgroup: r times any point.
fn outside_the_subgroup() -> G1Projective {
    let with_x = |x: u8| {
        let mut compressed = [0; 48];
        (compressed[0], compressed[47]) = (0x80, x);
        G1Affine::from_compressed_unchecked(&compressed).into_option()
    };
    let point = (1..).find_map(with_x).unwrap();
    // blst's own multiplication assumes the subgroup.
    let bits = Scalar::char().into_iter().rev().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
    bits.fold(G1Projective::identity(), |sum, bit| if bit { sum.double() + point } else { sum.double() })
}

#[test]
fn it_refuses_points_that_the_pairing_alone_lets_through() {
    let (key, inputs, proof) = simulate(1, Scalar::from(5));
    let mark = |point: G1Affine| (outside_the_subgroup() + point).to_affine();
    let at_infinity = simulate(1, Scalar::ZERO).2;
    for proof in [Proof { a: mark(proof.a), ..proof }, Proof { c: mark(proof.c), ..proof }, at_infinity] {
        assert!(verify_proof(&prepare_verifying_key(&key), &proof, &inputs).unwrap());
        assert!(!Verifier::new(&key).verify(&proof, &inputs));
    }
}
