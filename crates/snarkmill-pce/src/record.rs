//! Compiles a circuit as it is synthesized, so that its full matrices never exist.

use bellpepper_core::{Circuit, LinearCombination};
use blstrs::Scalar;
use snarkmill_witness::{PackedWriter, VariableCounts, Witness};

use crate::error::within_limit;
use crate::interner::{Coefficients, Shapes};
use crate::parts::Parts;
use crate::synthesizer::{self, Sink};
use crate::tracker::Tracker;
use crate::{CompiledCircuit, Order, PceError, Term};

impl CompiledCircuit {
    /// Records a circuit's constraints. It asks for no values, so a blank circuit will do.
    pub fn record(circuit: impl Circuit<Scalar>) -> Result<Self, PceError> {
        Ok(record(circuit, None)?.0)
    }

    /// Records a circuit's constraints, and captures its witness into the empty writer `aux`.
    pub fn record_with_witness(circuit: impl Circuit<Scalar>, aux: PackedWriter) -> Result<(Self, Witness), PceError> {
        let (compiled, witness) = record(circuit, Some(aux))?;
        Ok((compiled, witness.expect("there was a writer")))
    }
}

fn record(
    circuit: impl Circuit<Scalar>,
    aux: Option<PackedWriter>,
) -> Result<(CompiledCircuit, Option<Witness>), PceError> {
    let _span = tracing::info_span!("record_circuit").entered();
    let mut recorder = Recorder::default();
    let (counts, witness) = synthesizer::run(circuit, &mut recorder, aux)?;
    Ok((recorder.finish(counts)?, witness))
}

pub(crate) struct Recorder {
    tracker: Tracker,
    coefficients: Coefficients,
    shapes: Shapes,
    order: Order,
    /// The private variables that existed at the previous row.
    allocated: usize,
}

impl Default for Recorder {
    fn default() -> Self {
        let (tracker, coefficients, shapes) = Default::default();
        Self { tracker, coefficients, shapes, order: Order::Narrow(Vec::new()), allocated: 0 }
    }
}

impl Recorder {
    pub(crate) fn finish(self, counts: VariableCounts) -> Result<CompiledCircuit, PceError> {
        let (Shapes { mut terms, mut shapes, .. }, mut order) = (self.shapes, self.order);
        terms.shrink_to_fit();
        shapes.shrink_to_fit();
        match &mut order {
            Order::Narrow(ids) => ids.shrink_to_fit(),
            Order::Wide(ids) => ids.shrink_to_fit(),
        }
        let dimensions = self.tracker.finish(counts);
        Parts { dimensions, coefficients: self.coefficients.values, terms, shapes, order }.validate()
    }
}

impl Sink for Recorder {
    fn enforce(&mut self, row: [&LinearCombination<Scalar>; 3], counts: VariableCounts) -> Result<(), PceError> {
        let mut lens = [0; 3];
        self.tracker.visit(row, counts, |matrix, is_input, index, coefficient| {
            let column = if is_input { Term::INPUT + index as u32 } else { (counts.aux - index) as u32 };
            self.shapes.terms.push(Term { coefficient: self.coefficients.intern(coefficient), column });
            lens[matrix] += 1;
        })?;
        within_limit(self.shapes.terms.len(), "terms in distinct rows")?;
        let id = self.shapes.intern([lens[0], lens[1]], (counts.aux - self.allocated) as u32);
        self.allocated = counts.aux;
        match (&mut self.order, u16::try_from(id)) {
            (Order::Narrow(ids), Ok(id)) => ids.push(id),
            (Order::Narrow(ids), Err(_)) => {
                self.order = Order::Wide(ids.iter().map(|&earlier| earlier.into()).chain([id]).collect());
            }
            (Order::Wide(ids), _) => ids.push(id),
        }
        Ok(())
    }
}
