//! A C1 output in which only the challenged nodes were labelled.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blstrs::Scalar;
use filecoin_hashers::poseidon::{PoseidonDomain, PoseidonHasher};
use filecoin_proofs::DefaultPieceDomain;
use filecoin_proofs::parameters::public_params;
use filecoin_proofs_api::RegisteredSealProof;
use rand::Rng;
use rand_chacha::ChaCha20Rng;
use rayon::prelude::*;
use serde::Serialize;
use sha2::{Digest, Sha256};
use snarkmill_filecoin::merkle::{Tree, poseidon};
use snarkmill_filecoin::{Request, SEAL_PROOFS, SectorSize};
use storage_proofs_core::drgraph::{BASE_DEGREE, Graph};
use storage_proofs_porep::stacked::{
    self, ColumnProof, EXP_DEGREE, EncodingProof, LabelingProof, ReplicaColumnProof, TOTAL_PARENTS, generate_replica_id,
};

use crate::sample::{Noise, to_scalar};
use crate::tree::{Shape, SparseTree};

const DEGREE: usize = BASE_DEGREE + EXP_DEGREE;

pub(crate) fn fill<T: Shape>(request: &mut Request, size: SectorSize, rng: &mut ChaCha20Rng) {
    let registered_proof = SEAL_PROOFS[request.registered_proof as usize];
    let config = registered_proof.as_v1_config();
    let params = public_params::<T>(&config).expect("registered proofs have valid parameters");
    let (noise, ticket, seed) = (Noise::new(rng), rng.r#gen(), rng.r#gen());
    let data = SparseTree::repeating(Tree::Sha256(size), 0, |index| noise.at(0, index));
    let (prover, comm_d) = (request.prover_id(), data.root().to_bytes_le());
    let replica_id =
        generate_replica_id::<PoseidonHasher, _>(&prover, request.sector_number, &ticket, comm_d, &config.porep_id);

    // Interactive challenges do not depend on comm_r, so the trees can be built around them.
    let public = stacked::PublicInputs::<_, DefaultPieceDomain> { replica_id, seed: Some(seed), tau: None, k: None };
    let partitions = 0..usize::from(config.partitions);
    let challenges: Vec<_> = partitions.map(|k| public.challenges(&params.challenges, size.nodes(), Some(k))).collect();
    let parents = challenges.iter().flatten().map(|&node| {
        let mut parents = [0; DEGREE];
        params.graph.parents(node, &mut parents).expect("challenges are nodes of the graph");
        (node as u64, parents.map(u64::from))
    });
    let labels = Labels::new(replica_id.into(), parents.collect(), size.layers(), Noise::new(rng));

    let opened: BTreeSet<u64> =
        labels.parents.iter().flat_map(|(&node, rest)| [node].into_iter().chain(*rest)).collect();
    let columns = opened.into_par_iter().map(|node| (node, poseidon(&labels.column(node)))).collect();
    let columns = SparseTree::around(Tree::Poseidon(size), columns, Noise::new(rng));
    let encoded = labels.parents.keys().map(|&node| (node, data.node(0, node) + labels.get(size.layers(), node)));
    let replica = SparseTree::around(Tree::Poseidon(size), encoded.collect(), Noise::new(rng));

    let prove = |&node: &usize| labels.prove::<T>(node as u64, &data, &columns, &replica);
    let proofs: Vec<Vec<_>> = challenges.par_iter().map(|nodes| nodes.iter().map(prove).collect()).collect();
    let output = C1Output {
        registered_proof,
        vanilla_proofs: [(SEAL_PROOFS[size as usize], proofs)].into_iter().collect(),
        comm_r: poseidon(&[columns.root(), replica.root()]).to_bytes_le(),
        comm_d,
        replica_id,
        seed,
        ticket,
    };
    let text = STANDARD.encode(serde_json::to_vec(&output).expect("a C1 output is plain data"));
    let (number, size) = (request.sector_number, size.bytes());
    request.vanilla_proof = format!(r#"{{"SectorNum":{number},"Phase1Out":"{text}","SectorSize":{size}}}"#).into();
}

/// Upstream's `SealCommitPhase1Output`, which cannot be built from proofs of a generic shape.
#[derive(Serialize)]
struct C1Output<P> {
    registered_proof: RegisteredSealProof,
    /// One entry, under the first version of the sector size's proof.
    vanilla_proofs: HashMap<RegisteredSealProof, Vec<Vec<P>>>,
    comm_r: [u8; 32],
    comm_d: [u8; 32],
    replica_id: PoseidonDomain,
    seed: [u8; 32],
    ticket: [u8; 32],
}

/// True labels for the challenged nodes, and random ones for all others. Layers count from 1.
struct Labels {
    parents: BTreeMap<u64, [u64; DEGREE]>,
    layers: usize,
    computed: BTreeMap<(usize, u64), Scalar>,
    noise: Noise,
}

impl Labels {
    fn new(replica_id: Scalar, parents: BTreeMap<u64, [u64; DEGREE]>, layers: usize, noise: Noise) -> Self {
        let mut labels = Self { parents, layers, computed: BTreeMap::new(), noise };
        // In sealing's order, since one challenged node may be another's parent.
        for layer in 1..=layers {
            for &node in labels.parents.keys() {
                let hasher = Sha256::new_with_prefix(replica_id.to_bytes_le())
                    .chain_update((layer as u32).to_be_bytes())
                    .chain_update(node.to_be_bytes())
                    .chain_update([0; 20]);
                let preimage = labels.preimage::<Scalar>(layer, node);
                let hasher = preimage.iter().fold(hasher, |hasher, parent| hasher.chain_update(parent.to_bytes_le()));
                labels.computed.insert((layer, node), to_scalar(hasher));
            }
        }
        labels
    }

    fn get(&self, layer: usize, node: u64) -> Scalar {
        self.computed.get(&(layer, node)).copied().unwrap_or_else(|| self.noise.at(layer, node))
    }

    fn column(&self, node: u64) -> Vec<Scalar> {
        (1..=self.layers).map(|layer| self.get(layer, node)).collect()
    }

    fn preimage<D: From<Scalar>>(&self, layer: usize, node: u64) -> Vec<D> {
        let distinct = if layer == 1 { BASE_DEGREE } else { DEGREE };
        let label = |index: usize| self.get(layer - usize::from(index >= BASE_DEGREE), self.parents[&node][index]);
        (0..TOTAL_PARENTS).map(|index| label(index % distinct).into()).collect()
    }

    fn prove<T: Shape>(
        &self,
        node: u64,
        data: &SparseTree,
        columns: &SparseTree,
        replica: &SparseTree,
    ) -> filecoin_proofs::VanillaSealProof<T> {
        let column = |&node: &u64| {
            ColumnProof::new(node as u32, self.column(node).into_iter().map(Into::into).collect(), columns.open(node))
        };
        let (drg_parents, exp_parents) = self.parents[&node].split_at(BASE_DEGREE);
        let labeling_proof = |layer| LabelingProof::new(layer as u32, node, self.preimage(layer, node));
        stacked::Proof {
            comm_d_proofs: data.open(node),
            comm_r_last_proof: replica.open(node),
            replica_column_proofs: ReplicaColumnProof {
                c_x: column(&node),
                drg_parents: drg_parents.iter().map(column).collect(),
                exp_parents: exp_parents.iter().map(column).collect(),
            },
            labeling_proofs: (1..=self.layers).map(labeling_proof).collect(),
            encoding_proof: EncodingProof::new(self.layers as u32, node, self.preimage(self.layers, node)),
        }
    }
}
