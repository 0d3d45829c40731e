#![doc = include_str!("../README.md")]

pub mod bits;
pub mod insertion;
pub mod merkle;
mod poseidon;
pub mod sha256;

pub use poseidon::Poseidon;
