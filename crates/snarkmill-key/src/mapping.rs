//! Maps keys into memory, to read them or to fill them.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::{Mmap, MmapMut};
use rustix::fs::{FallocateFlags, FsWord, fallocate, fstatfs};
use rustix::io::Errno;
use snarkmill_store::{IfExists, write_atomically};

use crate::{KeyError, KeyProblem, Origin};

/// Where a new key goes.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// Into this file, which appears whole or not at all.
    File(&'a Path),
    /// Into memory only.
    Memory,
}

impl Destination<'_> {
    pub(crate) fn origin(self) -> Origin {
        match self {
            Self::File(path) => Origin::File(path.into()),
            Self::Memory => Origin::Memory,
        }
    }

    /// Lets `fill` write `len` bytes, and returns them.
    ///
    /// A file is filled through a mapping: Linux serializes `write` calls on one file, but not page faults.
    pub(crate) fn fill<E: From<KeyError>>(
        self,
        len: usize,
        if_exists: IfExists,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Mmap, E> {
        let filled = |mut bytes: MmapMut| {
            fill(&mut bytes).map_err(Failure::Fill)?;
            Ok(bytes.make_read_only()?)
        };
        match self {
            Self::Memory => map_memory(len).map_err(Failure::Io).and_then(filled),
            Self::File(path) => write_atomically(path, if_exists, |file| filled(map_new(file, len)?)),
        }
        .map_err(|failure| match failure {
            Failure::Io(error) => self.origin().blame(error).into(),
            Failure::Fill(error) => error,
        })
    }
}

enum Failure<E> {
    Io(io::Error),
    Fill(E),
}

impl<E> From<io::Error> for Failure<E> {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn map_memory(len: usize) -> io::Result<MmapMut> {
    let bytes = MmapMut::map_anon(len)?;
    // Only a hint: huge pages make the first touch several times faster.
    #[cfg(target_os = "linux")]
    let _ = bytes.advise(memmap2::Advice::HugePage);
    Ok(bytes)
}

/// Sets the file's length, so that a full disk is an error here and not a signal while it is filled.
fn reserve(file: &File, len: u64) -> io::Result<()> {
    const TMPFS: FsWord = 0x0102_1994;
    let system = fstatfs(file)?;
    // There, reserving clears every page on one thread, which takes longer than filling them on all.
    if system.f_type != TMPFS {
        match fallocate(file, FallocateFlags::empty(), 0, len) {
            Err(Errno::OPNOTSUPP) => {}
            reserved => return Ok(reserved?),
        }
    }
    if system.f_blocks > 0 && len.div_ceil(system.f_bsize as u64) > system.f_bavail {
        return Err(Errno::NOSPC.into());
    }
    file.set_len(len)
}

#[allow(unsafe_code)]
fn map_new(file: &File, len: usize) -> io::Result<MmapMut> {
    reserve(file, len as u64)?;
    // SAFETY: the file was just created under a random name, so nothing else uses it.
    unsafe { MmapMut::map_mut(file) }
}

#[allow(unsafe_code)]
pub(crate) fn map_existing(path: &Path) -> Result<Mmap, KeyProblem> {
    // Asked before opening, which would wait for ever on a named pipe.
    let metadata = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(KeyProblem::Missing),
        metadata => metadata?,
    };
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file").into());
    }
    if metadata.len() == 0 {
        return Err(KeyProblem::Empty);
    }
    // SAFETY: keys are replaced by renaming and never changed in place, as `Key::open` requires.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}
