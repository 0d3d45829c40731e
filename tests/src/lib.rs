//! Circuits and helpers for the tests that span several crates.

pub mod backends;
pub mod circuits;
pub mod conformance;

// Only the example uses these, but a dev-dependency cannot be optional.
#[cfg(feature = "arkworks")]
use {ark_bls12_381 as _, ark_groth16 as _};
