#![doc = include_str!("../README.md")]

mod error;
mod guard;
mod porep;
mod post;
mod sample;
mod setup;
mod snap;
mod tree;

pub use error::DevkitError;
pub use post::wrap_post;
pub use sample::{SampleOptions, sample};
pub use setup::{KeyFiles, check_setup, setup, setup_aggregation};
