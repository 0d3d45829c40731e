//! Pinned copies of the key sections that are streamed again and again.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use snarkmill_backend::{CircuitKey, KeyId, Section};
use snarkmill_pinned::{Buffer, Pool};

use crate::driver::{Ptr, Stream};
use crate::error::Result;
use crate::section::Encoded;
use crate::shelf::IDLE_AFTER;
use crate::upload::Uploader;

/// Pinning holds up other calls into the driver, so it is done in small pieces.
const PIECE_LEN: usize = 64 << 20;

/// Pinned copies of key sections that do not fit a card. Clones share them, so one copy serves all cards.
///
/// Pinning costs more than a pass over the file, so no proof waits for it: a section that is
/// streamed a second time is copied in the background, as far as the pool allows.
#[derive(Clone)]
pub struct PinnedKeys(Arc<Shared>);

struct Shared {
    pool: Pool,
    copies: Mutex<HashMap<(KeyId, Section), CopyAndLastUse>>,
}

type CopyAndLastUse = (Arc<PinnedCopy>, Instant);

pub(crate) struct PinnedCopy {
    pieces: Vec<OnceLock<Buffer>>,
    passes: AtomicUsize,
    growing: AtomicBool,
    /// A whole pass found every point on the curve, so later ones spare three of their five products.
    pub(crate) is_checked: AtomicBool,
}

impl PinnedKeys {
    /// Copies come from `pool`, within its limit. With a limit of zero, keys stream from their files.
    pub fn new(pool: Pool) -> Self {
        Self(Arc::new(Shared { pool, copies: Mutex::default() }))
    }

    /// Notes a pass over a section, and returns what there is of its copy.
    pub(crate) fn for_pass(&self, key: &Arc<CircuitKey>, encoded: &Encoded<'_>) -> Arc<PinnedCopy> {
        let empty = || PinnedCopy {
            pieces: (0..encoded.bytes().div_ceil(PIECE_LEN)).map(|_| OnceLock::new()).collect(),
            passes: 0.into(),
            growing: false.into(),
            is_checked: false.into(),
        };
        let mut copies = self.0.copies.lock();
        let (copy, last_used) =
            copies.entry((key.id(), encoded.section)).or_insert_with(|| (Arc::new(empty()), Instant::now()));
        *last_used = Instant::now();
        if copy.passes.fetch_add(1, Relaxed) > 0 && copy.bytes() < encoded.bytes() && !copy.growing.swap(true, Relaxed)
        {
            let (store, key, section, copy) = (self.clone(), key.clone(), encoded.section, Arc::downgrade(copy));
            // Without the thread, the section goes on streaming from its file.
            let _ = thread::Builder::new().name("key-pinning".into()).spawn(move || store.grow(&key, section, &copy));
        }
        copy.clone()
    }

    /// Copies pieces until the section is whole, the pool is full or the copy is evicted.
    fn grow(&self, key: &CircuitKey, section: Section, copy: &Weak<PinnedCopy>) {
        let Some(encoded) = Encoded::all(key, true).into_iter().find(|encoded| encoded.section == section) else {
            return;
        };
        while let Some(copy) = copy.upgrade() {
            let start = copy.bytes();
            let end = encoded.bytes().min(start + PIECE_LEN);
            let take = || self.0.pool.take(end - start).ok();
            let take_from_idle = || {
                self.remove(|_, last_used| last_used.elapsed() > IDLE_AFTER);
                take()
            };
            let buffer = if start < end { take().or_else(take_from_idle) } else { None };
            let Some(mut buffer) = buffer.filter(Buffer::is_pinned) else {
                self.0.pool.trim(0);
                return copy.growing.store(false, Relaxed);
            };
            encoded.pieces(start..end).fold(0, |at, piece| {
                buffer[at..at + piece.len()].copy_from_slice(piece);
                at + piece.len()
            });
            let _ = copy.pieces[start / PIECE_LEN].set(buffer);
        }
    }

    pub(crate) fn bytes(&self, key: KeyId, section: Section) -> usize {
        self.0.copies.lock().get(&(key, section)).map_or(0, |(copy, _)| copy.bytes())
    }

    /// Drops a key's copies, and returns their bytes.
    pub(crate) fn evict(&self, key: KeyId) -> usize {
        self.remove(|id, _| id == key)
    }

    fn remove(&self, condition: impl Fn(KeyId, Instant) -> bool) -> usize {
        let removed: Vec<_> =
            self.0.copies.lock().extract_if(|&(key, _), (_, last_used)| condition(key, *last_used)).collect();
        let bytes = removed.into_iter().map(|(_, (copy, _))| copy.bytes()).sum();
        self.0.pool.trim(0);
        bytes
    }
}

impl PinnedCopy {
    /// Pieces are copied in order, so this is also where the copy ends.
    fn bytes(&self) -> usize {
        self.pieces.iter().map_while(OnceLock::get).map(|buffer| buffer.len()).sum()
    }

    /// Queues the copy of a range of the section's bytes, from here as far as it goes, then from the file.
    ///
    /// # Safety
    /// `self` must outlive the copies.
    pub(crate) unsafe fn send(
        &self,
        stream: &Stream,
        uploader: &Uploader,
        encoded: &Encoded<'_>,
        bytes: Range<usize>,
        target: Ptr<u8>,
    ) -> Result<()> {
        let mut at = bytes.start;
        while at < bytes.end
            && let Some(piece) = self.pieces[at / PIECE_LEN].get()
        {
            let source = &piece[at % PIECE_LEN..];
            let source = &source[..source.len().min(bytes.end - at)];
            // SAFETY: a piece never changes once it is set, and the caller keeps it.
            unsafe { stream.start_upload(target.add(at - bytes.start), source)? };
            at += source.len();
        }
        uploader.send(stream, target.add(at - bytes.start), encoded.pieces(at..bytes.end))
    }
}
