//! Sectors sealed by upstream's code, proved by ours, and verified by upstream's API.

mod rig;
mod sealing;

use std::assert_matches;

use snarkmill_devkit::{SampleOptions, sample};
use snarkmill_filecoin::{
    Error, KeyDirectory, PARTITION_PROOF_LEN, ProofKind, Request, SectorIdentity, Statement, verify,
};
use snarkmill_witness::{PackedWriter, Witness};

use crate::rig::{Rig, keys};
use crate::sealing::{Sector, post_request};

const POREP_V1: u64 = 0;
const POREP_V1_1: u64 = 5;
const POREP_SYNTHETIC: u64 = 10;
const POREP_NON_INTERACTIVE: u64 = 15;
const WINNING: u64 = 0;
const WINDOW_V1: u64 = 5;
const WINDOW_V1_2: u64 = 10;

#[track_caller]
fn assert_rejected(request: &Request, proof: &[u8]) {
    let verdict = verify(request, proof, keys());
    assert_matches!(verdict, Err(Error::InvalidProof(_)));
}

#[test]
fn porep() {
    let request = Sector::seal(POREP_V1_1, 1).porep_request();
    let proof = Rig::cpu().prove(&request);
    assert_rejected(&Sector::seal(POREP_V1_1, 2).porep_request(), &proof);

    // A C1 output alone says enough to verify, though not through `verify_seal`.
    for (number, is_valid) in [(1, true), (2, false)] {
        let bare = Request::from_json(&Sector::seal(POREP_V1_1, number).c1(), &SectorIdentity::default()).unwrap();
        assert!(bare.anonymous);
        assert_eq!(verify(&bare, &proof, keys()).is_ok(), is_valid);
    }
}

/// The two halves of a proof, without its cost: the witness satisfies the circuit, for the inputs
/// that upstream's verifier derives.
#[test]
fn every_form_of_porep_is_provable() {
    for form in [POREP_V1, POREP_V1_1, POREP_SYNTHETIC, POREP_NON_INTERACTIVE] {
        let request = Sector::seal(form, 3).porep_request();
        let statement = Statement::new(&request).unwrap();
        let circuit = Rig::cpu().compile(statement.circuit_id());
        let direct = |partition| statement.write_witness(partition, PackedWriter::new()).unwrap();
        for partition in 0..statement.partitions() {
            assert_eq!(circuit.first_unsatisfied(&direct(partition)).unwrap(), None, "{form}, partition {partition}");
        }
        let last = statement.partitions() - 1;
        let generic = Witness::capture(statement.circuit(last).unwrap(), PackedWriter::new()).unwrap();
        assert_eq!(generic.first_difference(&direct(last)), None);

        let answer = statement.finish(Rig::cpu().simulate(&statement), keys()).unwrap();
        verify(&request, &answer, keys()).unwrap();
    }
}

#[test]
fn only_valid_partitions_are_aggregated() {
    let request = Sector::seal(POREP_NON_INTERACTIVE, 4).porep_request();
    let statement = Statement::new(&request).unwrap();
    let mut joined = Rig::cpu().simulate(&statement);
    assert_rejected(&request, &joined);

    // bellperson's aggregation waits on channels, which must not need a second thread.
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let aggregate = one_thread.install(|| statement.finish(joined.clone(), keys())).unwrap();
    let bare = Request { anonymous: true, miner_id: 0, ..request.clone() };
    verify(&bare, &aggregate, keys()).unwrap();
    // Among these is the number of proofs, after five elements of GT and a point.
    for at in [0, 1450, 1488, 1491, 5000, aggregate.len() - 1] {
        let mut damaged = aggregate.clone();
        damaged[at] ^= 0x18;
        assert_rejected(&request, &damaged);
        assert_rejected(&bare, &damaged);
    }

    joined.rotate_left(PARTITION_PROOF_LEN);
    assert_matches!(statement.finish(joined, keys()), Err(Error::InvalidProof(_)));
}

#[test]
fn snap() {
    let proof = Rig::cpu().prove(&Sector::seal(POREP_V1_1, 1).snap_request());
    assert_rejected(&Sector::seal(POREP_V1_1, 2).snap_request(), &proof);
}

#[test]
fn window_post() {
    prove_window_posts(Rig::cpu());
}

fn prove_window_posts(rig: &Rig) {
    let sectors = [5, 9].map(|number| Sector::seal(POREP_V1_1, number));
    for version in [WINDOW_V1, WINDOW_V1_2] {
        let [full, short] = [2, 1].map(|count| post_request(ProofKind::WindowPost, version, &sectors[..count]));
        assert_rejected(&short, &rig.prove(&full));
        assert_rejected(&full, &rig.prove(&short));
    }
}

#[test]
fn winning_post() {
    let mut request = post_request(ProofKind::WinningPost, WINNING, &[Sector::seal(POREP_V1_1, 6)]);
    let mut proof = Rig::cpu().prove(&request);

    let elsewhere = tempfile::tempdir().unwrap();
    let vk = request.header().unwrap().circuit.vk_file_name();
    std::fs::copy(keys().params.join(&vk), elsewhere.path().join(&vk)).unwrap();
    let refusal = verify(&request, &proof, &KeyDirectory { params: elsewhere.path().into(), ..keys().clone() });
    assert!(refusal.unwrap_err().to_string().contains("set FIL_PROOFS_PARAMETER_CACHE"));

    request.randomness[0] ^= 1;
    assert_rejected(&request, &proof);
    request.randomness[0] ^= 1;
    proof[100] ^= 1;
    assert_rejected(&request, &proof);
}

#[test]
#[ignore = "needs a GPU"]
fn every_sealed_sector_on_the_gpu() {
    let rig = Rig::gpu();
    for form in [POREP_V1, POREP_V1_1, POREP_SYNTHETIC] {
        rig.prove(&Sector::seal(form, 1).porep_request());
    }
    let aggregate = rig.prove(&Sector::seal(POREP_NON_INTERACTIVE, 1).porep_request());
    assert_eq!(aggregate.len(), 14_164);
    assert_rejected(&Sector::seal(POREP_NON_INTERACTIVE, 2).porep_request(), &aggregate);

    rig.prove(&Sector::seal(POREP_V1_1, 1).snap_request());
    prove_window_posts(rig);
    rig.prove(&post_request(ProofKind::WinningPost, WINNING, &[Sector::seal(POREP_V1_1, 1)]));
}

#[test]
#[ignore = "needs a GPU"]
fn samples_of_every_tree_shape_on_the_gpu() {
    let rig = Rig::gpu();
    for circuit in ["snap-8m", "wpost-512m", "winning-32g", "winning-64g"] {
        rig.prove(&sample(circuit.parse().unwrap(), &SampleOptions::default()).unwrap());
    }
}
