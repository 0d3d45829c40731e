//! Runs other programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The checkout that this program was built from.
pub(crate) fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// The cargo that started this program, in the workspace.
pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(workspace());
    command
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// What a successful `command` printed. Its errors go to ours.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{:?} ended with {}", command.get_program(), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// The programs in `benches/peers`.
pub(crate) const PEERS: [&str; 2] = ["peer-sppark", "peer-supraseal"];

/// Builds the peers for one compute capability, and returns their directory.
pub(crate) fn build_peers(architecture: u32) -> Result<PathBuf> {
    let package = workspace().join("benches/peers");
    // sppark's build script would not notice another architecture, so each has its own directory.
    let target = package.join(format!("target/sm_{architecture}"));
    run(cargo()
        .current_dir(&package)
        .args(["build", "--release", "--locked", "--target-dir"])
        .arg(&target)
        .env("NVCC", package.join("nvcc-for-one-card"))
        .env("PEERS_ARCHITECTURE", architecture.to_string()))
    .context("cannot build the peers, which need nvcc on the PATH")?;
    Ok(target.join("release"))
}
