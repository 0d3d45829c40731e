//! Requests, checks and witnesses. Whole proofs are in the workspace's own tests.

mod checks;
mod circuits;
mod files;
mod keys;
mod mutations;
mod support;
