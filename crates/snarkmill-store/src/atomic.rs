//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::Path;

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
/// Missing directories are created. If `write` fails, nothing is left behind.
pub fn write_atomically<T, E: From<io::Error>>(
    path: &Path,
    if_exists: IfExists,
    write: impl FnOnce(&mut File) -> Result<T, E>,
) -> Result<T, E> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().ok_or(io::Error::from(io::ErrorKind::IsADirectory))?;
    fs::create_dir_all(directory)?;
    // `File::create`'s permissions, not a temporary file's: other users read keys and proofs.
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
    let mut file = tempfile::Builder::new().prefix(".partial-").make_in(directory, create)?;
    let written = write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    match if_exists {
        IfExists::Replace => file.persist(&path),
        IfExists::Refuse => file.persist_noclobber(&path),
    }
    .map_err(|refusal| refusal.error)?;
    Ok(written)
}
