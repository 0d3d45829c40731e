//! Filecoin's two kinds of Merkle tree, hashed natively.

use blstrs::Scalar;
use filecoin_hashers::sha256::Sha256Function;
use filecoin_hashers::{HashFunction, POSEIDON_CONSTANTS_2, POSEIDON_CONSTANTS_8, POSEIDON_CONSTANTS_11};
use neptune::Poseidon;
use rayon::prelude::*;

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

/// The children of one node, and their hash.
type Family = (Vec<Scalar>, Scalar);

impl Tree {
    /// The arity of each level, from the leaves up.
    pub fn arities(self) -> impl Iterator<Item = usize> {
        let (bits, bits_per_level) = match self {
            Self::Sha256(size) => (size.nodes().ilog2(), 1),
            Self::Poseidon(size) => (size.nodes().ilog2(), 3),
        };
        (0..bits).step_by(bits_per_level as usize).map(move |below| 1 << (bits - below).min(bits_per_level))
    }

    /// The node above `children`, which are as many as their level's arity.
    pub fn parent(self, children: &[Scalar]) -> Scalar {
        match self {
            Self::Sha256(_) => Sha256Function::hash2(&children[0].into(), &children[1].into()).into(),
            Self::Poseidon(_) => poseidon(children),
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

    /// The node that `path` reaches after `height` levels.
    pub(crate) fn ancestor(self, path: &MerklePath, height: usize) -> Scalar {
        self.climb(path, &mut vec![Family::default(); height])
    }

    /// The root that each path leads to, computed on the current rayon pool.
    ///
    /// Paths are taken from left to right, so that what neighbours share is hashed once.
    pub(crate) fn roots(self, paths: &[&MerklePath]) -> Vec<Scalar> {
        let mut roots = vec![Scalar::default(); paths.len()];
        let mut tasks: Vec<_> = paths.iter().zip(&mut roots).collect();
        tasks.sort_by_key(|(path, _)| path.position);
        let paths_per_task = paths.len().div_ceil(4 * rayon::current_num_threads()).max(1);
        tasks.par_chunks_mut(paths_per_task).for_each(|neighbours| {
            let mut last = vec![Family::default(); self.arities().count()];
            neighbours.iter_mut().for_each(|(path, root)| **root = self.climb(path, &mut last));
        });
        roots
    }

    /// Climbs one level for each entry of `last`, which holds what was last hashed there.
    fn climb(self, path: &MerklePath, last: &mut [Family]) -> Scalar {
        let mut node = path.leaf;
        for ((siblings, index), last) in self.levels(path).zip(last) {
            let children = [&siblings[..index], &[node], &siblings[index..]].concat();
            if children != last.0 {
                last.1 = self.parent(&children);
                last.0 = children;
            }
            node = last.1;
        }
        node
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

/// The hash of 2, 8 or 11 elements. Panics on any other number.
pub fn poseidon(preimage: &[Scalar]) -> Scalar {
    match preimage.len() {
        2 => Poseidon::new_with_preimage(preimage, &POSEIDON_CONSTANTS_2).hash(),
        8 => Poseidon::new_with_preimage(preimage, &POSEIDON_CONSTANTS_8).hash(),
        _ => Poseidon::new_with_preimage(preimage, &POSEIDON_CONSTANTS_11).hash(),
    }
}
