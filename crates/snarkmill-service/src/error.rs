//! Why the service did not start, or gave no proof.

use std::io;
use std::path::PathBuf;

use snarkmill::{Fault, Stopped};

use crate::CircuitId;

/// Why the service did not start, or gave no proof. Each message stands alone, with its cause.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// The request is bad, or a key is not Filecoin's.
    #[error(transparent)]
    Filecoin(#[from] snarkmill_filecoin::Error),
    /// The prover failed. Its [`fault`](snarkmill::Error::fault) says who can mend that.
    #[error(transparent)]
    Prover(snarkmill::Error),
    /// The request does not fit the host budget's share for its kind, beside those before it.
    #[error("{0}: try again when fewer are queued, or raise --memory")]
    QueueFull(snarkmill::Error),
    /// The job was cancelled.
    #[error("the job was cancelled")]
    Cancelled,
    /// A WinningPoSt key was to be evicted.
    #[error("{0} stays loaded: a block cannot wait for its key")]
    AlwaysLoaded(CircuitId),
    /// An option cannot be used.
    #[error("{0}")]
    Settings(String),
    /// The trace file cannot be created.
    #[error("cannot write {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },
}

impl From<snarkmill::Error> for ServiceError {
    /// Takes our own errors back out of the prover's, so that a bad request is always [`Self::Filecoin`].
    fn from(error: snarkmill::Error) -> Self {
        match error {
            error if error.fault() == Fault::Cancelled => Self::Cancelled,
            snarkmill::Error::Witness { cause, .. } | snarkmill::Error::Locate { cause }
                if cause.is::<snarkmill_filecoin::Error>() =>
            {
                Self::Filecoin(*cause.downcast().expect("its type was checked"))
            }
            error => Self::Prover(error),
        }
    }
}

impl From<Stopped> for ServiceError {
    fn from(stopped: Stopped) -> Self {
        snarkmill::Error::from(stopped).into()
    }
}
