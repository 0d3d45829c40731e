//! Parses and checks a PoRep.

use blstrs::Scalar;
use filecoin_hashers::poseidon::PoseidonHasher;
use filecoin_proofs::DefaultPieceHasher;
use filecoin_proofs::parameters::public_params;
use rayon::prelude::*;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::drgraph::BASE_DEGREE;
use storage_proofs_porep::stacked::{self, EXP_DEGREE, LabelingProof, StackedCompound, TOTAL_PARENTS, Tau};

use crate::c1::{self, ChallengeProof, ColumnProof, LabelProof};
use crate::error::require;
use crate::merkle::{Claim, Tree, check_claims, poseidon};
use crate::outline::Cut;
use crate::registry::AnyTree;
use crate::statement::{Checked, in_order};
use crate::vanilla::{Column, PorepChallenge, PorepPartition};
use crate::{Error, Header, Request, SectorSize, wire};

/// The replica id, `comm_d` and `comm_r` come before the challenges' inputs.
const LEADING_INPUTS: usize = 3;
/// The challenge, its parents, then the challenge three times more.
const INPUTS_PER_CHALLENGE: usize = 1 + BASE_DEGREE + EXP_DEGREE + 3;

pub(crate) fn check(request: &Request, header: Header) -> Result<Checked<PorepPartition>, Error> {
    let envelope = c1::Envelope::open(&request.vanilla_proof).map_err(Error::Request)?;
    let output = envelope.output_for(request).map_err(Error::Request)?;
    let size = header.circuit.size;
    let cuts = output.partitions(size).map_err(Error::Request)?;
    wire::count("partitions", cuts.len(), header.partitions).map_err(Error::Request)?;
    let inputs = public_inputs(&output, header.partitions)?;
    let partitions = in_order(cuts.par_iter().zip(&inputs).enumerate().map(|(k, (cuts, inputs))| {
        wire::count("challenges", cuts.0.len(), header.circuit.challenges())
            .map_err(|fault| Error::Partition { partition: k, fault })?;
        parse_partition(k, &envelope, &cuts.0, inputs, size)
    }))?;
    check_paths(&partitions, size)?;
    Ok(Checked { partitions, inputs })
}

/// Each partition's inputs. They hold the positions that its paths have to open.
pub(crate) fn public_inputs(output: &c1::Output, partitions: usize) -> Result<Vec<Vec<Scalar>>, Error> {
    let params = public_params::<AnyTree>(&output.registered_proof.as_v1_config()).map_err(Error::upstream)?;
    let public = stacked::PublicInputs {
        replica_id: output.replica_id.0.into(),
        tau: Some(Tau { comm_d: output.comm_d.0.into(), comm_r: output.comm_r.0.into() }),
        seed: Some(output.seed),
        k: None,
    };
    let inputs = |k| StackedCompound::<AnyTree, DefaultPieceHasher>::generate_public_inputs(&public, &params, Some(k));
    (0..partitions).into_par_iter().map(inputs).collect::<Result<_, _>>().map_err(Error::upstream)
}

/// Checks all but the Merkle paths' hashes.
fn parse_partition(
    k: usize,
    envelope: &c1::Envelope<'_>,
    cuts: &[Cut],
    inputs: &[Scalar],
    size: SectorSize,
) -> Result<PorepPartition, Error> {
    let blame = |challenge| move |fault| Error::Challenge { partition: k, challenge, fault };
    let proofs: Vec<ChallengeProof> =
        in_order(cuts.par_iter().enumerate().map(|(index, cut)| envelope.challenge(cut).map_err(blame(index))))?;
    let mut partition = PorepPartition {
        replica_id: inputs[0],
        comm_d: inputs[1],
        comm_r: inputs[2],
        comm_c: proofs[0].replica_column_proofs.c_x.inclusion_proof.root(),
        comm_r_last: proofs[0].comm_r_last_proof.root(),
        challenges: Vec::new(),
    };
    if poseidon(&[partition.comm_c, partition.comm_r_last]) != partition.comm_r {
        return Err(blame(0)("comm_r is not the hash of its comm_c and comm_r_last".into()));
    }
    let positions = inputs[LEADING_INPUTS..].par_chunks(INPUTS_PER_CHALLENGE);
    partition.challenges =
        in_order(proofs.into_par_iter().zip(positions).enumerate().map(|(index, (proof, positions))| {
            open_challenge(&proof, &partition, positions, size).map_err(blame(index))
        }))?;
    Ok(partition)
}

