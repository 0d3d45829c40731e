//! The witness of `storage_proofs_update::EmptySectorUpdateCircuit`.

use std::slice;
use std::sync::LazyLock;

use blstrs::Scalar;
use ff::{Field, PrimeField};
use snarkmill_gadgets::Poseidon;
use snarkmill_gadgets::bits::write_decomposition;
use snarkmill_gadgets::insertion::write_selection;
use snarkmill_gadgets::merkle::{Allocation, Path, Tree, write_paths, write_sha256_node};
use snarkmill_witness::PackedWriter;
use storage_proofs_update::constants::{POSEIDON_CONSTANTS_GEN_RANDOMNESS, h_select, hs};

use super::pieces::write_in_order;
use super::write_scalars;
use crate::vanilla::{SnapChallenge, SnapPartition};

/// Derives `phi`, `rho` and the challenges.
static RANDOMNESS: LazyLock<Poseidon> = LazyLock::new(|| Poseidon::new(&POSEIDON_CONSTANTS_GEN_RANDOMNESS));

pub(crate) fn write(partition: &SnapPartition, out: &mut PackedWriter) {
    let shared = Shared::write(partition, out);
    let challenges: Vec<_> = partition.challenges.iter().zip(shared.positions.iter().copied()).collect();
    write_in_order(&challenges, Poseidon::BATCH, out, |challenges, outs| shared.write_challenges(challenges, outs));
}

/// What the circuit computes before its first challenge.
pub(super) struct Shared<'a> {
    partition: &'a SnapPartition,
    h_select: u64,
    phi: Scalar,
    /// The challenged nodes.
    pub(super) positions: Vec<u64>,
}

impl<'a> Shared<'a> {
    pub(super) fn write(partition: &'a SnapPartition, out: &mut PackedWriter) -> Self {
        let (params, k) = (&partition.params, partition.k as u64);
        let h_select = h_select(params.sector_nodes, partition.h);
        let k_and_h_select = k | h_select << params.partition_bit_len;
        out.push_wide(k_and_h_select.into());
        out.push_bits(k_and_h_select, (params.partition_bit_len + hs(params.sector_nodes).len()) as u32);
        write_scalars(&[k.into(), partition.comm_r_old, partition.comm_d_new, partition.comm_r_new], out);
        let phi = RANDOMNESS.write(&[partition.comm_d_new, partition.comm_r_old], out);

        let siblings =
            &partition.challenges[0].new_data.siblings[params.challenge_bit_len - params.partition_bit_len..];
        write_scalars(&[partition.comm_c, partition.root_r_old, partition.root_r_new], out);
        write_scalars(&partition.apex_leaves, out);
        write_scalars(siblings, out);
        for root in [partition.root_r_old, partition.root_r_new] {
            Poseidon::merkle(2).write(&[partition.comm_c, root], out);
        }

        let mut row = partition.apex_leaves.clone();
        while row.len() > 1 {
            row = row.as_chunks().0.iter().map(|&children| write_sha256_node(children, out)).collect();
        }
        let to_comm_d = Path { leaf: row[0], position: k, siblings };
        write_paths(Tree::Sha256, Allocation::Beforehand, &[to_comm_d], slice::from_mut(out));

        Self { partition, h_select, phi, positions: write_positions(partition, out) }
    }

    /// Writes each challenge, at its position, to its own writer.
    pub(super) fn write_challenges(&self, challenges: &[(&SnapChallenge, u64)], outs: &mut [PackedWriter]) {
        let with_phi = |(&(_, position), out)| [self.phi, self.write_high_bits(position, out)];
        let preimages: Vec<_> = challenges.iter().zip(&mut *outs).flat_map(with_phi).collect();
        let rhos = RANDOMNESS.write_each(&preimages, outs);

        let (mut old_paths, mut new_paths) = (Vec::new(), Vec::new());
        for ((&(challenge, position), rho), out) in challenges.iter().zip(rhos).zip(&mut *outs) {
            let (old, data) = (challenge.old_replica.leaf, challenge.new_data.leaf);
            let encoded_data = data * rho;
            write_scalars(&[old, data, encoded_data, old + encoded_data], out);
            old_paths.push(Path { leaf: old, position, siblings: &challenge.old_replica.siblings });
            new_paths.push(Path { leaf: old + encoded_data, position, siblings: &challenge.new_replica.siblings });
        }
        write_siblings_and_paths(Tree::Poseidon, &old_paths, outs);
        write_siblings_and_paths(Tree::Poseidon, &new_paths, outs);

        let params = &self.partition.params;
        let apex_level = params.challenge_bit_len - params.partition_bit_len - params.apex_leaf_bit_len;
        for (&(SnapChallenge { new_data, .. }, position), out) in challenges.iter().zip(outs) {
            write_selection(&self.partition.apex_leaves, position >> apex_level, out);
            let to_apex = Path { leaf: new_data.leaf, position, siblings: &new_data.siblings[..apex_level] };
            write_siblings_and_paths(Tree::Sha256, &[to_apex], slice::from_mut(out));
        }
    }

    /// Takes a position's top `h` bits for every `h` that is allowed, and returns those of the selected one.
    fn write_high_bits(&self, position: u64, out: &mut PackedWriter) -> Scalar {
        let params = &self.partition.params;
        let mut selected = Scalar::ZERO;
        for (index, h) in hs(params.sector_nodes).into_iter().enumerate() {
            let high_bits = Scalar::from(position >> (params.challenge_bit_len - h));
            let or_zero = if self.h_select >> index & 1 == 1 { high_bits } else { Scalar::ZERO };
            write_scalars(&[high_bits, or_zero], out);
            selected += or_zero;
        }
        out.push_wide(selected);
        selected
    }
}

/// Cuts the challenged positions from digests of `comm_r_new`. Their top bits are the partition's index.
fn write_positions(partition: &SnapPartition, out: &mut PackedWriter) -> Vec<u64> {
    let params = &partition.params;
    let random_bits = params.challenge_bit_len - params.partition_bit_len;
    let per_digest = Scalar::CAPACITY as usize / random_bits;
    let digests = params.challenge_count.div_ceil(per_digest);
    let mut positions = Vec::new();
    for index in partition.k * digests..(partition.k + 1) * digests {
        let index = Scalar::from(index as u64);
        out.push_wide(index);
        let digest = write_decomposition(RANDOMNESS.write(&[partition.comm_r_new, index], out), out);
        let append_bit =
            |position: u64, bit: usize| position << 1 | u64::from(digest[bit / 8].value() >> (bit % 8) & 1);
        let cut = |at: usize| (at * random_bits..(at + 1) * random_bits).rev().fold(partition.k as u64, append_bit);
        positions.extend((0..per_digest).map(cut));
    }
    positions.truncate(params.challenge_count);
    positions
}

fn write_siblings_and_paths(tree: Tree, paths: &[Path], outs: &mut [PackedWriter]) {
    for (path, out) in paths.iter().zip(&mut *outs) {
        write_scalars(path.siblings, out);
    }
    write_paths(tree, Allocation::Beforehand, paths, outs);
}
