//! A Filecoin circuit through the whole prover, in one process so that its key is loaded once.

mod profile;
mod requests;
mod supraseal;
mod witnesses;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use snarkmill::pce::{Cache, CompiledCircuit};
use snarkmill::{BG2, Config};
use snarkmill_devkit::{SampleOptions, sample};
use snarkmill_filecoin::{KeyDirectory, Statement};
use snarkmill_service::{CircuitId, EngineOptions, KeyOptions, ProofKind, Request, Service};

use super::peers::PeerOptions;
use super::{Exclusive, cache_without_prepared_keys, compiled, memory, timed};
use crate::report::{Report, Value};

#[derive(Args)]
pub(super) struct Proofs {
    /// Such as porep-32g. Its key must exist: see `snarkmill setup`
    circuit: CircuitId,
    /// What to measure, beside the key's load. The order is fixed
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "circuit,request,steady,witnesses")]
    measure: Vec<Measure>,
    /// Also measure `witnesses` with b_g2 in these places. Each loads the key again
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    placements: Vec<BG2>,
    /// Partitions in a row, for `witnesses` and `supraseal`
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(2..))]
    partitions: u32,
    /// Requests after the first, for `request` and `window`
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeats: u32,
    /// Requests in all, for `steady`
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(1..))]
    requests: u32,
    /// Requests in flight, for `steady`, `winning` and `window`
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    in_flight: u32,
    /// WinningPoSts, for `winning`
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    winning_posts: u32,
    /// Ignore the prepared keys in the cache
    #[arg(long)]
    plain: bool,
    /// For `supraseal`, also prove one partition alone
    #[arg(long)]
    supraseal_alone: bool,
    /// The sample requests' seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    peers: PeerOptions,
    #[command(flatten)]
    keys: KeyOptions,
    #[command(flatten)]
    pub(super) engine: EngineOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Measure {
    /// The compiled circuit's counts and sizes
    Circuit,
    /// From a request's bytes to its verified proof, alone
    Request,
    /// The same with several in flight, and the devices' busy share
    Steady,
    /// From packed witnesses to verified proofs
    Witnesses,
    /// The slowest WinningPoSt while this circuit keeps the prover busy
    Winning,
    /// A WindowPoSt while this circuit keeps the prover busy
    Window,
    /// Each kernel's time for one partition, on the first GPU
    Profile,
    /// supraseal-c2, with the same key and a partition of the same request
    Supraseal,
}

impl Proofs {
    pub(super) fn run(self, report: &mut Report) -> Result<()> {
        let (circuit, mut keys) = (self.circuit, self.keys.directory()?);
        // Not part of a load's time: a key is digested, and a circuit recorded, once on a machine.
        keys.proving_key(circuit)?;
        let (request, matrices) = rayon::join(|| self.sample(circuit.kind), || compiled(circuit, &keys));
        let (request, matrices) = (request?, matrices?);
        if self.wants(Measure::Circuit) {
            report.attempt("circuit", |report| self.describe(&matrices, report));
        }
        // A second copy would count as the prover's memory.
        let matrices = (self.measure == [Measure::Supraseal] && self.placements.is_empty()).then_some(matrices);
        let plain_cache = self.plain.then(|| cache_without_prepared_keys(&keys.cache)).transpose()?;
        if let Some(cache) = &plain_cache {
            keys.cache = cache.path().into();
        }

        let shared = [Measure::Request, Measure::Steady, Measure::Witnesses, Measure::Winning, Measure::Window];
        if shared.iter().any(|&measure| self.wants(measure)) {
            report.attempt("load", |report| self.on_one_prover(&request, &keys, report));
        }
        for &b_g2 in &self.placements {
            let name = format!("{}, b_g2 {b_g2}", self.name());
            report.attempt(&name, |report| {
                let service = Exclusive::new(self.start(Config { b_g2, ..self.engine.config(&keys) }, &keys)?);
                self.load(&name, &service, report)?;
                witnesses::measure(&name, &service, &request, self.partitions, report)
            });
        }
        if self.wants(Measure::Profile) {
            report.attempt("profile", |report| profile::measure(&self, &keys, &request, report));
        }
        // Every prover of ours is closed by now, so the peer has the whole card and host.
        if self.wants(Measure::Supraseal) {
            report.attempt("supraseal-c2", |report| {
                let (key, statement) = (keys.proving_key(circuit)?, Statement::new(&request)?);
                let matrices = matrices.map_or_else(|| compiled(circuit, &keys), Ok)?;
                supraseal::measure(&self, &key, matrices, &statement, report)
            });
        }
        Ok(())
    }

