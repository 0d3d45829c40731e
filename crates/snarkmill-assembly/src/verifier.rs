//! Checks a proof against a verifying key.

use bellperson::groth16::VerifyingKey;
use blstrs::{Bls12, G1Affine, G2Prepared, MillerLoopResult, Scalar};
use group::prime::PrimeCurveAffine;
use group::{Curve, Group};
use pairing::{MillerLoopResult as _, MultiMillerLoop};

use crate::Proof;

/// A verifying key, ready for use. It builds no tables, so it is cheap to make for any key.
pub struct Verifier {
    alpha_beta: MillerLoopResult,
    gamma: G2Prepared,
    delta: G2Prepared,
    inputs: Vec<G1Affine>,
}

impl Verifier {
    /// Prepares `key`, which is trusted.
    pub fn new(key: &VerifyingKey<Bls12>) -> Self {
        Self {
            alpha_beta: pair(&key.alpha_g1, &key.beta_g2.into()),
            gamma: key.gamma_g2.into(),
            delta: key.delta_g2.into(),
            inputs: key.ic.clone(),
        }
    }

    /// Whether `proof` holds for the inputs, given without the constant one. It works on the
    /// current rayon pool.
    pub fn verify(&self, proof: &Proof, public_inputs: &[Scalar]) -> bool {
        let _span = tracing::info_span!("verify").entered();
        let Some((one, points)) = self.inputs.split_first() else { return false };
        let inputs =
            || snarkmill_cpu::msm_g1(points, public_inputs).map(|sum| pair(&(sum + one).to_affine(), &self.gamma));
        let a_b = || pair(&-proof.a, &proof.b.into());
        let c = || (pair(&proof.c, &self.delta), is_well_formed(proof));
        let (inputs, (a_b, (c, is_well_formed))) = rayon::join(inputs, || rayon::join(a_b, c));
        let Ok(inputs) = inputs else { return false };
        is_well_formed && (a_b + self.alpha_beta + inputs + c).final_exponentiation().is_identity().into()
    }
}

/// A key's points are only checked to be on the curve. One outside the subgroup could carry bits of
/// the witness into the proof, past the blinding, and the pairing need not notice. bellperson also
/// refuses to read a proof with a point at infinity.
fn is_well_formed(Proof { a, b, c }: &Proof) -> bool {
    let in_g1 = |point: &G1Affine| point.is_on_curve() & point.is_torsion_free() & !point.is_identity();
    (in_g1(a) & in_g1(c) & b.is_on_curve() & b.is_torsion_free() & !b.is_identity()).into()
}

fn pair(left: &G1Affine, right: &G2Prepared) -> MillerLoopResult {
    Bls12::multi_miller_loop(&[(left, right)])
}
