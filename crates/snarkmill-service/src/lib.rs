#![doc = include_str!("../README.md")]

mod error;
mod job;
mod logging;
mod options;
mod service;
mod status;
mod trace;
mod tracker;

pub use bytesize::ByteSize;
pub use error::ServiceError;
pub use job::{Answer, StageTimes, StatementPartitions, priority_of};
pub use logging::{LogFormat, LogGuard, LogOptions};
pub use options::{EngineOptions, KeyOptions, WitnessMode};
pub use service::Service;
pub use snarkmill::{Stopped, host_memory};
pub use snarkmill_filecoin::{CircuitId, Priority, ProofKind, Request};
pub use status::{DeviceStatus, EngineStatus, KeyStatus, MemoryStatus};
pub use tracker::{Progress, Stage, Tracker};
