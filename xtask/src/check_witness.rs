//! The direct writers against the generic capture, on whole partitions.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::Args;
use cpu_time::ProcessTime;
use snarkmill::pinned::Pool;
use snarkmill::witness::{PackedWriter, Witness};
use snarkmill_devkit::{SampleOptions, sample};
use snarkmill_filecoin::{CircuitId, Statement};

#[derive(Args)]
pub(crate) struct CheckWitness {
    /// Such as porep-32g
    #[arg(required = true)]
    circuits: Vec<CircuitId>,
    /// The sample request's seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The sectors in a WindowPoSt [default: a full partition]
    #[arg(long, value_name = "N")]
    sectors: Option<usize>,
    /// Only time the direct writers
    #[arg(long)]
    no_generic: bool,
}

impl CheckWitness {
    pub(crate) fn run(self) -> Result<()> {
        let mut failures = 0;
        for &circuit in &self.circuits {
            if let Err(error) = self.check(circuit) {
                println!("{circuit}: FAILED: {error:#}");
                failures += 1;
            }
        }
        ensure!(failures == 0, "{failures} of {} checks failed", self.circuits.len());
        Ok(())
    }

    fn check(&self, circuit: CircuitId) -> Result<()> {
        let request = sample(circuit, &SampleOptions { seed: self.seed, sectors: self.sectors })?;
        let statement = timed(circuit, "request checks, all partitions", || Ok(Statement::deferring_paths(&request)?))?;
        // The last partition, since a Snap's index is zero in the first.
        let (partition, size) = (statement.partitions() - 1, statement.witness_size());
        let pool = Pool::unpinned();
        let write = || Ok(statement.write_witness(partition, PackedWriter::in_pool(&pool, size)?)?);
        timed(circuit, "direct, into new memory", write)?;
        let direct = timed(circuit, "direct", write)?;
        if self.no_generic {
            return Ok(());
        }

        let (upstream, writer) = (statement.circuit(partition)?, PackedWriter::in_pool(&pool, size)?);
        let generic = timed(circuit, "generic", || Ok(Witness::capture(upstream, writer)?))?;
        if let Some(position) = direct.first_difference(&generic) {
            bail!("the witnesses of partition {partition} first differ at value {position}");
        }
        let size = direct.values().size();
        println!("{circuit}: all {} values are equal ({} stored in full)", size.len, size.wide);
        Ok(())
    }
}

fn timed<T>(circuit: CircuitId, what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (wall, cpu) = (Instant::now(), ProcessTime::try_now()?);
    let output = work()?;
    let (wall, cpu) = (wall.elapsed().as_secs_f64(), cpu.try_elapsed()?.as_secs_f64());
    println!("{circuit}: {what}: {cpu:.3} core-seconds in {wall:.3} s on {} threads", rayon::current_num_threads());
    Ok(output)
}
