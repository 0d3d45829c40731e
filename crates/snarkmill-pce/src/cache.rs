//! Keeps compiled circuits on disk.

use std::io;
use std::path::{Path, PathBuf};

use snarkmill_store::{Format, StoreError};

use crate::parts::Parts;
use crate::{CompiledCircuit, PceError};

/// Changes whenever the same circuit would be recorded, or laid out, differently.
const RECORDER_VERSION: u64 = 1;

const CIRCUIT: Format = Format { magic: *b"SMILLPCE", version: RECORDER_VERSION };
const POINTER: Format = Format { magic: *b"SMILLREF", version: RECORDER_VERSION };

/// Why a cached circuit could not be loaded or stored.
#[derive(Debug, thiserror::Error)]
#[error("cached circuit {path:?}: {cause}")]
pub struct CacheError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Invalid(#[from] PceError),
    #[error("it belongs to another circuit")]
    Foreign,
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Store(error.into())
    }
}

impl CacheError {
    /// Whether the circuit is simply not in the cache.
    pub fn is_missing(&self) -> bool {
        matches!(&self.cause, Cause::Store(StoreError::Io(error)) if error.kind() == io::ErrorKind::NotFound)
    }
}

/// A directory of compiled circuits. Several processes may share it.
///
/// Each circuit is named by its digest, and found by an id of the caller's choosing. Circuits that
/// differ in any constraint need different ids; the digest of the verifying key makes a good one.
#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
}

impl Cache {
    /// A cache in `directory`, which is created when the first circuit is stored.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into() }
    }

    /// Loads a circuit, or else has `record` make it and stores that. A damaged or foreign file is
    /// replaced, and a cache that cannot be written only costs a warning.
    pub fn load_or_record<E>(
        &self,
        id: &str,
        record: impl FnOnce() -> Result<CompiledCircuit, E>,
    ) -> Result<CompiledCircuit, E> {
        match self.load(id) {
            Ok(circuit) => return Ok(circuit),
            Err(error) if error.is_missing() => {}
            Err(error) => tracing::warn!(%error, "recording the circuit again"),
        }
        let circuit = record()?;
        if let Err(error) = self.store(id, &circuit) {
            tracing::warn!(%error, "cannot keep the compiled circuit");
        }
        Ok(circuit)
    }

    /// Loads and checks the circuit that was stored under `id`.
    pub fn load(&self, id: &str) -> Result<CompiledCircuit, CacheError> {
        let _span = tracing::info_span!("load_circuit").entered();
        let digest = at(&self.pointer_path(id), |path| match POINTER.read(path)?.split_first_chunk() {
            Some((&digest, owner)) if owner == id.as_bytes() => Ok(digest),
            _ => Err(Cause::Foreign),
        })?;
        at(&self.circuit_path(digest), |path| {
            let compressed = CIRCUIT.read(path)?;
            let circuit = Parts::read(&mut zstd::Decoder::with_buffer(&compressed[..])?)?.validate()?;
            if circuit.digest == digest { Ok(circuit) } else { Err(Cause::Foreign) }
        })
    }

    /// Stores `circuit` under `id`, in place of any other.
    pub fn store(&self, id: &str, circuit: &CompiledCircuit) -> Result<(), CacheError> {
        let _span = tracing::info_span!("store_circuit").entered();
        at(&self.circuit_path(circuit.digest), |path| {
            let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
            circuit.write_contents(&mut encoder)?;
            Ok(CIRCUIT.write(path, &encoder.finish()?)?)
        })?;
        at(&self.pointer_path(id), |path| Ok(POINTER.write(path, &[&circuit.digest, id.as_bytes()].concat())?))
    }

    /// The id is hashed, so that no text can lead outside the directory.
    fn pointer_path(&self, id: &str) -> PathBuf {
        self.directory.join(format!("{}-v{RECORDER_VERSION}.ref", blake3::hash(id.as_bytes())))
    }

    fn circuit_path(&self, digest: [u8; 32]) -> PathBuf {
        self.directory.join(format!("{}-v{RECORDER_VERSION}.pce", blake3::Hash::from(digest)))
    }
}

fn at<T>(path: &Path, work: impl FnOnce(&Path) -> Result<T, Cause>) -> Result<T, CacheError> {
    work(path).map_err(|cause| CacheError { path: path.into(), cause })
}
