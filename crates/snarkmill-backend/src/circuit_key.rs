//! A proving key, joined with what is known of its circuit.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use blstrs::{G1Affine, G2Affine};
use snarkmill_key::{Binding, Key, KeyError, KeyPoint, KeyProblem, Lengths, Points, PreparedKey, Section};
use snarkmill_pce::{CompiledCircuit, Density, Dimensions};

use crate::prepare::cannot_be_prepared;
use crate::{BackendError, Task};

/// Tells one [`CircuitKey`] from every other in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyId(u64);

impl KeyId {
    fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Which scalars go with [`CircuitKey::h`], for a domain of size n.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotientForm {
    /// The n − 1 coefficients of the quotient polynomial, lowest first.
    Coefficients,
    /// For each row i of the circuit, `(D(a)ᵢ·bᵢ + aᵢ·D(b)ᵢ) / n`, where `D(v) = NTT(j · iNTT(v)ⱼ)`.
    /// Rows past the circuit's have a = b = 0, and so need no point.
    Derivative,
}

/// Points that are multiplied by witness values: one for each member of `density`, in order.
#[derive(Clone, Copy)]
pub struct Query<'a, P> {
    /// The variables that have a point.
    pub density: &'a Density,
    /// Their points.
    pub points: Points<'a, P>,
}

/// The lengths that a key for a circuit of these dimensions has.
pub fn key_lengths(dimensions: &Dimensions) -> Lengths {
    let Dimensions { variables, a, b, .. } = dimensions;
    Lengths { inputs: variables.inputs, h: dimensions.domain() - 1, l: variables.aux, a: a.count(), b: b.count() }
}

#[derive(Clone)]
enum Known {
    Matrices(Arc<CompiledCircuit>),
    Dimensions(Dimensions),
}

/// A key whose sections are known to have the lengths that its circuit needs.
pub struct CircuitKey {
    id: KeyId,
    key: Arc<Key>,
    known: Known,
    prepared: Option<Arc<PreparedKey>>,
    l_density: Density,
}

impl CircuitKey {
    /// Joins a key with its circuit, so that a witness is all that a task needs.
    pub fn new(key: Arc<Key>, circuit: Arc<CompiledCircuit>) -> Result<Self, KeyError> {
        Self::join(key, Known::Matrices(circuit), None)
    }

    /// Joins a key with its circuit's counts and densities. Every task must bring its own rows.
    pub fn with_dimensions(key: Arc<Key>, dimensions: Dimensions) -> Result<Self, KeyError> {
        dimensions.validate().map_err(|error| key.origin().blame(KeyProblem::BadDimensions(error.to_string())))?;
        Self::join(key, Known::Dimensions(dimensions), None)
    }

    /// The same key and circuit, under a new identity, with `prepared` in place of H and L.
    pub fn with_prepared(&self, prepared: Arc<PreparedKey>) -> Result<Self, KeyError> {
        let expected = self.binding().ok_or(KeyProblem::PreparedForAnother("circuit"));
        let checked = expected.and_then(|expected| prepared.binding().check(&expected));
        checked.map_err(|problem| prepared.origin().blame(problem))?;
        Self::join(self.key.clone(), self.known.clone(), Some(prepared))
    }

    fn join(key: Arc<Key>, known: Known, prepared: Option<Arc<PreparedKey>>) -> Result<Self, KeyError> {
        let dimensions = known.dimensions();
        let (found, expected) = (key.lengths(), key_lengths(dimensions));
        let sections = [Section::L, Section::H, Section::A, Section::BG2]
            .map(|section| (format!("points in section {section}"), found.of(section), expected.of(section)));
        for (what, found, expected) in [("inputs".into(), found.inputs, expected.inputs)].into_iter().chain(sections) {
            if found != expected {
                return Err(key.origin().blame(KeyProblem::WrongCircuit { what, found, expected }));
            }
        }
        let variables = dimensions.variables;
        let members = if prepared.is_some() { variables.total() } else { variables.aux };
        Ok(Self { id: KeyId::fresh(), key, known, prepared, l_density: Density::leading(members, variables.total()) })
    }

    /// Its identity, for caches.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// The key as the setup made it.
    pub fn key(&self) -> &Arc<Key> {
        &self.key
    }

    /// The prepared key, if one is in use.
    pub fn prepared(&self) -> Option<&Arc<PreparedKey>> {
        self.prepared.as_ref()
    }

    /// What a prepared key for this key and circuit is bound to. There is none without the matrices.
    pub fn binding(&self) -> Option<Binding> {
        let Dimensions { rows, variables, .. } = *self.dimensions();
        Some(Binding { key: self.key.digest(), circuit: self.circuit()?.digest(), rows, variables: variables.total() })
    }

