//! Partial sums and prepared keys, against bellperson's prover and the trapdoor.

use std::assert_matches;
use std::sync::{Arc, Mutex};

use bellperson::groth16::{Parameters, create_proof};
use blstrs::{Bls12, G1Projective, G2Projective, Scalar};
use ff::Field;
use snarkmill_backend::{Backend, BackendError, CircuitKey, KeyUse, PartialSums, Query, Section, Task};
use snarkmill_key::{Destination, Key, KeyPoint, KeyProblem, Lengths};
use snarkmill_pce::synthesize;
use snarkmill_witness::{PackedWriter, Witness};

use crate::backends::Keys;
use crate::circuits::{self, Style, TestCircuit};

const WITH_B_G2: KeyUse = KeyUse { urgent: false, b_g2: true };

/// Checks [`Backend::prove`] on every test circuit.
pub fn prove(backend: &dyn Backend, log_size: u32) {
    let large = [(Style::Bits, 1 << log_size), (Style::Dense, 3 << log_size >> 2), (Style::LongRows, 1500)];
    let large = large.map(|(style, constraints)| TestCircuit::random(style, constraints, 9, 100));
    circuits::all().into_iter().chain(large).for_each(|circuit| prove_circuit(backend, circuit));
}

/// Checks [`Backend::prove`] on one circuit: both quotient forms, compiled and evaluated rows,
/// batches, and each [`KeyUse`].
pub fn prove_circuit(backend: &dyn Backend, circuit: TestCircuit) {
    let keys = Keys::new(circuit);
    let parameters = keys.parameters();
    let circuits = [circuit, circuit.with_values(1)];
    let [first, second] = circuits.map(|circuit| synthesize(circuit, PackedWriter::new(), Default::default()).unwrap());
    let [x, y] = circuits.map(|circuit| bellperson_sums(circuit, &parameters));
    if keys.circuit.dimensions().rows <= 64 {
        assert_eq!(x.a, naive_sum(keys.plain.a(), &first.witness));
        assert_eq!(x.b_g2, Some(naive_sum(keys.plain.b_g2(), &first.witness)));
    }

    let compiled = [&first, &second].map(|made| Task { witness: &made.witness, rows: None });
    let evaluated = [&first, &second].map(|made| Task { witness: &made.witness, rows: Some(&made.rows) });
    let check = |case: &str, key, usage: KeyUse, tasks: &[Task<'_>], expected: &[PartialSums]| {
        let expected = expected.iter().map(|&sums| PartialSums { b_g2: sums.b_g2.filter(|_| usage.b_g2), ..sums });
        let sums = backend.prove(key, usage, tasks).unwrap_or_else(|error| panic!("{case}, {circuit:?}: {error}"));
        assert_eq!(sums, Vec::from_iter(expected), "{case}, {usage:?}, {circuit:?}");
    };
    for (form, key) in [("plain key", &keys.plain), ("prepared key", &keys.prepared)] {
        check(form, key, KeyUse::default(), &compiled[..1], &[x]);
        check(form, key, WITH_B_G2, &[compiled[1], evaluated[0], compiled[0]], &[y, x, x]);
        backend.evict(key.id());
        check(form, key, KeyUse { urgent: true, b_g2: true }, &compiled[1..], &[y]);
        check(form, key, WITH_B_G2, &[], &[]);
        backend.evict(key.id());
    }
    check("no matrices", &keys.bare, WITH_B_G2, &evaluated, &[x, y]);
    backend.evict(keys.bare.id());
}

/// With r = s = 0, a proof is the partial sums plus α and β.
fn bellperson_sums(circuit: TestCircuit, parameters: &Parameters<Bls12>) -> PartialSums {
    let proof = create_proof(circuit, parameters, Scalar::ZERO, Scalar::ZERO).unwrap();
    PartialSums {
        a: G1Projective::from(proof.a) - parameters.vk.alpha_g1,
        b_g2: Some(G2Projective::from(proof.b) - parameters.vk.beta_g2),
        c: proof.c.into(),
    }
}

fn naive_sum<P: KeyPoint>(query: Query<'_, P>, witness: &Witness) -> P::Curve {
    let members = witness.values().iter().enumerate().filter(|&(position, _)| query.density.contains(position));
    members.enumerate().map(|(index, (_, value))| query.points.get(index).unwrap() * value).sum()
}

