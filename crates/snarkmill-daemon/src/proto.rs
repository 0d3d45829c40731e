//! The code generated from `proto/`.

#![allow(missing_docs, unreachable_pub, clippy::all)]

tonic::include_proto!("cuzk.v1");
tonic::include_proto!("snarkmill.v1");

/// Both files' descriptors, for reflection.
pub(crate) const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
