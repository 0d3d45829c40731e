//! The writers against upstream's circuits, value for value.
//!
//! Capture skips constraints, so random partitions with few challenges serve, at every size.

use std::sync::Arc;

use blstrs::Scalar;
use ff::Field;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill_gadgets::merkle::poseidon_roots;
use snarkmill_witness::{PackedWriter, Witness};
use storage_proofs_update::constants::{TreeDDomain, hs};
use storage_proofs_update::vanilla::{phi, rho};

use super::{Example, from_leaf, snap};
use crate::statement::Partition;
use crate::vanilla::PostPartition;
use crate::{CircuitId, FilecoinCircuit, ProofKind, SectorSize};

/// Trees 8-0-0, 8-8-0 and 8-8-2.
const SHAPES: [SectorSize; 3] = [SectorSize::KiB2, SectorSize::GiB32, SectorSize::GiB64];

fn seeded(size: SectorSize) -> Example<impl FnMut() -> Scalar> {
    let mut rng = ChaCha8Rng::seed_from_u64(size.bytes());
    Example::new(size, move || Scalar::random(&mut rng))
}

#[track_caller]
fn assert_same(circuit: CircuitId, partition: Partition, written: PackedWriter) {
    let expected = Witness::capture(FilecoinCircuit::assigned(circuit, partition), PackedWriter::new()).unwrap();
    let written = Witness::new(written, &expected.public_inputs()).unwrap();
    assert_eq!(written.first_difference(&expected), None, "{circuit}");
}

#[test]
fn porep_equals_capture() {
    for (size, challenges) in SHAPES.into_iter().zip([2, 1, 1]) {
        let (partition, mut out) = (seeded(size).porep(challenges), PackedWriter::new());
        super::porep(&partition, &mut out);
        let circuit = CircuitId { kind: ProofKind::PoRep, size };
        if challenges == circuit.challenges() {
            assert_eq!(out.size(), super::size(circuit));
        }
        assert_same(circuit, Partition::PoRep(Arc::new(partition)), out);
    }
}

#[test]
fn snap_equals_capture() {
    // At 8 MiB the challenges come from two digests.
    let cases = [(SectorSize::KiB2, 10), (SectorSize::MiB8, 16), (SectorSize::GiB32, 2), (SectorSize::GiB64, 2)];
    for (index, (size, challenges)) in cases.into_iter().enumerate() {
        let mut partition = seeded(size).snap(challenges);
        let params = &mut partition.params;
        (params.challenge_count, params.apex_leaf_count, params.apex_leaf_bit_len) = (challenges, 8, 3);
        partition.apex_leaves.truncate(8);
        partition.h = hs(size.nodes())[index];

        // Upstream asserts that the paths share their top, and that the new leaves are encoded right.
        let bits = params.challenge_bit_len;
        let top = bits - params.partition_bit_len..;
        let top_siblings = partition.challenges[0].new_data.siblings[top.clone()].to_vec();
        let phi = phi(&TreeDDomain::from(partition.comm_d_new), &partition.comm_r_old.into());
        let positions = snap::Shared::write(&partition, &mut PackedWriter::new()).positions;
        for (challenge, position) in partition.challenges.iter_mut().zip(positions) {
            challenge.new_data.siblings[top.clone()].copy_from_slice(&top_siblings);
            let rho = rho(&phi, (position >> (bits - partition.h)) as u32);
            challenge.new_replica.leaf = challenge.old_replica.leaf + challenge.new_data.leaf * rho;
        }

        let mut out = PackedWriter::new();
        super::snap(&partition, &mut out);
        let circuit = CircuitId { kind: ProofKind::Snap, size };
        if challenges == circuit.challenges() {
            assert_eq!(out.size(), super::size(circuit));
        }
        assert_same(circuit, Partition::Snap(Arc::new(partition)), out);
    }
}

fn check_post(circuit: CircuitId, sectors: usize, challenges: usize) {
    let mut example = seeded(circuit.size);
    let sectors = (0..sectors).map(|_| example.post_sector(challenges)).collect();
    let (partition, mut out) = (PostPartition { sectors, slots: circuit.sector_slots() }, PackedWriter::new());
    // Two threads make several waves of even a small partition.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let roots = threads.install(|| super::post(&partition, &mut out));

    assert_eq!(roots.len(), partition.sectors.len());
    for (sector, roots) in partition.sectors.iter().zip(roots) {
        let paths: Vec<_> = sector.paths.iter().map(|path| from_leaf(path.leaf, path)).collect();
        assert_eq!(roots, poseidon_roots(&paths));
    }
    if challenges == circuit.challenges() {
        assert_eq!(out.size(), super::size(circuit));
    }
    assert_same(circuit, Partition::Post(Arc::new(partition)), out);
}

#[test]
fn winning_post_equals_capture() {
    for size in SHAPES {
        check_post(CircuitId { kind: ProofKind::WinningPost, size }, 66, 1);
    }
}

#[test]
fn window_post_equals_capture_when_full_and_short() {
    for size in [SectorSize::KiB2, SectorSize::MiB512] {
        for sectors in [1, 2] {
            check_post(CircuitId { kind: ProofKind::WindowPost, size }, sectors, 10);
        }
    }
    // The same circuit as a WindowPoSt of the large sizes, with 66 slots instead of thousands.
    for size in [SectorSize::GiB32, SectorSize::GiB64] {
        check_post(CircuitId { kind: ProofKind::WinningPost, size }, 25, 3);
    }
}

#[test]
fn porep_size_is_the_published_count() {
    assert_eq!(super::size(CircuitId { kind: ProofKind::PoRep, size: SectorSize::GiB32 }).len, 130_169_893);
}
