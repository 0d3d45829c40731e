//! Parses and checks a SnapDeals update.

use blstrs::Scalar;
use filecoin_hashers::sha256::Sha256Domain;
use rayon::prelude::*;
use serde::Deserialize;
use storage_proofs_update::constants::h_default;
use storage_proofs_update::{Challenges, PublicParams, circuit, phi, rho};

use crate::error::require;
use crate::merkle::{Claim, Tree, check_claims, poseidon};
use crate::statement::{Checked, in_order};
use crate::vanilla::{SnapChallenge, SnapPartition};
use crate::wire::{self, MerkleProof, Node, Short};
use crate::{Error, Header, Request, SectorSize};

const OLD_REPLICA: &str = "the old replica's path";
const NEW_DATA: &str = "the new data's path";
const NEW_REPLICA: &str = "the new replica's path";

/// Upstream's type of this name.
#[derive(Deserialize)]
struct PartitionProof {
    comm_c: Node,
    apex_leafs: Short<Node, 256>,
    challenge_proofs: Short<ChallengeProof, 256>,
}

#[derive(Deserialize)]
struct ChallengeProof {
    proof_r_old: MerkleProof,
    proof_d_new: MerkleProof,
    proof_r_new: MerkleProof,
}

/// What an update is verified against.
#[derive(Clone, Copy)]
pub(crate) struct Commitments {
    pub(crate) r_old: Scalar,
    pub(crate) r_new: Scalar,
    pub(crate) d_new: Scalar,
}

impl Commitments {
    pub(crate) fn of(request: &Request) -> Result<Self, Error> {
        let field = |name, bytes| wire::scalar(name, bytes).map_err(Error::Request);
        Ok(Self {
            r_old: field("comm_r_old", &request.comm_r_old)?,
            r_new: field("comm_r_new", &request.comm_r_new)?,
            d_new: field("comm_d_new", &request.comm_d_new)?,
        })
    }
}

pub(crate) fn check(request: &Request, header: Header) -> Result<Checked<SnapPartition>, Error> {
    let (commitments, size) = (Commitments::of(request)?, header.circuit.size);
    wire::count("partitions in vanilla_proofs", request.vanilla_proofs.len(), header.partitions)
        .map_err(Error::Request)?;
    let items = request.vanilla_proofs.par_iter().enumerate();
    let partitions = in_order(items.map(|(k, item)| parse_partition(k, item, commitments, size)))?;
    check_paths(&partitions, size)?;
    for partition in &partitions {
        check_apex(partition, size).map_err(|fault| Error::Partition { partition: partition.k, fault })?;
    }
    let inputs = partitions.iter().map(|partition| partition.public_inputs().to_vec()).collect();
    Ok(Checked { partitions, inputs })
}

impl SnapPartition {
    pub(crate) fn public_inputs(&self) -> circuit::PublicInputs {
        let (r_old, d_new, r_new) = (self.comm_r_old.into(), self.comm_d_new.into(), self.comm_r_new.into());
        circuit::PublicInputs::new(self.params.sector_nodes, self.k, self.h, r_old, d_new, r_new)
    }
}

/// Checks all but the Merkle paths' hashes and the apex.
fn parse_partition(k: usize, item: &[u8], commitments: Commitments, size: SectorSize) -> Result<SnapPartition, Error> {
    let (mut partition, proofs) =
        parse_roots(k, item, commitments, size).map_err(|fault| Error::Partition { partition: k, fault })?;
    let phi = phi(&Sha256Domain::from(commitments.d_new), &commitments.r_old.into());
    let open = |proof: &ChallengeProof, node: u32| {
        let (tree, position) = (Tree::Poseidon(size), u64::from(node).into());
        let challenge = SnapChallenge {
            old_replica: proof.proof_r_old.open(OLD_REPLICA, tree, partition.root_r_old, position)?,
            new_data: proof.proof_d_new.open(NEW_DATA, Tree::Sha256(size), commitments.d_new, position)?,
            new_replica: proof.proof_r_new.open(NEW_REPLICA, tree, partition.root_r_new, position)?,
        };
        let rho = rho(&phi, node >> (partition.params.challenge_bit_len - partition.h));
        require!(
            challenge.old_replica.leaf + challenge.new_data.leaf * rho == challenge.new_replica.leaf,
            "the new replica's node is not the encoding of the new data"
        );
        Ok(challenge)
    };
    let nodes = Challenges::new(size.nodes(), commitments.r_new.into(), k);
    let challenges = proofs.iter().zip(nodes).enumerate().map(|(challenge, (proof, node))| {
        open(proof, node).map_err(|fault| Error::Challenge { partition: k, challenge, fault })
    });
    partition.challenges = challenges.collect::<Result<_, _>>()?;
    Ok(partition)
}

/// The partition without its challenges, and their proofs.
fn parse_roots(
    k: usize,
    item: &[u8],
    commitments: Commitments,
    size: SectorSize,
) -> Result<(SnapPartition, Vec<ChallengeProof>), String> {
    let params = PublicParams::from_sector_size(size.bytes());
    let PartitionProof { comm_c: Node(comm_c), apex_leafs, challenge_proofs: Short(proofs) } =
        wire::from_bincode(item)?;
    wire::count("apex leaves", apex_leafs.0.len(), params.apex_leaf_count)?;
    wire::count("challenges", proofs.len(), params.challenge_count)?;
    let (root_r_old, root_r_new) = (proofs[0].proof_r_old.root(), proofs[0].proof_r_new.root());
    require!(poseidon(&[comm_c, root_r_old]) == commitments.r_old, "it does not open comm_r_old");
    require!(poseidon(&[comm_c, root_r_new]) == commitments.r_new, "it does not open comm_r_new");
    let partition = SnapPartition {
        params,
        k,
        h: h_default(size.nodes()),
        comm_r_old: commitments.r_old,
        comm_d_new: commitments.d_new,
        comm_r_new: commitments.r_new,
        comm_c,
        root_r_old,
        root_r_new,
        apex_leaves: apex_leafs.scalars().collect(),
        challenges: Vec::new(),
    };
    Ok((partition, proofs))
}

fn check_paths(partitions: &[SnapPartition], size: SectorSize) -> Result<(), Error> {
    let [mut old, mut data, mut new] = [const { Vec::new() }; 3];
    for partition in partitions {
        for (index, challenge) in partition.challenges.iter().enumerate() {
            let claim = |what, path, root| Claim { partition: partition.k, challenge: index, what, path, root };
            old.push(claim(OLD_REPLICA, &challenge.old_replica, partition.root_r_old));
            data.push(claim(NEW_DATA, &challenge.new_data, partition.comm_d_new));
            new.push(claim(NEW_REPLICA, &challenge.new_replica, partition.root_r_new));
        }
    }
    check_claims([(Tree::Poseidon(size), old), (Tree::Sha256(size), data), (Tree::Poseidon(size), new)])
}

/// The apex leaves must be a whole row of the partition's subtree, which a checked path goes through.
fn check_apex(partition: &SnapPartition, size: SectorSize) -> Result<(), String> {
    let mut row = partition.apex_leaves.clone();
    while row.len() > 1 {
        row = Tree::Sha256(size).parents(2, &row);
    }
    let height = partition.params.challenge_bit_len - partition.params.partition_bit_len;
    let subtree = Tree::Sha256(size).climb(&[&partition.challenges[0].new_data], height);
    require!(row == subtree, "its apex leaves are not part of the new data's tree");
    Ok(())
}
