//! Samples and development keys, held against upstream's code.

mod samples;
mod setup;
