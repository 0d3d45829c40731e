#![doc = include_str!("../README.md")]

mod affine;
mod backend;
mod buckets;
mod decode;
mod digits;
mod field;
mod fixed_base;
mod lanes;
mod msm;
mod ntt;
mod precedence;
mod prefetch;
mod prepare;
mod quotient;
mod sums;
mod vectors;

pub use backend::CpuBackend;
pub use ntt::ntt;
pub use sums::{msm_g1, msm_g2, query_sum_g2};

#[cfg(test)]
mod tests;
