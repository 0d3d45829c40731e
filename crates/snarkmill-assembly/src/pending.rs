//! From a device's sums to a verified proof.

use std::sync::Arc;

use group::prime::PrimeCurveAffine;
use group::{Curve, Group};
use snarkmill_backend::{Backend, BackendError, CircuitKey, KeyUse, PartialSums, Task};
use snarkmill_pce::EvaluatedRows;
use snarkmill_witness::Witness;

use crate::{Blinding, Proof, Verifier};

/// Why there is no proof.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AssemblyError {
    /// The sum over B in G2 could not be computed.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// The witness, the key or the sums are wrong. The proof is withheld: it may leak the witness.
    #[error("the proof does not verify")]
    Invalid,
}

/// A proof whose work on the device is done. It owns all that finishing needs, so the device may
/// take the next partition or evict the key.
pub struct PendingProof {
    key: Arc<CircuitKey>,
    witness: Arc<Witness>,
    sums: PartialSums,
}

impl PendingProof {
    /// From sums that were computed elsewhere.
    pub fn new(key: Arc<CircuitKey>, witness: Arc<Witness>, sums: PartialSums) -> Self {
        Self { key, witness, sums }
    }

    /// Has `backend` compute the sums. `rows` are needed if the key was joined without matrices.
    pub fn start(
        backend: &dyn Backend,
        key: Arc<CircuitKey>,
        usage: KeyUse,
        witness: Arc<Witness>,
        rows: Option<&EvaluatedRows>,
    ) -> Result<Self, BackendError> {
        let sums = backend.prove(&key, usage, &[Task { witness: &witness, rows }])?.pop();
        Ok(Self::new(key, witness, sums.ok_or(BackendError::Device("the device gave no answer".into()))?))
    }

    /// Computes the sum over B in G2 if the device left it, then blinds, assembles and verifies,
    /// all on the current rayon pool.
    pub fn finish(self, verifier: &Verifier, blinding: &Blinding) -> Result<Proof, AssemblyError> {
        let Self { key, witness, sums } = self;
        key.dimensions().check_witness(&witness).map_err(|error| BackendError::BadInput(error.to_string()))?;
        let b_g2 = match sums.b_g2 {
            Some(sum) => sum,
            None => tracing::info_span!("b_g2").in_scope(|| snarkmill_cpu::query_sum_g2(key.b_g2(), &witness))?,
        };
        let setup = key.key().verifying_key();
        let a = sums.a + setup.alpha_g1;
        // θ cannot hide an A at infinity, nor s a B whose δ is at infinity.
        if (a.is_identity() | setup.delta_g2.is_identity()).into() {
            return Err(AssemblyError::Invalid);
        }
        let ((a, c), b) = rayon::join(
            || ((a * blinding.theta).to_affine(), (sums.c + a * blinding.s).to_affine()),
            || ((b_g2 + setup.beta_g2 + setup.delta_g2 * blinding.s) * blinding.theta_inverse).to_affine(),
        );
        let proof = Proof { a, b, c };
        if verifier.verify(&proof, &witness.public_inputs()) { Ok(proof) } else { Err(AssemblyError::Invalid) }
    }
}
