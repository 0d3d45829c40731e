//! The constraint system that keeps values and skips constraints.

use std::io;

use bellpepper_core::{ConstraintSystem, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;

use crate::{PackedWriter, VariableCounts, Witness, WitnessError};

/// Captures a witness. `enforce` never builds its linear combinations.
#[derive(Default)]
pub struct Capture {
    counts: VariableCounts,
    aux: PackedWriter,
    public_inputs: Vec<Scalar>,
}

impl Capture {
    /// Captures into the empty writer `aux`.
    pub fn with_writer(aux: PackedWriter) -> Self {
        assert_eq!(aux.size().len, 0, "a capture starts from an empty writer");
        Self { aux, ..Self::default() }
    }

    /// The witness of what was synthesized.
    pub fn finish(self) -> Result<Witness, WitnessError> {
        Witness::new(self.aux, &self.public_inputs)
    }
}

impl ConstraintSystem<Scalar> for Capture {
    type Root = Self;

    fn new() -> Self {
        Self::default()
    }

    #[inline]
    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        if self.aux.is_cancelled() {
            return Err(io::Error::from(io::ErrorKind::Interrupted).into());
        }
        self.aux.push(value()?);
        Ok(self.counts.allocate_aux())
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        self.public_inputs.push(value()?);
        Ok(self.counts.allocate_input())
    }

    #[inline]
    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, _: LA, _: LB, _: LC)
    where
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
    }

    #[inline]
    fn push_namespace<NR, N>(&mut self, _: N) {}

    #[inline]
    fn pop_namespace(&mut self) {}

    #[inline]
    fn get_root(&mut self) -> &mut Self {
        self
    }

    fn is_extensible() -> bool {
        true
    }

    /// A piece allocates a stand-in for the constant one as its first input, which is dropped.
    fn extend(&mut self, piece: &Self) {
        self.aux.append([&piece.aux]);
        self.counts.aux += piece.counts.aux;
        for &input in piece.public_inputs.iter().skip(1) {
            self.public_inputs.push(input);
            self.counts.allocate_input();
        }
    }
}
