//! PoSt requests: for made-up sectors, or from real sectors' vanilla proofs.

use std::fs;
use std::path::Path;

use filecoin_hashers::poseidon::PoseidonDomain;
use filecoin_proofs::FallbackPoStSectorProof;
use rand::Rng;
use rand_chacha::ChaCha20Rng;
use rayon::prelude::*;
use snarkmill_filecoin::merkle::{Tree, poseidon};
use snarkmill_filecoin::{CircuitId, POST_PROOFS, Request, Statement};
use storage_proofs_post::fallback::{self, SectorProof, generate_leaf_challenges};

use crate::DevkitError;
use crate::sample::Noise;
use crate::tree::{Shape, SparseTree};

pub(crate) fn fill<T: Shape>(request: &mut Request, circuit: CircuitId, sectors: usize, rng: &mut ChaCha20Rng) {
    let config = POST_PROOFS[request.registered_proof as usize].as_v1_config();
    let params = fallback::PublicParams {
        sector_size: circuit.size.bytes(),
        challenge_count: config.challenge_count,
        sector_count: config.sector_count,
        api_version: config.api_version,
    };
    let randomness = Noise::new(rng).at(0, 0);
    let mut number = std::mem::take(&mut request.sector_number);
    let next_sector = |_| {
        number += rng.gen_range(1..10);
        (number, Noise::new(rng))
    };
    let prove = |(number, noise): (u64, Noise)| {
        let nodes =
            generate_leaf_challenges::<PoseidonDomain>(&params, randomness.into(), number, params.challenge_count);
        let leaves = nodes.iter().map(|&node| (node, noise.at(0, node))).collect();
        let replica = SparseTree::around(Tree::Poseidon(circuit.size), leaves, noise);
        let comm_c = noise.at(0, u64::MAX);
        let sector = SectorProof {
            inclusion_proofs: nodes.iter().map(|&node| replica.open(node)).collect(),
            comm_c: comm_c.into(),
            comm_r_last: replica.root().into(),
        };
        let proof = FallbackPoStSectorProof::<T> {
            sector_id: number.into(),
            comm_r: poseidon(&[comm_c, replica.root()]).into(),
            vanilla_proof: fallback::Proof { sectors: vec![sector] },
        };
        bincode::serialize(&proof).expect("a vanilla proof is plain data")
    };
    request.vanilla_proofs = (0..sectors).map(next_sector).collect::<Vec<_>>().into_par_iter().map(prove).collect();
    request.randomness = randomness.to_bytes_le().into();
}

/// A checked PoSt request from files that each hold one sector's vanilla proof, in bincode.
///
/// The files may come in any order. The request is of the network's current version.
pub fn wrap_post(
    circuit: CircuitId,
    miner_id: u64,
    randomness: [u8; 32],
    files: &[impl AsRef<Path>],
) -> Result<Request, DevkitError> {
    let read = |path: &Path| fs::read(path).map_err(DevkitError::file(path));
    let mut vanilla_proofs = files.iter().map(|path| read(path.as_ref())).collect::<Result<Vec<_>, _>>()?;
    vanilla_proofs.sort_by_key(|item| item.first_chunk().copied().map(u64::from_le_bytes));
    let request = Request {
        sector_size: circuit.size.bytes(),
        miner_id,
        randomness: randomness.into(),
        vanilla_proofs,
        ..Request::new(circuit.kind, circuit.registered_proof())
    };
    Statement::new(&request)?;
    Ok(request)
}
