//! The benchmarks. Each result is printed as it is measured, and a failure stops only its own part.

mod circuits;
mod cpu;
mod exclusive;
mod interfaces;
mod memory;
mod metrics;
mod peers;
mod primitives;
mod proofs;
mod stages;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use exclusive::{Exclusive, Released};
use snarkmill::pce::{Cache, CompiledCircuit};
use snarkmill::pinned::Pool;
use snarkmill_cuda::{CudaBackend, CudaDevice, DeviceOptions, Gpu, PinnedKeys};
use snarkmill_filecoin::KeyDirectory;
use snarkmill_service::{CircuitId, LogOptions, StageTimes};
use tempfile::TempDir;

use crate::report::{Report, Stages};

#[derive(Args)]
pub(crate) struct Bench {
    /// Without one: stages, cpu, and primitives if there is a GPU
    #[command(subcommand)]
    suite: Option<Suite>,
    /// Where the results go
    #[arg(long, value_name = "FILE", default_value = "target/bench.json", global = true)]
    json: PathBuf,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(Subcommand)]
enum Suite {
    /// Each stage on the CPU, with criterion. It needs cargo
    Stages(stages::Stages),
    /// Whole proofs of small circuits on the CPU, beside bellperson
    Cpu(cpu::Cpu),
    /// MSM and NTT on data that is already on the GPU, beside sppark
    Primitives(primitives::Primitives),
    /// A Filecoin circuit through the whole prover, beside supraseal-c2
    Proofs(Box<proofs::Proofs>),
    /// SHA-256 and MiMC through a warm prover, beside bellperson with supraseal-c2
    Circuits(circuits::Circuits),
    /// Filecoin requests through the library, the command line and gRPC
    Interfaces(interfaces::Interfaces),
}

impl Bench {
    pub(crate) fn run(self) -> Result<()> {
        let trace = if let Some(Suite::Proofs(proofs)) = &self.suite { proofs.engine.trace.as_deref() } else { None };
        let _log = self.log.start(trace)?;
        let gpus = snarkmill_cuda::detect()?;
        let mut report = Report::create(self.json, gpus.iter().map(|gpu| gpu.name.clone()).collect())?;
        let suites = match self.suite {
            Some(suite) => vec![suite],
            None if gpus.is_empty() => vec![Suite::Stages(defaults()), Suite::Cpu(defaults())],
            None => vec![Suite::Stages(defaults()), Suite::Cpu(defaults()), Suite::Primitives(defaults())],
        };
        for suite in suites {
            match suite {
                Suite::Stages(stages) => report.attempt("stages", |_| stages.run()),
                Suite::Cpu(cpu) => report.attempt("cpu", |report| cpu.run(report)),
                Suite::Primitives(primitives) => report.attempt("primitives", |report| primitives.run(report)),
                Suite::Proofs(proofs) => report.attempt("proofs", |report| proofs.run(report)),
                Suite::Circuits(circuits) => report.attempt("circuits", |report| circuits.run(report)),
                Suite::Interfaces(interfaces) => report.attempt("interfaces", |report| interfaces.run(report)),
            };
        }
        report.finish()
    }
}

fn defaults<T: Parser>() -> T {
    T::parse_from(["bench"])
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// The shortest time that `run` returns in `runs` tries.
fn fastest(runs: u32, mut run: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    (1..runs).try_fold(run()?, |best, _| Ok(best.min(run()?)))
}

/// The mean time between answers that came at `ends`, in order, with `in_flight` requests at once.
///
/// The first requests start together and share their work, so their answers may come bunched. It
/// counts from whichever of those gives the longest time, and is `None` if no other request followed.
fn between_answers(ends: &[Duration], in_flight: u32) -> Option<Duration> {
    let (&last, earlier) = ends.split_last()?;
    let first_wave = earlier.get(..in_flight as usize)?.iter().enumerate();
    first_wave.map(|(index, &end)| (last - end) / (earlier.len() - index) as u32).max()
}

fn stages_of(times: &StageTimes) -> Stages {
    let all = [("queue", times.queue)].into_iter().chain(times.stages());
    all.map(|(stage, time)| (stage.into(), time.as_secs_f64())).collect()
}

/// From the cache, where it is put if it is missing.
fn compiled(circuit: CircuitId, keys: &KeyDirectory) -> Result<CompiledCircuit> {
    Ok(Cache::new(&keys.cache).load_or_record(&circuit.to_string(), || CompiledCircuit::record(circuit.blank()))?)
}

/// A temporary cache, with links to all else that is in `cache`.
fn cache_without_prepared_keys(cache: &Path) -> Result<TempDir> {
    let copy = tempfile::tempdir()?;
    fs::create_dir_all(cache)?;
    for entry in fs::canonicalize(cache)?.read_dir()? {
        let entry = entry?;
        if entry.path().extension().is_none_or(|extension| extension != "prepared") {
            symlink(entry.path(), copy.path().join(entry.file_name()))?;
        }
    }
    Ok(copy)
}

/// The one that the peers use too.
fn first_gpu() -> Result<Gpu> {
    snarkmill_cuda::detect()?.into_iter().next().context("there is no GPU")
}

/// A back end that streams from the file whatever does not fit.
fn backend_on(device: CudaDevice) -> Result<CudaBackend> {
    Ok(CudaBackend::new(device, PinnedKeys::new(Pool::new(0, None)))?)
}

fn open_first_gpu(options: &DeviceOptions) -> Result<CudaDevice> {
    Ok(CudaDevice::open(&first_gpu()?, options)?)
}

#[test]
fn bunched_answers_do_not_shorten_the_time_between_answers() {
    let between = |ends: &[u64]| {
        between_answers(&ends.iter().copied().map(Duration::from_secs).collect::<Vec<_>>(), 3).map(|gap| gap.as_secs())
    };
    assert_eq!(between(&[10, 20, 30, 40, 50, 60]), Some(10));
    assert_eq!(between(&[28, 29, 30, 40, 50, 60]), Some(10));
    assert_eq!(between(&[30, 30, 30, 60, 60, 60]), Some(10));
    assert_eq!(between(&[10, 20, 40, 40]), Some(10));
    assert_eq!(between(&[30, 30, 30]), None);
}
