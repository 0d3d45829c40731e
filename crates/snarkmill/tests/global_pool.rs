//! Alone in its process, since it watches a global.

use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use snarkmill::pce::CompiledCircuit;
use snarkmill::{BG2, CircuitSpec, Config, Devices, Job, Prover};
use snarkmill_setup::{Destination, Setup};

/// A chain of public squares.
struct Squarings;

impl Circuit<Scalar> for Squarings {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut value = Scalar::from(3);
        let mut root = cs.alloc(|| "start", || Ok(value))?;
        for _ in 0..20 {
            value *= value;
            let square = cs.alloc_input(|| "square", || Ok(value))?;
            cs.enforce(|| "step", |a| a + root, |b| b + root, |c| c + square);
            root = square;
        }
        Ok(())
    }
}

#[test]
fn rayons_global_pool_is_left_alone() {
    let cache = tempfile::tempdir().unwrap();
    let config =
        Config { devices: Devices::Cpu, b_g2: BG2::Cpu, cache_dir: Some(cache.path().into()), ..Config::default() };
    let prover = Prover::new(config).unwrap();
    let (backend, path) = (prover.backends().remove(0), cache.path().join("key.params"));
    prover.install(|| {
        let circuit = CompiledCircuit::record(Squarings).unwrap();
        Setup::new(&circuit, 0).key(&*backend, Destination::File(&path), &|_, _| ()).unwrap();
    });

    prover.register(CircuitSpec::new("squarings", path.clone()));
    let job = || Job::from_circuits("squarings", [Squarings, Squarings]);
    prover.submit(job()).wait().unwrap();
    prover.prepare(job(), &|_, _| ()).unwrap();
    prover.submit(job()).wait().unwrap();
    snarkmill::create_random_proof(Squarings, &path, &mut rand_core::OsRng).unwrap();
    rayon::ThreadPoolBuilder::new().build_global().expect("nothing has started it");
}
