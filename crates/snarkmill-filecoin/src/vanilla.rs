//! Vanilla proofs as plain scalars, whatever the shape of their trees.
//!
//! Parsing makes these, so every length matches the circuit and every position is its challenge.

use blstrs::Scalar;

/// A Merkle path.
///
/// In a SHA-256 tree every level has one sibling. In a Poseidon tree every level has seven, except
/// that the top level of a 64 GiB sector has one.
#[derive(Clone, Debug)]
pub(crate) struct MerklePath {
    pub(crate) leaf: Scalar,
    /// The leaf's index. Its low bits place the leaf among the first level's siblings, and so on.
    pub(crate) position: u64,
    /// Level after level from the leaf up, each from left to right.
    pub(crate) siblings: Vec<Scalar>,
}

/// A node's label in each layer, and the path from their hash to `comm_c`.
#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) labels: Vec<Scalar>,
    pub(crate) path: MerklePath,
}

/// The openings of one challenged node of a sealed sector.
#[derive(Debug)]
pub(crate) struct PorepChallenge {
    /// To `comm_d`, by SHA-256. Its position is the challenge.
    pub(crate) data: MerklePath,
    /// To `comm_r_last`.
    pub(crate) replica: MerklePath,
    pub(crate) column: Column,
    /// Six parents in the same layer, then eight expander parents in the layer before.
    pub(crate) parents: Vec<Column>,
}

/// One partition of a PoRep.
#[derive(Debug)]
pub(crate) struct PorepPartition {
    pub(crate) replica_id: Scalar,
    pub(crate) comm_d: Scalar,
    pub(crate) comm_r: Scalar,
    pub(crate) comm_c: Scalar,
    pub(crate) comm_r_last: Scalar,
    pub(crate) challenges: Vec<PorepChallenge>,
}

/// The openings of one challenged node of an updated sector. All three have the same position.
#[derive(Debug)]
pub(crate) struct SnapChallenge {
    /// To `root_r_old`.
    pub(crate) old_replica: MerklePath,
    /// To `comm_d_new`, by SHA-256: the whole path, through the apex and partition trees.
    pub(crate) new_data: MerklePath,
    /// To `root_r_new`.
    pub(crate) new_replica: MerklePath,
}

/// One partition of a SnapDeals update.
#[derive(Debug)]
pub(crate) struct SnapPartition {
    pub(crate) params: storage_proofs_update::PublicParams,
    /// The partition's index.
    pub(crate) k: usize,
    /// How many high bits of a challenge select its `rho`.
    pub(crate) h: usize,
    pub(crate) comm_r_old: Scalar,
    pub(crate) comm_d_new: Scalar,
    pub(crate) comm_r_new: Scalar,
    pub(crate) comm_c: Scalar,
    pub(crate) root_r_old: Scalar,
    pub(crate) root_r_new: Scalar,
    pub(crate) apex_leaves: Vec<Scalar>,
    pub(crate) challenges: Vec<SnapChallenge>,
}

/// One sector as the PoSt circuit sees it: a WinningPoSt is 66 of these with one path each.
#[derive(Debug)]
pub(crate) struct PostSector {
    pub(crate) id: u64,
    pub(crate) comm_r: Scalar,
    pub(crate) comm_c: Scalar,
    pub(crate) comm_r_last: Scalar,
    /// To `comm_r_last`.
    pub(crate) paths: Vec<MerklePath>,
}

/// The one partition of a PoSt.
#[derive(Debug)]
pub(crate) struct PostPartition {
    /// At least one.
    pub(crate) sectors: Vec<PostSector>,
    /// The sectors that the circuit has room for. The last one is repeated to fill it.
    pub(crate) slots: usize,
}
