#![doc = include_str!("../README.md")]

mod capture;
mod limbs;
mod packed;
mod storage;
mod variables;
mod witness;
mod writer;

pub use capture::Capture;
pub use limbs::Limbs;
pub use packed::{Packed, PackedSize, Value};
pub use variables::VariableCounts;
pub use witness::{Witness, WitnessError};
pub use writer::PackedWriter;
