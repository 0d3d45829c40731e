//! The numbers that a real ceremony destroys.

use blstrs::Scalar;
use ff::Field;
use rand_chacha::ChaCha20Rng;
use rand_core::SeedableRng;

/// Groth16's secrets. Whoever knows them can prove anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trapdoor {
    /// α.
    pub alpha: Scalar,
    /// β.
    pub beta: Scalar,
    /// γ.
    pub gamma: Scalar,
    /// δ.
    pub delta: Scalar,
    /// τ, where the polynomials are evaluated.
    pub tau: Scalar,
}

impl Trapdoor {
    /// The circuit's digest is mixed in, so that no two circuits share a verifying key.
    pub(crate) fn new(circuit: [u8; 32], seed: u64) -> Self {
        let mut rng = ChaCha20Rng::from_seed(circuit);
        rng.set_stream(seed);
        let [alpha, beta, gamma, delta, tau] = [(); 5].map(|()| Scalar::random(&mut rng));
        Self { alpha, beta, gamma, delta, tau }
    }
}

/// The inverse of a value that is zero only for one trapdoor in 2²²⁰.
pub(crate) fn inverse(value: Scalar) -> Scalar {
    value.invert().expect("the trapdoor is random")
}
