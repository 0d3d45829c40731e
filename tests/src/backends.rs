//! The CPU back end, and keys made on it.

use std::sync::{Arc, LazyLock};

use bellperson::groth16::Parameters;
use blstrs::Bls12;
use rayon::ThreadPoolBuilder;
use snarkmill_backend::CircuitKey;
use snarkmill_cpu::CpuBackend;
use snarkmill_pce::CompiledCircuit;
use snarkmill_setup::{Destination, Setup};

use crate::circuits::TestCircuit;

/// A CPU back end with this many threads for each kind of work.
pub fn cpu_with_threads(threads: usize) -> CpuBackend {
    let pool = || Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    CpuBackend::new(pool(), pool())
}

/// A CPU back end on every core, shared by all tests.
pub fn cpu() -> &'static CpuBackend {
    static CPU: LazyLock<CpuBackend> = LazyLock::new(|| cpu_with_threads(0));
    &CPU
}

/// A circuit with its development key, in every form that a back end takes.
pub struct Keys {
    /// The compiled circuit.
    pub circuit: Arc<CompiledCircuit>,
    /// The plain key with the matrices.
    pub plain: Arc<CircuitKey>,
    /// The plain key without them.
    pub bare: Arc<CircuitKey>,
    /// The prepared key, made from the trapdoor.
    pub prepared: Arc<CircuitKey>,
}

impl Keys {
    /// Makes the keys in memory, on the CPU.
    pub fn new(circuit: TestCircuit) -> Self {
        let circuit = Arc::new(CompiledCircuit::record(circuit).unwrap());
        let setup = Setup::new(&circuit, 0);
        let key = Arc::new(setup.key(cpu(), Destination::Memory, &|_, _| ()).unwrap());
        let prepared = setup.prepared_key(cpu(), &key, Destination::Memory, &|_, _| ()).unwrap();
        let plain = Arc::new(CircuitKey::new(key.clone(), circuit.clone()).unwrap());
        Self {
            bare: Arc::new(CircuitKey::with_dimensions(key, circuit.dimensions().clone()).unwrap()),
            prepared: Arc::new(plain.with_prepared(Arc::new(prepared)).unwrap()),
            plain,
            circuit,
        }
    }

    /// The plain key, as bellperson reads it.
    pub fn parameters(&self) -> Parameters<Bls12> {
        Parameters::read(self.plain.key().bytes(), false).unwrap()
    }
}
