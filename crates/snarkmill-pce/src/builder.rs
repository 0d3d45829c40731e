//! Compiles plain matrices, for provers that have no bellperson circuit.

use bellpepper_core::{Index, LinearCombination, Variable};
use blstrs::Scalar;
use snarkmill_witness::VariableCounts;

use crate::error::{require, within_limit};
use crate::record::Recorder;
use crate::synthesizer::{Sink, enforce_inputs};
use crate::{CompiledCircuit, PceError};

/// Builds a [`CompiledCircuit`] from the rows of A, B and C.
///
/// Columns are numbered as in most R1CS libraries: the constant one, the public inputs, then the
/// private variables.
pub struct Builder {
    recorder: Recorder,
    variables: VariableCounts,
    constraints: usize,
    /// The private variables up to the last that any row has used. Counting columns back from
    /// here lets the rows of a repeated gadget share their shapes.
    reached: usize,
}

impl Builder {
    /// Starts a circuit with these variables.
    pub fn new(variables: VariableCounts) -> Result<Self, PceError> {
        require(variables.inputs > 0, "the inputs must count the constant one")?;
        within_limit(variables.inputs.saturating_add(variables.aux), "variables")?;
        Ok(Self { recorder: Recorder::default(), variables, constraints: 0, reached: 0 })
    }

    /// Appends the constraint `a × b = c`. Each side lists `(coefficient, column)` in any order, and
    /// repeated columns add up. A row that is refused leaves the builder as it was.
    pub fn push_row(
        &mut self,
        a: &[(Scalar, usize)],
        b: &[(Scalar, usize)],
        c: &[(Scalar, usize)],
    ) -> Result<(), PceError> {
        let last = [a, b, c].into_iter().flatten().map(|&(_, column)| column).max().unwrap_or(0);
        if last >= self.variables.total() {
            return Err(PceError::Unallocated { constraint: self.constraints });
        }
        self.reached = self.reached.max((last + 1).saturating_sub(self.variables.inputs));
        let [a, b, c] = [a, b, c].map(|terms| self.combine(terms));
        self.recorder.enforce([&a, &b, &c], VariableCounts { aux: self.reached, ..self.variables })?;
        self.constraints += 1;
        Ok(())
    }

    /// Appends the row `input × 0 = 0` for each input, as bellperson and arkworks do.
    pub fn finish(mut self) -> Result<CompiledCircuit, PceError> {
        enforce_inputs(&mut self.recorder, self.variables)?;
        self.recorder.finish(self.variables)
    }

    fn combine(&self, terms: &[(Scalar, usize)]) -> LinearCombination<Scalar> {
        // A combination keeps itself sorted by inserting, which is quadratic in any other order.
        let mut sorted = terms.to_vec();
        sorted.sort_by_key(|&(_, column)| column);
        sorted.into_iter().fold(LinearCombination::zero(), |sum, (coefficient, column)| {
            let index = column.checked_sub(self.variables.inputs).map_or(Index::Input(column), Index::Aux);
            sum + (coefficient, Variable(index))
        })
    }
}
