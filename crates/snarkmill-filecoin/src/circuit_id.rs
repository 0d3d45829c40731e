//! The twenty circuits, and their names.

use std::fmt;
use std::str::FromStr;

use filecoin_proofs::{WINDOW_POST_CHALLENGE_COUNT, WINNING_POST_CHALLENGE_COUNT, parameters};
use storage_proofs_core::parameter_cache::{parameter_id, verifying_key_id};
use storage_proofs_post::fallback;

use crate::{Error, FilecoinCircuit, Priority, registry};

/// What is being proved. The numbers are those of `cuzk.v1.ProofKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProofKind {
    /// That a sector was sealed.
    PoRep = 1,
    /// That a sealed sector was updated with data: SnapDeals.
    Snap = 2,
    /// That a partition of sectors is still stored.
    WindowPost = 3,
    /// That the sector which won a block is stored.
    WinningPost = 4,
}

impl ProofKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::PoRep, Self::Snap, Self::WindowPost, Self::WinningPost];

    /// The priority of a request that states none.
    pub fn default_priority(self) -> Priority {
        match self {
            Self::PoRep | Self::Snap => Priority::Normal,
            Self::WindowPost => Priority::High,
            Self::WinningPost => Priority::Critical,
        }
    }

    fn short_name(self) -> &'static str {
        match self {
            Self::PoRep => "porep",
            Self::Snap => "snap",
            Self::WindowPost => "wpost",
            Self::WinningPost => "winning",
        }
    }
}

impl fmt::Display for ProofKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PoRep => "PoRep",
            Self::Snap => "SnapDeals",
            Self::WindowPost => "WindowPoSt",
            Self::WinningPost => "WinningPoSt",
        })
    }
}

impl TryFrom<i32> for ProofKind {
    type Error = Error;

    fn try_from(number: i32) -> Result<Self, Error> {
        let kind = Self::ALL.into_iter().find(|&kind| kind as i32 == number);
        kind.ok_or_else(|| Error::Request(format!("proof_kind is {number}, not one of 1 to 4")))
    }
}

/// The size of a sector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SectorSize {
    /// 2 KiB, for tests.
    KiB2,
    /// 8 MiB, for test networks.
    MiB8,
    /// 512 MiB, for test networks.
    MiB512,
    /// 32 GiB.
    GiB32,
    /// 64 GiB.
    GiB64,
}

impl SectorSize {
    /// Every size, in the order of each run of `registered_proof` numbers.
    pub const ALL: [Self; 5] = [Self::KiB2, Self::MiB8, Self::MiB512, Self::GiB32, Self::GiB64];

    /// The size in bytes.
    pub fn bytes(self) -> u64 {
        [2 << 10, 8 << 20, 512 << 20, 32 << 30, 64 << 30][self as usize]
    }

    /// The size in 32-byte nodes.
    pub fn nodes(self) -> usize {
        (self.bytes() / 32) as usize
    }

    /// The layers of labels that sealing computes.
    pub fn layers(self) -> usize {
        if self < Self::GiB32 { 2 } else { 11 }
    }

    fn short_name(self) -> &'static str {
        ["2k", "8m", "512m", "32g", "64g"][self as usize]
    }
}

/// One of Filecoin's circuits, such as `porep-32g`. All versions of a proof share it and its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CircuitId {
    /// What it proves.
    pub kind: ProofKind,
    /// For which sectors.
    pub size: SectorSize,
}

impl CircuitId {
    /// Every circuit.
    pub fn all() -> impl Iterator<Item = Self> {
        ProofKind::ALL.into_iter().flat_map(|kind| SectorSize::ALL.map(|size| Self { kind, size }))
    }

    /// The circuit without values, for recording its constraints or making a key.
    pub fn blank(self) -> FilecoinCircuit {
        FilecoinCircuit::blank(self)
    }

    /// Upstream's name for the proving key's file.
    pub fn params_file_name(self) -> String {
        parameter_id(&registry::cache_identifier(self))
    }

    /// Upstream's name for the verifying key's file.
    pub fn vk_file_name(self) -> String {
        verifying_key_id(&registry::cache_identifier(self))
    }

    /// The `registered_proof` number that the network uses for this circuit today.
    pub fn registered_proof(self) -> u64 {
        let first = match self.kind {
            ProofKind::PoRep => 5,
            ProofKind::Snap | ProofKind::WinningPost => 0,
            ProofKind::WindowPost => 10,
        };
        first + self.size as u64
    }

    /// The challenges in one partition; for a PoSt, in one of its [slots](Self::sector_slots).
    pub fn challenges(self) -> usize {
        match self.kind {
            ProofKind::PoRep => {
                let config = registry::seal(self.registered_proof()).as_v1_config();
                config.minimum_challenges().div_ceil(config.partitions.into())
            }
            ProofKind::Snap => storage_proofs_update::constants::challenge_count(self.size.nodes()),
            ProofKind::WindowPost => WINDOW_POST_CHALLENGE_COUNT,
            ProofKind::WinningPost => 1,
        }
    }

    /// The sectors that the circuit has room for. A WinningPoSt puts its one sector in all 66 slots.
    pub fn sector_slots(self) -> usize {
        match self.kind {
            ProofKind::PoRep | ProofKind::Snap => 1,
            ProofKind::WindowPost => {
                parameters::window_post_setup_params(&registry::post(self.registered_proof()).as_v1_config())
                    .sector_count
            }
            ProofKind::WinningPost => WINNING_POST_CHALLENGE_COUNT,
        }
    }

    /// A PoSt's parameters, for the version that `registered_proof` names.
    pub(crate) fn post_params(self, registered_proof: u64) -> fallback::PublicParams {
        fallback::PublicParams {
            sector_size: self.size.bytes(),
            challenge_count: self.challenges(),
            sector_count: self.sector_slots(),
            api_version: registry::post(registered_proof).version(),
        }
    }
}

impl fmt::Display for CircuitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}-{}", self.kind.short_name(), self.size.short_name()))
    }
}

impl FromStr for CircuitId {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let circuit = Self::all().find(|circuit| circuit.to_string().eq_ignore_ascii_case(name));
        circuit.ok_or_else(|| Error::UnknownCircuit(crate::error::one_line(name)))
    }
}
