use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Run, shared};

const BINARY: &str = env!("CARGO_BIN_EXE_snarkmill");

/// A working directory with `params/` and `cache/`, which commands find through their environment.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    /// With development keys, and compiled circuits, for `circuits`.
    pub(crate) fn new(circuits: &[&str]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for directory in ["params", "cache"] {
            fs::create_dir(sandbox.path(directory)).unwrap();
        }
        for circuit in circuits {
            let keys = shared(circuit, |keys| {
                let mut setup = sandbox.command(&format!("setup {circuit} --device cpu"));
                setup.arg("--params").arg(keys.join("params")).arg("--cache").arg(keys.join("cache")).succeeds();
            });
            for key in files(&keys.join("params")) {
                symlink(&key, sandbox.path("params").join(key.file_name().unwrap())).unwrap();
            }
            for file in files(&keys.join("cache")) {
                fs::copy(&file, sandbox.path("cache").join(file.file_name().unwrap())).unwrap();
            }
        }
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The files directly in one of its directories.
    pub(crate) fn files(&self, directory: &str) -> Vec<PathBuf> {
        files(&self.path(directory))
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// `snarkmill` with these words as its arguments.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.inside(BINARY);
        command.args(words.split_whitespace());
        command
    }

    /// As [`command`](Self::command), run by a shell after `prelude`.
    pub(crate) fn command_after(&self, prelude: &str, words: &str) -> Command {
        let mut command = self.inside("sh");
        command.args(["-c", &format!("{prelude}; exec \"$@\""), "sh", BINARY]).args(words.split_whitespace());
        command
    }

    fn inside(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("RUST_LOG").env_remove("NOTIFY_SOCKET");
        command.env("FIL_PROOFS_PARAMETER_CACHE", self.path("params")).env("SNARKMILL_CACHE", self.path("cache"));
        command.env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    /// Writes `CIRCUIT-SEED.json`, and returns what it holds.
    pub(crate) fn sample(&self, circuit: &str, seed: usize) -> Value {
        self.command(&format!("sample {circuit} --seed {seed} --out {circuit}-{seed}.json")).succeeds();
        self.json(&format!("{circuit}-{seed}.json"))
    }

    /// The command that has upstream's verifier judge `proof`.
    pub(crate) fn verify(&self, request: &Value, proof: &[u8]) -> Command {
        self.write("judged.json", request.to_string());
        self.write("judged.proof", proof);
        self.command("verify judged.json judged.proof --insecure-params")
    }

    /// Keeps `circuit` from loading, and so its jobs from ending, until the hold is released.
    pub(crate) fn hold(&self, circuit: &str) -> Hold {
        let names_circuit = |file: &PathBuf| file.is_file() && fs::read(file).unwrap().ends_with(circuit.as_bytes());
        let path = self.files("cache").into_iter().find(names_circuit).expect("a cache entry");
        let hold = Hold { contents: fs::read(&path).unwrap(), path };
        fs::remove_file(&hold.path).unwrap();
        Command::new("mkfifo").arg(&hold.path).succeeds();
        hold
    }
}

/// A cache entry turned into a named pipe, on which its reader blocks.
pub(crate) struct Hold {
    path: PathBuf,
    contents: Vec<u8>,
}

impl Hold {
    /// Waits for the reader, and gives it the entry.
    pub(crate) fn release(self) {
        let mut pipe = File::options().write(true).open(&self.path).unwrap();
        fs::remove_file(&self.path).unwrap();
        fs::write(&self.path, &self.contents).unwrap();
        pipe.write_all(&self.contents).unwrap();
    }
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.filter(|path| !path.is_dir()).collect()
}
