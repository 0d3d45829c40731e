//! What can be wrong with a request, a key or a proof.

use std::fmt;
use std::path::PathBuf;

use snarkmill_witness::WitnessError;

/// Why a request cannot be read, proved or verified. Partitions and challenges count from 0.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is malformed, or contradicts itself.
    #[error("bad request: {0}; a retry cannot help")]
    Request(String),
    /// One partition's vanilla proof is wrong as a whole.
    #[error("bad vanilla proof in partition {partition}: {fault}; a retry cannot help")]
    Partition {
        /// The first bad partition.
        partition: usize,
        /// What is wrong.
        fault: String,
    },
    /// One challenge's vanilla proof is wrong.
    #[error("bad vanilla proof in partition {partition}, challenge {challenge}: {fault}; a retry cannot help")]
    Challenge {
        /// The first bad partition.
        partition: usize,
        /// Its first bad challenge.
        challenge: usize,
        /// What is wrong.
        fault: String,
    },
    /// A PoSt has bad sectors. All of them are listed.
    #[error("bad vanilla proof for {}; a retry cannot help", list(.0))]
    Sectors(Vec<BadSector>),
    /// A request file cannot be read or written.
    #[error("request file {path:?}: {cause}")]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// A key file cannot be used.
    #[error("key file {path:?}: {cause}")]
    Key {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The text names no circuit.
    #[error("{0:?} is not a circuit: expected {{porep,snap,wpost,winning}}-{{2k,8m,512m,32g,64g}}")]
    UnknownCircuit(String),
    /// The witness could not be stored.
    #[error(transparent)]
    Witness(#[from] WitnessError),
    /// The proof does not prove the request.
    #[error("the proof is not valid: {0}")]
    InvalidProof(String),
    /// Filecoin's libraries failed, or are set up for another directory.
    #[error("{0}")]
    Upstream(String),
}

impl Error {
    /// Whether the request itself is at fault, so that sending it again cannot help.
    pub fn is_bad_request(&self) -> bool {
        matches!(self, Self::Request(_) | Self::Partition { .. } | Self::Challenge { .. } | Self::Sectors(_))
    }

    pub(crate) fn upstream(cause: impl fmt::Display) -> Self {
        Self::Upstream(format!("Filecoin's proof library failed: {cause:#}"))
    }
}

/// A sector whose vanilla proof is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadSector {
    /// Its index in the request's `vanilla_proofs`.
    pub item: usize,
    /// Its sector number, unless the item is too short to hold one.
    pub number: Option<u64>,
    /// What is wrong.
    pub fault: String,
}

impl fmt::Display for BadSector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(f, "sector {number} ({})", self.fault),
            None => write!(f, "item {} ({})", self.item, self.fault),
        }
    }
}

fn list(sectors: &[BadSector]) -> String {
    sectors.iter().map(BadSector::to_string).collect::<Vec<_>>().join(", ")
}

/// Returns the formatted fault, as a `String`, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err(format!($($fault)+));
        }
    };
}
pub(crate) use require;

/// A parser's complaint as one short line: it may quote any amount of its input.
pub(crate) fn one_line(complaint: impl fmt::Display) -> String {
    const KEPT_AT_EACH_END: usize = 100;
    let text = complaint.to_string();
    let head = text.floor_char_boundary(KEPT_AT_EACH_END);
    let tail = text.floor_char_boundary(text.len().saturating_sub(KEPT_AT_EACH_END));
    let text = if head < tail { format!("{}…{}", &text[..head], &text[tail..]) } else { text };
    text.replace(char::is_control, "\u{fffd}")
}
