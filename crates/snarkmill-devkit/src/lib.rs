#![doc = include_str!("../README.md")]

mod error;
mod porep;
mod post;
mod sample;
mod snap;
mod tree;

pub use error::DevkitError;
pub use post::wrap_post;
pub use sample::{SampleOptions, sample};
