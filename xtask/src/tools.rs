//! Runs other programs.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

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

/// A program whose output is read a line at a time. Dropping it kills it, and waits until it has let go of the GPU.
pub(crate) struct Running {
    program: PathBuf,
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let program = PathBuf::from(command.get_program());
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot start {program:?}"))?;
        Ok(Self { program, output: BufReader::new(child.stdout.take().expect("it is piped")), child })
    }

    /// Fails if the program ends without printing one.
    pub(crate) fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        if self.output.read_line(&mut line)? == 0 {
            bail!("{:?} ended early, with {}", self.program, self.child.wait()?);
        }
        Ok(line.trim_end().into())
    }

    /// Sends it an empty line.
    pub(crate) fn prompt(&mut self) -> Result<()> {
        self.check()?;
        Ok(self.child.stdin.as_mut().expect("it is piped").write_all(b"\n")?)
    }

    /// Fails if it has ended.
    pub(crate) fn check(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        bail!("{:?} ended early, with {status}", self.program)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The programs in `benches/peers`.
pub(crate) const PEERS: [&str; 3] = ["peer-bellperson", "peer-sppark", "peer-supraseal"];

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
