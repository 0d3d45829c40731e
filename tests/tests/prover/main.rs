//! The `Prover`, end to end. A test that takes a [`Hardware`](hardware::Hardware) has a twin for the GPU.

mod boundaries;
mod caching;
mod cancellation;
mod equality;
mod errors;
mod faults;
mod fixtures;
mod hardware;
mod library;
mod memory;
mod pipeline;
mod priorities;
mod released;
mod rig;
mod stress;
