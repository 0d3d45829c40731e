//! The `snarkmill` command.

fn main() {}
