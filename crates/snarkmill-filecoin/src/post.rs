//! Parses and checks a WindowPoSt or a WinningPoSt.

use std::collections::BTreeMap;

use blstrs::Scalar;
use filecoin_proofs_api::ApiVersion;
use rayon::prelude::*;
use serde::Deserialize;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_post::fallback::{self, FallbackPoStCompound, PublicSector};

use crate::error::require;
use crate::merkle::{Tree, poseidon};
use crate::registry::{self, AnyTree};
use crate::statement::Checked;
use crate::vanilla::{PostPartition, PostSector};
use crate::wire::{self, MerkleProof, Node, Short};
use crate::{BadSector, CircuitId, Error, ProofKind, Request};

/// Upstream's `FallbackPoStSectorProof`, in bincode's order.
#[derive(Deserialize)]
struct Item {
    sector_id: u64,
    comm_r: Node,
    sectors: Short<SectorProof, 1>,
}

#[derive(Deserialize)]
struct SectorProof {
    inclusion_proofs: Short<MerkleProof, 128>,
    comm_c: Node,
    comm_r_last: Node,
}

/// The fields that an item starts with: all that a verifier needs.
pub(crate) fn public_sector(item: &[u8]) -> Option<(u64, [u8; 32])> {
    let (number, rest) = item.split_first_chunk()?;
    Some((u64::from_le_bytes(*number), *rest.first_chunk()?))
}

/// Checks what is not in the items, and returns the randomness.
pub(crate) fn check_fields(request: &Request, circuit: CircuitId) -> Result<Scalar, String> {
    let (items, index) = (request.vanilla_proofs.len(), request.partition_index);
    let most = if circuit.kind == ProofKind::WinningPost { 1 } else { circuit.sector_slots() };
    require!(items > 0, "vanilla_proofs is empty: there is no sector to prove");
    require!(items <= most, "vanilla_proofs has {items} sectors, but {circuit} takes at most {most}");
    let positional = registry::post(request.registered_proof).version() < ApiVersion::V1_2_0;
    require!(
        index == 0 || !positional || circuit.kind == ProofKind::WinningPost,
        "partition_index is {index}, but this version of WindowPoSt is only proved as partition 0"
    );
    wire::scalar("randomness", &request.randomness)
}

