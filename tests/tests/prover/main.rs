//! The `Prover`, end to end. A test that takes a [`Hardware`](fixtures::Hardware) has a twin for the GPU.

mod boundaries;
mod caching;
mod cancellation;
mod equality;
mod errors;
mod faults;
mod fixtures;
mod library;
mod memory;
mod pipeline;
mod priorities;
mod rig;
mod stress;
