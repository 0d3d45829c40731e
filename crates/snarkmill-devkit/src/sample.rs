//! Valid requests for sectors that were never sealed.

use blstrs::Scalar;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;
use sha2::{Digest, Sha256};
use snarkmill_filecoin::{CircuitId, ProofKind, Request, with_tree};

use crate::{DevkitError, porep, post, snap};

const MINER: u64 = 1000;

/// What varies between samples of one circuit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleOptions {
    /// The same seed gives the same request.
    pub seed: u64,
    /// The sectors in a WindowPoSt; `None` fills the partition. Other proofs have one.
    pub sectors: Option<usize>,
}

/// A request that upstream's vanilla verifier accepts, in the network's current version of the proof.
///
/// A proof only opens the challenged nodes, so only those are made. It runs on the current rayon pool.
pub fn sample(circuit: CircuitId, options: &SampleOptions) -> Result<Request, DevkitError> {
    let most = if circuit.kind == ProofKind::WindowPost { circuit.sector_slots() } else { 1 };
    let sectors = options.sectors.unwrap_or(most);
    if !(1..=most).contains(&sectors) {
        return Err(DevkitError::Sectors { circuit, asked: sectors, most });
    }
    let _span = tracing::info_span!("sample", %circuit).entered();
    let rng = &mut ChaCha20Rng::seed_from_u64(options.seed);
    let mut request = Request {
        request_id: format!("sample-{circuit}-{}", options.seed),
        sector_size: circuit.size.bytes(),
        miner_id: MINER,
        sector_number: rng.gen_range(1..1 << 20),
        ..Request::new(circuit.kind, circuit.registered_proof())
    };
    with_tree!(circuit.size, Tree => match circuit.kind {
        ProofKind::PoRep => porep::fill::<Tree>(&mut request, circuit.size, rng),
        ProofKind::Snap => snap::fill::<Tree>(&mut request, circuit.size, rng),
        ProofKind::WindowPost | ProofKind::WinningPost => post::fill::<Tree>(&mut request, circuit, sectors, rng),
    });
    Ok(request)
}

/// A SHA-256 digest cut to 254 bits, which is how Filecoin makes a field element of one.
pub(crate) fn to_scalar(hasher: Sha256) -> Scalar {
    let mut bytes: [u8; 32] = hasher.finalize().into();
    bytes[31] &= 0x3f;
    Scalar::from_bytes_le(&bytes).expect("254 bits are below the modulus")
}

/// Random field elements that can be looked up in any order.
#[derive(Clone, Copy)]
pub(crate) struct Noise([u8; 32]);

impl Noise {
    pub(crate) fn new(rng: &mut ChaCha20Rng) -> Self {
        Self(rng.r#gen())
    }

    pub(crate) fn at(self, row: usize, index: u64) -> Scalar {
        to_scalar(Sha256::new_with_prefix(self.0).chain_update([row as u8]).chain_update(index.to_le_bytes()))
    }
}
