use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use filecoin_proofs::{DefaultPieceHasher, FallbackPoStSectorProof, MerkleTreeTrait, parameters};
use filecoin_proofs_api::seal::SealCommitPhase1Output;
use filecoin_proofs_api::{PartitionProofBytes, RegisteredUpdateProof, update};
use snarkmill_devkit::{DevkitError, SampleOptions, sample, wrap_post};
use snarkmill_filecoin::{CircuitId, POST_PROOFS, ProofKind, Request, SectorSize, Statement, with_tree};
use storage_proofs_core::proof::ProofScheme;
use storage_proofs_porep::stacked::{self, StackedDrg, Tau};
use storage_proofs_post::fallback::{self, PublicSector};

/// A sample of each size, which our own checks accept.
fn samples(kind: ProofKind, sectors: Option<usize>) -> impl Iterator<Item = (SectorSize, Request)> {
    SectorSize::ALL.into_iter().map(move |size| {
        let request = sample(CircuitId { kind, size }, &SampleOptions { seed: 7, sectors }).unwrap();
        Statement::new(&request).unwrap();
        (size, request)
    })
}

#[test]
fn upstream_accepts_porep_samples() {
    for (size, request) in samples(ProofKind::PoRep, None) {
        let envelope: serde_json::Value = serde_json::from_slice(&request.vanilla_proof).unwrap();
        let json = STANDARD.decode(envelope["Phase1Out"].as_str().unwrap()).unwrap();
        let c1: SealCommitPhase1Output = serde_json::from_slice(&json).unwrap();
        let tau = Some(Tau { comm_d: c1.comm_d.into(), comm_r: c1.comm_r.into() });
        let public = stacked::PublicInputs { replica_id: c1.replica_id, seed: Some(c1.seed), tau, k: None };
        let accepted = with_tree!(size, Tree => {
            let params = parameters::public_params::<Tree>(&c1.registered_proof.as_v1_config()).unwrap();
            let proofs: Vec<Vec<_>> = c1.vanilla_proofs.try_into().unwrap();
            StackedDrg::<Tree, DefaultPieceHasher>::verify_all_partitions(&params, &public, &proofs).unwrap()
        });
        assert!(accepted, "{size:?}");
    }
}

#[test]
fn upstream_accepts_snap_samples() {
    use RegisteredUpdateProof::*;
    let kinds = [StackedDrg2KiBV1, StackedDrg8MiBV1, StackedDrg512MiBV1, StackedDrg32GiBV1, StackedDrg64GiBV1];
    for ((size, request), kind) in samples(ProofKind::Snap, None).zip(kinds) {
        let proofs: Vec<_> = request.vanilla_proofs.into_iter().map(PartitionProofBytes).collect();
        let [r_old, r_new, d_new] =
            [request.comm_r_old, request.comm_r_new, request.comm_d_new].map(|bytes| bytes.try_into().unwrap());
        assert!(update::verify_partition_proofs(kind, &proofs, r_old, r_new, d_new).unwrap(), "{size:?}");
    }
}

fn check_post<Tree: MerkleTreeTrait + 'static>(request: &Request) {
    let config = POST_PROOFS[request.registered_proof as usize].as_v1_config();
    let (params, repeats) = match request.proof_kind {
        ProofKind::WinningPost => (parameters::winning_post_public_params::<Tree>(&config).unwrap(), 66),
        _ => (parameters::window_post_public_params::<Tree>(&config).unwrap(), 1),
    };
    let items: Vec<FallbackPoStSectorProof<Tree>> =
        request.vanilla_proofs.iter().map(|item| bincode::deserialize(item).unwrap()).collect();
    let sectors = items.iter().flat_map(|item| vec![PublicSector { id: item.sector_id, comm_r: item.comm_r }; repeats]);
    let public = fallback::PublicInputs {
        randomness: filecoin_proofs::as_safe_commitment(request.randomness[..].try_into().unwrap(), "").unwrap(),
        prover_id: Default::default(),
        sectors: sectors.collect(),
        k: Some(0),
    };
    filecoin_proofs::single_partition_vanilla_proofs(&config, &params, &public, &items).unwrap();
}

#[test]
fn upstream_accepts_post_samples() {
    for (size, request) in samples(ProofKind::WindowPost, Some(2)).chain(samples(ProofKind::WinningPost, None)) {
        with_tree!(size, Tree => check_post::<Tree>(&request));
    }
}

#[test]
fn the_seed_decides_the_sample() {
    for kind in ProofKind::ALL {
        let circuit = CircuitId { kind, size: SectorSize::KiB2 };
        let [first, again, other] =
            [1, 1, 2].map(|seed| sample(circuit, &SampleOptions { seed, sectors: None }).unwrap());
        assert_eq!(first, again);
        assert!((first.vanilla_proof, first.vanilla_proofs) != (other.vanilla_proof, other.vanilla_proofs));
    }
}

#[test]
fn a_sector_count_that_does_not_fit_is_refused() {
    for (circuit, sectors) in
        [("wpost-2k", 0), ("wpost-2k", 3), ("wpost-32g", 2350), ("winning-2k", 2), ("porep-2k", 2)]
    {
        let refusal = sample(circuit.parse().unwrap(), &SampleOptions { seed: 0, sectors: Some(sectors) });
        assert!(matches!(refusal, Err(DevkitError::Sectors { .. })), "{circuit} with {sectors}");
    }
}

#[test]
fn vanilla_proof_files_wrap_into_a_request_in_any_order() {
    let (circuit, directory) = ("wpost-2k".parse().unwrap(), tempfile::tempdir().unwrap());
    let original = sample(circuit, &SampleOptions::default()).unwrap();
    let files = ["second", "first"].map(|name| directory.path().join(name));
    for (file, item) in files.iter().rev().zip(&original.vanilla_proofs) {
        std::fs::write(file, item).unwrap();
    }
    let wrapped = wrap_post(circuit, 1000, original.randomness[..].try_into().unwrap(), &files).unwrap();
    assert!(wrapped.vanilla_proofs == original.vanilla_proofs);
    assert!(wrap_post(circuit, 1000, [0; 32], &files).unwrap_err().to_string().contains("not challenged"));
}
