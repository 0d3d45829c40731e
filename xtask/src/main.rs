//! Development tasks. `docs/benchmarks.md` describes them.

mod check_witness;
mod record;

use anyhow::Result;
use clap::Parser;

/// Development tasks for snarkmill
#[derive(Parser)]
enum Task {
    /// Compare a whole partition's direct witness with the generic one, and time both
    CheckWitness(check_witness::CheckWitness),
    /// Fill a cache with compiled circuits
    Record(record::Record),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::CheckWitness(task) => task.run(),
        Task::Record(task) => task.run(),
    }
}
