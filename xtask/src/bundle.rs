//! Collects what a GPU host needs to test and measure without cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use clap::Args;
use serde::Deserialize;
use snarkmill_filecoin::CircuitId;

use crate::tools::{PEERS, build_peers, cargo, output, run};

#[derive(Args)]
pub(crate) struct Bundle {
    /// The directory to fill. What is in its cache already is kept
    #[arg(long, value_name = "DIR", default_value = "target/bundle")]
    out: PathBuf,
    /// The cargo profile
    #[arg(long, default_value = "release")]
    profile: String,
    /// The host's compute capability, times ten
    #[arg(long, value_name = "N", default_value_t = 90)]
    architecture: u32,
    /// Circuits to record, so that the host need not
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    circuits: Vec<CircuitId>,
    /// The programs in tests/tests to include, as names or patterns
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "gpu*,prover,filecoin")]
    tests: Vec<String>,
    /// Leave out the tests
    #[arg(long, conflicts_with = "tests")]
    no_tests: bool,
    /// Leave out supraseal-c2 and sppark, which need nvcc to build
    #[arg(long)]
    no_peers: bool,
    /// Leave the host to compile the kernels, which needs NVRTC
    #[arg(long)]
    no_kernels: bool,
    /// Also pack the directory's contents into this .tar.xz or .tar.zst file
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
}

/// The part of a line of cargo's JSON that names a program.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Bundle {
    pub(crate) fn run(self) -> Result<()> {
        let compressor = self.archive.as_deref().map(compressor).transpose()?;
        let (tests, cache) = (self.out.join("tests"), self.out.join("cache"));
        fs::create_dir_all(&tests).with_context(|| format!("cannot create {tests:?}"))?;

        for Artifact { executable, target } in self.build()? {
            let directory = if target.kind == ["test"] { &tests } else { &self.out };
            copy_stripped(&executable, &directory.join(target.name))?;
        }
        if !self.no_peers {
            let built = build_peers(self.architecture)?;
            PEERS.iter().try_for_each(|peer| copy_stripped(&built.join(peer), &self.out.join(peer)))?;
        }

        // The bundled program fills the cache, since this one may hold older kernels.
        let bundled = |task: &str| {
            let mut command = Command::new(self.out.join("xtask"));
            command.args([task, "--cache"]).arg(&cache);
            command
        };
        if !self.no_kernels {
            run(bundled("kernels").args(["--architectures", &self.architecture.to_string()]))?;
        }
        if !self.circuits.is_empty() {
            run(bundled("record").args(self.circuits.iter().map(CircuitId::to_string)))?;
        }
        println!("filled {}", self.out.display());

        if let Some((archive, compressor)) = self.archive.zip(compressor) {
            run(Command::new("tar").args(["-I", compressor, "-cf"]).arg(&archive).arg("-C").arg(&self.out).arg("."))?;
            println!("wrote {} ({})", archive.display(), ByteSize(fs::metadata(&archive)?.len()));
        }
        Ok(())
    }

    fn build(&self) -> Result<Vec<Artifact>> {
        let mut build = cargo();
        build.args(["build", "--message-format=json-render-diagnostics", "--profile", &self.profile]);
        build.args(["-p", "snarkmill-cli", "--bin", "snarkmill", "-p", "xtask", "--bin", "xtask"]);
        if !self.no_tests {
            build.args(["-p", "snarkmill-tests"]).args(self.tests.iter().flat_map(|test| ["--test", test]));
        }
        Ok(output(&mut build)?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }
}

fn copy_stripped(program: &Path, copy: &Path) -> Result<()> {
    run(Command::new("strip").arg("-o").arg(copy).arg(program))
}

/// The programs share most of their code, which only a window that spans them can use.
fn compressor(archive: &Path) -> Result<&'static str> {
    match archive.extension().and_then(|extension| extension.to_str()) {
        Some("xz") => Ok("xz --x86 --lzma2=preset=3,dict=128MiB"),
        Some("zst") => Ok("zstd -12 --long=27"),
        _ => bail!("{archive:?} ends in neither .xz nor .zst"),
    }
}
