//! What to prove.

use std::sync::Arc;

use bellperson::Circuit;
use blstrs::Scalar;
use parking_lot::Mutex;
use rand_core::RngCore;
use snarkmill_pce::{Dimensions, EvaluatedRows};
use snarkmill_witness::{PackedSize, PackedWriter, Witness};

use crate::source::{Assignment, Source};
use crate::{Blinding, BoxError, CircuitRef, Priority};

/// Instances of one circuit, each of which gets a proof.
///
/// The prover asks for a partition only when there is room for it, so a long job takes no more
/// memory than a short one. It asks for several at once, each inside a rayon pool.
pub trait Partitions: Send + Sync + 'static {
    /// The circuit.
    type Circuit: Circuit<Scalar>;

    /// How many there are.
    fn count(&self) -> usize;

    /// The circuit with one partition's values. It is asked for at most once.
    fn circuit(&self, index: usize) -> Result<Self::Circuit, BoxError>;

    /// Writes one partition's witness into the empty writer `aux`, whose buffers the device reads.
    /// Override it if you know a quicker way than synthesis.
    fn write_witness(&self, index: usize, aux: PackedWriter) -> Result<Witness, BoxError> {
        Ok(Witness::capture(self.circuit(index)?, aux)?)
    }

    /// The most that a witness holds. Without it, the size is learned from the first one.
    fn size_hint(&self) -> Option<PackedSize> {
        None
    }

    /// The inputs, without the constant one, that the proof must verify against. Without them it
    /// is verified against the witness's own.
    fn public_inputs(&self, _index: usize) -> Option<Vec<Scalar>> {
        None
    }
}

/// A partition that another prover has evaluated, so that no matrices are needed.
#[derive(Debug)]
pub struct Evaluated {
    /// The assignment.
    pub witness: Witness,
    /// A·w and B·w. Their product stands for C·w.
    pub rows: EvaluatedRows,
}

/// Partitions of one circuit, to [submit](crate::Prover::submit).
#[must_use]
pub struct Job {
    pub(crate) circuit: CircuitRef,
    pub(crate) source: Source,
    pub(crate) priority: Priority,
    pub(crate) label: String,
    /// One for each partition; `None` draws from the operating system.
    pub(crate) blindings: Option<Vec<Blinding>>,
}

impl Job {
    /// Proves each of `partitions`.
    pub fn new(circuit: impl Into<CircuitRef>, partitions: impl Partitions) -> Self {
        Self::with_source(circuit.into(), Source::Circuits(Box::new(partitions)))
    }

    /// Proves each of `circuits`.
    pub fn from_circuits<C>(circuit: impl Into<CircuitRef>, circuits: impl IntoIterator<Item = C>) -> Self
    where
        C: Circuit<Scalar> + Send + 'static,
    {
        Self::new(circuit, Listed(circuits.into_iter().map(|circuit| Mutex::new(Some(circuit))).collect()))
    }

    /// Proves witnesses that exist already. The circuit needs a shape, matrices or an earlier job.
    /// They upload fastest from the [prover's pool](crate::Prover::pool).
    pub fn from_witnesses(
        circuit: impl Into<CircuitRef>,
        witnesses: impl IntoIterator<Item = impl Into<Arc<Witness>>>,
    ) -> Self {
        let assignments = witnesses.into_iter().map(|witness| Assignment::new(witness, None));
        Self::with_source(circuit.into(), Source::Ready(assignments.collect(), None))
    }

    /// Proves partitions whose rows have been evaluated, for a circuit of these `dimensions`.
    pub fn from_evaluated(
        circuit: impl Into<CircuitRef>,
        dimensions: Dimensions,
        partitions: impl IntoIterator<Item = Evaluated>,
    ) -> Self {
        let assignments = partitions
            .into_iter()
            .map(|Evaluated { witness, rows }| Assignment { is_foreign: true, ..Assignment::new(witness, Some(rows)) });
        Self::with_source(circuit.into(), Source::Ready(assignments.collect(), Some(dimensions)))
    }

    /// Sets the priority, which is [`Priority::Normal`] by default. The key of a critical job
    /// stays loaded from then on, until it is [evicted](crate::Prover::evict) by name.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Names the job in the status.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = label.into();
        self
    }

    /// Draws the blinding now from `rng`, a cryptographic generator, rather than from the system.
    pub fn rng(self, mut rng: impl RngCore) -> Self {
        self.blinding(|_| Blinding::random(&mut rng))
    }

    /// Sets each partition's blinding.
    pub fn blinding(mut self, blinding: impl FnMut(usize) -> Blinding) -> Self {
        self.blindings = Some((0..self.source.count()).map(blinding).collect());
        self
    }

    pub(crate) fn with_source(circuit: CircuitRef, source: Source) -> Self {
        Self { circuit, source, priority: Priority::default(), label: String::new(), blindings: None }
    }
}

struct Listed<C>(Vec<Mutex<Option<C>>>);

impl<C: Circuit<Scalar> + Send + 'static> Partitions for Listed<C> {
    type Circuit = C;

    fn count(&self) -> usize {
        self.0.len()
    }

    fn circuit(&self, index: usize) -> Result<C, BoxError> {
        Ok(self.0[index].lock().take().ok_or("the circuit has been synthesized already")?)
    }
}
