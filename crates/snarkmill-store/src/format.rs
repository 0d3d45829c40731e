//! The header that every stored file starts with.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::{IfExists, write_atomically};

/// Why a stored file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// It cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It does not start with the format's magic.
    #[error("it is not a file of this kind")]
    OtherKind,
    /// Another version of the format wrote it.
    #[error("it has format version {found}, not {expected}")]
    OtherVersion {
        /// The file's version.
        found: u64,
        /// The version that this build reads.
        expected: u64,
    },
    /// It is cut short, or its checksum does not match.
    #[error("it is damaged: its checksum does not match")]
    Damaged,
}

/// A kind of file: 8 bytes of magic, a little-endian u64 version, the BLAKE3 digest of the
/// payload, then the payload.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Tells this kind of file from others.
    pub magic: [u8; 8],
    /// Changes whenever the payload's layout or meaning does.
    pub version: u64,
}

impl Format {
    /// The bytes before the payload.
    pub const HEADER_LEN: usize = 48;

    /// The header for a payload with this digest.
    pub fn header(&self, digest: &blake3::Hash) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes(), digest.as_bytes()].concat()
    }

    /// Checks magic and version, and returns the stated digest and the payload, not yet compared.
    pub fn split_unchecked<'a>(&self, file: &'a [u8]) -> Result<(blake3::Hash, &'a [u8]), StoreError> {
        let rest = file.strip_prefix(&self.magic).ok_or(StoreError::OtherKind)?;
        let (version, rest) = rest.split_first_chunk().ok_or(StoreError::Damaged)?;
        let found = u64::from_le_bytes(*version);
        if found != self.version {
            return Err(StoreError::OtherVersion { found, expected: self.version });
        }
        let (digest, payload) = rest.split_first_chunk().ok_or(StoreError::Damaged)?;
        Ok((blake3::Hash::from_bytes(*digest), payload))
    }

    /// Stores `payload` at `path`, atomically.
    pub fn write(&self, path: &Path, payload: &[u8]) -> io::Result<()> {
        write_atomically(path, IfExists::Replace, |file| {
            file.write_all(&self.header(&blake3::hash(payload)))?;
            file.write_all(payload)
        })
    }

    /// Reads and checks the payload at `path`.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, StoreError> {
        let mut file = fs::read(path)?;
        let (digest, payload) = self.split_unchecked(&file)?;
        if blake3::hash(payload) != digest {
            return Err(StoreError::Damaged);
        }
        file.drain(..Self::HEADER_LEN);
        Ok(file)
    }
}
