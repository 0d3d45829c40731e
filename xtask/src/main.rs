//! Development tasks. `docs/benchmarks.md` describes them.

mod bench;
mod bundle;
mod chart;
mod check_witness;
mod kernels;
mod record;
mod report;
mod tools;

use anyhow::Result;
use clap::Parser;

/// Development tasks for snarkmill
#[derive(Parser)]
enum Task {
    /// Measure each stage, and whole proofs beside other provers
    Bench(Box<bench::Bench>),
    /// Collect the programs and GPU tests for a host that has no cargo
    Bundle(bundle::Bundle),
    /// Draw the comparisons in benchmark results as an SVG
    Chart(chart::Chart),
    /// Compare a whole partition's direct witness with the generic one, and time both
    CheckWitness(check_witness::CheckWitness),
    /// Compile the kernels, which needs NVRTC but no GPU
    Kernels(kernels::Kernels),
    /// Fill a cache with compiled circuits
    Record(record::Record),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(task) => task.run(),
        Task::Bundle(task) => task.run(),
        Task::Chart(task) => task.run(),
        Task::CheckWitness(task) => task.run(),
        Task::Kernels(task) => task.run(),
        Task::Record(task) => task.run(),
    }
}

#[test]
fn the_arguments_are_consistent() {
    <Task as clap::CommandFactory>::command().debug_assert();
}