/// Checks everything, except that with `defer_paths` a well-formed request's paths are not hashed.
pub(crate) fn check(request: &Request, circuit: CircuitId, defer_paths: bool) -> Result<Checked<PostPartition>, Error> {
    let randomness = check_fields(request, circuit).map_err(Error::Request)?;
    let inputs = public_inputs(request, circuit, randomness)?;
    let inputs_per_item = slots_per_item(circuit) * (1 + circuit.challenges());
    let items = request.vanilla_proofs.par_iter().zip(inputs.par_chunks(inputs_per_item));
    let parsed: Vec<_> = items.map(|(item, inputs)| parse_item(item, inputs, circuit)).collect();

    let (mut sectors, mut item_of_sector, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    for (item, parsed) in parsed.into_iter().enumerate() {
        match parsed {
            Ok(slots) => {
                sectors.extend(slots);
                item_of_sector.resize(sectors.len(), item);
            }
            Err(fault) => {
                let number = public_sector(&request.vanilla_proofs[item]).map(|(number, _)| number);
                bad.push(BadSector { item, number, fault });
            }
        }
    }
    // The verifier sorts by number, so a proof in any other order would be refused.
    let well_formed = sectors.iter().step_by(slots_per_item(circuit)).map(|sector| sector.id);
    if let Some((before, after)) = well_formed.clone().zip(well_formed.skip(1)).find(|(before, after)| before >= after)
    {
        return Err(Error::Request(format!("sector {after} comes after sector {before}, but numbers must ascend")));
    }
    let partition = PostPartition { sectors, slots: circuit.sector_slots() };
    if !defer_paths || !bad.is_empty() {
        let roots = partition.hash_paths(circuit);
        bad.extend(partition.strays(&roots, circuit, |sector| item_of_sector[sector]));
        bad.sort_by_key(|sector| sector.item);
    }
    if bad.is_empty() {
        Ok(Checked { partitions: vec![partition], inputs: vec![inputs] })
    } else {
        Err(Error::Sectors(bad))
    }
}

fn slots_per_item(circuit: CircuitId) -> usize {
    if circuit.kind == ProofKind::WinningPost { circuit.sector_slots() } else { 1 }
}

/// For each slot, `comm_r` and the challenged nodes.
fn public_inputs(request: &Request, circuit: CircuitId, randomness: Scalar) -> Result<Vec<Scalar>, Error> {
    // An unreadable item keeps its place, on which older versions' challenges depend.
    let sectors = request.vanilla_proofs.iter().flat_map(|item| {
        let (number, comm_r) = public_sector(item).unwrap_or_default();
        let comm_r = Node::try_from(comm_r).map_or(Scalar::default(), |node| node.0);
        std::iter::repeat_n(PublicSector { id: number.into(), comm_r: comm_r.into() }, slots_per_item(circuit))
    });
    let public = fallback::PublicInputs {
        randomness: randomness.into(),
        prover_id: request.prover_id().into(),
        sectors: sectors.collect(),
        k: Some(0),
    };
    let params = circuit.post_params(request.registered_proof);
    FallbackPoStCompound::<AnyTree>::generate_public_inputs(&public, &params, Some(0)).map_err(Error::upstream)
}

/// The slots that an item fills. Only its paths are left to hash.
fn parse_item(item: &[u8], inputs: &[Scalar], circuit: CircuitId) -> Result<Vec<PostSector>, String> {
    let Item { sector_id, comm_r: Node(comm_r), sectors } = wire::from_bincode(item)?;
    wire::count("sector proofs", sectors.0.len(), 1)?;
    let SectorProof { inclusion_proofs: Short(proofs), comm_c: Node(comm_c), comm_r_last: Node(comm_r_last) } =
        &sectors.0[0];
    let (comm_c, comm_r_last, per_slot) = (*comm_c, *comm_r_last, circuit.challenges());
    wire::count("challenges", proofs.len(), slots_per_item(circuit) * per_slot)?;
    require!(poseidon(&[comm_c, comm_r_last]) == comm_r, "comm_r is not the hash of comm_c and comm_r_last");
    let nodes = inputs.chunks(1 + per_slot).flat_map(|slot| &slot[1..]);
    let mut paths = proofs.iter().zip(nodes).enumerate().map(|(challenge, (proof, &node))| {
        let path = proof.open("the path", Tree::Poseidon(circuit.size), comm_r_last, node);
        path.map_err(|fault| format!("challenge {challenge}: {fault}"))
    });
    let slot = |_| {
        let paths = paths.by_ref().take(per_slot).collect::<Result<_, _>>()?;
        Ok(PostSector { id: sector_id, comm_r, comm_c, comm_r_last, paths })
    };
    (0..slots_per_item(circuit)).map(slot).collect()
}

impl PostPartition {
    /// For each sector, the roots that its paths lead to.
    pub(crate) fn hash_paths(&self, circuit: CircuitId) -> Vec<Vec<Scalar>> {
        let paths: Vec<_> = self.sectors.iter().flat_map(|sector| &sector.paths).collect();
        Tree::Poseidon(circuit.size).roots(&paths).chunks(circuit.challenges()).map(<[_]>::to_vec).collect()
    }

    /// Requires that the `roots` which the sectors' paths led to are their commitments.
    pub(crate) fn check_roots(&self, roots: &[Vec<Scalar>], circuit: CircuitId) -> Result<(), Error> {
        let slots_per_item = slots_per_item(circuit);
        let bad = self.strays(roots, circuit, |sector| sector / slots_per_item);
        if bad.is_empty() { Ok(()) } else { Err(Error::Sectors(bad)) }
    }

    /// The items with a path that led elsewhere, each with its first.
    fn strays(&self, roots: &[Vec<Scalar>], circuit: CircuitId, item_of: impl Fn(usize) -> usize) -> Vec<BadSector> {
        let (mut bad, slots_per_item) = (BTreeMap::new(), slots_per_item(circuit));
        for (index, (sector, roots)) in self.sectors.iter().zip(roots).enumerate() {
            if let Some(path) = roots.iter().position(|&root| root != sector.comm_r_last) {
                let (item, challenge) = (item_of(index), index % slots_per_item * roots.len() + path);
                let fault = format!("challenge {challenge}: the path does not hash to its root");
                bad.entry(item).or_insert(BadSector { item, number: Some(sector.id), fault });
            }
        }
        bad.into_values().collect()
    }
}
