//! The criterion benchmarks in `benches/`.

use anyhow::Result;
use clap::Parser;

use crate::tools::{cargo, run};

#[derive(Parser)]
pub(super) struct Stages {
    /// The cargo profile
    #[arg(long, default_value = "bench")]
    profile: String,
    /// For criterion, such as a filter or --quick
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Stages {
    pub(super) fn run(self) -> Result<()> {
        run(cargo().args(["bench", "-p", "snarkmill-benches", "--profile", &self.profile, "--"]).args(self.arguments))
    }
}
