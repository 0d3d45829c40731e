//! Derives a prepared key, and keeps it only once it has given a valid proof.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use snarkmill_backend::{CircuitKey, PrepareError, Progress};
use snarkmill_key::{Destination, Origin, PreparedKey};

use crate::loaded::Loaded;
use crate::registry::Slot;
use crate::{CircuitRef, Error, Job, Prover, Stopped};

impl Prover {
    /// Derives the prepared key of `check`'s circuit on the first healthy device, and returns its
    /// path in the cache. Later jobs, in any process, use it and need four transforms, not six.
    ///
    /// It blocks, for minutes on a large circuit. The file is kept only if `check` proves with it.
    /// A second preparation of the same key, in any process, waits for the first and takes its file.
    pub fn prepare(&self, check: Job, progress: Progress<'_>) -> Result<PathBuf, Error> {
        let registered = match &check.circuit {
            CircuitRef::Registered(id) => self.registry.slot(id)?,
            CircuitRef::OneOff(spec) => Slot::new(spec.clone()),
        };
        let _span = tracing::info_span!("prepare", circuit = registered.spec.id).entered();
        self.registry.config.cache_dir.as_ref().ok_or(Error::NoCache)?;
        if check.source.count() == 0 {
            return Err(Error::in_partition(0, "a prepared key cannot be checked by a job with no partitions"));
        }
        // A slot of its own, so that no other job sees the key before it is checked.
        let slot = Slot::new(registered.spec.clone());
        slot.shuns_prepared.store(true, Relaxed);
        let no_matrices = || Error::NoMatrices(slot.spec.id.clone());
        let (plain, first) = self.registry.load(&slot, Some(&check.source))?.ok_or_else(no_matrices)?;
        let binding = plain.key.binding().ok_or_else(no_matrices)?;
        let path = self.prepared_path(&binding)?;
        let lock = path.with_extension("lock");
        // Only writing needs the turn: a cache that cannot be locked may still hold the key.
        let turn = await_turn(&lock).map_err(|error| Origin::File(lock).blame(error));

        let (prepared, unchecked) = match self.registry.on_own_threads(|| PreparedKey::open(&path, binding))? {
            Ok(existing) => (existing, None),
            Err(_) => {
                let unchecked = Unchecked { path: path.with_extension("unchecked"), _turn: turn? };
                (self.derive(&plain.key, &unchecked.path, progress)?, Some(unchecked))
            }
        };
        let key = plain.key.with_prepared(Arc::new(prepared))?;
        slot.replace(Arc::new(Loaded::new(key, None, plain.is_unproven.load(Relaxed), &self.registry.memory)));
        self.submit_to(Ok(slot), check, first).wait()?;

        if let Some(unchecked) = unchecked {
            fs::rename(&unchecked.path, &path).map_err(|error| Origin::File(path.clone()).blame(error))?;
        }
        registered.shuns_prepared.store(false, Relaxed);
        registered.unload();
        Ok(path)
    }

    fn derive(&self, key: &CircuitKey, to: &Path, progress: Progress<'_>) -> Result<PreparedKey, Error> {
        let device = self.devices().into_iter().next().ok_or(Stopped::NoDevice("all are in quarantine".into()))?;
        let derive = || snarkmill_backend::prepare(&*device.backend, key, Destination::File(to), progress);
        self.registry.on_own_threads(derive)?.map_err(|error| match error {
            PrepareError::Key(error) => error.into(),
            PrepareError::Backend(error) => Error::on_device(error, key, &device.name),
        })
    }
}

/// Keeps out other preparations of one key, in any process: they share one unchecked file.
fn await_turn(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let lock = File::create(path)?;
    lock.lock()?;
    Ok(lock)
}

/// Removes the file, unless it has been given its real name.
struct Unchecked {
    path: PathBuf,
    _turn: File,
}

impl Drop for Unchecked {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
