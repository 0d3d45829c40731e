#![doc = include_str!("../README.md")]

mod compiled;
mod density;
mod evaluated;

pub use compiled::{CompiledCircuit, Order, Shape, Term};
pub use density::{Density, Dimensions};
pub use evaluated::EvaluatedRows;
