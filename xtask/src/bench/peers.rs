//! Starts the programs of `benches/peers`, and reads their results.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::first_gpu;
use crate::tools::{PEERS, Running, build_peers};

#[derive(Args)]
pub(super) struct PeerOptions {
    /// Where the peers' programs are [default: beside this one, as in a bundle; else they are built]
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
}

impl PeerOptions {
    pub(super) fn directory(&self) -> Result<PathBuf> {
        let beside = env::current_exe()?.with_file_name("");
        match &self.peers {
            Some(directory) => Ok(directory.clone()),
            None if PEERS.iter().any(|peer| beside.join(peer).is_file()) => Ok(beside),
            None => build_peers(first_gpu()?.architecture),
        }
    }
}

/// The time and the bytes on a peer's next line.
pub(super) fn next_result(peer: &mut Running) -> Result<(Duration, Vec<u8>)> {
    let line = peer.line()?;
    let (seconds, bytes) = line.split_once(' ').unwrap_or((&line, ""));
    let seconds = seconds.parse().with_context(|| format!("the peer printed {line:?}"))?;
    Ok((Duration::try_from_secs_f64(seconds)?, hex::decode(bytes)?))
}
