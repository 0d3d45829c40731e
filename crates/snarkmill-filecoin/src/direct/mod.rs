//! Writes the private variables of upstream's circuits without synthesizing them.
//!
//! Each writer follows its circuit's order of allocation, which the trusted setup froze. Whether a
//! value goes as a bit or in full depends on the circuit alone, so sizes are known beforehand.

mod example;
mod pieces;
mod porep;
mod post;
mod snap;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use blstrs::Scalar;
use ff::Field;
use snarkmill_gadgets::merkle::Path;
use snarkmill_witness::{PackedSize, PackedWriter};

use self::example::Example;
pub(crate) use self::porep::write as porep;
pub(crate) use self::post::write as post;
pub(crate) use self::snap::write as snap;
use crate::vanilla::MerklePath;
use crate::{CircuitId, ProofKind, SectorSize};

/// Derives the hashes' constants and the witnesses' sizes, which a first request would otherwise wait for.
///
/// It takes about 0.2 s of one core, once in a process. Requests may run beside it.
pub fn warm_up() {
    // WinningPoSt comes last among the kinds, and can least afford to wait.
    for kind in ProofKind::ALL.into_iter().rev() {
        for size in SectorSize::ALL {
            self::size(CircuitId { kind, size });
        }
    }
}

/// The exact size of a partition's private variables.
pub(crate) fn size(circuit: CircuitId) -> PackedSize {
    const SIZES: usize = SectorSize::ALL.len();
    static MEASURED: [OnceLock<PackedSize>; ProofKind::ALL.len() * SIZES] = [const { OnceLock::new() }; _];
    *MEASURED[(circuit.kind as usize - 1) * SIZES + circuit.size as usize].get_or_init(|| measure(circuit))
}

/// Writes what comes once, and one of what repeats, for a partition of zeros.
fn measure(circuit: CircuitId) -> PackedSize {
    let mut example = Example::new(circuit.size, || Scalar::ZERO);
    let (mut once, mut repeated) = (PackedWriter::new(), [PackedWriter::new()]);
    match circuit.kind {
        ProofKind::PoRep => {
            let partition = example.porep(1);
            let replica_id = porep::write_commitments(&partition, &mut once);
            porep::write_challenge(&partition.challenges[0], &replica_id, &mut repeated[0]);
        }
        ProofKind::Snap => {
            let partition = example.snap(1);
            let shared = snap::Shared::write(&partition, &mut once);
            shared.write_challenges(&[(&partition.challenges[0], 0)], &mut repeated);
        }
        ProofKind::WindowPost | ProofKind::WinningPost => {
            let sector = example.post_sector(1);
            post::write_commitments(&sector, &mut once);
            post::write_paths(&[&sector.paths[0]], &mut repeated);
        }
    }
    let total = |once: usize, repeated: usize| circuit.sector_slots() * (once + circuit.challenges() * repeated);
    let (once, repeated) = (once.size(), repeated[0].size());
    PackedSize { len: total(once.len, repeated.len), wide: total(once.wide, repeated.wide) }
}

fn write_scalars(values: &[Scalar], out: &mut PackedWriter) {
    values.iter().for_each(|&value| out.push_wide(value));
}

/// The way of `path`, from a leaf that the circuit has computed.
fn from_leaf(leaf: Scalar, path: &MerklePath) -> Path<'_> {
    Path { leaf, position: path.position, siblings: &path.siblings }
}
