//! The values of all of a circuit's variables.

use bellpepper_core::{Circuit, SynthesisError};
use blstrs::Scalar;
use ff::Field;
use snarkmill_pinned::PoolError;

use crate::{Capture, Packed, PackedWriter, VariableCounts};

/// Why a witness could not be made.
#[derive(Debug, thiserror::Error)]
pub enum WitnessError {
    /// The circuit returned an error.
    #[error("synthesis failed: {0}")]
    Synthesis(#[from] SynthesisError),
    /// The pool could not hold the values.
    #[error(transparent)]
    Memory(#[from] PoolError),
    /// There are more values than 32-bit indices reach.
    #[error("{0} values are more than the limit of 2^32 - 1")]
    TooLong(usize),
}

/// An assignment, packed: the private variables, then the constant one, then the public inputs.
///
/// Inputs come last so that private variables can be written in place while the inputs, which a
/// circuit allocates in between, are still being counted.
#[derive(Debug)]
pub struct Witness {
    values: Packed,
    counts: VariableCounts,
}

impl Witness {
    /// Completes the private variables in `aux` with the inputs, given without the constant one.
    pub fn new(mut aux: PackedWriter, public_inputs: &[Scalar]) -> Result<Self, WitnessError> {
        let mut counts = VariableCounts { aux: aux.size().len, ..VariableCounts::default() };
        counts.inputs += public_inputs.len();
        aux.push(Scalar::ONE);
        public_inputs.iter().for_each(|&input| aux.push(input));
        Ok(Self { values: aux.finish()?, counts })
    }

    /// Synthesizes `circuit` for its values alone, into the empty writer `aux`.
    pub fn capture(circuit: impl Circuit<Scalar>, aux: PackedWriter) -> Result<Self, WitnessError> {
        let mut capture = Capture::with_writer(aux);
        circuit.synthesize(&mut capture)?;
        capture.finish()
    }

    /// All values: private variable `i` is at `i`, and input `i` at `counts().aux + i`.
    pub fn values(&self) -> &Packed {
        &self.values
    }

    /// How many variables there are.
    pub fn counts(&self) -> VariableCounts {
        self.counts
    }

    /// The inputs without the constant one, as a verifier takes them.
    pub fn public_inputs(&self) -> Vec<Scalar> {
        (self.counts.aux + 1..self.counts.total()).map(|index| self.values.get(index).into()).collect()
    }

    /// The first position in [`values`](Self::values) at which two witnesses differ.
    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        let in_values = self.values.iter().zip(other.values.iter()).position(|(x, y)| x != y);
        in_values.or_else(|| match (self.counts, other.counts) {
            (ours, theirs) if ours == theirs => None,
            (ours, theirs) if ours.aux == theirs.aux => Some(ours.total().min(theirs.total())),
            (ours, theirs) => Some(ours.aux.min(theirs.aux)),
        })
    }
}
