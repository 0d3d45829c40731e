//! Upstream's circuits behind one type.

use std::fmt;
use std::ops::Range;

use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use ff::Field;
use filecoin_hashers::poseidon::PoseidonHasher;
use filecoin_hashers::{Hasher, PoseidonArity};
use filecoin_proofs::DefaultPieceHasher;
use filecoin_proofs::parameters::public_params;
use rayon::prelude::*;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::drgraph::BASE_DEGREE;
use storage_proofs_core::merkle::{MerkleProof, MerkleProofTrait, MerkleTreeTrait};
use storage_proofs_porep::stacked::{self, ColumnProof, EncodingProof, ReplicaColumnProof, StackedCompound, Tau};
use storage_proofs_post::fallback::Sector;
use storage_proofs_update::{self as update, EmptySectorUpdateCircuit};

use crate::erased::Erased;
use crate::merkle::Tree;
use crate::statement::Partition;
use crate::vanilla::{Column, MerklePath, PorepPartition, PostSector, SnapPartition};
use crate::{CircuitId, ProofKind, SectorSize, registry, with_tree};

/// One of upstream's circuits, blank or with a partition's values. It is cheap to clone.
#[derive(Clone)]
pub struct FilecoinCircuit {
    id: CircuitId,
    values: Option<Partition>,
}

impl FilecoinCircuit {
    pub(crate) fn blank(id: CircuitId) -> Self {
        Self { id, values: None }
    }

    pub(crate) fn assigned(id: CircuitId, values: Partition) -> Self {
        Self { id, values: Some(values) }
    }

    /// Synthesizes a PoSt's `slots`, or all of another circuit.
    #[inline(never)]
    fn synthesize_slots(&self, slots: Range<usize>, cs: &mut Erased<'_>) -> Result<(), SynthesisError> {
        let (id, size) = (self.id, self.id.size);
        with_tree!(size, T => match (&self.values, id.kind) {
            (Some(Partition::PoRep(values)), _) => porep::<T>(id, Some(values), cs),
            (None, ProofKind::PoRep) => porep::<T>(id, None, cs),
            (Some(Partition::Snap(values)), _) => snap::<T>(values, size).synthesize(cs),
            (None, ProofKind::Snap) => {
                EmptySectorUpdateCircuit::<T>::blank(update::PublicParams::from_sector_size(size.bytes())).synthesize(cs)
            }
            (Some(Partition::Post(values)), _) => {
                let last = values.sectors.len() - 1;
                post(slots, |slot| sector::<T>(&values.sectors[slot.min(last)], size), cs)
            }
            (None, ProofKind::WindowPost | ProofKind::WinningPost) => {
                let blank = Sector::<T>::blank_circuit(&id.post_params(id.registered_proof()));
                post(slots, |_| blank.clone(), cs)
            }
        })
    }
}

impl Circuit<Scalar> for FilecoinCircuit {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let slots = self.id.sector_slots();
        if slots == 1 || !CS::is_extensible() {
            return self.synthesize_slots(0..slots, &mut Erased::new(cs));
        }
        // A wave at a time, so that the pieces never add up to a second copy of the whole.
        let wave = 8 * rayon::current_num_threads();
        for first in (0..slots).step_by(wave) {
            let pieces = (first..slots.min(first + wave)).into_par_iter().map(|slot| {
                let mut piece = CS::new();
                piece.alloc_input(|| "stand-in for one", || Ok(Scalar::ONE))?;
                self.synthesize_slots(slot..slot + 1, &mut Erased::new(&mut piece))?;
                Ok(piece)
            });
            pieces.collect::<Result<Vec<CS>, SynthesisError>>()?.iter().for_each(|piece| cs.extend(piece));
        }
        Ok(())
    }
}

impl fmt::Debug for FilecoinCircuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FilecoinCircuit").field("id", &self.id).field("blank", &self.values.is_none()).finish()
    }
}

trait Shape: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static {}
impl<T: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static> Shape for T {}