    /// The circuit's counts and densities.
    pub fn dimensions(&self) -> &Dimensions {
        self.known.dimensions()
    }

    /// The circuit's matrices, unless every task brings its own rows.
    pub fn circuit(&self) -> Option<&CompiledCircuit> {
        match &self.known {
            Known::Matrices(circuit) => Some(circuit),
            Known::Dimensions(_) => None,
        }
    }

    /// Which scalars go with [`h`](Self::h).
    pub fn form(&self) -> QuotientForm {
        if self.prepared.is_some() { QuotientForm::Derivative } else { QuotientForm::Coefficients }
    }

    /// The quotient's points.
    pub fn h(&self) -> Points<'_, G1Affine> {
        self.prepared.as_ref().map_or_else(|| self.key.h(), |prepared| prepared.g())
    }

    /// The points of L. A prepared key has them for inputs too.
    pub fn l(&self) -> Query<'_, G1Affine> {
        let points = self.prepared.as_ref().map_or_else(|| self.key.l(), |prepared| prepared.l());
        Query { density: &self.l_density, points }
    }

    /// The points of A.
    pub fn a(&self) -> Query<'_, G1Affine> {
        self.inputs_last(Section::A, &self.dimensions().a)
    }

    /// The points of B in G2.
    pub fn b_g2(&self) -> Query<'_, G2Affine> {
        self.inputs_last(Section::BG2, &self.dimensions().b)
    }

    /// Fails unless a task has this circuit's lengths, and rows if there are no matrices.
    pub fn check_task(&self, task: &Task<'_>) -> Result<(), BackendError> {
        let dimensions = self.dimensions();
        dimensions.check_witness(task.witness).map_err(|error| BackendError::BadInput(error.to_string()))?;
        match task.rows.map(|rows| (rows.a.len(), rows.b.len())) {
            Some((a, b)) if a != dimensions.rows || b != dimensions.rows => Err(BackendError::BadInput(format!(
                "a and b have {a} and {b} rows, but the circuit has {}",
                dimensions.rows
            ))),
            None if self.circuit().is_none() => {
                Err(BackendError::BadInput("a key without a compiled circuit needs evaluated rows".into()))
            }
            _ => Ok(()),
        }
    }

    /// The matrices to prepare this key for. Fails unless the key is plain and `g` and `l` are the
    /// sizes that [`Backend::prepare`](crate::Backend::prepare) fills.
    pub fn check_preparation(&self, g: &[u8], l: &[u8]) -> Result<&CompiledCircuit, BackendError> {
        let Dimensions { rows, variables, .. } = self.dimensions();
        if [g.len(), l.len()] != [*rows, variables.total()].map(|points| points * G1Affine::ENCODED_LEN) {
            return Err(BackendError::BadInput("a prepared key has a point for each row and each variable".into()));
        }
        self.circuit().filter(|_| self.prepared.is_none()).ok_or_else(cannot_be_prepared)
    }

    /// The error for a [`BackendError::BadKeyPoint`]: it names the
    /// file that holds the point, and the point's place in that file.
    pub fn blame(&self, section: Section, index: usize) -> KeyError {
        let in_file = |density: &Density| (index + self.inputs_in(density)) % density.count().max(1);
        let (origin, index) = match (section, &self.prepared) {
            (Section::H | Section::L, Some(prepared)) => (prepared.origin(), index),
            (Section::H | Section::L, None) => (self.key.origin(), index),
            (Section::A, _) => (self.key.origin(), in_file(&self.dimensions().a)),
            (Section::BG1 | Section::BG2, _) => (self.key.origin(), in_file(&self.dimensions().b)),
        };
        origin.blame(KeyProblem::BadPoint { section, index })
    }

    fn inputs_in(&self, density: &Density) -> usize {
        density.count() - density.rank(self.dimensions().variables.aux)
    }

    fn inputs_last<'a, P: KeyPoint>(&'a self, section: Section, density: &'a Density) -> Query<'a, P> {
        Query { density, points: Points::rotated(self.key.section(section), self.inputs_in(density)) }
    }
}

impl Known {
    fn dimensions(&self) -> &Dimensions {
        match self {
            Self::Matrices(circuit) => circuit.dimensions(),
            Self::Dimensions(dimensions) => dimensions,
        }
    }
}

impl fmt::Debug for CircuitKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CircuitKey").field("key", &self.key).field("prepared", &self.prepared).finish_non_exhaustive()
    }
}
