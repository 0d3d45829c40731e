//! What can be wrong with a circuit or its witness.

use bellpepper_core::SynthesisError;
use snarkmill_witness::{VariableCounts, WitnessError};

/// Why a circuit could not be compiled or evaluated.
#[derive(Debug, thiserror::Error)]
pub enum PceError {
    /// The circuit returned an error, or its values could not be stored.
    #[error(transparent)]
    Witness(#[from] WitnessError),
    /// A constraint uses a variable that does not exist, or not yet.
    #[error("constraint {constraint} uses a variable that has not been allocated")]
    Unallocated {
        /// The constraint, counted from zero.
        constraint: usize,
    },
    /// The circuit is past what 32-bit indices reach.
    #[error("the circuit has more than 2^31 - 1 {0}")]
    TooLarge(&'static str),
    /// Counts, densities or matrices contradict each other.
    #[error("the circuit's description is inconsistent: {0}")]
    Inconsistent(&'static str),
    /// The witness is another circuit's.
    #[error(
        "the witness has {} inputs and {} private variables, but the circuit has {} and {}",
        witness.inputs, witness.aux, circuit.inputs, circuit.aux
    )]
    WrongWitness {
        /// The witness's counts.
        witness: VariableCounts,
        /// The circuit's counts.
        circuit: VariableCounts,
    },
}

impl From<SynthesisError> for PceError {
    fn from(error: SynthesisError) -> Self {
        Self::Witness(error.into())
    }
}

/// The most variables, rows or distinct terms that a circuit may have.
pub(crate) const LIMIT: usize = (1 << 31) - 1;

pub(crate) fn within_limit(count: usize, what: &'static str) -> Result<(), PceError> {
    if count <= LIMIT { Ok(()) } else { Err(PceError::TooLarge(what)) }
}

pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), PceError> {
    if holds { Ok(()) } else { Err(PceError::Inconsistent(otherwise)) }
}
