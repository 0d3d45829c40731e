//! The randomness that makes a proof reveal nothing of its witness.

use std::fmt;

use blstrs::Scalar;
use ff::Field;
use rand_core::RngCore;

/// The secret scalars of one proof.
///
/// The proof is made with r = 0, which spares the key's section B in G1, and is then re-randomized
/// to (θA, θ⁻¹B, C). With s and θ uniform, A and B are uniform and independent, and they fix C: the
/// distribution of an ordinary Groth16 proof.
#[derive(Clone)]
pub struct Blinding {
    pub(crate) s: Scalar,
    pub(crate) theta: Scalar,
    pub(crate) theta_inverse: Scalar,
}

impl Blinding {
    /// Fresh scalars from `rng`, which must be a cryptographic generator. Use them for one proof.
    pub fn random(mut rng: impl RngCore) -> Self {
        let s = Scalar::random(&mut rng);
        loop {
            let theta = Scalar::random(&mut rng);
            if let Some(theta_inverse) = theta.invert().into() {
                return Self { s, theta, theta_inverse };
            }
        }
    }

    /// For tests only, since the proof's A then depends on the witness alone: θ = 1, which gives
    /// the bytes of bellperson's proof for r = 0 and this `s`.
    pub fn insecure_fixed(s: Scalar) -> Self {
        Self { s, theta: Scalar::ONE, theta_inverse: Scalar::ONE }
    }
}

impl fmt::Debug for Blinding {
    /// Leaves the scalars out: they are secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blinding").finish_non_exhaustive()
    }
}
