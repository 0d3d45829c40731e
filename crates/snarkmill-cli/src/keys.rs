//! `snarkmill setup` and `snarkmill prepare`.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use snarkmill::key::{Binding, Destination};
use snarkmill_service::{ByteSize, CircuitId, EngineOptions, KeyOptions, LogOptions, Service};

use crate::display::{counting, say, spinning};

#[derive(Args)]
#[command(mut_arg("params", |params| params.required(true).help("The directory to write keys to")))]
pub(crate) struct Setup {
    /// The circuits to make keys for
    #[arg(required = true, value_name = "CIRCUIT", value_parser = crate::circuit())]
    circuits: Vec<CircuitId>,
    /// The same seed gives the same key. Whoever knows it can forge proofs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also write the prepared key to the cache, far sooner than `prepare` does
    #[arg(long)]
    prepared: bool,
    /// Also write a SnarkPack key, which non-interactive PoRep needs
    #[arg(long)]
    aggregation: bool,
    #[command(flatten)]
    keys: KeyOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Setup {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let _log = log.start(self.engine.trace.as_deref())?;
        let directory = self.keys.directory()?.params;
        for (index, &circuit) in self.circuits.iter().enumerate() {
            ensure!(!self.circuits[..index].contains(&circuit), "{circuit} is named twice");
            snarkmill_devkit::check_setup(circuit, &directory)?;
        }
        // Before any file is written, since that file would stop a second try.
        let service = crate::start(&self.keys, &self.engine)?;
        if self.aggregation {
            let path = spinning("SnarkPack key", || snarkmill_devkit::setup_aggregation(&directory, self.seed))?;
            say!("wrote {}", path.display())?;
        }
        for &circuit in &self.circuits {
            setup(&service, circuit, self.seed, self.prepared)?;
        }
        Ok(say!("These keys are insecure. Only --insecure-params admits them, and no chain accepts their proofs.")?)
    }
}

/// Writes a development key into the service's directory of keys.
pub(crate) fn setup(service: &Service, circuit: CircuitId, seed: u64, prepared: bool) -> Result<()> {
    let (prover, directory) = (service.prover(), &service.keys().params);
    let backend = prover.backends().into_iter().next().context("no device is healthy")?;

    let start = Instant::now();
    let compiled =
        spinning(format!("compiling {circuit}"), || prover.compile(&circuit.to_string(), || circuit.blank()))?;
    let dimensions = compiled.dimensions();
    let (rows, inputs, aux) = (dimensions.rows, dimensions.variables.inputs, dimensions.variables.aux);
    let (constraints, terms) = (rows - inputs, compiled.non_zeros());
    let counts = format!("{constraints} constraints, {inputs} inputs, {aux} aux variables, {terms} non-zeros");
    say!("compiled {circuit} in {:.1?}: {counts}", start.elapsed())?;

    let start = Instant::now();
    let key = counting(format!("{circuit} key"), |progress| {
        prover.install(|| snarkmill_devkit::setup(circuit, &compiled, &*backend, directory, seed, progress))
    })?;
    let (path, size) = (directory.join(circuit.params_file_name()), ByteSize(key.bytes().len() as u64));
    say!("wrote {} ({size}) and its .vk in {:.1?}", path.display(), start.elapsed())?;

    if prepared {
        let start = Instant::now();
        let binding = Binding { key: key.digest(), circuit: compiled.digest(), rows, variables: inputs + aux };
        let path = prover.prepared_path(&binding)?;
        let setup = snarkmill_setup::Setup::new(&compiled, seed);
        counting(format!("{circuit} prepared key"), |progress| {
            prover.install(|| setup.prepared_key(&*backend, &key, Destination::File(&path), progress))
        })?;
        say!("wrote {} ({}) in {:.1?}", path.display(), ByteSize(binding.file_len() as u64), start.elapsed())?;
    }
    Ok(())
}

#[derive(Args)]
pub(crate) struct Prepare {
    /// The circuits whose keys to prepare
    #[arg(required = true, value_name = "CIRCUIT", value_parser = crate::circuit())]
    circuits: Vec<CircuitId>,
    #[command(flatten)]
    keys: KeyOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Prepare {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let _log = log.start(self.engine.trace.as_deref())?;
        let service = crate::start(&self.keys, &self.engine)?;
        for circuit in self.circuits {
            let start = Instant::now();
            let check = crate::sample::default_sample(&service, circuit)?;
            let path = counting(format!("preparing {circuit}"), |progress| service.prepare(&check, progress))?;
            say!(
                "{} is ready after {:.1?}, and is used whenever {circuit} is next loaded",
                path.display(),
                start.elapsed()
            )?;
        }
        Ok(())
    }
}
