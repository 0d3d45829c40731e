//! The witnesses of Filecoin's Merkle paths.

use std::iter;

use blstrs::Scalar;
use snarkmill_witness::PackedWriter;

use crate::bits::{write_decomposition, write_packed};
use crate::insertion::write_insertion;
use crate::{Poseidon, sha256};

/// A leaf and its way to the root.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    /// The leaf.
    pub leaf: Scalar,
    /// The leaf's index. Its low bits place it among the first level's siblings, and so on.
    pub position: u64,
    /// Level after level from the leaf up, each from left to right.
    pub siblings: &'a [Scalar],
}

/// A kind of tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tree {
    /// Binary, with SHA-256 cut to 254 bits.
    Sha256,
    /// Poseidon of arity 8, except that the top level may have arity 2 or 4.
    Poseidon,
}

/// When a circuit allocates a path's position bits and siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    /// As it reaches each level, as `PoRCircuit` does.
    PerLevel,
    /// Before the path, as for `por_no_challenge_input`. They are then the caller's to write.
    Beforehand,
}

/// Writes each path's variables to its own writer, and returns the roots that the paths lead to.
///
/// The leaves are the caller's to write. Panics unless the paths have one length that fits `tree`.
pub fn write_paths(tree: Tree, allocation: Allocation, paths: &[Path], outs: &mut [PackedWriter]) -> Vec<Scalar> {
    assert_eq!(paths.len(), outs.len(), "each path has a writer");
    climb(tree, paths, |steps, arity, children| {
        for (step, out) in steps.iter().zip(&mut *outs) {
            let siblings = &step.siblings[..arity - 1];
            if allocation == Allocation::PerLevel {
                out.push_bits(step.position, arity.ilog2());
                siblings.iter().for_each(|&sibling| out.push_wide(sibling));
            }
            write_insertion(step.leaf, step.position, siblings, out);
        }
        match tree {
            Tree::Poseidon => Poseidon::merkle(arity).write_each(children, outs),
            Tree::Sha256 => {
                children.as_chunks().0.iter().zip(&mut *outs).map(|(&pair, out)| write_sha256_node(pair, out)).collect()
            }
        }
    })
}

/// The roots that paths of one length lead to in a [`Tree::Poseidon`], with no witness.
pub fn poseidon_roots(paths: &[Path]) -> Vec<Scalar> {
    climb(Tree::Poseidon, paths, |_, arity, children| Poseidon::merkle(arity).hash_each(children))
}

/// Writes what Filecoin's `Sha256Function::hash2_circuit` allocates, and returns the parent node.
pub fn write_sha256_node(children: [Scalar; 2], out: &mut PackedWriter) -> Scalar {
    let message = children.map(|child| write_decomposition(child, out));
    write_packed(&sha256::write(message.as_flattened(), out), out)
}

/// Takes all paths up a level at a time, so that their hashes can be computed together.
///
/// `hash_level` gets what is left of each path, the level's arity, and all the nodes' children.
fn climb(
    tree: Tree,
    paths: &[Path],
    mut hash_level: impl FnMut(&[Path], usize, &[Scalar]) -> Vec<Scalar>,
) -> Vec<Scalar> {
    let mut paths = paths.to_vec();
    let mut remaining = paths.first().map_or(0, |path| path.siblings.len());
    assert!(paths.iter().all(|path| path.siblings.len() == remaining), "the paths have one length");
    let mut children = Vec::new();
    while remaining > 0 {
        let arity = if tree == Tree::Sha256 { 2 } else { (remaining + 1).min(8) };
        children.clear();
        for path in &paths {
            let (left, right) = path.siblings[..arity - 1].split_at((path.position % arity as u64) as usize);
            children.extend(left.iter().chain(iter::once(&path.leaf)).chain(right));
        }
        let parents = hash_level(&paths, arity, &children);
        for (path, leaf) in paths.iter_mut().zip(parents) {
            *path = Path { leaf, position: path.position / arity as u64, siblings: &path.siblings[arity - 1..] };
        }
        remaining -= arity - 1;
    }
    paths.iter().map(|path| path.leaf).collect()
}
