//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

const PARTIAL_PREFIX: &str = ".partial-snarkmill-";

/// What to do when the file is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// Put the new file in its place.
    Replace,
    /// Fail with [`io::ErrorKind::AlreadyExists`].
    Refuse,
}

/// Lets `write` fill a temporary file beside `path`, then syncs it and gives it that name.
///
/// Missing directories are created, and a symbolic link is followed. Only a regular file is ever
/// replaced. If `write` fails, nothing is left behind; what a killed process left is removed by the
/// next write to that directory.
pub fn write_atomically<T, E: From<io::Error>>(
    path: &Path,
    if_exists: IfExists,
    write: impl FnOnce(&mut File) -> Result<T, E>,
) -> Result<T, E> {
    let path = target(path, if_exists)?;
    let directory = path.parent().ok_or(io::Error::from(io::ErrorKind::IsADirectory))?;
    fs::create_dir_all(directory)?;
    remove_abandoned(directory);
    // `File::create`'s permissions, not a temporary file's: other users read keys and proofs.
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
    let mut file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(directory, create)?;
    // The lock marks the file as in use. Where there are no locks, nothing counts as abandoned either.
    let _ = file.as_file().lock();
    let written = write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    let file = match if_exists {
        IfExists::Replace => file.persist(&path),
        IfExists::Refuse => file.persist_noclobber(&path),
    }
    .map_err(|refusal| refusal.error)?;
    // Closing would not be enough: a mapping of the file keeps its lock.
    let _ = file.unlock();
    Ok(written)
}

/// The absolute name that the new file takes.
fn target(path: &Path, if_exists: IfExists) -> io::Result<PathBuf> {
    if path.symlink_metadata().is_err() {
        std::path::absolute(path)
    } else if if_exists == IfExists::Refuse {
        Err(io::Error::new(io::ErrorKind::AlreadyExists, "the file already exists"))
    } else if path.is_file() {
        path.canonicalize()
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidInput, "it exists and is not a regular file"))
    }
}

/// Removes temporary files that no process holds. An empty one may be just about to be locked.
fn remove_abandoned(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PARTIAL_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock_shared().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
