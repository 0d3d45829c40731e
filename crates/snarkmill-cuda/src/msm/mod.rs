//! Multi-scalar multiplication.
//!
//! Points are taken in chunks, as large as the workspace allows. For each chunk the scalars become
//! a list of ones and signed digits; the digits are sorted into buckets a few windows at a time;
//! and the buckets are added to one sum per bit, which the host weighs at the end.

mod chunks;
mod plan;
mod scalars;
mod sort;
mod sums;

pub(crate) use chunks::{Msm, Pending, Source, Streamed};
pub(crate) use plan::Adder;
pub(crate) use scalars::{Census, Scalars, Vector};
