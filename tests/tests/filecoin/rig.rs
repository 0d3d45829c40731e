//! A prover with development keys, which are kept between runs.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use bellperson::groth16::Proof;
use blstrs::{Bls12, G1Projective, Scalar};
use ff::Field;
use snarkmill::{BoxError, CircuitSpec, Config, Devices, Job, Partitions, Prover};
use snarkmill_devkit::{setup, setup_aggregation};
use snarkmill_filecoin::{CircuitId, FilecoinCircuit, KeyDirectory, Request, Statement, verify};
use snarkmill_key::Key;
use snarkmill_pce::CompiledCircuit;
use snarkmill_setup::{Setup, Trapdoor};
use snarkmill_witness::{PackedWriter, Witness};

const SEED: u64 = 1;

/// The tests' keys. The first call restarts the tests, with upstream's directories pointed here.
pub(crate) fn keys() -> &'static KeyDirectory {
    static KEYS: LazyLock<KeyDirectory> = LazyLock::new(|| {
        // A bundled test binary runs where there is no target directory.
        let scratch = Some(Path::new(env!("CARGO_TARGET_TMPDIR"))).filter(|directory| directory.exists());
        let root = scratch.map_or_else(env::temp_dir, PathBuf::from).join("snarkmill-filecoin");
        const PARENTS: &str = "FIL_PROOFS_PARENT_CACHE";
        if env::var_os(PARENTS) != Some(root.join("parents").into()) {
            let mut restart = Command::new(env::current_exe().unwrap());
            panic!(
                "cannot restart: {}",
                restart.args(env::args_os().skip(1)).env(PARENTS, root.join("parents")).exec()
            );
        }
        let cache = env::var_os("SNARKMILL_CACHE").map_or(root.join("cache"), PathBuf::from);
        let keys = KeyDirectory { params: root.join("params"), cache, insecure: true };
        keys.restart_for_upstream().unwrap();
        keys
    });
    &KEYS
}

pub(crate) struct Rig(Prover);

impl Rig {
    fn new(devices: Devices) -> Self {
        Self(Prover::new(Config { devices, cache_dir: Some(keys().cache.clone()), ..Config::default() }).unwrap())
    }

    pub(crate) fn cpu() -> &'static Self {
        static CPU: LazyLock<Rig> = LazyLock::new(|| Rig::new(Devices::Cpu));
        &CPU
    }

    pub(crate) fn gpu() -> &'static Self {
        static GPU: LazyLock<Rig> = LazyLock::new(|| Rig::new("cuda:0".parse().unwrap()));
        &GPU
    }

    pub(crate) fn compile(&self, circuit: CircuitId) -> Arc<CompiledCircuit> {
        // So that the second test to ask finds the first one's in the cache.
        static RECORDING: Mutex<()> = Mutex::new(());
        let _alone = RECORDING.lock();
        self.0.compile(&circuit.to_string(), move || circuit.blank()).unwrap()
    }

    /// The answer to a request, which upstream's verifier has accepted.
    pub(crate) fn prove(&self, request: &Request) -> Vec<u8> {
        let statement = Statement::deferring_paths(request).unwrap();
        let circuit = statement.circuit_id();
        self.make_missing_keys(&statement);
        let spec = CircuitSpec::new(circuit.to_string(), keys().proving_key(circuit).unwrap());
        self.0.register(spec.shape(move || circuit.blank()).frozen());
        let proved = self.0.submit(Job::new(circuit.to_string(), Direct(statement.clone()))).wait().unwrap();
        let answer = statement.finish(proved.to_bytes(), keys()).unwrap();
        verify(request, &answer, keys()).unwrap();
        answer
    }

    /// The partitions' proofs, made at once from the trapdoor and the public inputs alone.
    pub(crate) fn simulate(&self, statement: &Statement) -> Vec<u8> {
        self.make_missing_keys(statement);
        let circuit = statement.circuit_id();
        let Trapdoor { gamma, delta, .. } = *Setup::new(&self.compile(circuit), SEED).trapdoor();
        let key = Key::open(keys().proving_key(circuit).unwrap()).unwrap();
        let (vk, mut joined) = (key.verifying_key(), Vec::new());
        for partition in 0..statement.partitions() {
            // With A = α and B = β, C only has to cancel the inputs' term.
            let terms = vk.ic[1..].iter().zip(statement.public_inputs(partition));
            let inputs = terms.map(|(point, input)| point * input).sum::<G1Projective>() + vk.ic[0];
            let c = inputs * (-gamma * delta.invert().unwrap());
            Proof::<Bls12> { a: vk.alpha_g1, b: vk.beta_g2, c: c.into() }.write(&mut joined).unwrap();
        }
        joined
    }

    fn make_missing_keys(&self, statement: &Statement) {
        static SETTING_UP: Mutex<()> = Mutex::new(());
        let (_alone, circuit, directory) = (SETTING_UP.lock(), statement.circuit_id(), &keys().params);
        if keys().verifying_key(circuit).is_err() {
            let (compiled, backend) = (self.compile(circuit), self.0.backends().remove(0));
            self.0.install(|| setup(circuit, &compiled, &*backend, directory, SEED, &|_, _| {})).unwrap();
        }
        if statement.check_finish(keys()).is_err() {
            setup_aggregation(directory, SEED).unwrap();
        }
    }
}

struct Direct(Statement);

impl Partitions for Direct {
    type Circuit = FilecoinCircuit;

    fn count(&self) -> usize {
        self.0.partitions()
    }

    fn circuit(&self, index: usize) -> Result<FilecoinCircuit, BoxError> {
        Ok(self.0.circuit(index)?)
    }

    fn write_witness(&self, index: usize, aux: PackedWriter) -> Result<Witness, BoxError> {
        Ok(self.0.write_witness(index, aux)?)
    }

    fn public_inputs(&self, index: usize) -> Option<Vec<Scalar>> {
        Some(self.0.public_inputs(index).to_vec())
    }
}
