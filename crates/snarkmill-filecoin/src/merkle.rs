//! Filecoin's two kinds of Merkle tree, hashed natively.

use blstrs::Scalar;
use filecoin_hashers::HashFunction;
use filecoin_hashers::sha256::Sha256Function;
use rayon::prelude::*;
use snarkmill_gadgets::Poseidon;

use crate::vanilla::MerklePath;
use crate::{Error, SectorSize};

/// A tree over the nodes of a sector.
#[derive(Clone, Copy, Debug)]
pub enum Tree {
    /// Binary, over the data.
    Sha256(SectorSize),
    /// Of arity 8 as far as the size allows, over a replica or its columns.
    Poseidon(SectorSize),
}

impl Tree {
    /// The arity of each level, from the leaves up.
    pub fn arities(self) -> impl Iterator<Item = usize> {
        let (bits, bits_per_level) = match self {
            Self::Sha256(size) => (size.nodes().ilog2(), 1),
            Self::Poseidon(size) => (size.nodes().ilog2(), 3),
        };
        (0..bits).step_by(bits_per_level as usize).map(move |below| 1 << (bits - below).min(bits_per_level))
    }

    /// The node above each group of `arity` children.
    pub fn parents(self, arity: usize, children: &[Scalar]) -> Vec<Scalar> {
        let sha256 = |&[left, right]: &[Scalar; 2]| Sha256Function::hash2(&left.into(), &right.into()).into();
        match self {
            Self::Sha256(_) => children.as_chunks().0.iter().map(sha256).collect(),
            Self::Poseidon(_) => Poseidon::merkle(arity).hash_each(children),
        }
    }

    /// Each level of a path: the siblings, and the path's place among them.
    pub(crate) fn levels(self, path: &MerklePath) -> impl Iterator<Item = (&[Scalar], usize)> {
        self.arities().scan((&path.siblings[..], path.position as usize), |(siblings, position), arity| {
            let ((level, above), index) = (siblings.split_at(arity - 1), *position % arity);
            (*siblings, *position) = (above, *position / arity);
            Some((level, index))
        })
    }

    /// The root that each path leads to, computed on the current rayon pool.
    pub(crate) fn roots(self, paths: &[&MerklePath]) -> Vec<Scalar> {
        let mut order: Vec<usize> = (0..paths.len()).collect();
        order.sort_by_key(|&index| paths[index].position);
        let per_task = paths.len().div_ceil(2 * rayon::current_num_threads()).clamp(Poseidon::BATCH, 512);
        let tasks = order.par_chunks(per_task.next_multiple_of(Poseidon::BATCH));
        let climb =
            |task: &[usize]| self.climb(&task.iter().map(|&index| paths[index]).collect::<Vec<_>>(), usize::MAX);
        let mut roots = vec![Scalar::default(); paths.len()];
        order.iter().zip(tasks.flat_map_iter(climb).collect::<Vec<_>>()).for_each(|(&index, root)| roots[index] = root);
        roots
    }

    /// The nodes that paths reach after `height` levels. What neighbours in the list share is hashed once.
    pub(crate) fn climb(self, paths: &[&MerklePath], height: usize) -> Vec<Scalar> {
        let mut nodes: Vec<Scalar> = paths.iter().map(|path| path.leaf).collect();
        let mut levels: Vec<_> = paths.iter().map(|path| self.levels(path)).collect();
        for arity in self.arities().take(height) {
            let (mut children, mut families) = (Vec::new(), Vec::with_capacity(paths.len()));
            for ((siblings, index), node) in levels.iter_mut().filter_map(Iterator::next).zip(&nodes) {
                let start = children.len();
                children.extend(siblings[..index].iter().chain([node]).chain(&siblings[index..]));
                if children[..start].ends_with(&children[start..]) {
                    children.truncate(start);
                }
                families.push(children.len() / arity - 1);
            }
            let parents = self.parents(arity, &children);
            nodes = families.into_iter().map(|family| parents[family]).collect();
        }
        nodes
    }
}

/// That one of a challenge's paths leads to `root`.
pub(crate) struct Claim<'a> {
    pub(crate) partition: usize,
    pub(crate) challenge: usize,
    /// What to call the path in an error.
    pub(crate) what: &'static str,
    pub(crate) path: &'a MerklePath,
    pub(crate) root: Scalar,
}

/// Checks the claims about three trees, and blames the first challenge with a false one.
pub(crate) fn check_claims(trees: [(Tree, Vec<Claim<'_>>); 3]) -> Result<(), Error> {
    let false_claims = trees.par_iter().filter_map(|(tree, claims)| {
        let roots = tree.roots(&claims.iter().map(|claim| claim.path).collect::<Vec<_>>());
        claims.iter().zip(roots).find_map(|(claim, root)| (claim.root != root).then_some(claim))
    });
    match false_claims.min_by_key(|claim| (claim.partition, claim.challenge)) {
        Some(&Claim { partition, challenge, what, .. }) => {
            Err(Error::Challenge { partition, challenge, fault: format!("{what} does not hash to its root") })
        }
        None => Ok(()),
    }
}

/// The hash of 2, 4, 8 or 11 elements. Panics on any other number.
pub fn poseidon(preimage: &[Scalar]) -> Scalar {
    Poseidon::merkle(preimage.len()).hash(preimage)
}
