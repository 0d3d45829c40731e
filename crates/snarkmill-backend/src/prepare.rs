//! Derives a prepared key on any back end.

use snarkmill_key::{Destination, KeyError, PreparedKey};

use crate::{Backend, BackendError, CircuitKey, Progress};

/// Why a key could not be prepared.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PrepareError {
    /// The plain key is damaged, or the prepared one cannot be written.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The device failed.
    #[error(transparent)]
    Backend(BackendError),
}

/// Derives the prepared key of a plain key, from its public points alone.
pub fn prepare(
    backend: &dyn Backend,
    key: &CircuitKey,
    destination: Destination<'_>,
    progress: Progress<'_>,
) -> Result<PreparedKey, PrepareError> {
    let _span = tracing::info_span!("prepare_key").entered();
    let binding = key.binding().ok_or_else(|| PrepareError::Backend(cannot_be_prepared()))?;
    PreparedKey::create(destination, binding, |g, l| {
        backend.prepare(key, g, l, progress).map_err(|error| match error {
            BackendError::BadKeyPoint { section, index } => key.blame(section, index).into(),
            other => PrepareError::Backend(other),
        })
    })
}

pub(crate) fn cannot_be_prepared() -> BackendError {
    BackendError::BadInput("only a plain key with a compiled circuit can be prepared".into())
}
