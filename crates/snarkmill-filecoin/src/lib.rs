#![doc = include_str!("../README.md")]

mod aggregate;
mod c1;
mod circuit;
mod circuit_id;
mod direct;
mod erased;
mod error;
mod keys;
pub mod merkle;
mod outline;
mod porep;
mod post;
mod registry;
mod request;
mod request_file;
mod snap;
mod statement;
mod vanilla;
mod verify;
mod wire;

pub use circuit::FilecoinCircuit;
pub use circuit_id::{CircuitId, ProofKind, SectorSize};
pub use direct::warm_up;
pub use error::{BadSector, Error};
pub use keys::{
    AGGREGATION_KEY_FILE_NAME, KeyDirectory, PARAMS_VARIABLE, UPSTREAM_PARAMS, key_digest, published_digest,
};
pub use registry::{POST_PROOFS, SEAL_PROOFS};
pub use request::{Header, Priority, Request};
pub use request_file::SectorIdentity;
pub use statement::{PARTITION_PROOF_LEN, Statement};
pub use verify::verify;
