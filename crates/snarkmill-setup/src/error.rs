//! Why a key could not be made.

use snarkmill_backend::BackendError;
use snarkmill_key::KeyError;

/// A setup's failure. It leaves no file behind.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SetupError {
    /// The key cannot be written.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The device failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// A private variable would have the point at infinity in L, which bellperson refuses.
    #[error("private variable {0} is in no constraint")]
    Unconstrained(usize),
    /// The key to prepare is not the one that this setup makes.
    #[error("the key was not made from this circuit and seed")]
    OtherKey,
}
