//! Whole proofs on the CPU, beside bellperson's prover with the same key and input.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bellperson::Circuit;
use bellperson::groth16::{Parameters, create_random_proof, prepare_verifying_key, verify_proof};
use blstrs::{Bls12, Scalar};
use clap::Parser;
use rand_core::OsRng;
use snarkmill::pce::CompiledCircuit;
use snarkmill::{CircuitRef, CircuitSpec, Config, Devices, Job, Priority, Proof, Prover};
use snarkmill_devkit::{SampleOptions, sample};
use snarkmill_filecoin::Statement;
use snarkmill_service::{StatementPartitions, WitnessMode};
use snarkmill_setup::{Destination, Setup};
use snarkmill_tests::circuits::TestCircuit;

use super::{fastest, timed};
use crate::report::Report;

#[derive(Parser)]
pub(super) struct Cpu {
    /// sha256 (mostly bits), poseidon (dense), or a small Filecoin circuit
    #[arg(default_values = ["sha256", "poseidon", "winning-2k", "porep-2k"])]
    circuits: Vec<String>,
    /// The fastest of this many proofs counts
    #[arg(long, value_name = "N", default_value_t = 2)]
    runs: u32,
}

impl Cpu {
    pub(super) fn run(self, report: &mut Report) -> Result<()> {
        let prover = Prover::new(Config { devices: Devices::Cpu, ..Config::default() })?;
        for name in &self.circuits {
            report.attempt(name, |report| self.measure(name, &prover, report));
            prover.evict(name);
        }
        Ok(())
    }

    fn measure(&self, name: &str, prover: &Prover, report: &mut Report) -> Result<()> {
        // Both have just under 2^18 constraints.
        let gadget = match name {
            "sha256" => Some(TestCircuit::sha256(540)),
            "poseidon" => Some(TestCircuit::poseidon(840)),
            _ => None,
        };
        if let Some(circuit) = gadget {
            let job = |id| Job::from_circuits(id, [circuit]);
            return self.compare(name, circuit, &circuit.public_inputs(), job, prover, report);
        }
        let statement = Statement::new(&sample(name.parse()?, &SampleOptions::default())?)?;
        ensure!(statement.partitions() == 1, "{name} has several partitions");
        let job = |id| Job::new(id, StatementPartitions { statement: statement.clone(), witness: WitnessMode::Direct });
        self.compare(name, statement.circuit(0)?, statement.public_inputs(0), job, prover, report)
    }

    /// Times both from the circuit's values to a proof, with the key in memory.
    fn compare(
        &self,
        name: &str,
        circuit: impl Circuit<Scalar> + Clone + Send,
        inputs: &[Scalar],
        job: impl Fn(CircuitRef) -> Job,
        prover: &Prover,
        report: &mut Report,
    ) -> Result<()> {
        let (compiled, time) = timed(|| Ok(Arc::new(CompiledCircuit::record(circuit.clone())?)))?;
        report.ours(format!("{name}: recording {} rows, once", compiled.dimensions().rows), time)?;
        let backend = prover.backends().pop().context("the CPU is not open")?;
        let key = prover.install(|| Setup::new(&compiled, 0).key(&*backend, Destination::Memory, &|_, _| ()))?;
        let parameters = Parameters::<Bls12>::read(key.bytes(), false)?;
        prover.register(CircuitSpec::new(name, key).matrices(compiled));
        prover.preload(name, Priority::Normal)?;

        let verifying_key = prepare_verifying_key(&parameters.vk);
        let verified = |prove: &dyn Fn() -> Result<Proof>| {
            fastest(self.runs, || {
                let (proof, time) = timed(prove)?;
                ensure!(verify_proof(&verifying_key, &proof, inputs)?, "bellperson's verifier rejects a proof");
                Ok(time)
            })
        };
        let name_of_result = format!("{name}: proof on the CPU");
        report.ours(&name_of_result, verified(&|| Ok(prover.submit(job(name.into())).wait()?.proofs.remove(0)))?)?;
        let theirs = verified(&|| Ok(create_random_proof(circuit.clone(), &parameters, &mut OsRng)?))?;
        report.add(name_of_result, "bellperson", theirs)
    }
}