fn open_challenge(
    proof: &ChallengeProof,
    partition: &PorepPartition,
    positions: &[Scalar],
    size: SectorSize,
) -> Result<PorepChallenge, String> {
    let open_column = |what: &str, proof: &ColumnProof, position| {
        let labels: Vec<Scalar> = proof.column.rows.scalars().collect();
        wire::count("labels in a column", labels.len(), size.layers())?;
        let path = proof.inclusion_proof.open(what, Tree::Poseidon(size), partition.comm_c, position)?;
        Ok::<_, String>(Column { labels, path })
    };
    let columns = &proof.replica_column_proofs;
    wire::count("DRG parents", columns.drg_parents.0.len(), BASE_DEGREE)?;
    wire::count("expander parents", columns.exp_parents.0.len(), EXP_DEGREE)?;
    let (node, parents) = (positions[0], columns.drg_parents.0.iter().chain(&columns.exp_parents.0));
    let challenge = PorepChallenge {
        data: proof.comm_d_proofs.open(DATA, Tree::Sha256(size), partition.comm_d, node)?,
        replica: proof.comm_r_last_proof.open(REPLICA, Tree::Poseidon(size), partition.comm_r_last, node)?,
        column: open_column(COLUMN, &columns.c_x, node)?,
        parents: (parents.zip(&positions[1..]).map(|(proof, &parent)| open_column(PARENT, proof, parent)))
            .collect::<Result<_, String>>()?,
    };
    check_column_hashes(&challenge, size)?;
    check_labels(proof, &challenge, partition.replica_id)?;
    Ok(challenge)
}

const DATA: &str = "the data's path";
const REPLICA: &str = "the replica's path";
const COLUMN: &str = "the column's path";
const PARENT: &str = "a parent column's path";

fn check_column_hashes(challenge: &PorepChallenge, size: SectorSize) -> Result<(), String> {
    let columns = || [(COLUMN, &challenge.column)].into_iter().chain(challenge.parents.iter().map(|it| (PARENT, it)));
    let labels: Vec<Scalar> = columns().flat_map(|(_, column)| &column.labels).copied().collect();
    for ((what, column), hash) in columns().zip(Tree::Poseidon(size).parents(size.layers(), &labels)) {
        require!(hash == column.path.leaf, "{what} does not start at the hash of its labels");
    }
    Ok(())
}

/// Checks the labels as the circuit does, from the parents' columns. Upstream's vanilla verifier
/// only hashes the copies in the labeling proofs.
fn check_labels(proof: &ChallengeProof, challenge: &PorepChallenge, replica_id: Scalar) -> Result<(), String> {
    let (labels, node) = (&challenge.column.labels, challenge.data.position);
    wire::count("labeling proofs", proof.labeling_proofs.0.len(), labels.len())?;
    let states = |proof: &LabelProof, layer: usize| {
        (proof.layer_index as usize, proof.node) == (layer, node)
            && proof.parents.scalars().eq(challenge.preimage(layer))
    };
    for ((layer, &label), stated) in (1..).zip(labels).zip(&proof.labeling_proofs.0) {
        require!(
            challenge.labeling_proof(layer).verify(&replica_id.into(), &label.into()),
            "the label in layer {layer} is not the hash of its parents"
        );
        require!(states(stated, layer), "the labeling proof of layer {layer} disagrees with the columns");
    }
    require!(states(&proof.encoding_proof, labels.len()), "the encoding proof disagrees with the columns");
    require!(
        challenge.data.leaf + labels[labels.len() - 1] == challenge.replica.leaf,
        "the replica's node is not the data plus the last label"
    );
    Ok(())
}

impl PorepChallenge {
    /// The parents' labels that the label in `layer`, counted from 1, is the hash of.
    fn preimage(&self, layer: usize) -> impl Iterator<Item = Scalar> {
        let (same_layer, layer_before) = self.parents.split_at(BASE_DEGREE);
        let layer_before = if layer == 1 { &[] } else { layer_before };
        (same_layer.iter().map(move |parent| parent.labels[layer - 1]))
            .chain(layer_before.iter().map(move |parent| parent.labels[layer - 2]))
            .cycle()
            .take(TOTAL_PARENTS)
    }

    pub(crate) fn labeling_proof(&self, layer: usize) -> LabelingProof<PoseidonHasher> {
        LabelingProof::new(layer as u32, self.data.position, self.preimage(layer).map(Into::into).collect())
    }
}

/// Hashes each tree's paths together, across partitions, since they share its upper levels.
fn check_paths(partitions: &[PorepPartition], size: SectorSize) -> Result<(), Error> {
    let [mut data, mut replica, mut columns] = [const { Vec::new() }; 3];
    for (k, partition) in partitions.iter().enumerate() {
        for (index, challenge) in partition.challenges.iter().enumerate() {
            let claim = |what, path, root| Claim { partition: k, challenge: index, what, path, root };
            data.push(claim(DATA, &challenge.data, partition.comm_d));
            replica.push(claim(REPLICA, &challenge.replica, partition.comm_r_last));
            columns.push(claim(COLUMN, &challenge.column.path, partition.comm_c));
            columns.extend(challenge.parents.iter().map(|parent| claim(PARENT, &parent.path, partition.comm_c)));
        }
    }
    check_claims([(Tree::Sha256(size), data), (Tree::Poseidon(size), replica), (Tree::Poseidon(size), columns)])
}
