//! Why a sample or a key cannot be made.

use std::io;
use std::path::PathBuf;

use snarkmill_filecoin::CircuitId;

/// Why a sample or a key cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum DevkitError {
    /// The circuit has no room for that many sectors.
    #[error("{circuit} takes from 1 to {most} sectors, not {asked}")]
    Sectors {
        /// The circuit.
        circuit: CircuitId,
        /// How many were asked for.
        asked: usize,
        /// How many it takes.
        most: usize,
    },
    /// Other software looks for production keys in that directory.
    #[error("{0:?} is where Filecoin software looks for production keys: put development keys somewhere else")]
    DefaultDirectory(PathBuf),
    /// The directory holds this production key.
    #[error("{0:?} is a production key: put development keys in another directory")]
    ProductionKey(PathBuf),
    /// The file is already there.
    #[error("{0:?} already exists, and a key is never replaced")]
    Exists(PathBuf),
    /// The key could not be computed or stored.
    #[error(transparent)]
    Setup(#[from] snarkmill_setup::SetupError),
    /// A file cannot be read or written.
    #[error("{path:?}: {cause}")]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The request is not valid.
    #[error(transparent)]
    Request(#[from] snarkmill_filecoin::Error),
}

impl DevkitError {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}
