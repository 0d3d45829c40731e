//! Circuits and helpers for the tests that span several crates.

pub mod backends;
pub mod circuits;
pub mod conformance;
