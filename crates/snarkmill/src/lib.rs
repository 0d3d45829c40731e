#![doc = include_str!("../README.md")]

mod circuit;
mod clock;
mod config;
mod device;
mod drop_in;
mod error;
mod handle;
mod job;
mod loaded;
mod memory;
mod open;
mod pipeline;
mod prepare;
mod prover;
mod registry;
mod selection;
mod self_test;
mod source;
mod stamp;
mod status;

pub use circuit::{CircuitRef, CircuitSpec, KeySource};
pub use clock::Timings;
pub use config::{BG2, Config, ParseSettingError};
pub use drop_in::{ProvingKey, create_random_proof, create_random_proof_batch};
pub use error::{BoxError, Error, Fault};
pub use handle::{JobControl, JobHandle, Proved};
pub use job::{Evaluated, Job, Partitions};
pub use memory::{MemoryStatus, Reservation, host_memory};
pub use prover::Prover;
pub use selection::{CustomDevice, Devices, GpuId};
pub use snarkmill_assembly::{Blinding, Proof};
pub use snarkmill_scheduler::{Chore, Counters, Health, Priority, Progress, Stopped};
pub use status::{DeviceStatus, JobStatus, KeyStatus, Status};
pub use {
    snarkmill_assembly as assembly, snarkmill_backend as backend, snarkmill_key as key, snarkmill_pce as pce,
    snarkmill_pinned as pinned, snarkmill_witness as witness,
};