/// Checks that a damaged point is named, in each section, and that the back end works afterwards.
pub fn bad_key_points(backend: &dyn Backend) {
    let circuit = TestCircuit::random(Style::Dense, 100, 3, 7);
    let (keys, witness) = (Keys::new(circuit), circuit.witness());
    let (good, task) = (&keys.plain, [Task { witness: &witness, rows: None }]);
    let expected = backend.prove(good, WITH_B_G2, &task).unwrap();
    // A back end need not read a point whose scalar is zero.
    let used = |density: &snarkmill_pce::Density| {
        let counts = |&(position, value): &(usize, Scalar)| density.contains(position) && value != Scalar::ZERO;
        density.rank(witness.values().iter().enumerate().skip(40).find(counts).unwrap().0)
    };
    let (l, a, b) = (used(good.l().density), used(good.a().density), used(good.b_g2().density));
    let damages: [fn(&mut [u8]); 4] =
        [|point| point[95] ^= 1, |point| point.fill(0), |point| point[0] |= 0x80, |point| point[48..96].fill(0xff)];
    for (section, index) in [(Section::H, 17), (Section::L, l), (Section::A, a), (Section::BG2, b)] {
        let KeyProblem::BadPoint { index: in_file, .. } = good.blame(section, index).problem else { unreachable!() };
        for damage in damages {
            let key = Arc::new(damaged(good.key(), section, in_file, damage));
            let key = Arc::new(CircuitKey::new(key, keys.circuit.clone()).unwrap());
            match backend.prove(&key, WITH_B_G2, &task) {
                Err(BackendError::BadKeyPoint { section: s, index: i }) => assert_eq!((s, i), (section, index)),
                other => panic!("point {index} of {section} is damaged, but the result is {other:?}"),
            }
            backend.evict(key.id());
        }
    }
    assert_eq!(backend.prove(good, WITH_B_G2, &task).unwrap(), expected);
    backend.evict(good.id());
}

/// A copy of `key` in which `damage` has changed one point.
pub fn damaged(key: &Key, section: Section, index: usize, damage: fn(&mut [u8])) -> Key {
    let lengths: Lengths = key.lengths();
    let copy = Key::create::<snarkmill_key::KeyError>(Destination::Memory, lengths, |room| {
        let sections = [Section::H, Section::L, Section::A, Section::BG1, Section::BG2];
        for (name, bytes) in sections.into_iter().zip([room.h, room.l, room.a, room.b_g1, room.b_g2]) {
            bytes.copy_from_slice(key.section(name));
            if name == section {
                damage(bytes.chunks_mut(key.section(name).len() / lengths.of(name)).nth(index).unwrap());
            }
        }
        Ok(key.verifying_key().clone())
    });
    copy.unwrap()
}

/// Checks that tasks which do not fit their key are refused.
pub fn bad_tasks(backend: &dyn Backend) {
    let [circuit, other] = [20, 21].map(|constraints| TestCircuit::random(Style::Dense, constraints, 2, 0));
    let (keys, witness) = (Keys::new(circuit), circuit.witness());
    let other = synthesize(other, PackedWriter::new(), Default::default()).unwrap();
    for (key, task) in [
        (&keys.plain, Task { witness: &other.witness, rows: None }),
        (&keys.plain, Task { witness: &witness, rows: Some(&other.rows) }),
        (&keys.bare, Task { witness: &witness, rows: None }),
    ] {
        assert_matches!(backend.prove(key, WITH_B_G2, &[task]), Err(BackendError::BadInput(_)));
        backend.evict(key.id());
    }
}

/// Checks that [`Backend::prepare`] derives the very bytes that the trapdoor gives.
pub fn prepare(backend: &dyn Backend, log_size: u32) {
    // Poseidon's round constants give the constant a column that a GPU sums in several pieces.
    let large = [TestCircuit::poseidon(13), TestCircuit::random(Style::Bits, 3 << log_size >> 2, 9, 100)];
    for circuit in circuits::corner_cases().into_iter().chain(large) {
        let (keys, last) = (Keys::new(circuit), Mutex::new((0, 1)));
        let progress = |done, total| *last.lock().unwrap() = (done, total);
        let derived = snarkmill_backend::prepare(backend, &keys.plain, Destination::Memory, &progress).unwrap();
        let expected = keys.prepared.prepared().unwrap();
        assert!(derived.g().runs() == expected.g().runs(), "G differs for {circuit:?}");
        assert!(derived.bytes() == expected.bytes(), "L differs for {circuit:?}");
        let (done, total) = *last.lock().unwrap();
        assert_eq!(done, total, "progress ends at its total");
    }
    let keys = Keys::new(TestCircuit::random(Style::Dense, 5, 1, 0));
    assert_matches!(backend.prepare(&keys.plain, &mut [], &mut [], &|_, _| ()), Err(BackendError::BadInput(_)));
    for key in [&keys.bare, &keys.prepared] {
        assert!(snarkmill_backend::prepare(backend, key, Destination::Memory, &|_, _| ()).is_err());
    }
    for (section, index) in [(Section::H, 3), (Section::L, 2)] {
        let key = Arc::new(damaged(keys.plain.key(), section, index, |point| point[95] ^= 1));
        let key = CircuitKey::new(key, keys.circuit.clone()).unwrap();
        let error = snarkmill_backend::prepare(backend, &key, Destination::Memory, &|_, _| ()).unwrap_err();
        assert!(error.to_string().contains(&format!("point {index} of section {section}")), "{error}");
    }
}
