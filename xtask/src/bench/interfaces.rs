//! A request to its verified proof through the library, the command line and gRPC.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use serde::Deserialize;
use snarkmill::Devices;
use snarkmill_daemon::{Address, Client};
use snarkmill_devkit::{SampleOptions, sample};
use snarkmill_service::{CircuitId, EngineOptions, KeyOptions, Request, Service, StageTimes, Tracker};

use super::metrics::stages_between;
use super::{Exclusive, between_answers, compiled, stages_of};
use crate::report::{Report, Stages, Value};
use crate::tools::Running;

const LISTENS_WITHIN: Duration = Duration::from_secs(20);

#[derive(Args)]
pub(super) struct Interfaces {
    /// Such as porep-32g. Their keys must exist: see `snarkmill setup`
    #[arg(required = true, value_name = "CIRCUIT")]
    circuits: Vec<CircuitId>,
    /// The interfaces to time. Each loads the key, and proves once cold and then warm
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "library,cli,grpc")]
    through: Vec<Interface>,
    /// Warm proofs, of which the median counts
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeats: u32,
    /// In place of one cold proof, send the library and the daemon one more than N, with N in flight
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    in_flight: Option<u32>,
    /// What proves
    #[arg(long, value_name = "DEVICES", default_value = "auto")]
    device: Devices,
    /// The `snarkmill` program [default: beside this one]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyOptions,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Interface {
    Library,
    Cli,
    Grpc,
}

/// A line of `snarkmill prove --json`.
#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    seconds: BTreeMap<String, f64>,
    error: Option<String>,
}

struct Proved {
    sent: Instant,
    answered: Instant,
    stages: Stages,
}

type Prove<'a> = &'a (dyn Fn(Request) -> Result<Proved> + Sync);

impl Interfaces {
    pub(super) fn run(self, report: &mut Report) -> Result<()> {
        for &circuit in &self.circuits {
            report.attempt(&circuit.to_string(), |report| self.measure(circuit, report));
        }
        Ok(())
    }

    fn measure(&self, circuit: CircuitId, report: &mut Report) -> Result<()> {
        // A key is digested, and a circuit recorded, once on a machine, so neither is part of a cold time.
        let (keys, scratch) = (self.keys.directory()?, tempfile::tempdir()?);
        keys.proving_key(circuit)?;
        let (request, recorded) =
            rayon::join(|| sample(circuit, &SampleOptions::default()), || compiled(circuit, &keys).map(drop));
        let (request, ()) = (request?, recorded?);

        let [mut library, mut grpc] = [None; 2];
        for &interface in &self.through {
            let name = format!("{circuit}: {}", ["library", "command line", "gRPC"][interface as usize]);
            report.attempt(&name, |report| match interface {
                Interface::Library => self.library(&name, &request, report).map(|spacing| library = spacing),
                Interface::Cli => self.command_line(&name, &request, scratch.path(), report),
                Interface::Grpc => self.grpc(&name, &request, scratch.path(), report).map(|spacing| grpc = spacing),
            });
        }
        if let Some((library, grpc)) = library.zip(grpc) {
            let share = Value::Share(library.div_duration_f64(grpc));
            report.ours(format!("{circuit}: gRPC's throughput, of the library's"), share)?;
        }
        Ok(())
    }

    fn library(&self, name: &str, request: &Request, report: &mut Report) -> Result<Option<Duration>> {
        let (start, engine) =
            (Instant::now(), EngineOptions { device: Some(self.device.clone()), ..Default::default() });
        let service = Exclusive::new(Service::new(&self.keys, &engine)?);
        let prove = |request| {
            let sent = Instant::now();
            let times = service.prove_blocking(request, &Tracker::default())?.times;
            Ok(Proved { sent, answered: Instant::now(), stages: stages_of(&times) })
        };
        self.cold_then_warm(name, start, &prove, request, report)
    }

    fn grpc(&self, name: &str, request: &Request, scratch: &Path, report: &mut Report) -> Result<Option<Duration>> {
        let (start, address) = (Instant::now(), Address::Unix(scratch.join("daemon.sock")));
        let mut serve = self.command("serve")?;
        let mut daemon = Running::start(serve.args(["--log-level", "error", "--listen", &address.to_string()]))?;
        let client = loop {
            match Client::connect(&address) {
                Ok(client) => break client,
                Err(error) if start.elapsed() > LISTENS_WITHIN => return Err(error.into()),
                Err(_) => daemon.check()?,
            }
            thread::sleep(Duration::from_millis(5));
        };
        // An answer has only some stages' times, in whole milliseconds. The metrics have them all.
        let prove = |request| {
            let (before, sent) = (client.metrics()?, Instant::now());
            client.prove(request)?;
            let answered = Instant::now();
            Ok(Proved { sent, answered, stages: stages_between(&before, &client.metrics()?)? })
        };
        self.cold_then_warm(name, start, &prove, request, report)
    }

