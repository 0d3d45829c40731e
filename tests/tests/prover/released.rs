//! Files that an earlier release stored, which every later one must use as they are.

use std::fs;
use std::path::Path;

use bellperson::groth16::{self, Parameters};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::{Bls12, Scalar};
use ff::Field;
use snarkmill::{CircuitSpec, Config, Job, Prover};

use crate::fixtures::{fixed, s};
use crate::hardware::Hardware;

/// `x³ + 2x - 5 = y`. The stored files describe it, so it must never change.
#[derive(Clone, Copy)]
struct Cubic;

impl Circuit<Scalar> for Cubic {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let x = cs.alloc(|| "x", || Ok(3.into()))?;
        let square = cs.alloc(|| "x²", || Ok(9.into()))?;
        cs.enforce(|| "square", |a| a + x, |b| b + x, |c| c + square);
        let y = cs.alloc_input(|| "y", || Ok(28.into()))?;
        cs.enforce(|| "cube", |a| a + square, |b| b + x, |c| c + y - (2.into(), x) + (5.into(), CS::one()));
        Ok(())
    }
}

#[test]
fn the_key_and_cache_of_0_1_0_prove_with_nothing_made_again() {
    let (stored, cache) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("data/0.1.0"), tempfile::tempdir().unwrap());
    for file in fs::read_dir(stored.join("cache")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), cache.path().join(file.file_name())).unwrap();
    }
    let key = stored.join("cubic.params");
    let parameters = Parameters::<Bls12>::read(&fs::read(&key).unwrap()[..], true).unwrap();
    let expected = groth16::create_proof(Cubic, &parameters, Scalar::ZERO, s(0)).unwrap();

    // A frozen circuit is found by its id, and any other by its key's digest.
    for is_frozen in [false, true] {
        let spec = CircuitSpec::new("cubic", key.clone()).shape(|| -> Cubic { panic!("it was recorded again") });
        let prover = Prover::new(Config { cache_dir: Some(cache.path().into()), ..Hardware::Cpu.config() }).unwrap();
        prover.register(if is_frozen { spec.frozen() } else { spec });
        let proofs = prover.submit(fixed(Job::from_circuits("cubic", [Cubic]))).wait().unwrap().proofs;
        assert_eq!(proofs, std::slice::from_ref(&expected));
        assert!(prover.status().keys[0].is_prepared);
    }
}
