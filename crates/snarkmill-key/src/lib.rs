#![doc = include_str!("../README.md")]

mod error;
mod key;
mod layout;
mod mapping;
mod points;
mod prepared;

pub use error::{KeyError, KeyProblem, Origin};
pub use key::Key;
pub use layout::{Lengths, Section, SectionsMut};
pub use mapping::Destination;
pub use points::{KeyPoint, Points, slice_runs};
pub use prepared::{Binding, PreparedKey};
