#![doc = include_str!("../README.md")]

mod backend;
mod circuit_key;
mod error;

pub use backend::{Backend, DeviceInfo, DeviceKind, Direction, KeyUse, PartialSums, Residency, Task};
pub use circuit_key::{CircuitKey, KeyId, Query, QuotientForm, key_lengths};
pub use error::BackendError;
pub use snarkmill_key::Section;
