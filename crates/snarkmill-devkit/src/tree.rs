//! Merkle trees over a whole sector, of which only a few nodes are ever computed.

use std::collections::{BTreeMap, BTreeSet};

use blstrs::Scalar;
use filecoin_hashers::poseidon::PoseidonHasher;
use filecoin_hashers::{Hasher, PoseidonArity};
use rayon::prelude::*;
use snarkmill_filecoin::merkle::Tree;
use storage_proofs_core::merkle::{MerkleProof, MerkleTreeTrait};

use crate::sample::Noise;

/// The type of a sector's Poseidon trees.
pub(crate) trait Shape: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static {}
impl<T: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static> Shape for T {}

pub(crate) struct SparseTree {
    shape: Tree,
    /// The nodes that were computed, row by row from the leaves.
    rows: Vec<BTreeMap<u64, Scalar>>,
    rest: Rest,
}

/// What the other nodes are.
enum Rest {
    /// Made up: nobody knows their children.
    Random(Noise),
    /// Copies of a computed node, in a tree that is split into `2^region_bits` regions.
    Repeated { region_bits: u32 },
}

impl SparseTree {
    /// A tree that can be opened only at `leaves`, for proofs whose challenges do not depend on its root.
    pub(crate) fn around(shape: Tree, leaves: BTreeMap<u64, Scalar>, noise: Noise) -> Self {
        Self { shape, rows: vec![leaves], rest: Rest::Random(noise) }.grown()
    }

    /// A tree that can be opened anywhere.
    ///
    /// A leaf depends only on its region and on the parity of the bits of its index there. So each
    /// row has two distinct nodes per region, and yet siblings differ, so that their order matters.
    pub(crate) fn repeating(shape: Tree, region_bits: u32, leaf: impl Fn(u64) -> Scalar + Sync) -> Self {
        let mut tree = Self { shape, rows: Vec::new(), rest: Rest::Repeated { region_bits } };
        tree.rows.push(tree.originals(0, region_bits).into_par_iter().map(|index| (index, leaf(index))).collect());
        tree.grown()
    }

    fn grown(mut self) -> Self {
        for (row, arity) in self.shape.arities().map(|arity| arity as u64).enumerate() {
            let indices = match self.rest {
                Rest::Random(_) => self.rows[row].keys().map(|index| index / arity).collect(),
                Rest::Repeated { region_bits } => self.originals(row + 1, region_bits),
            };
            let indices: Vec<u64> = indices.into_iter().collect();
            let parents = |indices: &[u64]| {
                let children = indices.iter().flat_map(|index| index * arity..(index + 1) * arity);
                self.shape.parents(arity as usize, &children.map(|child| self.node(row, child)).collect::<Vec<_>>())
            };
            let parents: Vec<Scalar> = indices.par_chunks(64).flat_map_iter(parents).collect();
            self.rows.push(indices.into_iter().zip(parents).collect());
        }
        self
    }

    /// The bits of an index in `row`.
    fn bits(&self, row: usize) -> u32 {
        self.shape.arities().skip(row).map(usize::ilog2).sum()
    }

    /// The nodes of a repeating row that the others are copies of.
    fn originals(&self, row: usize, region_bits: u32) -> BTreeSet<u64> {
        let low_bits = self.bits(row).saturating_sub(region_bits);
        let regions = 0..1 << (self.bits(row) - low_bits);
        regions.flat_map(|region| [0, u64::from(low_bits > 0)].map(|parity| region << low_bits | parity)).collect()
    }

    pub(crate) fn node(&self, row: usize, index: u64) -> Scalar {
        match self.rest {
            Rest::Random(noise) => self.rows[row].get(&index).copied().unwrap_or_else(|| noise.at(row, index)),
            Rest::Repeated { region_bits } => {
                let low = index % (1 << self.bits(row).saturating_sub(region_bits));
                self.rows[row][&(index - low + u64::from(low.count_ones() % 2))]
            }
        }
    }

    pub(crate) fn root(&self) -> Scalar {
        self.node(self.rows.len() - 1, 0)
    }

    /// Upstream's proof of the leaf at `position`.
    pub(crate) fn open<H: Hasher, Base: PoseidonArity, Sub: PoseidonArity, Top: PoseidonArity>(
        &self,
        position: u64,
    ) -> MerkleProof<H, Base, Sub, Top> {
        let levels = self.shape.arities().enumerate().map(|(row, arity)| {
            let index = position >> (self.bits(0) - self.bits(row));
            let first = index - index % arity as u64;
            let siblings = (first..first + arity as u64).filter(|&sibling| sibling != index);
            (siblings.map(|sibling| self.node(row, sibling).into()).collect(), (index - first) as usize)
        });
        MerkleProof::from_parts(self.node(0, position).into(), self.root().into(), levels.collect())
    }
}