    /// Returns the spacing of the answers, if several were in flight.
    fn cold_then_warm(
        &self,
        name: &str,
        start: Instant,
        prove: Prove<'_>,
        request: &Request,
        report: &mut Report,
    ) -> Result<Option<Duration>> {
        let mut spacing = None;
        if let Some(in_flight) = self.in_flight {
            let ends = ends_of_a_stream(in_flight, start, prove, request)?;
            println!("    answered at {ends:.3?}");
            let mean = between_answers(&ends, in_flight).expect("one more was sent than are in flight");
            report.ours(format!("{name}, {in_flight} in flight, between answers"), mean)?;
            spacing = Some(mean);
        } else {
            let cold = prove(request.clone())?;
            report.with_stages(format!("{name}, cold"), cold.answered - start, cold.stages)?;
        }
        let warm = || prove(request.clone()).map(|warm| (warm.answered - warm.sent, warm.stages));
        self.report_warm(name, warm, report).map(|()| spacing)
    }

    fn command_line(&self, name: &str, request: &Request, scratch: &Path, report: &mut Report) -> Result<()> {
        let file = scratch.join("request.json");
        request.write(&file)?;
        let mut prove = self.command("prove")?;
        prove.args((0..=self.repeats).map(|_| &file)).args(["--json", "--jobs", "1", "--out"]);
        let mut previous = Instant::now();
        let mut process = Running::start(prove.arg(scratch.join("proofs")))?;
        let mut next = || {
            let Line { seconds, error } = serde_json::from_str(&process.line()?)?;
            let total = std::mem::replace(&mut previous, Instant::now()).elapsed();
            ensure!(error.is_none(), "{}", error.unwrap_or_default());
            let stage = |(stage, _): (String, _)| Ok((stage.clone(), *seconds.get(&stage).context("no such stage")?));
            Ok((total, stages_of(&StageTimes::default()).into_iter().map(stage).collect::<Result<_>>()?))
        };
        let (total, stages) = next()?;
        report.with_stages(format!("{name}, cold"), total, stages)?;
        self.report_warm(name, next, report)
    }

    fn report_warm(
        &self,
        name: &str,
        mut prove: impl FnMut() -> Result<(Duration, Stages)>,
        report: &mut Report,
    ) -> Result<()> {
        let mut runs = (0..self.repeats).map(|_| prove()).collect::<Result<Vec<_>>>()?;
        runs.sort_by_key(|(total, _)| *total);
        let median = runs.get(runs.len() / 2).cloned();
        median.map_or(Ok(()), |(total, stages)| report.with_stages(format!("{name}, warm"), total, stages))
    }

    fn command(&self, subcommand: &str) -> Result<Command> {
        let (keys, beside) = (self.keys.directory()?, env::current_exe()?.with_file_name("snarkmill"));
        let mut command = Command::new(self.program.as_ref().unwrap_or(&beside));
        command.args([subcommand, "--device", &self.device.to_string()]);
        command.arg("--params").arg(keys.params).arg("--cache").arg(keys.cache);
        command.args(keys.insecure.then_some("--insecure-params"));
        Ok(command)
    }
}

/// When each answer came, in order. The last request is sent while the prover is busy.
fn ends_of_a_stream(in_flight: u32, start: Instant, prove: Prove<'_>, request: &Request) -> Result<Vec<Duration>> {
    let sent = AtomicU32::new(0);
    let client = || -> Result<Vec<_>> {
        let turns = std::iter::from_fn(|| (sent.fetch_add(1, Relaxed) <= in_flight).then_some(()));
        turns.map(|()| prove(request.clone()).map(|proved| proved.answered - start)).collect()
    };
    let ends: Result<Vec<_>> = thread::scope(|scope| {
        let clients: Vec<_> = (0..in_flight).map(|_| scope.spawn(client)).collect();
        clients.into_iter().map(|client| client.join().map_err(|_| anyhow!("a client panicked"))?).collect()
    });
    let mut ends = ends?.concat();
    ends.sort();
    Ok(ends)
}
