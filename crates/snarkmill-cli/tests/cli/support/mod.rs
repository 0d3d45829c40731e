//! Temporary directories with keys, daemons in them, and an independent client.

mod daemon;
mod grpc;
mod sandbox;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use daemon::Daemon;
pub(crate) use grpc::{Grpc, proof_of};
pub(crate) use sandbox::Sandbox;

/// Only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(600);

/// Asks until there is an answer.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match ask() {
            Some(answer) => return answer,
            None => assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}"),
        }
        thread::sleep(Duration::from_millis(25));
    }
}

/// A directory that `make` fills once, for all tests and all later runs.
fn shared(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli");
    fs::create_dir_all(&root).unwrap();
    let lock = File::create(root.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    let directory = root.join(name);
    if !directory.join("complete").exists() {
        let _ = fs::remove_dir_all(&directory);
        make(&directory);
        File::create(directory.join("complete")).unwrap();
    }
    directory
}

/// A child that does not outlive its test.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) trait Run {
    /// Standard output, of a run that must succeed.
    fn succeeds(&mut self) -> String;
    /// Both outputs, of a run that must fail without a panic and say `cause`.
    fn fails_with(&mut self, cause: &str) -> String;
}

impl Run for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let Output { status, stdout, stderr } = self.output().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(status.success(), "{self:?}: {stdout}{stderr}");
        stdout
    }

    #[track_caller]
    fn fails_with(&mut self, cause: &str) -> String {
        let Output { status, stdout, stderr } = self.output().unwrap();
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)) && text.contains(cause), "{self:?}: {status}: {text}");
        text
    }
}
