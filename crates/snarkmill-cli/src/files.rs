//! Reading requests and writing results, for every command.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use snarkmill_filecoin::{Request, SectorIdentity};
use snarkmill_store::{IfExists, write_atomically};

#[derive(Args)]
pub(crate) struct Sector {
    /// The miner's actor id, which a C1 output does not state
    #[arg(long, value_name = "ID")]
    miner: Option<u64>,
    /// The sector's number, which a bare C1 output does not state
    #[arg(long, value_name = "N")]
    sector_number: Option<u64>,
}

impl Sector {
    pub(crate) fn read(&self, path: &Path) -> Result<Request> {
        Ok(Request::read(path, &SectorIdentity { miner_id: self.miner, sector_number: self.sector_number })?)
    }
}

pub(crate) fn refuse_overwriting(inputs: &[PathBuf], outputs: &[PathBuf]) -> Result<()> {
    let inputs: HashSet<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let is_key =
        |path: &Path| path.extension().is_some_and(|end| ["params", "vk", "srs"].iter().any(|key| end == *key));
    for output in outputs {
        let Ok(existing) = output.canonicalize() else { continue };
        ensure!(!inputs.contains(&existing), "--out would overwrite the input {}", existing.display());
        // Writing follows links, and either end of one may have the key's name.
        ensure!(!is_key(output) && !is_key(&existing), "--out would overwrite the key {}", existing.display());
        ensure!(existing.is_file(), "{} is not a regular file", existing.display());
    }
    Ok(())
}

pub(crate) fn check_writable(directory: &Path) -> Result<()> {
    let probe = fs::create_dir_all(directory).and_then(|()| tempfile::tempfile_in(directory));
    probe.map(drop).with_context(|| format!("cannot write to {}", directory.display()))
}

pub(crate) fn write_proof(path: &Path, proof: &[u8]) -> Result<()> {
    let written = write_atomically(path, IfExists::Replace, |file| file.write_all(proof));
    written.with_context(|| format!("cannot write the proof to {}", path.display()))
}
