//! What can be wrong with a key, and where that key came from.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use snarkmill_store::StoreError;

use crate::Section;

/// Where a key's bytes are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In this file.
    File(PathBuf),
    /// In memory only.
    Memory,
}

impl Origin {
    /// The file, if there is one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Memory => None,
        }
    }

    /// An error that lays `problem` at this key's door.
    pub fn blame(&self, problem: impl Into<KeyProblem>) -> KeyError {
        KeyError { origin: self.clone(), problem: problem.into() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "key {path:?}"),
            Self::Memory => f.write_str("in-memory key"),
        }
    }
}

/// A key that cannot be used or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct KeyError {
    /// Which key.
    pub origin: Origin,
    /// The cause.
    pub problem: KeyProblem,
}

/// The cause of a [`KeyError`].
#[derive(Clone, Debug, thiserror::Error)]
pub enum KeyProblem {
    /// There is no such file.
    #[error("the file does not exist")]
    Missing,
    /// The system refused to read or write the file.
    #[error("{0}")]
    Io(Arc<io::Error>),
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file ends before its headers say that it does.
    #[error("the file is truncated: it has {len} bytes, but {part} needs at least {needed}")]
    Truncated {
        /// The part that is cut short.
        part: String,
        /// Where that part ends.
        needed: u64,
        /// The file's length.
        len: u64,
    },
    /// A header or the verifying key makes no sense.
    #[error("it is corrupted, or not a Groth16 key for BLS12-381: {0}")]
    Malformed(String),
    /// A point is not on the curve, not in the subgroup, or at infinity.
    #[error("it is corrupted: point {index} of section {section} is not a valid point")]
    BadPoint {
        /// The part of the key.
        section: Section,
        /// The point's position there, in the file's order.
        index: usize,
    },
    /// The key was made for another circuit.
    #[error("it belongs to another circuit: it has {found} {what}, but this circuit needs {expected}")]
    WrongCircuit {
        /// What was counted.
        what: String,
        /// The key's count.
        found: usize,
        /// The circuit's count.
        expected: usize,
    },
    /// What was said of the circuit fits no key at all.
    #[error("no key can fit: {0}")]
    BadDimensions(String),
    /// A prepared key's header or checksum is wrong.
    #[error("{0}")]
    Stored(Arc<StoreError>),
    /// A prepared key was derived from another key, or for another circuit.
    #[error("it was prepared for another {0}")]
    PreparedForAnother(&'static str),
}

impl From<io::Error> for KeyProblem {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<StoreError> for KeyProblem {
    fn from(error: StoreError) -> Self {
        Self::Stored(Arc::new(error))
    }
}
