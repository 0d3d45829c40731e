//! Ordinary circuits through a warm `Prover`, beside bellperson with supraseal-c2.

mod workload;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use blstrs::Scalar;
use clap::Args;
use rayon::prelude::*;
use snarkmill::assembly::Verifier;
use snarkmill::key::Key;
use snarkmill::pce::CompiledCircuit;
use snarkmill::witness::{PackedWriter, Witness};
use snarkmill::{CircuitSpec, Config, Devices, Job, Priority, Proof, Prover};
use snarkmill_service::KeyOptions;
use snarkmill_setup::{Destination, Setup};
use workload::Workload;

use super::peers::{PeerOptions, next_result};
use super::{Released, cache_without_prepared_keys, fastest, timed};
use crate::report::Report;
use crate::tools::Running;

const PEER: &str = "supraseal-c2";

#[derive(Args)]
pub(super) struct Circuits {
    /// sha256:N (bits, from 15) or mimc:N (dense) has 2^N rows, and with a + after it one more
    #[arg(value_name = "CIRCUIT", default_values = [
        "mimc:12", "mimc:16+", "mimc:20", "mimc:20+", "mimc:23+",
        "sha256:15", "sha256:16+", "sha256:20", "sha256:20+", "sha256:24",
    ])]
    workloads: Vec<Workload>,
    /// The fastest of this many proofs counts [default: five, down to one above 2^20 rows]
    #[arg(long, value_name = "N")]
    runs: Option<u32>,
    /// Give our prover prepared keys
    #[arg(long)]
    prepared: bool,
    /// What our prover runs on
    #[arg(long, value_name = "DEVICES", default_value = "cuda:0")]
    device: Devices,
    /// Where compiled kernels are [default: SNARKMILL_CACHE, else ~/.cache/snarkmill]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Leave out bellperson with supraseal-c2
    #[arg(long)]
    no_peers: bool,
    #[command(flatten)]
    peers: PeerOptions,
}

/// A circuit that our prover knows, with its key in a file.
struct Case {
    workload: Workload,
    key: PathBuf,
    verifier: Verifier,
    inputs: Vec<Scalar>,
}

impl Circuits {
    pub(super) fn run(self, report: &mut Report) -> Result<()> {
        let cache = KeyOptions { cache: self.cache.clone(), ..KeyOptions::default() }.directory()?.cache;
        let scratch = cache_without_prepared_keys(&cache)?;
        let cache_dir = Some(scratch.path().into());
        let prover = Prover::new(Config { devices: self.device.clone(), cache_dir, ..Config::default() })?;
        let released = Released::of(&prover);

        // Whatever is not timed happens now, for all circuits at once.
        let (cases, time) = timed(|| Ok(self.set_up_all(&prover, scratch.path(), report)))?;
        println!("    recorded the circuits, made their keys and warmed up the peers in {time:.1?}");
        let mut peers = Vec::new();
        for (case, witness, peer) in cases {
            let id = case.workload.to_string();
            report.attempt(&id, |report| self.time_ours(&case, witness, &prover, report));
            prover.evict(&id);
            peers.extend(peer.map(|peer| (case, peer)));
        }
        drop((prover, released));

        for (case, peer) in &mut peers {
            report.attempt(&format!("{PEER}'s {}", case.workload), |report| {
                self.time_peer(case, peer.as_mut().map_err(|error| anyhow!("{error:#}"))?, report)
            });
        }
        // They end only now, since unpinning a key would disturb the next one's time.
        peers.into_par_iter().for_each(drop);
        Ok(())
    }

    fn set_up_all(
        &self,
        prover: &Prover,
        directory: &Path,
        report: &mut Report,
    ) -> Vec<(Case, Witness, Option<Result<Running>>)> {
        let for_peers = |_: &mut Report| {
            let (warm_up, _) = self.set_up(Workload::WARM_UP, prover, directory.join("warm-up.params"))?;
            Ok((self.peers.directory()?.join("peer-bellperson"), warm_up.key))
        };
        let for_peers = if self.no_peers { None } else { report.attempt(PEER, for_peers) };
        let set_up = |index: usize, workload: Workload| -> Result<_> {
            let (case, witness) = self.set_up(workload, prover, directory.join(format!("{index}.params")))?;
            let peer = for_peers.as_ref().map(|(program, warm_up)| {
                let mut peer =
                    Running::start(Command::new(program).arg(workload.to_string()).arg(&case.key).arg(warm_up))?;
                next_result(&mut peer).map(|_| peer)
            });
            Ok((case, witness, peer))
        };
        thread::scope(|scope| {
            let start = |(index, &workload)| (workload, scope.spawn(move || set_up(index, workload)));
            let threads: Vec<_> = self.workloads.iter().enumerate().map(start).collect();
            let joined = threads.into_iter().filter_map(|(workload, thread)| {
                report.attempt(&workload.to_string(), |_| thread.join().map_err(|_| anyhow!("it panicked"))?)
            });
            joined.collect()
        })
    }

