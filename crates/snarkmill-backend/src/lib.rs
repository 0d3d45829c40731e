#![doc = include_str!("../README.md")]

mod backend;
mod circuit_key;
mod error;
mod prepare;

pub use backend::{Backend, DeviceInfo, DeviceKind, Direction, KeyUse, PartialSums, Progress, Residency, Task};
pub use circuit_key::{CircuitKey, KeyId, Query, QuotientForm, key_lengths};
pub use error::BackendError;
pub use prepare::{PrepareError, prepare};
pub use snarkmill_key::Section;
