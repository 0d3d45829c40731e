//! The witness of `storage_proofs_porep::stacked::StackedCircuit`.

use std::{iter, slice};

use blstrs::Scalar;
use snarkmill_gadgets::bits::{Byte, write_decomposition, write_packed};
use snarkmill_gadgets::merkle::{Allocation, Tree, write_paths};
use snarkmill_gadgets::{Poseidon, sha256};
use snarkmill_witness::PackedWriter;
use storage_proofs_core::drgraph::BASE_DEGREE;
use storage_proofs_porep::stacked::TOTAL_PARENTS;

use super::pieces::write_in_order;
use super::{from_leaf, write_scalars};
use crate::vanilla::{PorepChallenge, PorepPartition};

pub(crate) fn write(partition: &PorepPartition, out: &mut PackedWriter) {
    let replica_id = write_commitments(partition, out);
    write_in_order(&partition.challenges, 1, out, |challenge, out| {
        write_challenge(&challenge[0], &replica_id, &mut out[0]);
    });
}

/// Returns the replica id's bits.
pub(super) fn write_commitments(partition: &PorepPartition, out: &mut PackedWriter) -> [Byte; 32] {
    out.push_wide(partition.replica_id);
    let replica_id = write_decomposition(partition.replica_id, out);
    write_scalars(&[partition.comm_d, partition.comm_r, partition.comm_r_last, partition.comm_c], out);
    Poseidon::merkle(2).write(&[partition.comm_c, partition.comm_r_last], out);
    replica_id
}

pub(super) fn write_challenge(challenge: &PorepChallenge, replica_id: &[Byte; 32], out: &mut PackedWriter) {
    let PorepChallenge { data, parents, .. } = challenge;
    out.push_wide(data.leaf);
    write_paths(Tree::Sha256, Allocation::PerLevel, &[from_leaf(data.leaf, data)], slice::from_mut(out));

    // The sixteen Poseidon paths are hashed together, so each has a piece: the parents' columns, the
    // challenge's own, and the replica, whose piece starts with the labels.
    let (own, replica) = (parents.len(), parents.len() + 1);
    let mut pieces: Vec<_> = iter::repeat_with(PackedWriter::new).take(replica + 1).collect();

    let mut columns = Vec::new();
    for (parent, piece) in parents.iter().zip(&mut pieces) {
        write_scalars(&parent.labels, piece);
        columns.extend(&parent.labels);
    }
    let layers = challenge.column.labels.len();
    pieces[replica].push_bits(data.position, u64::BITS);
    columns.extend((1..=layers).map(|layer| write_label(challenge, layer, replica_id, &mut pieces[replica])));
    let encoded = columns[columns.len() - 1] + data.leaf;
    pieces[replica].push_wide(encoded);

    let leaves = Poseidon::merkle(layers).write_each(&columns, &mut pieces[..replica]).into_iter().chain([encoded]);
    let paths = parents.iter().map(|parent| &parent.path).chain([&challenge.column.path, &challenge.replica]);
    let paths: Vec<_> = leaves.zip(paths).map(|(leaf, path)| from_leaf(leaf, path)).collect();
    write_paths(Tree::Poseidon, Allocation::PerLevel, &paths, &mut pieces);

    pieces.swap(own, replica);
    pieces.iter().for_each(|piece| out.append([piece]));
}

/// Returns the challenged node's label in `layer`, which counts from 1.
fn write_label(challenge: &PorepChallenge, layer: usize, replica_id: &[Byte; 32], out: &mut PackedWriter) -> Scalar {
    let (base, expander) = challenge.parents.split_at(BASE_DEGREE);
    let base = base.iter().map(|parent| parent.labels[layer - 1]);
    let expander = expander.iter().filter(|_| layer > 1).map(|parent| parent.labels[layer - 2]);
    let parents: Vec<_> = base.chain(expander).map(|label| write_decomposition(label, out)).collect();

    let mut message = [[Byte::constant(0); 32]; 2 + TOTAL_PARENTS];
    message[0] = *replica_id;
    message[1][..4].copy_from_slice(&(layer as u32).to_be_bytes().map(Byte::constant));
    message[1][4..12].copy_from_slice(&challenge.data.position.to_be_bytes().map(Byte::variable));
    for (slot, parent) in message[2..].iter_mut().zip(parents.iter().cycle()) {
        *slot = *parent;
    }
    write_packed(&sha256::write(message.as_flattened(), out), out)
}
