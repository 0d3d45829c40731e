//! Builds a packed vector by appending.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use blstrs::Scalar;
use ff::Field;
use rayon::prelude::*;
use snarkmill_pinned::Pool;

use crate::storage::Storage;
use crate::{Limbs, Packed, PackedSize, WitnessError};

/// Appends scalars, or whole words of bits, to the buffers that a [`Packed`] will own.
///
/// Appending cannot fail, so gadgets need no error paths. If memory runs out the writer only
/// counts from then on, and [`finish`](Self::finish) reports it.
#[derive(Default)]
pub struct PackedWriter {
    size: PackedSize,
    is_one: Storage<u64>,
    is_wide: Storage<u64>,
    wide: Storage<Limbs>,
    /// What the buffers can hold, kept here so that the hot path checks two integers.
    capacity: PackedSize,
    pool: Option<Pool>,
    failure: Option<WitnessError>,
    cancelled: Option<Arc<AtomicBool>>,
}

impl PackedWriter {
    /// A writer on the heap, for pieces that are then [appended](Self::append) to another.
    pub fn new() -> Self {
        Self::default()
    }

    /// A writer in `pool`'s buffers. It copies only if it outgrows `expected`.
    pub fn in_pool(pool: &Pool, expected: PackedSize) -> Result<Self, WitnessError> {
        let words = expected.len.div_ceil(64);
        Ok(Self {
            is_one: Storage::new(Some(pool), words)?,
            is_wide: Storage::new(Some(pool), words)?,
            wide: Storage::new(Some(pool), expected.wide)?,
            pool: Some(pool.clone()),
            ..Self::default()
        })
    }

    /// Lets another thread say, by setting `flag`, that nobody wants the values any more.
    pub fn cancelled_by(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancelled = Some(flag);
        self
    }

    /// Whether the work should stop. A [`Capture`](crate::Capture) asks at each variable.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// How much has been appended.
    #[inline]
    pub fn size(&self) -> PackedSize {
        self.size
    }

    /// Appends a scalar, as a bit if it is one.
    #[inline]
    pub fn push(&mut self, value: Scalar) {
        match Limbs::from(value) {
            limbs if limbs == Limbs::default() => self.push_bits(0, 1),
            limbs if limbs == Limbs::from(Scalar::ONE) => self.push_bits(1, 1),
            _ => self.push_wide(value),
        }
    }

    /// Appends a scalar in full, without looking at it.
    #[inline]
    pub fn push_wide(&mut self, value: Scalar) {
        if let Some(at) = self.advance(PackedSize { len: 1, wide: 1 }) {
            self.is_wide.all_mut()[at.len / 64] |= 1 << (at.len % 64);
            self.wide.all_mut()[at.wide] = value.into();
        }
    }

    /// Appends the low `count` bits of `bits`, least significant first. `count` is at most 64.
    #[inline]
    pub fn push_bits(&mut self, bits: u64, count: u32) {
        assert!(count <= 64);
        if count > 0
            && let Some(at) = self.advance(PackedSize { len: count as usize, wide: 0 })
        {
            or_word(self.is_one.all_mut(), at.len, bits & (u64::MAX >> (64 - count)));
        }
    }

    /// Appends what other writers hold, in order. Wide values are copied on the current rayon pool.
    pub fn append<'a>(&mut self, pieces: impl IntoIterator<Item = &'a PackedWriter>) {
        let pieces: Vec<&PackedWriter> = pieces.into_iter().collect();
        let first_wide = self.size.wide;
        for piece in &pieces {
            assert!(piece.failure.is_none(), "pieces live on the heap, where appending cannot fail");
            let Some(at) = self.advance(piece.size) else { continue };
            let words = piece.size.len.div_ceil(64);
            for (plane, source) in [(&mut self.is_one, &piece.is_one), (&mut self.is_wide, &piece.is_wide)] {
                let plane = plane.all_mut();
                for (index, &word) in source.all()[..words].iter().enumerate() {
                    or_word(plane, at.len + 64 * index, word);
                }
            }
        }
        if self.failure.is_some() {
            return;
        }
        const VALUES_PER_TASK: usize = 1 << 15;
        let mut room = &mut self.wide.all_mut()[first_wide..];
        let mut copies = Vec::new();
        for source in pieces.iter().flat_map(|piece| piece.wide.all()[..piece.size.wide].chunks(VALUES_PER_TASK)) {
            let (target, rest) = room.split_at_mut(source.len());
            copies.push((target, source));
            room = rest;
        }
        let copy = |(target, source): (&mut [Limbs], &[Limbs])| target.copy_from_slice(source);
        if self.size.wide - first_wide <= VALUES_PER_TASK {
            copies.into_iter().for_each(copy);
        } else {
            copies.into_par_iter().for_each(copy);
        }
    }

    /// Empties the writer and keeps its buffers.
    pub fn clear(&mut self) {
        if self.failure.take().is_none() {
            let words = self.size.len.div_ceil(64);
            self.is_one.all_mut()[..words].fill(0);
            self.is_wide.all_mut()[..words].fill(0);
        } else {
            self.is_one.all_mut().fill(0);
            self.is_wide.all_mut().fill(0);
        }
        self.size = PackedSize::default();
    }

    /// Builds the rank index. The values stay where they were written.
    pub fn finish(self) -> Result<Packed, WitnessError> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if u32::try_from(self.size.len).is_err() {
            return Err(WitnessError::TooLong(self.size.len));
        }
        let mut ranks = Storage::new(self.pool.as_ref(), self.size.len.div_ceil(64))?;
        let mut rank = 0;
        for (slot, word) in ranks.all_mut().iter_mut().zip(self.is_wide.all()) {
            *slot = rank;
            rank += word.count_ones();
        }
        Ok(Packed { size: self.size, is_one: self.is_one, is_wide: self.is_wide, ranks, wide: self.wide })
    }

    /// Counts `more`, and returns where it starts if there is memory for it.
    #[inline]
    fn advance(&mut self, more: PackedSize) -> Option<PackedSize> {
        let at = self.size;
        self.size = PackedSize { len: at.len + more.len, wide: at.wide + more.wide };
        let fits = self.size.len <= self.capacity.len && self.size.wide <= self.capacity.wide;
        (fits || self.grow()).then_some(at)
    }

    #[cold]
    fn grow(&mut self) -> bool {
        if self.failure.is_none() {
            let (pool, words) = (self.pool.as_ref(), self.size.len.div_ceil(64));
            let grown = (self.is_one.grow_to(pool, words))
                .and_then(|()| self.is_wide.grow_to(pool, words))
                .and_then(|()| self.wide.grow_to(pool, self.size.wide));
            self.capacity = match grown {
                Ok(()) => PackedSize { len: 64 * self.is_one.all().len(), wide: self.wide.all().len() },
                Err(_) => PackedSize::default(),
            };
            self.failure = grown.err().map(WitnessError::from);
        }
        self.failure.is_none()
    }
}

/// Sets `word`'s bits from bit `position` on. The plane has room for every bit that is set.
#[inline]
fn or_word(plane: &mut [u64], position: usize, word: u64) {
    let shifted = u128::from(word) << (position % 64);
    plane[position / 64] |= shifted as u64;
    if let Some(next) = plane.get_mut(position / 64 + 1) {
        *next |= (shifted >> 64) as u64;
    }
}
