//! A PoRep's payload: the output of sealing's commit phase 1, as JSON.

use std::borrow::Cow;
use std::fmt::Display;

use blstrs::Scalar;
use ff::Field;
use filecoin_hashers::poseidon::PoseidonHasher;
use filecoin_proofs_api::RegisteredSealProof;
use serde::Deserialize;
use serde::de::IgnoredAny;
use storage_proofs_porep::stacked::generate_replica_id;

use crate::error::{one_line, require};
use crate::outline::{Cut, outline};
use crate::wire::{self, Base64, MerkleProof, Node, Short};
use crate::{Request, SEAL_PROOFS, SectorSize, registry};

/// A C1 output, and what `lotus-bench`'s envelope said about it if it came in one.
pub(crate) struct Envelope<'a> {
    json: Cow<'a, [u8]>,
    pub(crate) sector_number: Option<u64>,
    sector_size: Option<u64>,
}

impl<'a> Envelope<'a> {
    pub(crate) fn open(payload: &'a [u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Fields<'a> {
            sector_num: Option<u64>,
            #[serde(borrow)]
            phase1_out: Option<Base64<'a>>,
            sector_size: Option<u64>,
        }
        require!(!payload.is_empty(), "vanilla_proof is empty");
        let payload = wire::without_bom(payload);
        let fields: Fields<'_> = serde_json::from_slice(payload).map_err(unreadable)?;
        let json = match fields.phase1_out {
            Some(text) => text.decode("Phase1Out")?.into(),
            None => payload.into(),
        };
        Ok(Self { json, sector_number: fields.sector_num, sector_size: fields.sector_size })
    }

    /// Parses all but the challenges' proofs, which are only told apart.
    pub(crate) fn output(&self) -> Result<Output, String> {
        // A challenge is within the output and its `vanilla_proofs`.
        let outline = outline(&self.json, 2).map_err(unreadable)?;
        serde_json::from_slice(&outline).map_err(|in_outline| {
            // Only the whole text gives the fault's true line and column.
            unreadable(serde_json::from_slice::<Output<IgnoredAny>>(&self.json).err().unwrap_or(in_outline))
        })
    }

    /// Parses one of the output's challenges.
    pub(crate) fn challenge(&self, cut: &Cut) -> Result<ChallengeProof, String> {
        serde_json::from_slice(cut.text(&self.json)).map_err(one_line)
    }

    /// The output, if it agrees with all that the request and the envelope say about it.
    pub(crate) fn output_for(&self, request: &Request) -> Result<Output, String> {
        let output = self.output()?;
        let (stated, number) = (request.registered_proof, output.number());
        require!(stated == number, "registered_proof is {stated}, but the C1 output is of type {number}");
        let bytes = u64::from(registry::seal(number).sector_size());
        let enveloped = self.sector_size.unwrap_or(bytes);
        require!(enveloped == bytes, "SectorSize is {enveloped}, but the C1 output is for {bytes} bytes");
        let (miner, sector) = (request.miner_id, request.sector_number);
        let enveloped = self.sector_number.unwrap_or(sector);
        require!(enveloped == sector, "SectorNum is {enveloped}, but sector_number is {sector}");
        require!(output.comm_r.0 != Scalar::ZERO, "comm_r is all zeros");
        require!(output.comm_d.0 != Scalar::ZERO, "comm_d is all zeros");
        require!(output.seed != [0; 32], "seed is all zeros");
        require!(
            request.anonymous || output.belongs_to(request),
            "the replica id is not that of miner {miner}, sector {sector} with this ticket and comm_d"
        );
        Ok(output)
    }
}

fn unreadable(cause: impl Display) -> String {
    format!("the C1 output cannot be read: {}", one_line(cause))
}

/// Each partition's challenges, not yet parsed.
type Partitions<Challenge> = Short<Short<Challenge, 64>, 256>;

/// Upstream's `VanillaSealProof`. A variant names the first version, whatever the proof's.
#[derive(Deserialize)]
enum BySize<Challenge> {
    #[serde(rename = "StackedDrg2KiBV1")]
    KiB2(Partitions<Challenge>),
    #[serde(rename = "StackedDrg8MiBV1")]
    MiB8(Partitions<Challenge>),
    #[serde(rename = "StackedDrg512MiBV1")]
    MiB512(Partitions<Challenge>),
    #[serde(rename = "StackedDrg32GiBV1")]
    GiB32(Partitions<Challenge>),
    #[serde(rename = "StackedDrg64GiBV1")]
    GiB64(Partitions<Challenge>),
}

/// Upstream's `SealCommitPhase1Output`.
#[derive(Deserialize)]
pub(crate) struct Output<Challenge = Cut> {
    pub(crate) registered_proof: RegisteredSealProof,
    vanilla_proofs: BySize<Challenge>,
    pub(crate) comm_r: Node,
    pub(crate) comm_d: Node,
    pub(crate) replica_id: Node,
    pub(crate) seed: [u8; 32],
    pub(crate) ticket: [u8; 32],
}

impl Output {
    /// Its `registered_proof` as a number.
    pub(crate) fn number(&self) -> u64 {
        SEAL_PROOFS.iter().take_while(|&&proof| proof != self.registered_proof).count() as u64
    }

    /// Whether the replica id is that of the request's miner and sector.
    pub(crate) fn belongs_to(&self, request: &Request) -> bool {
        let (comm_d, porep_id) = (self.comm_d.0.to_bytes_le(), self.registered_proof.as_v1_config().porep_id);
        let (prover, sector) = (request.prover_id(), request.sector_number);
        generate_replica_id::<PoseidonHasher, _>(&prover, sector, &self.ticket, comm_d, &porep_id)
            == self.replica_id.0.into()
    }

    pub(crate) fn partitions(&self, size: SectorSize) -> Result<&[Short<Cut, 64>], String> {
        match (&self.vanilla_proofs, size) {
            (BySize::KiB2(partitions), SectorSize::KiB2)
            | (BySize::MiB8(partitions), SectorSize::MiB8)
            | (BySize::MiB512(partitions), SectorSize::MiB512)
            | (BySize::GiB32(partitions), SectorSize::GiB32)
            | (BySize::GiB64(partitions), SectorSize::GiB64) => Ok(&partitions.0),
            _ => Err("the C1 output's vanilla_proofs are for another sector size than its registered_proof".into()),
        }
    }
}

/// Upstream's `stacked::Proof`: one challenge.
#[derive(Deserialize)]
pub(crate) struct ChallengeProof {
    pub(crate) comm_d_proofs: MerkleProof,
    pub(crate) comm_r_last_proof: MerkleProof,
    pub(crate) replica_column_proofs: ColumnProofs,
    pub(crate) labeling_proofs: Short<LabelProof, 16>,
    pub(crate) encoding_proof: LabelProof,
}

#[derive(Deserialize)]
pub(crate) struct ColumnProofs {
    pub(crate) c_x: ColumnProof,
    pub(crate) drg_parents: Short<ColumnProof, 16>,
    pub(crate) exp_parents: Short<ColumnProof, 16>,
}

#[derive(Deserialize)]
pub(crate) struct ColumnProof {
    pub(crate) column: Rows,
    pub(crate) inclusion_proof: MerkleProof,
}

#[derive(Deserialize)]
pub(crate) struct Rows {
    pub(crate) rows: Short<Node, 16>,
}

/// What one label is the hash of.
#[derive(Deserialize)]
pub(crate) struct LabelProof {
    pub(crate) parents: Short<Node, 64>,
    pub(crate) layer_index: u32,
    pub(crate) node: u64,
}
