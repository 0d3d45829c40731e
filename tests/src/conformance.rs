//! The one suite that every back end passes. Each function panics at the first difference.
//!
//! Beside its fixed small cases, a function that takes `log_size` runs some of about `2^log_size`.

mod arithmetic;
mod proving;

pub use arithmetic::{generator_multiples, msm_g1, msm_g2, ntt};
pub use proving::{bad_key_points, bad_tasks, damaged, prepare, prove, prove_circuit};