fn porep<T: Shape>(id: CircuitId, values: Option<&PorepPartition>, cs: &mut Erased<'_>) -> Result<(), SynthesisError> {
    type Compound<T> = StackedCompound<T, DefaultPieceHasher>;
    let failed = |cause| SynthesisError::IoError(std::io::Error::other(cause));
    // The versions differ in which nodes they open, not in the circuit.
    let params = public_params::<T>(&registry::seal(id.registered_proof()).as_v1_config()).map_err(failed)?;
    let Some(values) = values else { return Circuit::synthesize(Compound::<T>::blank_circuit(&params), cs) };
    let tree = Tree::Poseidon(id.size);
    let column = |Column { labels, path }: &Column| {
        let labels = labels.iter().map(|&label| label.into()).collect();
        ColumnProof::new(path.position as u32, labels, merkle_proof(path, tree, values.comm_c))
    };
    let proofs = values.challenges.iter().map(|challenge| {
        let (drg_parents, exp_parents) = challenge.parents.split_at(BASE_DEGREE);
        stacked::Proof {
            comm_d_proofs: merkle_proof(&challenge.data, Tree::Sha256(id.size), values.comm_d),
            comm_r_last_proof: merkle_proof(&challenge.replica, tree, values.comm_r_last),
            replica_column_proofs: ReplicaColumnProof {
                c_x: column(&challenge.column),
                drg_parents: drg_parents.iter().map(column).collect(),
                exp_parents: exp_parents.iter().map(column).collect(),
            },
            // Of these the circuit reads only the challenge, from the first.
            labeling_proofs: vec![challenge.labeling_proof(1)],
            encoding_proof: EncodingProof::new(0, 0, Vec::new()),
        }
    });
    let tau = Some(Tau { comm_d: values.comm_d.into(), comm_r: values.comm_r.into() });
    let public = stacked::PublicInputs { replica_id: values.replica_id.into(), tau, seed: None, k: None };
    Circuit::synthesize(Compound::<T>::circuit(&public, (), &proofs.collect(), &params, None).map_err(failed)?, cs)
}

fn snap<T: Shape>(values: &SnapPartition, size: SectorSize) -> EmptySectorUpdateCircuit<T> {
    let proofs = values.challenges.iter().map(|challenge| {
        update::circuit::ChallengeProof::from_merkle_proofs(
            merkle_proof(&challenge.old_replica, Tree::Poseidon(size), values.root_r_old),
            merkle_proof(&challenge.new_data, Tree::Sha256(size), values.comm_d_new),
            merkle_proof(&challenge.new_replica, Tree::Poseidon(size), values.root_r_new),
        )
    });
    EmptySectorUpdateCircuit {
        pub_params: values.params.clone(),
        pub_inputs: values.public_inputs(),
        priv_inputs: update::circuit::PrivateInputs {
            comm_c: Some(values.comm_c),
            root_r_old: Some(values.root_r_old),
            root_r_new: Some(values.root_r_new),
            apex_leafs: values.apex_leaves.iter().copied().map(Some).collect(),
            challenge_proofs: proofs.collect(),
        },
    }
}

/// Upstream's PoSt circuit is its sectors' circuits, one after another.
fn post<T: Shape>(
    mut slots: Range<usize>,
    sector: impl Fn(usize) -> Sector<T>,
    cs: &mut Erased<'_>,
) -> Result<(), SynthesisError> {
    slots.try_for_each(|slot| {
        cs.push_namespace(|| format!("sector_{slot}"));
        let synthesized = sector(slot).synthesize(cs);
        cs.pop_namespace();
        synthesized
    })
}

fn sector<T: Shape>(values: &PostSector, size: SectorSize) -> Sector<T> {
    let path = |path| {
        let proof: MerkleProof<PoseidonHasher, T::Arity, T::SubTreeArity, T::TopTreeArity> =
            merkle_proof(path, Tree::Poseidon(size), values.comm_r_last);
        proof.as_options().into()
    };
    Sector {
        id: Some(values.id.into()),
        comm_r: Some(values.comm_r),
        comm_c: Some(values.comm_c),
        comm_r_last: Some(values.comm_r_last),
        leafs: values.paths.iter().map(|path| Some(path.leaf)).collect(),
        paths: values.paths.iter().map(path).collect(),
    }
}

fn merkle_proof<H: Hasher, Base: PoseidonArity, Sub: PoseidonArity, Top: PoseidonArity>(
    path: &MerklePath,
    tree: Tree,
    root: Scalar,
) -> MerkleProof<H, Base, Sub, Top> {
    let levels = tree.levels(path).map(|(siblings, index)| (siblings.iter().map(|&node| node.into()).collect(), index));
    MerkleProof::from_parts(path.leaf.into(), root.into(), levels.collect())
}
