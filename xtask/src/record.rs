//! Records circuits ahead of need, so that a GPU host does not wait minutes for one core.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use rayon::prelude::*;
use snarkmill::pce::{Cache, CompiledCircuit};
use snarkmill_filecoin::CircuitId;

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
        let cache = Cache::new(self.cache);
        self.circuits.par_iter().try_for_each(|circuit| {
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
}
