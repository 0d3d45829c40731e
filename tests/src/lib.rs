//! Circuits and helpers for the tests that span several crates.
