//! A job's partitions, with the circuit's type erased.

use std::sync::Arc;

use blstrs::Scalar;
use snarkmill_backend::Task;
use snarkmill_pce::{CompiledCircuit, Dimensions, EvaluatedRows, Synthesized};
use snarkmill_witness::{PackedSize, PackedWriter, Witness};

use crate::{BoxError, Error, Partitions};

/// What a device needs of one partition.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub(crate) witness: Arc<Witness>,
    pub(crate) rows: Option<Arc<EvaluatedRows>>,
    /// Another prover evaluated the rows, so they may be wrong.
    pub(crate) is_foreign: bool,
}

impl Assignment {
    pub(crate) fn new(witness: impl Into<Arc<Witness>>, rows: Option<EvaluatedRows>) -> Self {
        Self { witness: witness.into(), rows: rows.map(Arc::new), is_foreign: false }
    }

    /// Refuses what plain synthesis found unsatisfied: without matrices, nothing can tell later.
    pub(crate) fn checked(partition: usize, synthesized: Synthesized) -> Result<(Self, Dimensions), Error> {
        match synthesized {
            Synthesized { first_unsatisfied: Some(constraint), .. } => {
                Err(Error::Unsatisfied { partition, constraint })
            }
            Synthesized { witness, rows, dimensions, .. } => Ok((Self::new(witness, Some(rows)), dimensions)),
        }
    }

    pub(crate) fn task(&self) -> Task<'_> {
        Task { witness: &self.witness, rows: self.rows.as_deref() }
    }
}

pub(crate) enum Source {
    Circuits(Box<dyn Circuits>),
    /// With dimensions if, and only if, the assignments have rows.
    Ready(Vec<Assignment>, Option<Dimensions>),
}

impl Source {
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::Circuits(circuits) => circuits.count(),
            Self::Ready(assignments, _) => assignments.len(),
        }
    }

    pub(crate) fn circuits(&self) -> Option<&dyn Circuits> {
        match self {
            Self::Circuits(circuits) => Some(&**circuits),
            Self::Ready(..) => None,
        }
    }
}

pub(crate) trait Circuits: Send + Sync {
    fn count(&self) -> usize;
    fn size_hint(&self) -> Option<PackedSize>;
    fn public_inputs(&self, index: usize) -> Option<Vec<Scalar>>;
    fn witness(&self, index: usize, aux: PackedWriter) -> Result<Witness, BoxError>;
    fn evaluate(&self, index: usize, writers: [PackedWriter; 3]) -> Result<Synthesized, BoxError>;
    fn record(&self, index: usize) -> Result<(CompiledCircuit, Witness), BoxError>;
}

impl<P: Partitions> Circuits for P {
    fn count(&self) -> usize {
        Partitions::count(self)
    }

    fn size_hint(&self) -> Option<PackedSize> {
        Partitions::size_hint(self)
    }

    fn public_inputs(&self, index: usize) -> Option<Vec<Scalar>> {
        Partitions::public_inputs(self, index)
    }

    fn witness(&self, index: usize, aux: PackedWriter) -> Result<Witness, BoxError> {
        self.write_witness(index, aux)
    }

    fn evaluate(&self, index: usize, [aux, a, b]: [PackedWriter; 3]) -> Result<Synthesized, BoxError> {
        Ok(snarkmill_pce::synthesize(self.circuit(index)?, aux, [a, b])?)
    }

    fn record(&self, index: usize) -> Result<(CompiledCircuit, Witness), BoxError> {
        Ok(CompiledCircuit::record_with_witness(self.circuit(index)?, PackedWriter::new())?)
    }
}
