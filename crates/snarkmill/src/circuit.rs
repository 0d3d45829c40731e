//! How a circuit and its key are described to the prover.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bellperson::Circuit;
use blstrs::Scalar;
use snarkmill_key::Key;
use snarkmill_pce::{CompiledCircuit, PceError};

use crate::{BoxError, Error};

type Recipe<T, E> = Arc<dyn Fn() -> Result<T, E> + Send + Sync>;

/// Where a proving key is: a path to a `.params` file, or a [`Key`] that is open already.
#[derive(Clone)]
pub struct KeySource(Recipe<Arc<Key>, Error>);

impl KeySource {
    /// A file that `locate` finds, and may check, each time that the key is loaded.
    pub fn locate(locate: impl Fn() -> Result<PathBuf, BoxError> + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || Ok(Arc::new(Key::open(locate().map_err(|cause| Error::Locate { cause })?)?))))
    }

    pub(crate) fn open(&self) -> Result<Arc<Key>, Error> {
        self.0()
    }
}

impl From<PathBuf> for KeySource {
    fn from(path: PathBuf) -> Self {
        Self::locate(move || Ok(path.clone()))
    }
}

impl From<&Path> for KeySource {
    fn from(path: &Path) -> Self {
        path.to_path_buf().into()
    }
}

impl From<Arc<Key>> for KeySource {
    fn from(key: Arc<Key>) -> Self {
        Self(Arc::new(move || Ok(key.clone())))
    }
}

impl From<Key> for KeySource {
    fn from(key: Key) -> Self {
        Arc::new(key).into()
    }
}

/// A circuit's id and key. Nothing is read until a job, or a preload, needs it.
///
/// Unless it is given a [shape](Self::shape), its constraints are recorded from its first job.
#[derive(Clone)]
pub struct CircuitSpec {
    pub(crate) id: String,
    pub(crate) key: KeySource,
    pub(crate) shape: Option<Shape>,
    pub(crate) is_frozen: bool,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Blank(Recipe<CompiledCircuit, PceError>),
    Compiled(Arc<CompiledCircuit>),
}

impl CircuitSpec {
    /// A circuit that jobs name by `id`.
    pub fn new(id: impl Into<String>, key: impl Into<KeySource>) -> Self {
        Self { id: id.into(), key: key.into(), shape: None, is_frozen: false }
    }

    /// Takes the constraints from a circuit that need hold no values, as a setup does.
    pub fn shape<C: Circuit<Scalar>>(mut self, blank: impl Fn() -> C + Send + Sync + 'static) -> Self {
        self.shape = Some(Shape::Blank(Arc::new(move || CompiledCircuit::record(blank()))));
        self
    }

    /// Takes the constraints from matrices, such as those of a [`Builder`](snarkmill_pce::Builder).
    pub fn matrices(mut self, compiled: impl Into<Arc<CompiledCircuit>>) -> Self {
        self.shape = Some(Shape::Compiled(compiled.into()));
        self
    }

    /// Promises that the id will never stand for other constraints. The [shape](Self::shape) is
    /// then cached under the id as soon as it is recorded, whatever the key. Any other circuit is
    /// cached under its key's digest, once a proof has shown that the two belong together.
    pub fn frozen(mut self) -> Self {
        self.is_frozen = true;
        self
    }
}

/// The circuit that a job proves.
pub enum CircuitRef {
    /// One that was [registered](crate::Prover::register) under this id, and stays loaded.
    Registered(String),
    /// One that is loaded for this job alone.
    OneOff(CircuitSpec),
}

impl From<&str> for CircuitRef {
    fn from(id: &str) -> Self {
        Self::Registered(id.into())
    }
}

impl From<String> for CircuitRef {
    fn from(id: String) -> Self {
        Self::Registered(id)
    }
}

impl From<CircuitSpec> for CircuitRef {
    fn from(spec: CircuitSpec) -> Self {
        Self::OneOff(spec)
    }
}
