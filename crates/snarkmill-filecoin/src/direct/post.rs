//! The witness of `storage_proofs_post::fallback::FallbackPoStCircuit`.

use std::{iter, slice};

use blstrs::Scalar;
use snarkmill_gadgets::Poseidon;
use snarkmill_gadgets::merkle::{self, Allocation, Tree};
use snarkmill_witness::PackedWriter;

use super::pieces::write_in_order;
use super::{from_leaf, write_scalars};
use crate::vanilla::{MerklePath, PostPartition, PostSector};

/// Returns, for each sector, the roots that its paths lead to.
pub(crate) fn write(partition: &PostPartition, out: &mut PackedWriter) -> Vec<Vec<Scalar>> {
    let PostPartition { sectors, slots } = partition;
    let (last, others) = sectors.split_last().expect("a partition has a sector");
    if sectors.len() == *slots {
        return write_sectors(sectors, out);
    }
    let mut roots = write_sectors(others, out);
    let mut repeated = PackedWriter::new();
    roots.extend(write_sectors(slice::from_ref(last), &mut repeated));
    out.append(iter::repeat_n(&repeated, slots - others.len()));
    roots
}

fn write_sectors(sectors: &[PostSector], out: &mut PackedWriter) -> Vec<Vec<Scalar>> {
    // Work is shared out by path, so that every batch of hashes is full whatever a sector has.
    let items: Vec<_> = sectors.iter().flat_map(|sector| (0..sector.paths.len()).map(move |at| (sector, at))).collect();
    let roots = write_in_order(&items, Poseidon::BATCH, out, |items, outs| {
        for (&(sector, at), out) in items.iter().zip(&mut *outs) {
            if at == 0 {
                write_commitments(sector, out);
            }
        }
        write_paths(&items.iter().map(|&(sector, at)| &sector.paths[at]).collect::<Vec<_>>(), outs)
    });
    let roots = &mut roots.into_iter().flatten();
    sectors.iter().map(|sector| roots.take(sector.paths.len()).collect()).collect()
}

pub(super) fn write_commitments(sector: &PostSector, out: &mut PackedWriter) {
    write_scalars(&[sector.comm_r_last, sector.comm_c, sector.comm_r], out);
    Poseidon::merkle(2).write(&[sector.comm_c, sector.comm_r_last], out);
}

pub(super) fn write_paths(paths: &[&MerklePath], outs: &mut [PackedWriter]) -> Vec<Scalar> {
    for (path, out) in paths.iter().zip(&mut *outs) {
        out.push_wide(path.leaf);
    }
    let paths: Vec<_> = paths.iter().map(|path| from_leaf(path.leaf, path)).collect();
    merkle::write_paths(Tree::Poseidon, Allocation::PerLevel, &paths, outs)
}
