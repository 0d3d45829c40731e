//! An update of a sector whose replica and data repeat, since its challenges depend on its root.

use filecoin_hashers::sha256::Sha256Domain;
use rand_chacha::ChaCha20Rng;
use rayon::prelude::*;
use snarkmill_filecoin::merkle::{Tree, poseidon};
use snarkmill_filecoin::{Request, SectorSize};
use storage_proofs_update::constants::h_default;
use storage_proofs_update::{ChallengeProof, Challenges, PartitionProof, PublicParams, phi, rho};

use crate::sample::Noise;
use crate::tree::{Shape, SparseTree};

pub(crate) fn fill<T: Shape>(request: &mut Request, size: SectorSize, rng: &mut ChaCha20Rng) {
    let (params, h, noise) = (PublicParams::from_sector_size(size.bytes()), h_default(size.nodes()), Noise::new(rng));
    let comm_c = noise.at(0, 0);
    let old = SparseTree::repeating(Tree::Poseidon(size), 0, |index| noise.at(1, index));
    let data = SparseTree::repeating(Tree::Sha256(size), h as u32, |index| noise.at(2, index));
    let comm_r_old = poseidon(&[comm_c, old.root()]);
    let phi = phi(&Sha256Domain::from(data.root()), &comm_r_old.into());
    let new = SparseTree::repeating(Tree::Poseidon(size), h as u32, |index| {
        old.node(0, index) + data.node(0, index) * rho(&phi, (index >> (params.challenge_bit_len - h)) as u32)
    });
    let comm_r_new = poseidon(&[comm_c, new.root()]);

    let apex_row = params.challenge_bit_len - params.partition_bit_len - params.apex_leaf_bit_len;
    let prove = |k: usize| {
        let apex = k * params.apex_leaf_count..(k + 1) * params.apex_leaf_count;
        let challenges = Challenges::new(size.nodes(), comm_r_new.into(), k).map(u64::from).map(|node| {
            ChallengeProof { proof_r_old: old.open(node), proof_d_new: data.open(node), proof_r_new: new.open(node) }
        });
        let proof = PartitionProof::<T> {
            comm_c: comm_c.into(),
            apex_leafs: apex.map(|index| data.node(apex_row, index as u64).into()).collect(),
            challenge_proofs: challenges.collect(),
        };
        bincode::serialize(&proof).expect("a vanilla proof is plain data")
    };
    request.vanilla_proofs = (0..params.partition_count).into_par_iter().map(prove).collect();
    request.comm_r_old = comm_r_old.to_bytes_le().into();
    request.comm_r_new = comm_r_new.to_bytes_le().into();
    request.comm_d_new = data.root().to_bytes_le().into();
}
