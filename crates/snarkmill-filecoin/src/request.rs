//! A request for a proof, and what can be told from it without reading its payload.

use std::fmt;

use filecoin_proofs_api::ApiFeature;

use crate::error::require;
use crate::{CircuitId, Error, ProofKind, SectorSize, registry};

/// How urgent a request is. The numbers are those of `cuzk.v1.Priority`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Behind all else.
    Low = 1,
    /// Sealing.
    Normal = 2,
    /// WindowPoSt.
    High = 3,
    /// WinningPoSt.
    Critical = 4,
}

impl Priority {
    /// The priority with this number, or `None` for 0, which leaves it to the kind of proof.
    pub fn from_number(number: i32) -> Result<Option<Self>, Error> {
        let priority = [Self::Low, Self::Normal, Self::High, Self::Critical].into_iter().find(|&p| p as i32 == number);
        if priority.is_none() && number != 0 {
            return Err(Error::Request(format!("priority is {number}, not one of 0 to 4")));
        }
        Ok(priority)
    }
}

/// The fields of a `cuzk.v1.SubmitProofRequest`. A kind of proof ignores those it does not use.
#[derive(Clone, PartialEq, Eq)]
pub struct Request {
    /// A label, which need not be unique.
    pub request_id: String,
    /// What to prove.
    pub proof_kind: ProofKind,
    /// In bytes, or zero to leave it to `registered_proof`.
    pub sector_size: u64,
    /// The proof's type and sector size, as Go's `abi` package numbers them for this kind.
    pub registered_proof: u64,
    /// `None` leaves it to the kind.
    pub priority: Option<Priority>,
    /// PoRep: a C1 output as JSON, bare or in the envelope that `lotus-bench` saves.
    pub vanilla_proof: Vec<u8>,
    /// SnapDeals: each partition's proof. PoSt: each sector's. All in bincode.
    pub vanilla_proofs: Vec<Vec<u8>>,
    /// PoRep: the sector's number.
    pub sector_number: u64,
    /// The miner's actor id.
    pub miner_id: u64,
    /// PoSt: 32 bytes, a canonical field element.
    pub randomness: Vec<u8>,
    /// WindowPoSt: the partition's index in its batch.
    pub partition_index: u32,
    /// SnapDeals: the replica's commitment before the update.
    pub comm_r_old: Vec<u8>,
    /// SnapDeals: the replica's commitment after it.
    pub comm_r_new: Vec<u8>,
    /// SnapDeals: the new data's commitment.
    pub comm_d_new: Vec<u8>,
    /// PoRep: the miner or the sector number is unknown, so the C1 output's replica id is taken
    /// as it stands. Only a file can leave them out: `SubmitProofRequest` has no such field.
    pub anonymous: bool,
}

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The circuit to prove.
    pub circuit: CircuitId,
    /// The stated priority, or the kind's.
    pub priority: Priority,
    /// How many times the circuit is proved.
    pub partitions: usize,
    /// Whether the answer is a SnarkPack aggregate: non-interactive PoRep.
    pub aggregated: bool,
}

impl Request {
    /// A request with every other field empty.
    pub fn new(proof_kind: ProofKind, registered_proof: u64) -> Self {
        Self {
            request_id: String::new(),
            proof_kind,
            sector_size: 0,
            registered_proof,
            priority: None,
            vanilla_proof: Vec::new(),
            vanilla_proofs: Vec::new(),
            sector_number: 0,
            miner_id: 0,
            randomness: Vec::new(),
            partition_index: 0,
            comm_r_old: Vec::new(),
            comm_r_new: Vec::new(),
            comm_d_new: Vec::new(),
            anonymous: false,
        }
    }

    /// Checks the proof's type and size, and says what is asked for. It does not read the payload.
    pub fn header(&self) -> Result<Header, Error> {
        let circuit = self.circuit().map_err(Error::Request)?;
        let (partitions, aggregated) = match circuit.kind {
            ProofKind::PoRep => {
                let config = registry::seal(self.registered_proof).as_v1_config();
                (config.partitions.into(), config.feature_enabled(ApiFeature::NonInteractivePoRep))
            }
            ProofKind::Snap => (storage_proofs_update::constants::partition_count(circuit.size.nodes()), false),
            ProofKind::WindowPost | ProofKind::WinningPost => (1, false),
        };
        Ok(Header {
            circuit,
            priority: self.priority.unwrap_or(circuit.kind.default_priority()),
            partitions,
            aggregated,
        })
    }

    /// The miner as upstream takes it: its id in LEB128, padded with zeros.
    pub fn prover_id(&self) -> [u8; 32] {
        std::array::from_fn(|index| {
            let rest = self.miner_id.checked_shr(7 * index as u32).unwrap_or(0);
            (rest & 0x7f) as u8 | if rest > 0x7f { 0x80 } else { 0 }
        })
    }

    /// The bytes of vanilla proofs that the request holds.
    pub fn payload_len(&self) -> usize {
        self.vanilla_proof.len() + self.vanilla_proofs.iter().map(Vec::len).sum::<usize>()
    }

    fn circuit(&self) -> Result<CircuitId, String> {
        let (kind, number, numbers) = (self.proof_kind, self.registered_proof, registry::numbers(self.proof_kind));
        let (first, last) = (numbers.start, numbers.end - 1);
        require!(numbers.contains(&number), "registered_proof is {number}, but {kind} has {first} to {last}");
        let size = SectorSize::ALL[number as usize % SectorSize::ALL.len()];
        let (stated, bytes) = (self.sector_size, size.bytes());
        require!(
            stated == 0 || stated == bytes,
            "sector_size is {stated}, but registered_proof {number} is for sectors of {bytes} bytes"
        );
        Ok(CircuitId { kind, size })
    }
}

impl fmt::Debug for Request {
    /// Leaves the payload out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("request_id", &self.request_id)
            .field("proof_kind", &self.proof_kind)
            .field("registered_proof", &self.registered_proof)
            .field("miner_id", &self.miner_id)
            .field("sector_number", &self.sector_number)
            .field("payload_len", &self.payload_len())
            .finish_non_exhaustive()
    }
}
