//! Plain synthesis, which evaluates every constraint as it is enforced and keeps no matrices.

use bellpepper_core::{Circuit, Index, LinearCombination, Variable};
use blstrs::Scalar;
use ff::Field;
use snarkmill_witness::{Limbs, PackedWriter, VariableCounts, Witness};

use crate::synthesizer::{self, Sink};
use crate::tracker::{Tracker, is_same};
use crate::{Dimensions, EvaluatedRows, PceError};

/// All that a proof needs from a circuit that has not been compiled.
#[derive(Debug)]
pub struct Synthesized {
    /// The assignment.
    pub witness: Witness,
    /// A·w and B·w.
    pub rows: EvaluatedRows,
    /// The counts and densities.
    pub dimensions: Dimensions,
    /// The first constraint that does not hold, counted from zero.
    pub first_unsatisfied: Option<usize>,
}

/// Synthesizes `circuit` into empty writers: its witness into `aux`, A·w and B·w into `rows`.
pub fn synthesize(
    circuit: impl Circuit<Scalar>,
    aux: PackedWriter,
    rows: [PackedWriter; 2],
) -> Result<Synthesized, PceError> {
    let _span = tracing::info_span!("synthesize_rows").entered();
    let mut evaluator = Evaluator {
        tracker: Tracker::default(),
        slots: [Vec::new(), vec![1]],
        values: vec![Scalar::ZERO, Scalar::ONE],
        rows,
        first_unsatisfied: None,
    };
    let (counts, witness) = synthesizer::run(circuit, &mut evaluator, Some(aux))?;
    let Evaluator { tracker, rows: [a, b], first_unsatisfied, .. } = evaluator;
    Ok(Synthesized {
        witness: witness.expect("there was a writer"),
        rows: EvaluatedRows { a: a.finish()?, b: b.finish()? },
        dimensions: tracker.finish(counts),
        first_unsatisfied,
    })
}

struct Evaluator {
    tracker: Tracker,
    /// For private variables and for inputs, each one's index in `values`.
    slots: [Vec<u32>; 2],
    /// Zero, one, and then every other value.
    values: Vec<Scalar>,
    rows: [PackedWriter; 2],
    first_unsatisfied: Option<usize>,
}

impl Sink for Evaluator {
    fn assign(&mut self, variable: Variable, value: Scalar) {
        let slot = self.values[..2].iter().position(|&bit| is_same(bit.into(), value.into())).unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        });
        self.slots[usize::from(matches!(variable.0, Index::Input(_)))].push(slot as u32);
    }

    fn enforce(&mut self, row: [&LinearCombination<Scalar>; 3], counts: VariableCounts) -> Result<(), PceError> {
        let mut sums = [Scalar::ZERO; 3];
        self.tracker.visit(row, counts, |matrix, is_input, index, coefficient| {
            match self.slots[usize::from(is_input)][index] as usize {
                0 => {}
                1 => sums[matrix] += Scalar::from(coefficient),
                slot if is_same(coefficient, Limbs::from(Scalar::ONE)) => sums[matrix] += &self.values[slot],
                slot => sums[matrix] += Scalar::from(coefficient) * self.values[slot],
            }
        })?;
        let [a, b, c] = sums;
        if !is_same((a * b).into(), c.into()) {
            self.first_unsatisfied.get_or_insert(self.tracker.rows - 1);
        }
        self.rows[0].push(a);
        self.rows[1].push(b);
        Ok(())
    }
}
