//! Starts the programs of `benches/peers`, and reads their results.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::first_gpu;
use crate::tools::{PEERS, build_peers};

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
            None if PEERS.iter().all(|peer| beside.join(peer).is_file()) => Ok(beside),
            None => build_peers(first_gpu()?.architecture),
        }
    }
}

/// Hands `take` each line's time and bytes as soon as the peer prints it.
pub(super) fn run(command: &mut Command, mut take: impl FnMut(Duration, Vec<u8>) -> Result<()>) -> Result<()> {
    let program = command.get_program().to_owned();
    let mut child = command.stdout(Stdio::piped()).spawn().with_context(|| format!("cannot start {program:?}"))?;
    let taken = BufReader::new(child.stdout.take().expect("it is piped")).lines().try_for_each(|line| {
        let line = line?;
        let (seconds, bytes) = line.split_once(' ').unwrap_or((&line, ""));
        let seconds = seconds.parse().with_context(|| format!("{program:?} printed {line:?}"))?;
        take(Duration::try_from_secs_f64(seconds)?, hex::decode(bytes)?)
    });
    if taken.is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    taken?;
    ensure!(status.success(), "{program:?} ended with {status}");
    Ok(())
}
