//! The points that replace H and L when the quotient is taken in its derivative form.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use blstrs::G1Affine;
use memmap2::Mmap;
use snarkmill_store::{Format, IfExists, StoreError};

use crate::layout::G1_LEN;
use crate::mapping::map_existing;
use crate::{Destination, KeyError, KeyProblem, Origin, Points};

const FORMAT: Format = Format { magic: *b"SMILLPRE", version: 1 };

/// Two digests and two counts.
const BINDING_LEN: usize = 80;
const POINTS_START: usize = Format::HEADER_LEN + BINDING_LEN;

/// What a prepared key was derived from, and so the only key and circuit that it works with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The [key's digest](crate::Key::digest).
    pub key: [u8; 32],
    /// The compiled circuit's digest.
    pub circuit: [u8; 32],
    /// The circuit's rows: one point of G each.
    pub rows: usize,
    /// The circuit's variables, inputs included: one point of L each.
    pub variables: usize,
}

impl Binding {
    /// The bytes of the prepared key.
    pub fn file_len(&self) -> usize {
        self.l().end
    }

    /// Fails unless `self` is `expected`, and says which part differs.
    pub fn check(&self, expected: &Self) -> Result<(), KeyProblem> {
        match self {
            _ if self == expected => Ok(()),
            _ if self.key != expected.key => Err(KeyProblem::PreparedForAnother("key")),
            _ => Err(KeyProblem::PreparedForAnother("circuit")),
        }
    }

    fn g(&self) -> Range<usize> {
        POINTS_START..POINTS_START + self.rows * G1_LEN
    }

    fn l(&self) -> Range<usize> {
        self.g().end..self.g().end + self.variables * G1_LEN
    }

    fn encode(&self) -> Vec<u8> {
        let [rows, variables] = [self.rows, self.variables].map(|count| (count as u64).to_le_bytes());
        [&self.key[..], &self.circuit, &rows, &variables].concat()
    }

    fn decode(payload: &[u8]) -> Option<Self> {
        let (&key, rest) = payload.split_first_chunk()?;
        let (&circuit, rest) = rest.split_first_chunk()?;
        let (&rows, rest) = rest.split_first_chunk()?;
        let [rows, variables] = [rows, *rest.first_chunk()?].map(|count| u64::from_le_bytes(count) as usize);
        Some(Self { key, circuit, rows, variables })
    }
}

/// G, and L with the matrix C folded in: public points that spare each proof two of its six
/// transforms, and every row in which a = b = 0.
pub struct PreparedKey {
    bytes: Mmap,
    origin: Origin,
    binding: Binding,
}

impl PreparedKey {
    /// Maps a prepared key and checks its binding, then its checksum on the current rayon pool.
    ///
    /// The file may be removed or replaced while the key is in use, but not changed in place.
    pub fn open(path: impl AsRef<Path>, binding: Binding) -> Result<Self, KeyError> {
        let _span = tracing::info_span!("open_prepared_key").entered();
        let origin = Origin::File(path.as_ref().into());
        let bytes = map_existing(path.as_ref()).and_then(|bytes| check(&bytes, &binding).map(|()| bytes));
        Ok(Self { bytes: bytes.map_err(|problem| origin.blame(problem))?, origin, binding })
    }

    /// Makes a prepared key: `fill` writes the encoded points of [G](Self::g) and [L](Self::l).
    /// An existing file is replaced.
    pub fn create<E: From<KeyError>>(
        destination: Destination<'_>,
        binding: Binding,
        fill: impl FnOnce(&mut [u8], &mut [u8]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let bytes = destination.fill(binding.file_len(), IfExists::Replace, |bytes| {
            let (header, payload) = bytes.split_at_mut(Format::HEADER_LEN);
            let (stated, points) = payload.split_at_mut(BINDING_LEN);
            stated.copy_from_slice(&binding.encode());
            let (g, l) = points.split_at_mut(binding.g().len());
            fill(g, l).map(|()| header.copy_from_slice(&FORMAT.header(&checksum(payload))))
        })?;
        Ok(Self { bytes, origin: destination.origin(), binding })
    }

    /// Where the key came from, for error messages.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What it was derived from.
    pub fn binding(&self) -> Binding {
        self.binding
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `iNTT(H)`, for the circuit's rows.
    pub fn g(&self) -> Points<'_, G1Affine> {
        Points::new(&self.bytes[self.binding.g()])
    }

    /// `L − Cᵀ · iNTT(j · Hⱼ) / n`, for private variables and then inputs. Some may be at infinity.
    pub fn l(&self) -> Points<'_, G1Affine> {
        Points::new(&self.bytes[self.binding.l()])
    }
}

impl fmt::Debug for PreparedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PreparedKey").field("origin", &self.origin).finish_non_exhaustive()
    }
}

fn checksum(payload: &[u8]) -> blake3::Hash {
    let _span = tracing::info_span!("checksum").entered();
    blake3::Hasher::new().update_rayon(payload).finalize()
}

fn check(file: &[u8], binding: &Binding) -> Result<(), KeyProblem> {
    let (digest, payload) = FORMAT.split_unchecked(file)?;
    Binding::decode(payload).ok_or(StoreError::Damaged)?.check(binding)?;
    let (needed, len) = (binding.file_len() as u64, file.len() as u64);
    if len < needed {
        return Err(KeyProblem::Truncated { part: "the prepared key".into(), needed, len });
    }
    if checksum(payload) != digest {
        return Err(StoreError::Damaged.into());
    }
    Ok(())
}
