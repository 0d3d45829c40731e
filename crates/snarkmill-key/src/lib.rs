#![doc = include_str!("../README.md")]

mod points;

pub use points::{KeyPoint, Points};
