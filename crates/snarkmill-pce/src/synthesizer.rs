//! The one constraint system of this crate. Recording and plain synthesis both sit behind it, so
//! they follow the same rules and a circuit's code is instantiated once.

use bellpepper_core::{Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;
use snarkmill_witness::{PackedWriter, VariableCounts, Witness};

use crate::PceError;

/// Takes what a circuit synthesizes.
pub(crate) trait Sink: Send {
    /// A new variable's value, if values are being computed.
    fn assign(&mut self, _variable: Variable, _value: Scalar) {}

    /// A constraint, enforced when `counts` variables existed.
    fn enforce(&mut self, row: [&LinearCombination<Scalar>; 3], counts: VariableCounts) -> Result<(), PceError>;
}

/// Synthesizes `circuit` into `sink`, and then the row `input × 0 = 0` for each input.
///
/// Values are computed only if there is a writer for them.
pub(crate) fn run(
    circuit: impl Circuit<Scalar>,
    sink: &mut dyn Sink,
    aux: Option<PackedWriter>,
) -> Result<(VariableCounts, Option<Witness>), PceError> {
    let mut system = Synthesizer { counts: VariableCounts::default(), sink, aux, inputs: Vec::new(), failure: None };
    circuit.synthesize(&mut system)?;
    system.finish()
}

/// Appends the rows that make the inputs' polynomials linearly independent.
pub(crate) fn enforce_inputs(sink: &mut dyn Sink, counts: VariableCounts) -> Result<(), PceError> {
    let zero = LinearCombination::zero();
    (0..counts.inputs).try_for_each(|input| {
        sink.enforce([&LinearCombination::from_variable(Variable(Index::Input(input))), &zero, &zero], counts)
    })
}

struct Synthesizer<'a> {
    counts: VariableCounts,
    sink: &'a mut dyn Sink,
    aux: Option<PackedWriter>,
    inputs: Vec<Scalar>,
    /// `enforce` cannot fail, so its first error waits here.
    failure: Option<PceError>,
}

impl Synthesizer<'_> {
    #[inline(never)]
    fn assign(&mut self, variable: Variable, value: Scalar) {
        match (variable.0, &mut self.aux) {
            (Index::Aux(_), Some(aux)) => aux.push(value),
            _ => self.inputs.push(value),
        }
        self.sink.assign(variable, value);
    }

    #[inline(never)]
    fn take_row(&mut self, [a, b, c]: [LinearCombination<Scalar>; 3]) {
        if self.failure.is_none() {
            self.failure = self.sink.enforce([&a, &b, &c], self.counts).err();
        }
    }

    fn finish(self) -> Result<(VariableCounts, Option<Witness>), PceError> {
        self.failure.map_or(Ok(()), Err)?;
        enforce_inputs(self.sink, self.counts)?;
        Ok((self.counts, self.aux.map(|aux| Witness::new(aux, &self.inputs)).transpose()?))
    }
}

impl ConstraintSystem<Scalar> for Synthesizer<'_> {
    type Root = Self;

    #[inline]
    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        let value = self.aux.is_some().then(value).transpose()?;
        let variable = self.counts.allocate_aux();
        value.into_iter().for_each(|value| self.assign(variable, value));
        Ok(variable)
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        let value = self.aux.is_some().then(value).transpose()?;
        let variable = self.counts.allocate_input();
        value.into_iter().for_each(|value| self.assign(variable, value));
        Ok(variable)
    }

    #[inline]
    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
        self.take_row([a(LinearCombination::zero()), b(LinearCombination::zero()), c(LinearCombination::zero())]);
    }

    #[inline]
    fn push_namespace<NR, N>(&mut self, _: N) {}

    #[inline]
    fn pop_namespace(&mut self) {}

    #[inline]
    fn get_root(&mut self) -> &mut Self {
        self
    }
}
