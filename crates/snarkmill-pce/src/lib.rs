#![doc = include_str!("../README.md")]

mod builder;
mod cache;
mod codec;
mod compiled;
mod density;
mod error;
mod evaluate;
mod evaluated;
mod interner;
mod parts;
mod plain;
mod record;
mod rows;
mod synthesizer;
mod tracker;
mod transpose;

pub use builder::Builder;
pub use cache::{Cache, CacheError};
pub use compiled::{CompiledCircuit, Order, Shape, Term};
pub use density::{Density, Dimensions};
pub use error::PceError;
pub use evaluated::EvaluatedRows;
pub use plain::{Synthesized, synthesize};
pub use rows::{Matrix, Row};
pub use transpose::{ColumnEntry, Columns};
