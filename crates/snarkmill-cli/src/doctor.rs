//! `snarkmill doctor`.

use std::fmt::Display;
use std::fs;

use anyhow::{Context, Result, ensure};
use clap::Args;
use snarkmill::key::Key;
use snarkmill::{Devices, host_memory};
use snarkmill_daemon::Config;
use snarkmill_filecoin::KeyDirectory;
use snarkmill_service::{ByteSize, CircuitId, LogOptions, Service};

use crate::display::{say, spinning, stage_table, tracking};
use crate::serve::Settings;

#[derive(Args)]
pub(crate) struct Doctor {
    /// Also prove a sample request for these circuits, on the keys that are here
    #[arg(long, value_name = "CIRCUIT", value_delimiter = ',', value_parser = crate::circuit(), hide_possible_values = true)]
    prove: Vec<CircuitId>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Default)]
struct Report {
    faults: usize,
}

impl Report {
    fn ok(&self, topic: impl Display, finding: impl Display) -> Result<()> {
        Ok(say!("ok    {topic:<12} {finding}")?)
    }

    fn note(&self, topic: impl Display, finding: impl Display) -> Result<()> {
        Ok(say!("note  {topic:<12} {finding}")?)
    }

    fn fault(&mut self, topic: impl Display, finding: impl Display) -> Result<()> {
        self.faults += 1;
        Ok(say!("FAULT {topic:<12} {finding:#}")?)
    }

    fn check(&mut self, topic: impl Display, finding: Result<String>) -> Result<()> {
        match finding {
            Ok(finding) => self.ok(topic, finding),
            Err(error) => self.fault(topic, error),
        }
    }
}

impl Doctor {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        // The file's trace belongs to the daemon, which may be running.
        let trace = self.settings.engine.trace.clone();
        let config = self.settings.resolve(log)?;
        let _log = config.log.start(trace.as_deref())?;
        let (keys, report) = (config.keys.directory()?, &mut Report::default());
        if !config.without_effect.is_empty() {
            report.note("config", format!("no effect here: {}", config.without_effect.join(", ")))?;
        }
        if config.engine.device != Some(Devices::Cpu) {
            check_driver(report)?;
        }
        let service = check_devices(report, &config)?;
        report.check("memory", memory(config.engine.config(&keys).effective_memory()))?;
        report.check("cache", cache(&keys))?;
        check_keys(report, &keys, &config.server.preload)?;
        if let Some(service) = service {
            for circuit in self.prove {
                report.check(circuit, rehearse(&service, circuit))?;
            }
        }
        ensure!(report.faults == 0, "faults to mend: {}", report.faults);
        Ok(())
    }
}

fn check_driver(report: &mut Report) -> Result<()> {
    let gpus = match snarkmill_cuda::detect() {
        Ok(gpus) if gpus.is_empty() => {
            return report.note("driver", "no GPU is visible; the CPU suits small sectors only");
        }
        Ok(gpus) => gpus,
        Err(error) => return report.fault("driver", error),
    };
    for gpu in gpus {
        let (memory, architecture) = (ByteSize(gpu.memory), gpu.architecture);
        report.ok(
            "driver",
            format!("cuda:{} is {} ({memory}, sm_{architecture}, {})", gpu.ordinal, gpu.name, gpu.uuid),
        )?;
    }
    match snarkmill_cuda::compiler_version() {
        Ok((major, minor)) => report.ok("NVRTC", format!("version {major}.{minor}")),
        // Cached kernels need no compiler. If there are none, the devices' check fails.
        Err(error) => report.note("NVRTC", error),
    }
}

fn check_devices(report: &mut Report, config: &Config) -> Result<Option<Service>> {
    let service = match crate::start(&config.keys, &config.engine) {
        Ok(service) => service,
        Err(error) => return report.fault("device", error).map(|()| None),
    };
    for device in service.status().devices {
        report.ok("device", format!("{} ({}) passed its self-test", device.id, device.model))?;
    }
    Ok(Some(service))
}

fn memory(budget: u64) -> Result<String> {
    let (budget, limit) = (ByteSize(budget), ByteSize(host_memory()));
    ensure!(
        budget <= limit,
        "the budget is {budget}, but the RAM or the cgroup allows {limit}: lower --memory, or raise the unit's MemoryMax"
    );
    Ok(format!("a budget of {budget}, of the {limit} that this process may use"))
}

fn cache(keys: &KeyDirectory) -> Result<String> {
    let directory = keys.cache.display();
    crate::files::check_writable(&keys.cache).context("mend its permissions, or name another with --cache")?;
    Ok(format!("{directory} is writable"))
}

fn check_keys(report: &mut Report, keys: &KeyDirectory, preload: &[CircuitId]) -> Result<()> {
    let is_present = |circuit: &CircuitId| fs::symlink_metadata(keys.params.join(circuit.params_file_name())).is_ok();
    let circuits: Vec<_> =
        CircuitId::all().filter(|circuit| is_present(circuit) || preload.contains(circuit)).collect();
    if circuits.is_empty() {
        let directory = keys.params.display();
        let advice = "fetch Filecoin's parameters, or name their directory with --params";
        return report.fault("keys", format!("{directory} has no proving key that this user can see: {advice}"));
    }
    if keys.insecure {
        report.note("keys", "--insecure-params is on, so digests are not checked")?;
    }
    for circuit in circuits {
        report.check(circuit, spinning(format!("checking the {circuit} key"), || key(keys, circuit)))?;
        if let Err(error) = keys.verifying_key(circuit) {
            report.note(circuit, format!("`verify` and non-interactive PoRep will fail: {error}"))?;
        }
    }
    Ok(())
}

fn key(keys: &KeyDirectory, circuit: CircuitId) -> Result<String> {
    let path = keys.proving_key(circuit)?;
    let key = Key::open(path).map_err(|error| anyhow::anyhow!("{error}; fetch it again"))?;
    let state = if keys.insecure { "is well formed" } else { "has Filecoin's published digest" };
    Ok(format!("the key ({}) {state}", ByteSize(key.bytes().len() as u64)))
}

fn rehearse(service: &Service, circuit: CircuitId) -> Result<String> {
    let request = crate::sample::default_sample(service, circuit)?;
    let answer = tracking(format!("proving {circuit}"), |tracker| service.prove_blocking(request, tracker))?;
    Ok(format!("a sample was proved and verified\n{}", stage_table(&[(circuit.to_string(), answer.times)])))
}
