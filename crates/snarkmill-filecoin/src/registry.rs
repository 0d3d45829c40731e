//! From `registered_proof` numbers, which are Go's, to upstream's Rust types.
//!
//! The look-ups take numbers that [`Request::header`](crate::Request::header) has accepted.

use std::ops::Range;

use filecoin_proofs_api::{RegisteredPoStProof, RegisteredSealProof, RegisteredUpdateProof};
use storage_proofs_core::parameter_cache::CacheableParameters;
use storage_proofs_update::{EmptySectorUpdateCompound, PublicParams};

use crate::{CircuitId, ProofKind};

/// Evaluates `$body` with `$tree` naming the type of a sector's Poseidon trees.
///
/// The three small sizes share a shape, so upstream's generics are instantiated three times.
#[doc(hidden)]
#[macro_export]
macro_rules! with_tree {
    ($size:expr, $tree:ident => $body:expr) => {
        match $size {
            $crate::SectorSize::GiB32 => {
                type $tree = ::filecoin_proofs::SectorShapeSub8;
                $body
            }
            $crate::SectorSize::GiB64 => {
                type $tree = ::filecoin_proofs::SectorShapeTop2;
                $body
            }
            _ => {
                type $tree = ::filecoin_proofs::SectorShapeBase;
                $body
            }
        }
    };
}

/// Stands in for every shape where upstream is generic over a tree that it does not look at.
pub(crate) type AnyTree = filecoin_proofs::SectorShapeBase;

/// The numbers that are valid for a kind.
pub(crate) fn numbers(kind: ProofKind) -> Range<u64> {
    match kind {
        ProofKind::PoRep => 0..20,
        ProofKind::Snap | ProofKind::WinningPost => 0..5,
        ProofKind::WindowPost => 5..15,
    }
}

/// Upstream's PoRep types, each at its `registered_proof` number.
pub const SEAL_PROOFS: [RegisteredSealProof; 20] = {
    use RegisteredSealProof::*;
    [
        StackedDrg2KiBV1,
        StackedDrg8MiBV1,
        StackedDrg512MiBV1,
        StackedDrg32GiBV1,
        StackedDrg64GiBV1,
        StackedDrg2KiBV1_1,
        StackedDrg8MiBV1_1,
        StackedDrg512MiBV1_1,
        StackedDrg32GiBV1_1,
        StackedDrg64GiBV1_1,
        StackedDrg2KiBV1_1_Feat_SyntheticPoRep,
        StackedDrg8MiBV1_1_Feat_SyntheticPoRep,
        StackedDrg512MiBV1_1_Feat_SyntheticPoRep,
        StackedDrg32GiBV1_1_Feat_SyntheticPoRep,
        StackedDrg64GiBV1_1_Feat_SyntheticPoRep,
        StackedDrg2KiBV1_2_Feat_NonInteractivePoRep,
        StackedDrg8MiBV1_2_Feat_NonInteractivePoRep,
        StackedDrg512MiBV1_2_Feat_NonInteractivePoRep,
        StackedDrg32GiBV1_2_Feat_NonInteractivePoRep,
        StackedDrg64GiBV1_2_Feat_NonInteractivePoRep,
    ]
};

/// Upstream's PoSt types, each at its `registered_proof` number.
pub const POST_PROOFS: [RegisteredPoStProof; 15] = {
    use RegisteredPoStProof::*;
    [
        StackedDrgWinning2KiBV1,
        StackedDrgWinning8MiBV1,
        StackedDrgWinning512MiBV1,
        StackedDrgWinning32GiBV1,
        StackedDrgWinning64GiBV1,
        StackedDrgWindow2KiBV1,
        StackedDrgWindow8MiBV1,
        StackedDrgWindow512MiBV1,
        StackedDrgWindow32GiBV1,
        StackedDrgWindow64GiBV1,
        StackedDrgWindow2KiBV1_2,
        StackedDrgWindow8MiBV1_2,
        StackedDrgWindow512MiBV1_2,
        StackedDrgWindow32GiBV1_2,
        StackedDrgWindow64GiBV1_2,
    ]
};

pub(crate) fn seal(number: u64) -> RegisteredSealProof {
    SEAL_PROOFS[number as usize]
}

pub(crate) fn post(number: u64) -> RegisteredPoStProof {
    POST_PROOFS[number as usize]
}

pub(crate) fn update(number: u64) -> RegisteredUpdateProof {
    use RegisteredUpdateProof::*;
    [StackedDrg2KiBV1, StackedDrg8MiBV1, StackedDrg512MiBV1, StackedDrg32GiBV1, StackedDrg64GiBV1][number as usize]
}

/// The stem of a circuit's key files.
pub(crate) fn cache_identifier(circuit: CircuitId) -> String {
    let number = circuit.registered_proof();
    match circuit.kind {
        ProofKind::PoRep => seal(number).circuit_identifier(),
        // `RegisteredUpdateProof::circuit_identifier` answers with PoRep's.
        ProofKind::Snap => {
            let params = PublicParams::from_sector_size(circuit.size.bytes());
            Ok(with_tree!(circuit.size, Tree => EmptySectorUpdateCompound::<Tree>::cache_identifier(&params)))
        }
        ProofKind::WindowPost | ProofKind::WinningPost => post(number).circuit_identifier(),
    }
    .expect("registered proofs have valid parameters")
}
