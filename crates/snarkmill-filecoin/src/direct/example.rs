//! Partitions of the right shape, with arbitrary values. They do not satisfy their circuits.

use std::iter;

use blstrs::Scalar;
use storage_proofs_core::drgraph::BASE_DEGREE;
use storage_proofs_porep::stacked::EXP_DEGREE;
use storage_proofs_update::PublicParams;
use storage_proofs_update::constants::h_default;

use crate::SectorSize;
use crate::vanilla::{Column, MerklePath, PorepChallenge, PorepPartition, PostSector, SnapChallenge, SnapPartition};

/// Takes every value from `next`.
pub(super) struct Example<F> {
    size: SectorSize,
    next: F,
}

impl<F: FnMut() -> Scalar> Example<F> {
    pub(super) fn new(size: SectorSize, next: F) -> Self {
        Self { size, next }
    }

    pub(super) fn porep(&mut self, challenges: usize) -> PorepPartition {
        let [replica_id, comm_d, comm_r, comm_c, comm_r_last] = [(); _].map(|()| (self.next)());
        let challenge = || {
            let data = self.path(2);
            let replica = MerklePath { position: data.position, ..self.path(8) };
            let mut column = self.column();
            column.path.position = data.position;
            let parents = iter::repeat_with(|| self.column()).take(BASE_DEGREE + EXP_DEGREE).collect();
            PorepChallenge { data, replica, column, parents }
        };
        let challenges = iter::repeat_with(challenge).take(challenges).collect();
        PorepPartition { replica_id, comm_d, comm_r, comm_c, comm_r_last, challenges }
    }

    pub(super) fn snap(&mut self, challenges: usize) -> SnapPartition {
        let params = PublicParams::from_sector_size(self.size.bytes());
        let [comm_r_old, comm_d_new, comm_r_new, comm_c, root_r_old, root_r_new] = [(); _].map(|()| (self.next)());
        let challenge =
            || SnapChallenge { old_replica: self.path(8), new_data: self.path(2), new_replica: self.path(8) };
        SnapPartition {
            challenges: iter::repeat_with(challenge).take(challenges).collect(),
            apex_leaves: self.scalars(params.apex_leaf_count),
            k: params.partition_count - 1,
            h: h_default(params.sector_nodes),
            params,
            comm_r_old,
            comm_d_new,
            comm_r_new,
            comm_c,
            root_r_old,
            root_r_new,
        }
    }

    pub(super) fn post_sector(&mut self, challenges: usize) -> PostSector {
        let [comm_r, comm_c, comm_r_last] = [(); _].map(|()| (self.next)());
        let paths = iter::repeat_with(|| self.path(8)).take(challenges).collect();
        PostSector { id: 0, comm_r, comm_c, comm_r_last, paths }
    }

    fn column(&mut self) -> Column {
        Column { labels: self.scalars(self.size.layers()), path: self.path(8) }
    }

    /// The top level takes whatever bits of the position are left over.
    fn path(&mut self, arity: usize) -> MerklePath {
        let (bits, bits_per_level) = (self.size.nodes().ilog2() as usize, arity.ilog2() as usize);
        let siblings = bits / bits_per_level * (arity - 1) + (1 << (bits % bits_per_level)) - 1;
        let position = u64::from_le_bytes((self.next)().to_bytes_le().as_chunks().0[0]) % self.size.nodes() as u64;
        MerklePath { leaf: (self.next)(), position, siblings: self.scalars(siblings) }
    }

    fn scalars(&mut self, count: usize) -> Vec<Scalar> {
        iter::repeat_with(&mut self.next).take(count).collect()
    }
}
