//! `snarkmill demo`.

use std::env;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use snarkmill_service::{CircuitId, EngineOptions, KeyOptions, LogOptions};

use crate::display::{say, stage_table, tracking};
use crate::files::write_proof;
use crate::keys::setup;
use crate::sample::default_sample;

#[derive(Args)]
pub(crate) struct Demo {
    /// What to prove
    #[arg(default_value = "winning-2k", value_parser = crate::circuit())]
    circuit: CircuitId,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Demo {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let _log = log.start(self.engine.trace.as_deref())?;
        let (start, circuit) = (Instant::now(), self.circuit);
        let directory =
            tempfile::Builder::new().prefix("snarkmill-demo-").tempdir().context("no temporary directory")?;
        let [params, request_file, proof_file] =
            ["params", "request.json", "proof"].map(|name| directory.path().join(name));
        // The usual cache, so that a GPU's kernels are compiled once and not for every demo.
        let keys = KeyOptions { params: Some(params.clone()), cache: None, insecure_params: true };
        let service = crate::start(&keys, &self.engine)?;
        let devices: Vec<_> = service.status().devices.into_iter().map(|device| device.model).collect();

        say!("1. A development key for Filecoin's {} circuit, on: {}", circuit.kind, devices.join(", "))?;
        setup(&service, circuit, 0, false)?;

        say!("\n2. A sample request, proved with the key cold and then warm")?;
        let request = default_sample(&service, circuit)?;
        request.write(&request_file)?;
        let mut runs = Vec::new();
        for run in ["cold", "warm"] {
            let answer = tracking(circuit.to_string(), |tracker| service.prove_blocking(request.clone(), tracker))?;
            write_proof(&proof_file, &answer.proof)?;
            runs.push((run.to_owned(), answer.times));
        }
        say!("{}", stage_table(&runs))?;

        say!("\n3. Filecoin's own verifier")?;
        // In a process of its own, because upstream takes its key directory from the environment.
        let mut verify = Command::new(env::current_exe()?);
        verify.arg("verify").args([&request_file, &proof_file]).arg("--insecure-params");
        verify.arg("--params").arg(params);
        ensure!(verify.status().context("cannot run `snarkmill verify`")?.success(), "the proof was not accepted");
        Ok(say!("\nDone in {:.1?}. The key, the request and the proof were temporary, and are gone.", start.elapsed())?)
    }
}
