//! Compiles the kernels for cards that are not at hand.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Args;

#[derive(Args)]
pub(crate) struct Kernels {
    /// Compute capabilities, times ten
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "75,86,89,90,120")]
    architectures: Vec<u32>,
    /// Keep them in the directory that `snarkmill --cache` will name [default: compile afresh and discard]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl Kernels {
    pub(crate) fn run(self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        for architecture in self.architectures {
            let start = Instant::now();
            snarkmill_cuda::compile_kernels(architecture, self.cache.as_deref().unwrap_or(scratch.path()))?;
            println!("sm_{architecture}: ready in {:.1?}", start.elapsed());
        }
        Ok(())
    }
}
