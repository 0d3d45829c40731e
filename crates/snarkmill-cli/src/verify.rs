//! `snarkmill verify`.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use snarkmill_service::{KeyOptions, LogOptions};

use crate::display::say;
use crate::files::Sector;

/// The largest proof, an aggregate, has 23 kB.
const MAX_PROOF_LEN: usize = 1 << 20;

#[derive(Args)]
pub(crate) struct Verify {
    /// The request that was proved
    request: PathBuf,
    /// The proof's raw bytes
    proof: PathBuf,
    #[command(flatten)]
    sector: Sector,
    #[command(flatten)]
    keys: KeyOptions,
}

impl Verify {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let keys = self.keys.directory()?;
        keys.restart_for_upstream()?;
        let _log = log.start(None)?;
        let mut proof = Vec::new();
        let read = File::open(&self.proof).and_then(|file| file.take(MAX_PROOF_LEN as u64).read_to_end(&mut proof));
        read.with_context(|| format!("cannot read the proof {}", self.proof.display()))?;
        ensure!(proof.len() < MAX_PROOF_LEN, "{} is too large to be a proof", self.proof.display());
        let request = self.sector.read(&self.request)?;
        snarkmill_filecoin::verify(&request, &proof, &keys)?;
        let circuit = request.header()?.circuit;
        Ok(say!("valid: Filecoin's verifier accepts this {circuit} proof of {} bytes", proof.len())?)
    }
}
