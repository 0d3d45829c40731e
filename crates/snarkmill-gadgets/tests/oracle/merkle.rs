use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
use blstrs::Scalar;
use filecoin_hashers::poseidon::PoseidonHasher;
use filecoin_hashers::sha256::Sha256Hasher;
use generic_array::typenum::{U0, U2, U4, U8};
use rand::Rng;
use snarkmill_gadgets::insertion;
use snarkmill_gadgets::merkle::{self, Allocation, Path, Tree};
use snarkmill_witness::{Capture, PackedWriter};
use storage_proofs_core::gadgets::insertion::{insert, select};
use storage_proofs_core::gadgets::por::{PoRCircuit, por_no_challenge_input};
use storage_proofs_core::gadgets::variables::Root;
use storage_proofs_core::merkle::{DiskTree, MerkleTreeTrait};

use crate::{allocate, assert_same, scalars, seeded};

fn allocate_bits(value: u64, count: u32, cs: &mut Capture, out: &mut PackedWriter) -> Vec<AllocatedBit> {
    out.push_bits(value, count);
    (0..count).map(|bit| AllocatedBit::alloc(&mut *cs, Some(value >> bit & 1 == 1)).unwrap()).collect()
}

#[test]
fn insertion_and_selection_at_every_position() {
    for arity in [2usize, 4, 8] {
        for position in 0..2 * arity as u64 {
            let (mut cs, mut out) = (Capture::default(), PackedWriter::new());
            let values: Vec<_> = (10..).take(arity).map(Scalar::from).collect();
            let nums = allocate(&values, &mut cs, &mut out);
            let bits = allocate_bits(position, arity.ilog2(), &mut cs, &mut out);
            let bits: Vec<_> = bits.into_iter().map(Boolean::from).collect();

            insert(&mut cs, &nums[0], &bits, &nums[1..]).unwrap();
            insertion::write_insertion(values[0], position, &values[1..], &mut out);
            let selected = select(&mut cs, &nums, &bits).unwrap().get_value();
            assert_eq!(Some(insertion::write_selection(&values, position, &mut out)), selected);
            assert_same(cs, out, &format!("position {position} of {arity}"));
        }
    }
}

/// Checks three random paths whose levels have `arities`.
fn check<T: MerkleTreeTrait>(tree: Tree, arities: &[usize]) {
    let rng = &mut seeded(arities.len() as u64);
    let nodes: Vec<_> =
        (0..3).map(|_| scalars(1 + arities.iter().map(|arity| arity - 1).sum::<usize>(), rng)).collect();
    let leaves: usize = arities.iter().product();
    let paths: Vec<_> = (nodes.iter())
        .map(|nodes| Path { leaf: nodes[0], position: rng.gen_range(0..leaves as u64), siblings: &nodes[1..] })
        .collect();

    for allocation in [Allocation::PerLevel, Allocation::Beforehand] {
        let mut outs: Vec<_> = paths.iter().map(|_| PackedWriter::new()).collect();
        let mut systems = Vec::new();
        for (path, out) in paths.iter().zip(&mut outs) {
            let mut cs = Capture::default();
            let leaf = allocate(&[path.leaf], &mut cs, out).remove(0);
            let (mut siblings, mut position) = (path.siblings, path.position as usize);
            let levels = arities.iter().map(|arity| {
                let level = (siblings.split_off(..arity - 1).unwrap(), position % arity);
                position /= arity;
                level
            });
            // Capture skips constraints, so any variable serves as the root.
            if allocation == Allocation::PerLevel {
                let levels = levels.map(|(level, index)| (level.iter().copied().map(Some).collect(), Some(index)));
                let (levels, leaf) = (levels.collect::<Vec<_>>().into(), Root::Var(leaf));
                PoRCircuit::<T>::synthesize(&mut cs, leaf.clone(), levels, leaf, true).unwrap();
            } else {
                let levels = levels.map(|(level, _)| allocate(level, &mut cs, out)).collect();
                let bits = allocate_bits(path.position, leaves.ilog2(), &mut cs, out);
                por_no_challenge_input::<T, _>(&mut cs, bits, leaf.clone(), levels, leaf).unwrap();
            }
            systems.push(cs);
        }

        let roots = merkle::write_paths(tree, allocation, &paths, &mut outs);
        if tree == Tree::Poseidon {
            assert_eq!(merkle::poseidon_roots(&paths), roots);
        }
        for (cs, out) in systems.into_iter().zip(outs) {
            assert_same(cs, out, &format!("{tree:?} {arities:?} {allocation:?}"));
        }
    }
}

#[test]
fn poseidon_paths_of_every_shape() {
    check::<DiskTree<PoseidonHasher, U8, U0, U0>>(Tree::Poseidon, &[8, 8]);
    check::<DiskTree<PoseidonHasher, U8, U4, U0>>(Tree::Poseidon, &[8, 4]);
    check::<DiskTree<PoseidonHasher, U8, U8, U2>>(Tree::Poseidon, &[8, 8, 8, 2]);
}

#[test]
fn sha256_paths() {
    check::<DiskTree<Sha256Hasher, U2, U0, U0>>(Tree::Sha256, &[2, 2, 2]);
}
