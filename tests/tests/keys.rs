//! Development keys against bellperson's generator, and keys against their circuits.

use std::assert_matches;
use std::fs;
use std::sync::{Arc, Mutex};

use bellperson::groth16::{self, Parameters};
use blstrs::{Bls12, G1Projective, G2Projective, Scalar};
use ff::Field;
use group::Group;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill_backend::{CircuitKey, Section};
use snarkmill_key::{Key, KeyProblem};
use snarkmill_pce::{Builder, CompiledCircuit, Dimensions};
use snarkmill_setup::{Destination, Setup, SetupError, Trapdoor};
use snarkmill_tests::backends::{Keys, cpu};
use snarkmill_tests::circuits::{Style, TestCircuit, corner_cases};
use snarkmill_witness::VariableCounts;

#[test]
fn a_key_is_what_bellperson_generates_from_the_same_trapdoor() {
    let larger = [TestCircuit::poseidon(1), TestCircuit::random(Style::Bits, 2100, 2, 0)];
    for circuit in corner_cases().into_iter().chain(larger) {
        let compiled = CompiledCircuit::record(circuit).unwrap();
        let setup = Setup::new(&compiled, 5);
        let Trapdoor { alpha, beta, gamma, delta, tau } = *setup.trapdoor();
        let (g1, g2) = (G1Projective::generator(), G2Projective::generator());
        let theirs = groth16::generate_parameters::<Bls12, _>(circuit, g1, g2, alpha, beta, gamma, delta, tau).unwrap();
        let ours = setup.key(cpu(), Destination::Memory, &|_, _| ()).unwrap();
        assert!(ours.bytes() == Key::from_parameters(&theirs).unwrap().bytes(), "{circuit:?}");
    }
}

#[test]
fn bellperson_proves_with_our_file() {
    let (circuit, directory) = (TestCircuit::poseidon(1), tempfile::tempdir().unwrap());
    let (compiled, path) = (CompiledCircuit::record(circuit).unwrap(), directory.path().join("key.params"));
    let reports = Mutex::new(Vec::new());
    let progress = |done, total| reports.lock().unwrap().push((done, total));
    let _still_mapped = Setup::new(&compiled, 0).key(cpu(), Destination::File(&path), &progress).unwrap();
    let reports = reports.into_inner().unwrap();
    assert!(reports.is_sorted() && reports.last().is_some_and(|(done, total)| done == total), "{reports:?}");

    let file = fs::File::open(&path).unwrap();
    file.lock_shared().unwrap();
    let parameters = Parameters::<Bls12>::read(&file, true).unwrap();
    let proof = groth16::create_random_proof(circuit, &parameters, &mut ChaCha8Rng::seed_from_u64(0)).unwrap();
    let verifier = groth16::prepare_verifying_key(&parameters.vk);
    assert!(groth16::verify_proof(&verifier, &proof, &circuit.public_inputs()).unwrap());

    let again = Setup::new(&compiled, 1).key(cpu(), Destination::File(&path), &|_, _| ());
    assert!(again.unwrap_err().to_string().contains("already exists"));
}

#[test]
fn an_unconstrained_variable_is_refused_and_leaves_no_file() {
    let mut builder = Builder::new(VariableCounts { inputs: 1, aux: 3 }).unwrap();
    builder.push_row(&[(Scalar::ONE, 1)], &[], &[(Scalar::ONE, 3)]).unwrap();
    let (circuit, directory) = (builder.finish().unwrap(), tempfile::tempdir().unwrap());
    let made = Setup::new(&circuit, 0).key(cpu(), Destination::File(&directory.path().join("key")), &|_, _| ());
    assert_matches!(made, Err(SetupError::Unconstrained(1)));
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn keys_fit_only_their_own_circuit_and_setup() {
    let [ours, theirs] = [40, 41].map(|constraints| Keys::new(TestCircuit::random(Style::Dense, constraints, 2, 0)));
    let key = ours.plain.key();
    let error = CircuitKey::new(key.clone(), theirs.circuit.clone()).unwrap_err();
    assert!(error.to_string().contains("another circuit"), "{error}");
    let error = CircuitKey::with_dimensions(key.clone(), Dimensions { rows: 0, ..ours.circuit.dimensions().clone() });
    assert_matches!(error.unwrap_err().problem, KeyProblem::BadDimensions(_));

    let reseeded = Setup::new(&ours.circuit, 1);
    assert_matches!(reseeded.prepared_key(cpu(), key, Destination::Memory, &|_, _| ()), Err(SetupError::OtherKey));
    let other_key = Arc::new(reseeded.key(cpu(), Destination::Memory, &|_, _| ()).unwrap());
    let other_key = CircuitKey::new(other_key, ours.circuit.clone()).unwrap();
    let error = other_key.with_prepared(ours.prepared.prepared().unwrap().clone()).unwrap_err();
    assert!(error.to_string().contains("prepared for another key"), "{error}");

    let last_input = ours.plain.a().points.len() - 1;
    assert_matches!(ours.plain.blame(Section::A, last_input).problem, KeyProblem::BadPoint { index: 2, .. });
}
