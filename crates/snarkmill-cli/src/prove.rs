//! `snarkmill prove`.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde_json::{Map, json};
use snarkmill_daemon::{Address, Client};
use snarkmill_service::{Answer, EngineOptions, KeyOptions, LogOptions, Service, StageTimes};

use crate::display::{self, say};
use crate::files::{Sector, check_writable, refuse_overwriting, write_proof};

#[derive(Args)]
pub(crate) struct Prove {
    /// A SubmitProofRequest in JSON; for PoRep, also a lotus-bench file or a bare C1 output
    #[arg(required = true, value_name = "REQUEST")]
    requests: Vec<PathBuf>,
    /// The proof's file; for several requests, a directory that gets NAME.proof for each NAME.json
    #[arg(long, short, value_name = "PROOF")]
    out: PathBuf,
    /// Print a line of JSON for each request, instead of the table
    #[arg(long)]
    json: bool,
    /// Have the daemon at host:port or unix:///path prove, with its own keys and engine
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["KeyOptions", "EngineOptions"])]
    remote: Option<Address>,
    /// How many requests are in flight at once
    #[arg(long, short, value_name = "N", default_value = "3")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    sector: Sector,
    #[command(flatten)]
    keys: KeyOptions,
    #[command(flatten)]
    engine: EngineOptions,
}

enum Prover {
    Local(Service),
    Remote(Client),
}

type Starting<F> = LazyLock<Result<Prover>, F>;

impl Prove {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let _log = log.start(self.engine.trace.as_deref())?;
        let start = Instant::now();
        let outputs = self.outputs()?;
        let prover = LazyLock::new(|| match &self.remote {
            Some(address) => Ok(Prover::Remote(Client::connect(address)?)),
            None => Ok(Prover::Local(crate::start(&self.keys, &self.engine)?)),
        });

        let next = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let jobs = indices.take_while(|&index| index < outputs.len());
            jobs.map(|index| (index, self.prove(&prover, &self.requests[index], &outputs[index], start))).collect()
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs.get().min(outputs.len())).map(|_| scope.spawn(work)).collect();
            // The devices open while the first requests are read.
            LazyLock::force(&prover);
            workers.into_iter().flat_map(|worker| -> Vec<_> { worker.join().expect("a worker panicked") }).collect()
        });
        prover.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        results.sort_by_key(|(index, _)| *index);

        let (mut proved, mut errors) = (Vec::new(), Vec::new());
        for (index, result) in results {
            match result {
                Ok(times) => proved.push((outputs[index].display().to_string(), times)),
                Err(error) if outputs.len() == 1 => return Err(error),
                Err(error) => errors.push(format!("{}: {error:#}", self.requests[index].display())),
            }
        }
        if !self.json && !proved.is_empty() {
            say!("{}", display::stage_table(&proved))?;
            say!("{} proved and verified in {:.3} s", proved.len(), start.elapsed().as_secs_f64())?;
        }
        ensure!(errors.is_empty(), "{} of {} requests failed\n{}", errors.len(), outputs.len(), errors.join("\n"));
        Ok(())
    }

    /// A file for each request, known to be writable before minutes are spent on a proof.
    fn outputs(&self) -> Result<Vec<PathBuf>> {
        let mut outputs = vec![self.out.clone()];
        if self.requests.len() > 1 || self.out.is_dir() || self.out.to_string_lossy().ends_with('/') {
            let mut taken = HashSet::new();
            let mut name = |request: &PathBuf| {
                let stem = request.file_stem().unwrap_or_default().to_string_lossy();
                let numbered = (2..).map(|number| format!("{stem}-{number}.proof"));
                let mut names = [format!("{stem}.proof")].into_iter().chain(numbered);
                names.find(|name| taken.insert(name.clone())).expect("names without end")
            };
            outputs = self.requests.iter().map(|request| self.out.join(name(request))).collect();
        }
        refuse_overwriting(&[&self.requests, self.engine.trace.as_slice()].concat(), &outputs)?;
        let absolute = std::path::absolute(&outputs[0])?;
        check_writable(absolute.parent().context("--out names no file")?)?;
        Ok(outputs)
    }

    fn prove<F>(&self, prover: &Starting<F>, path: &Path, out: &Path, start: Instant) -> Result<StageTimes>
    where
        F: FnOnce() -> Result<Prover>,
    {
        let proved = self.sector.read(path).and_then(|request| {
            let header = request.header()?;
            let title = format!("{} ({})", path.display(), header.circuit);
            let Answer { proof, times } = match &**prover {
                Ok(Prover::Local(service)) => {
                    display::tracking(title, |tracker| service.prove_blocking(request, tracker))?
                }
                Ok(Prover::Remote(client)) => display::spinning(title, || client.prove(request))?,
                Err(error) => return Err(anyhow!("{error:#}")),
            };
            write_proof(out, &proof)?;
            Ok((header, proof.len(), times))
        });
        if self.json {
            let mut line = match &proved {
                Ok((header, bytes, times)) => json!({
                    "proof": out.to_string_lossy(),
                    "circuit": header.circuit.to_string(),
                    "partitions": header.partitions,
                    "bytes": bytes,
                    "seconds": Map::from_iter(display::seconds(times).map(|(stage, time)| (stage.into(), time.into()))),
                }),
                Err(error) => json!({ "error": format!("{error:#}") }),
            };
            line["request"] = path.to_string_lossy().into();
            line["ended_at"] = start.elapsed().as_secs_f64().into();
            say!("{line}")?;
        }
        proved.map(|(.., times)| times)
    }
}
