//! Benchmark results: printed as they come, and kept as JSON.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use snarkmill_store::{IfExists, write_atomically};

/// The prover that the others are compared with.
pub(crate) const OURS: &str = "snarkmill";
const VERSION: u32 = 1;

/// One run's results.
#[derive(Deserialize, Serialize)]
pub(crate) struct Results {
    version: u32,
    arguments: Vec<String>,
    pub(crate) cores: usize,
    pub(crate) gpus: Vec<String>,
    pub(crate) measurements: Vec<Measurement>,
    failures: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Measurement {
    /// Provers that did the same work share a name.
    pub(crate) name: String,
    pub(crate) prover: String,
    #[serde(flatten)]
    pub(crate) value: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stages: Stages,
}

/// Each stage's name and seconds, in order.
pub(crate) type Stages = Vec<(String, f64)>;

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Value {
    Seconds(f64),
    Bytes(u64),
    BytesPerSecond(f64),
    Share(f64),
    Count(u64),
}

impl From<Duration> for Value {
    fn from(time: Duration) -> Self {
        Self::Seconds(time.as_secs_f64())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Seconds(seconds) if seconds < 0.1 => format!("{:.3} ms", seconds * 1e3),
            Self::Seconds(seconds) => format!("{seconds:.3} s"),
            Self::Bytes(bytes) => ByteSize(bytes).to_string(),
            Self::BytesPerSecond(rate) => format!("{:.1} GB/s", rate / 1e9),
            Self::Share(share) => format!("{:.1}%", share * 100.0),
            Self::Count(count) => count.to_string(),
        })
    }
}

impl Measurement {
    pub(crate) fn new(name: impl Into<String>, prover: &str, value: impl Into<Value>) -> Self {
        Self { name: name.into(), prover: prover.into(), value: value.into(), stages: Vec::new() }
    }

    /// How many times as long as ours a peer took for the same work.
    pub(crate) fn ratio(&self, all: &[Self]) -> Option<f64> {
        let ours = all.iter().rfind(|other| other.name == self.name && other.prover == OURS)?;
        match (self.value, ours.value) {
            (Value::Seconds(theirs), Value::Seconds(ours)) if self.prover != OURS => Some(theirs / ours),
            _ => None,
        }
    }
}

impl Results {
    /// The runs in a file: one, several in a row, or an array of them.
    pub(crate) fn read(path: &Path) -> Result<Vec<Self>> {
        let read = || {
            let text = fs::read_to_string(path)?;
            let text = text.trim_start_matches('\u{feff}').trim_start();
            let runs: Vec<Self> = if text.starts_with('[') {
                serde_json::from_str(text)?
            } else {
                serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?
            };
            ensure!(runs.iter().all(|run| run.version == VERSION), "their version is not {VERSION}");
            Ok(runs)
        };
        read().with_context(|| format!("cannot read benchmark results from {path:?}"))
    }
}

/// Collects results. The file is complete after each, so a run that is cut short loses nothing.
pub(crate) struct Report {
    results: Results,
    path: PathBuf,
}

impl Report {
    pub(crate) fn create(path: PathBuf, gpus: Vec<String>) -> Result<Self> {
        let (arguments, cores) = (env::args().skip(1).collect(), std::thread::available_parallelism()?.get());
        let results = Results { version: VERSION, arguments, cores, gpus, measurements: vec![], failures: vec![] };
        let report = Self { results, path };
        report.save().map(|()| report)
    }

    pub(crate) fn ours(&mut self, name: impl Into<String>, value: impl Into<Value>) -> Result<()> {
        self.add(name, OURS, value)
    }

    pub(crate) fn add(&mut self, name: impl Into<String>, prover: &str, value: impl Into<Value>) -> Result<()> {
        self.push(Measurement::new(name, prover, value))
    }

    pub(crate) fn with_stages(&mut self, name: String, total: Duration, stages: Stages) -> Result<()> {
        self.push(Measurement { stages, ..Measurement::new(name, OURS, total) })
    }

    fn push(&mut self, new: Measurement) -> Result<()> {
        let ratio = new.ratio(&self.results.measurements).map(|ratio| format!("  {ratio:.2}× {OURS}'s time"));
        println!("{:<60} {:<12} {:>11}{}", new.name, new.prover, new.value, ratio.unwrap_or_default());
        let used = new.stages.iter().filter(|(_, seconds)| *seconds > 0.0);
        let used: Vec<_> = used.map(|(stage, seconds)| format!("{stage} {}", Value::Seconds(*seconds))).collect();
        if !used.is_empty() {
            println!("    {}", used.join(", "));
        }
        self.results.measurements.push(new);
        self.save()
    }

    /// Runs `work`. If it fails, that is noted and the run goes on.
    pub(crate) fn attempt<T>(&mut self, what: &str, work: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|_| Err(anyhow!("it panicked")));
        let note = |error| {
            println!("FAILED {what}: {error:#}");
            self.results.failures.push(format!("{what}: {error:#}"));
            // `finish` saves again, and reports it if that fails.
            let _ = self.save();
        };
        outcome.map_err(note).ok()
    }

    /// Fails if anything has.
    pub(crate) fn finish(self) -> Result<()> {
        self.save()?;
        println!("wrote {}", self.path.display());
        ensure!(self.results.failures.is_empty(), "some benchmarks failed:\n{}", self.results.failures.join("\n"));
        Ok(())
    }

    fn save(&self) -> Result<()> {
        write_text(&self.path, &(serde_json::to_string_pretty(&self.results)? + "\n"))
    }
}

pub(crate) fn write_text(path: &Path, text: &str) -> Result<()> {
    write_atomically::<_, io::Error>(path, IfExists::Replace, |file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {path:?}"))
}

#[test]
fn a_failure_is_kept_and_the_run_goes_on() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("results.json");
    let mut report = Report::create(path.clone(), Vec::new()).unwrap();
    assert_eq!(report.attempt::<()>("first", |_| Err(anyhow!("no key"))), None);
    report.attempt("second", |report| report.ours("proof", Duration::from_secs(2)));
    report.add("proof", "peer", Duration::from_secs(7)).unwrap();

    let saved = Results::read(&path).unwrap().remove(0);
    assert_eq!(saved.failures, ["first: no key"]);
    let ratios: Vec<_> = saved.measurements.iter().map(|one| one.ratio(&saved.measurements)).collect();
    assert_eq!(ratios, [None, Some(3.5)]);
    let one = fs::read_to_string(&path).unwrap();
    for merged in [format!("{one}{one}"), format!("\u{feff} [{one},{one}]")] {
        fs::write(&path, merged).unwrap();
        assert_eq!(Results::read(&path).unwrap().len(), 2);
    }
    assert!(report.finish().unwrap_err().to_string().contains("first: no key"));
}
