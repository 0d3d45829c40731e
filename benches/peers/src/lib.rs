//! What the programs that run supraseal-c2 share.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};

/// Returns when supraseal-c2 has read the key that it was asked to open.
///
/// It decodes the points on a thread of its own, which only a proof waits for. That thread's last act is
/// to unmap the file.
pub fn wait_for_key(path: &Path) -> Result<()> {
    let path = fs::canonicalize(path)?;
    let name = format!("/{}", path.file_name().context("the key is not a file")?.display());
    while fs::read_to_string("/proc/self/maps")?.lines().any(|mapping| mapping.ends_with(&name)) {
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
