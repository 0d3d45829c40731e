//! `snarkmill sample`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use snarkmill_devkit::SampleOptions;
use snarkmill_service::{ByteSize, CircuitId, LogOptions, ProofKind, Request, Service};

use crate::display::{say, spinning};

#[derive(Args)]
pub(crate) struct Sample {
    /// What the request asks for
    #[arg(value_parser = crate::circuit())]
    circuit: CircuitId,
    /// The request's file
    #[arg(long, short, value_name = "REQUEST")]
    out: PathBuf,
    /// The same seed gives the same request
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The sectors in a WindowPoSt [default: a full partition]
    #[arg(long, value_name = "N")]
    sectors: Option<usize>,
    /// Make a PoSt request of these files, each one sector's vanilla proof in bincode
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["seed", "sectors"])]
    vanilla: Vec<PathBuf>,
    /// The miner of the vanilla proofs
    #[arg(long, value_name = "ID", default_value_t = 1000, requires = "vanilla")]
    miner: u64,
    /// The randomness of the vanilla proofs, in 64 hex digits [default: zeros]
    #[arg(long, value_name = "HEX", requires = "vanilla")]
    randomness: Option<String>,
}

impl Sample {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let _log = log.start(None)?;
        let Self { circuit, seed, sectors, .. } = self;
        crate::files::refuse_overwriting(&self.vanilla, std::slice::from_ref(&self.out))?;
        ensure!(sectors.is_none() || circuit.kind == ProofKind::WindowPost, "--sectors is for a WindowPoSt");
        let request = if self.vanilla.is_empty() {
            spinning(format!("sampling {circuit}"), || {
                snarkmill_devkit::sample(circuit, &SampleOptions { seed, sectors })
            })?
        } else {
            ensure!(matches!(circuit.kind, ProofKind::WindowPost | ProofKind::WinningPost), "--vanilla is for a PoSt");
            let mut randomness = [0; 32];
            if let Some(digits) = &self.randomness {
                hex::decode_to_slice(digits, &mut randomness).context("--randomness is not 64 hex digits")?;
            }
            snarkmill_devkit::wrap_post(circuit, self.miner, randomness, &self.vanilla)?
        };
        request.write(&self.out)?;
        let payload = ByteSize(request.payload_len() as u64);
        Ok(say!("wrote {}: a {circuit} request with {payload} of vanilla proofs", self.out.display())?)
    }
}

/// A request to rehearse with.
pub(crate) fn default_sample(service: &Service, circuit: CircuitId) -> Result<Request> {
    let sample = || snarkmill_devkit::sample(circuit, &SampleOptions::default());
    Ok(spinning(format!("sampling {circuit}"), || service.prover().install(sample))?)
}
