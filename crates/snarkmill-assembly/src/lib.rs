#![doc = include_str!("../README.md")]

mod blinding;
mod pending;
mod verifier;

pub use blinding::Blinding;
pub use pending::{AssemblyError, PendingProof};
pub use verifier::Verifier;

/// bellperson's proof, on BLS12-381.
pub type Proof = bellperson::groth16::Proof<blstrs::Bls12>;
