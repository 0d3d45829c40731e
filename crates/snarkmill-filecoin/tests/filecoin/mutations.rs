use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snarkmill_filecoin::{ProofKind, Request, SectorIdentity, Statement};
use snarkmill_witness::{PackedWriter, Witness};

use crate::support::{c1_of, sample, with_c1};

const CIRCUITS: [&str; 4] = ["porep-2k", "snap-2k", "wpost-2k", "winning-2k"];

fn mutate(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    // Half of the time near the start, where lengths and tags are dense.
    let reach = if rng.r#gen() { bytes.len().min(400) } else { bytes.len() };
    let at = rng.gen_range(0..reach);
    let end = bytes.len().min(at + 8);
    match rng.gen_range(0..7) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.gen_range(0..8),
        2 => bytes[at] = rng.gen_range(b'0'..=b'9'),
        3 => drop(bytes.splice(at..end, [u64::MAX, 1 << 40, u32::MAX.into(), 0].choose(rng).unwrap().to_le_bytes())),
        4 => drop(bytes.splice(at..at, *b"99999999999999999999")),
        5 => drop(bytes.splice(at..at, [b'['; 1000])),
        _ => drop(bytes.drain(at..end)),
    }
}

fn witness(request: &Request) -> Result<Witness, snarkmill_filecoin::Error> {
    Statement::deferring_paths(request)?.write_witness(0, PackedWriter::new())
}

/// Either the request is blamed, or the mutation hit something that the proof does not depend on.
#[track_caller]
fn is_refused(mutant: &Request, original: &Witness) -> bool {
    let outcome = witness(mutant);
    match &outcome {
        Ok(witness) => assert_eq!(witness.first_difference(original), None, "{mutant:?}"),
        Err(error) => assert!(error.is_bad_request(), "{error}"),
    }
    outcome.is_err()
}

#[test]
fn a_mutated_payload_is_refused_or_changes_nothing() {
    const ROUNDS: usize = 300;
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for request in CIRCUITS.map(sample) {
        let original = witness(&request).unwrap();
        let mut mutant = || {
            let mut mutant = request.clone();
            if let Some(item) = mutant.vanilla_proofs.choose_mut(rng) {
                mutate(item, rng);
            } else if rng.gen_ratio(1, 4) {
                mutate(&mut mutant.vanilla_proof, rng);
            } else {
                let mut c1 = c1_of(&request);
                mutate(&mut c1, rng);
                mutant = with_c1(&request, &c1);
            }
            mutant
        };
        let refused = (0..ROUNDS).filter(|_| is_refused(&mutant(), &original)).count();
        assert!(refused > ROUNDS * 9 / 10, "{request:?}: only {refused} were refused");
    }
}

#[test]
fn a_payload_of_another_kind_or_size_is_refused() {
    for mut request in CIRCUITS.map(sample) {
        // Other kinds get past their own fields, and so as far as the payload.
        request.sector_size = 0;
        for field in
            [&mut request.randomness, &mut request.comm_r_old, &mut request.comm_r_new, &mut request.comm_d_new]
        {
            field.resize(32, 1);
        }
        for proof_kind in ProofKind::ALL {
            for registered_proof in 0..21 {
                let relabelled = Request { proof_kind, registered_proof, ..request.clone() };
                let same = (proof_kind, registered_proof) == (request.proof_kind, request.registered_proof);
                assert_eq!(Statement::new(&relabelled).is_ok(), same, "{request:?} as {relabelled:?}");
            }
        }
    }
}

#[test]
fn a_mutated_file_is_refused_or_changes_nothing() {
    let (rng, directory) = (&mut ChaCha8Rng::seed_from_u64(2), tempfile::tempdir().unwrap());
    let path = directory.path().join("request.json");
    for request in CIRCUITS.map(sample) {
        request.write(&path).unwrap();
        let (file, original) = (std::fs::read(&path).unwrap(), witness(&request).unwrap());
        let refused = (0..100).filter(|_| {
            let mut file = file.clone();
            mutate(&mut file, rng);
            Request::from_json(&file, &SectorIdentity::default()).map_or(true, |mutant| is_refused(&mutant, &original))
        });
        assert!(refused.count() > 80);
    }
}