    /// Synthesizes once, for the matrices and the witness alike.
    fn set_up(&self, workload: Workload, prover: &Prover, path: PathBuf) -> Result<(Case, Witness)> {
        let (compiled, witness) = CompiledCircuit::record_with_witness(workload, PackedWriter::new())?;
        let rows = compiled.dimensions().rows;
        ensure!(rows == workload.rows(), "it has {rows} rows, not {}", workload.rows());

        let (backend, setup) = (prover.backends().pop().context("no device is open")?, Setup::new(&compiled, 0));
        let key: Key = setup.key(&*backend, Destination::File(&path), &|_, _| ())?;
        if self.prepared {
            let file = path.with_extension("unnamed");
            let binding = setup.prepared_key(&*backend, &key, Destination::File(&file), &|_, _| ())?.binding();
            std::fs::rename(file, prover.prepared_path(&binding)?)?;
        }
        let (verifier, inputs) = (Verifier::new(key.verifying_key()), witness.public_inputs());
        prover.register(CircuitSpec::new(workload.to_string(), key).matrices(compiled));

        // Where the prover's own synthesis would have left it.
        let mut aux = PackedWriter::in_pool(prover.pool(), witness.values().size())?;
        witness.values().iter().take(witness.counts().aux).for_each(|value| aux.push(value));
        let witness = Witness::new(aux, &inputs)?;
        Ok((Case { workload, key: path, verifier, inputs }, witness))
    }

    fn time_ours(&self, case: &Case, witness: Witness, prover: &Prover, report: &mut Report) -> Result<()> {
        let (id, witness, runs) = (case.workload.to_string(), Arc::new(witness), self.runs(case));
        let prove = |job: Job| {
            let (proved, time) = timed(|| Ok(prover.submit(job).wait()?))?;
            case.verify(&proved.proofs[0]).map(|()| time)
        };
        let from_witness = || prove(Job::from_witnesses(id.as_str(), [witness.clone()]));
        prover.preload(&id, Priority::Normal)?;
        from_witness()?;
        let is_as_asked = prover.status().keys.iter().all(|key| key.is_prepared == self.prepared);
        ensure!(is_as_asked, "the key is not in the form that was asked for");
        let [without, with] = self.names(case);
        report.ours(without, fastest(runs, from_witness)?)?;
        drop(witness);
        report.ours(with, fastest(runs, || prove(Job::from_circuits(id.as_str(), [case.workload])))?)
    }

    /// One proof gives both times.
    fn time_peer(&self, case: &Case, peer: &mut Running, report: &mut Report) -> Result<()> {
        let mut best = [Duration::MAX; 2];
        for _ in 0..self.runs(case) {
            peer.prompt()?;
            for best in &mut best {
                let (time, proof) = next_result(peer)?;
                case.verify(&Proof::read(&proof[..])?)?;
                *best = time.min(*best);
            }
        }
        self.names(case).into_iter().zip(best).try_for_each(|(name, time)| report.add(name, PEER, time))
    }

    fn runs(&self, case: &Case) -> u32 {
        self.runs.unwrap_or(((5 << 19) / case.workload.rows()).min(5) as u32).max(1)
    }

    fn names(&self, case: &Case) -> [String; 2] {
        let (id, rows) = (case.workload.to_string(), case.workload.rows());
        let kind = if id.starts_with("mimc") { "MiMC" } else { "SHA-256" };
        let over = if rows.is_power_of_two() { "" } else { " + 1" };
        let key = if self.prepared { ", prepared key" } else { "" };
        ["without", "with"]
            .map(|synthesis| format!("{kind}, 2^{}{over} rows{key}: {synthesis} synthesis", rows.ilog2()))
    }
}

impl Case {
    fn verify(&self, proof: &Proof) -> Result<()> {
        ensure!(self.verifier.verify(proof, &self.inputs), "a proof is invalid");
        Ok(())
    }
}

#[test]
fn workloads_are_satisfied_and_have_the_rows_they_name() {
    for (text, rows) in [("mimc:8", 256), ("mimc:8+", 257), ("sha256:15", 32_768), ("sha256:16+", 65_537)] {
        let workload: Workload = text.parse().unwrap();
        let (compiled, witness) = CompiledCircuit::record_with_witness(workload, PackedWriter::new()).unwrap();
        assert_eq!((workload.to_string(), compiled.dimensions().rows), (text.into(), rows));
        assert_eq!(compiled.first_unsatisfied(&witness).unwrap(), None);
    }
    for text in ["sha256:12", "mimc:27", "mimc:8++", "mimc", "aes:20"] {
        assert!(text.parse::<Workload>().is_err(), "{text}");
    }
}
