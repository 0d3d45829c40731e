//! Notices that a loaded key's file has been replaced.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file as it was at one moment.
pub(crate) struct Stamp {
    path: PathBuf,
    version: Version,
}

/// The length, and the times of creation and of the last write where the system keeps them.
type Version = (u64, [Option<SystemTime>; 2]);

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(Self { path: path.into(), version: version(path)? })
    }

    /// A file that is only gone does not count: its mapping still holds the same bytes.
    pub(crate) fn is_outdated(&self) -> bool {
        version(&self.path).is_some_and(|now| now != self.version)
    }
}

fn version(path: &Path) -> Option<Version> {
    fs::metadata(path).ok().map(|file| (file.len(), [file.created().ok(), file.modified().ok()]))
}