    fn on_one_prover(&self, request: &Request, keys: &KeyDirectory, report: &mut Report) -> Result<()> {
        let (name, service) = (self.name(), &*Exclusive::new(self.start(self.engine.config(keys), keys)?));
        self.load(&name, service, report)?;
        let mut part = |measure: Measure, work: &dyn Fn(&mut Report) -> Result<()>| {
            let name = format!("{name}, {}", measure.to_possible_value().expect("none is hidden").get_name());
            if self.wants(measure) {
                report.attempt(&name, |report| memory::watch(&name, service, report, work));
            }
        };
        part(Measure::Request, &|report| requests::alone(self, service, request, report));
        part(Measure::Steady, &|report| requests::steady(self, service, request, report));
        part(Measure::Witnesses, &|report| witnesses::measure(&name, service, request, self.partitions, report));
        part(Measure::Winning, &|report| requests::winning_under_load(self, service, request, report));
        part(Measure::Window, &|report| requests::window_under_load(self, service, request, report));
        Ok(())
    }

    fn wants(&self, measure: Measure) -> bool {
        self.measure.contains(&measure)
    }

    fn sample(&self, kind: ProofKind) -> Result<Request> {
        Ok(sample(CircuitId { kind, ..self.circuit }, &SampleOptions { seed: self.seed, sectors: None })?)
    }

    /// It tells runs apart that are drawn together.
    fn name(&self) -> String {
        let plain = if self.plain { ", plain key" } else { "" };
        let vram = self.engine.vram.map(|vram| format!(", {vram} of VRAM")).unwrap_or_default();
        format!("{}{plain}{vram}", self.circuit)
    }

    fn start(&self, config: Config, keys: &KeyDirectory) -> Result<Service> {
        Ok(Service::with_config(config, keys.clone(), self.engine.witness.unwrap_or_default())?)
    }

    fn load(&self, name: &str, service: &Service, report: &mut Report) -> Result<()> {
        let before = Counters::read(service)?;
        let (_, time) = timed(|| Ok(service.preload(self.circuit)?))?;
        report.ours(format!("{name}: key load"), time)?;
        let uploaded = Counters::read(service)?.uploaded_bytes - before.uploaded_bytes;
        if uploaded > 0 {
            report.ours(
                format!("{name}: key upload rate"),
                Value::BytesPerSecond(uploaded as f64 / time.as_secs_f64()),
            )?;
        }
        print_keys(service);
        Ok(())
    }

    fn describe(&self, compiled: &CompiledCircuit, report: &mut Report) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        Cache::new(scratch.path()).store(&self.circuit.to_string(), compiled)?;
        let on_disk = scratch.path().read_dir()?.map(|file| Ok(file?.metadata()?.len())).sum::<Result<u64>>()?;
        let (dimensions, count) = (compiled.dimensions(), |count: usize| Value::Count(count as u64));
        let figures = [
            ("inputs", count(dimensions.variables.inputs)),
            ("aux variables", count(dimensions.variables.aux)),
            ("rows", count(dimensions.rows)),
            ("distinct rows", count(compiled.shapes().len() - 1)),
            ("non-zeros", Value::Count(compiled.non_zeros())),
            ("compiled circuit on disk", Value::Bytes(on_disk)),
            ("compiled circuit in memory", Value::Bytes(compiled.memory() as u64)),
        ];
        figures.into_iter().try_for_each(|(what, value)| report.ours(format!("{}: {what}", self.circuit), value))
    }
}

/// Where each key is, which explains the times around it.
fn print_keys(service: &Service) {
    residencies(service).iter().for_each(|residency| println!("    {residency}"));
}

/// For each key and device, as of the last partition that started there.
fn residencies(service: &Service) -> Vec<String> {
    let mut lines = Vec::new();
    for key in service.prover().status().keys {
        let form = if key.is_prepared { "prepared" } else { "plain" };
        for residency in key.residency.into_iter().flatten() {
            let [resident, pinned, from_file] =
                [residency.resident, residency.pinned, residency.from_file].map(Value::Bytes);
            let circuit = &key.circuit;
            lines
                .push(format!("{circuit} {form} key: {resident} resident, {pinned} pinned, {from_file} from the file"));
        }
    }
    lines
}

/// The devices' counters, added up.
#[derive(Default)]
struct Counters {
    devices: u32,
    uploaded_bytes: u64,
    upload_time: Duration,
    busy: Duration,
}

impl Counters {
    fn read(service: &Service) -> Result<Self> {
        service.prover().status().devices.into_iter().try_fold(Self::default(), |sum, device| {
            // Opening a device afresh restarts its counters.
            let info = device.info.filter(|_| device.quarantines == 0);
            let info = info.with_context(|| format!("{} has failed: {:?}", device.name, device.last_fault))?;
            let (uploaded_bytes, busy) = (sum.uploaded_bytes + info.uploaded_bytes, sum.busy + info.busy);
            Ok(Self { devices: sum.devices + 1, uploaded_bytes, upload_time: sum.upload_time + info.upload_time, busy })
        })
    }
}
