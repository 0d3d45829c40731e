#![doc = include_str!("../README.md")]

mod domain;
mod emitter;
mod error;
mod polynomials;
mod setup;
mod trapdoor;

pub use error::SetupError;
pub use setup::Setup;
pub use snarkmill_key::Destination;
pub use trapdoor::Trapdoor;
