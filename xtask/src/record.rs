//! Records circuits ahead of need, so that a GPU host does not wait minutes for one core.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use rayon::prelude::*;
use snarkmill_filecoin::CircuitId;
use snarkmill_pce::{Cache, CompiledCircuit};

#[derive(Args)]
pub(crate) struct Record {
    /// Such as porep-32g. Each takes one core
    #[arg(required = true)]
    circuits: Vec<CircuitId>,
    /// The directory that `snarkmill --cache` will name
    #[arg(long, value_name = "DIR")]
    cache: PathBuf,
}

impl Record {
    pub(crate) fn run(self) -> Result<()> {
        record(&self.circuits, &Cache::new(self.cache))
    }
}

/// Records those of `circuits` that `cache` lacks.
pub(crate) fn record(circuits: &[CircuitId], cache: &Cache) -> Result<()> {
    circuits.par_iter().try_for_each(|circuit| {
        let (id, start) = (circuit.to_string(), Instant::now());
        let compiled = cache.load(&id).or_else(|_| -> Result<_> {
            let compiled = CompiledCircuit::record(circuit.blank())?;
            cache.store(&id, &compiled)?;
            Ok(compiled)
        })?;
        let dimensions = compiled.dimensions();
        println!(
            "{circuit}: {} inputs, {} aux, {} rows ({} distinct), {} non-zeros, {} loaded, in {:.1?}",
            dimensions.variables.inputs,
            dimensions.variables.aux,
            dimensions.rows,
            compiled.shapes().len() - 1,
            compiled.non_zeros(),
            ByteSize(compiled.memory() as u64),
            start.elapsed(),
        );
        Ok(())
    })
}
