//! Decides what of each key is resident, and how large the workspaces are.
//!
//! A section is resident whole or not at all. A key that is in use keeps what it has, and a
//! newcomer streams what does not fit, so kinds that alternate do not evict each other. Only idle
//! keys make way for speed; any key makes way for what another cannot be proved without.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use snarkmill_backend::{CircuitKey, KeyId};

use crate::driver::{Ptr, Stream};
use crate::error::Result;
use crate::kernels::Queue;
use crate::msm::Msm;
use crate::point::Fp;
use crate::section::Encoded;
use crate::tables::Tables;
use crate::upload::Uploader;
use crate::vram::{Account, Allocation, Purpose};
use crate::workspace::Workspace;
use crate::{CudaDevice, CudaError};

/// A key that has not been used for this long is idle.
pub(crate) const IDLE_AFTER: Duration = Duration::from_secs(30);

/// What a key has on the device. Whoever holds a clone keeps that memory.
#[derive(Clone)]
pub(crate) struct LoadedKey {
    pub(crate) tables: Arc<Tables>,
    pub(crate) sections: [Option<Arc<ResidentSection>>; 4],
}

impl LoadedKey {
    fn bytes(&self) -> usize {
        self.section_bytes() + self.tables.memory.len()
    }

    fn section_bytes(&self) -> usize {
        self.sections.iter().flatten().map(|section| section.memory.len()).sum()
    }
}

pub(crate) struct ResidentSection {
    /// The points, then the word in which decoding reports a bad one.
    memory: Allocation,
    filled: Mutex<bool>,
}

impl ResidentSection {
    pub(crate) fn points(&self) -> Ptr<Fp> {
        self.memory.start()
    }

    /// Uploads and decodes the points, unless another thread has.
    pub(crate) fn fill(
        &self,
        device: &CudaDevice,
        uploader: &Uploader,
        encoded: &Encoded<'_>,
        urgent: bool,
    ) -> Result<()> {
        let mut filled = self.filled.lock();
        if *filled {
            return Ok(());
        }
        let _span =
            tracing::debug_span!("upload_section", section = %encoded.section, bytes = encoded.bytes()).entered();
        let stream = &Stream::new(&device.context, urgent)?;
        let (points, first_bad) =
            (0..encoded.bytes() / encoded.point_bytes(), self.memory.start::<u8>().add(encoded.bytes()));
        encoded
            .upload(Queue { device, stream }, uploader, points, self.points(), first_bad.cast())
            .inspect(|()| *filled = true)
    }
}

/// The workspace that some work needs, and the one in which it is fastest.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub(crate) least: usize,
    pub(crate) best: usize,
}

struct Entry {
    loaded: LoadedKey,
    least_room: usize,
    last_used: Instant,
    urgent: bool,
}

/// A workspace, and the right to plan around it. Urgent work has its own, so it waits for no other.
pub(crate) struct Plannable {
    pub(crate) workspace: Workspace,
    pub(crate) urgent: bool,
    pub(crate) planning: Mutex<()>,
}

#[derive(Default)]
pub(crate) struct Shelf {
    entries: Mutex<HashMap<KeyId, Entry>>,
}

impl Shelf {
    /// Allocates what `key` is to have. Its sections still have to be filled.
    pub(crate) fn load(
        &self,
        device: &CudaDevice,
        class: &Plannable,
        key: &CircuitKey,
        sections: &[Encoded<'_>],
        room: Room,
    ) -> Result<LoadedKey> {
        let known = || {
            self.entries.lock().get_mut(&key.id()).map(|entry| {
                entry.last_used = Instant::now();
                entry.urgent |= class.urgent;
                entry.loaded.clone()
            })
        };
        let is_complete = |loaded: &LoadedKey| loaded.sections[..sections.len()].iter().all(Option::is_some);
        if let Some(loaded) = known().filter(|loaded| is_complete(loaded) && class.workspace.len() >= room.best) {
            return Ok(loaded);
        }

        let _planning = class.planning.lock();
        let account = if class.urgent { Account::Urgent } else { Account::Keys };
        let table_bytes = if known().is_some() { 0 } else { Tables::bytes(key) };
        self.make_required_room(device, class, Some(key.id()), table_bytes, room.least)?;
        let mut loaded = match known() {
            Some(loaded) => loaded,
            None => LoadedKey { tables: Arc::new(Tables::upload(device, key, account)?), sections: Default::default() },
        };

        let missing = sections.iter().zip(&loaded.sections).filter(|(_, resident)| resident.is_none());
        let missing_bytes: usize = missing.map(|(encoded, _)| encoded.bytes()).sum();
        let mut spare = self.spare(device, class, missing_bytes + room.best.saturating_sub(class.workspace.len()))?;
        spare = spare.saturating_sub(room.least.saturating_sub(class.workspace.len()));
        for (encoded, resident) in sections.iter().zip(&mut loaded.sections) {
            let len = encoded.bytes() + size_of::<u32>();
            if resident.is_none() && len <= spare {
                *resident = Some(Arc::new(ResidentSection {
                    memory: device.vram.allocate(len, account)?,
                    filled: false.into(),
                }));
                spare -= len;
            }
        }
        grow(device, class, room, spare)?;

        let mut entries = self.entries.lock();
        let (least_room, urgent) = entries
            .get(&key.id())
            .map_or((room.least, class.urgent), |entry| (entry.least_room.max(room.least), entry.urgent));
        entries.insert(key.id(), Entry { loaded: loaded.clone(), least_room, last_used: Instant::now(), urgent });
        Ok(loaded)
    }

    /// Grows the workspace for work that has no key.
    pub(crate) fn reserve(&self, device: &CudaDevice, class: &Plannable, room: Room) -> Result<()> {
        if class.workspace.len() >= room.best {
            return Ok(());
        }
        let _planning = class.planning.lock();
        self.make_required_room(device, class, None, 0, room.least)?;
        let spare = self.spare(device, class, room.best.saturating_sub(class.workspace.len()))?;
        grow(device, class, room, spare.saturating_sub(room.least.saturating_sub(class.workspace.len())))
    }

    /// Evicts until an allocation of `bytes` fits.
    pub(crate) fn make_room(&self, device: &CudaDevice, class: &Plannable, bytes: usize) -> Result<()> {
        let _planning = class.planning.lock();
        self.make_required_room(device, class, None, bytes, Msm::LEAST_ROOM)
    }

    /// Evicts until `bytes` more, and a workspace of `least_room`, fit. The cheapest loss comes first:
    /// a resident section, then the workspace's slack, then a key other than `keep`.
    fn make_required_room(
        &self,
        device: &CudaDevice,
        class: &Plannable,
        keep: Option<KeyId>,
        bytes: usize,
        least_room: usize,
    ) -> Result<()> {
        let purpose = if class.urgent { Purpose::Urgent } else { Purpose::Required };
        loop {
            let (available, len) = (device.vram.available(purpose)? as usize, class.workspace.len());
            if bytes + least_room.saturating_sub(len) <= available {
                return Ok(());
            }
            let (needed, reachable) = (bytes + least_room, available + len + self.evictable_bytes());
            let refusal = Err(CudaError::OutOfMemory { needed: needed as u64, available: reachable as u64 });
            if needed > reachable {
                return refusal;
            }
            // Urgent work evicts nothing, because it would have to wait for partitions in flight.
            if !class.urgent && self.evict_oldest_section() {
                continue;
            }
            let floor = self.least_room(class).max(least_room);
            if len > floor {
                class.workspace.resize(device, floor)?;
            } else if class.urgent || !self.evict_oldest_key(keep) {
                return refusal;
            }
        }
    }

    fn evictable_bytes(&self) -> usize {
        self.entries.lock().values().filter(|entry| !entry.urgent).map(|entry| entry.loaded.bytes()).sum()
    }

    /// The workspace that all of a class's keys can be proved in.
    fn least_room(&self, class: &Plannable) -> usize {
        let entries = self.entries.lock();
        entries.values().filter(|entry| entry.urgent == class.urgent).map(|entry| entry.least_room).max().unwrap_or(0)
    }

    /// Frees the last resident section of the key that has been unused longest, if there is one.
    fn evict_oldest_section(&self) -> bool {
        let mut entries = self.entries.lock();
        let candidates = entries.values_mut().filter(|entry| !entry.urgent && entry.loaded.section_bytes() > 0);
        let oldest = candidates.min_by_key(|entry| entry.last_used);
        let section = oldest.and_then(|entry| entry.loaded.sections.iter_mut().rev().find_map(Option::take));
        drop(entries);
        section.map(free).is_some()
    }

    fn evict_oldest_key(&self, keep: Option<KeyId>) -> bool {
        let mut entries = self.entries.lock();
        let candidates = entries.iter().filter(|&(&id, entry)| !entry.urgent && Some(id) != keep);
        let oldest = candidates.min_by_key(|(_, entry)| entry.last_used).map(|(&id, _)| id);
        let entry = oldest.and_then(|id| entries.remove(&id));
        drop(entries);
        entry.map(|entry| free(entry.loaded.tables)).is_some()
    }

    /// The bytes that may be spent on speed, after idle keys have made way for `wanted`.
    fn spare(&self, device: &CudaDevice, class: &Plannable, wanted: usize) -> Result<usize> {
        loop {
            let spare = device.vram.available(if class.urgent { Purpose::Urgent } else { Purpose::Optional })? as usize;
            let mut entries = self.entries.lock();
            // A key that a long batch holds is not idle, however long ago the batch began.
            let is_idle = |entry: &Entry| {
                !entry.urgent && entry.last_used.elapsed() > IDLE_AFTER && Arc::strong_count(&entry.loaded.tables) == 1
            };
            let idle = entries.iter().filter(|(_, entry)| is_idle(entry)).min_by_key(|(_, entry)| entry.last_used);
            let Some(id) = idle.map(|(&id, _)| id).filter(|_| spare < wanted && !class.urgent) else {
                return Ok(spare);
            };
            let evicted = entries.remove(&id);
            // Freeing waits for the device, so it happens outside the mutex.
            drop(entries);
            drop(evicted);
        }
    }

    /// Forgets a key, and returns the bytes that it had.
    pub(crate) fn evict(&self, key: KeyId) -> usize {
        let evicted = self.entries.lock().remove(&key);
        evicted.map_or(0, |entry| entry.loaded.bytes())
    }

    pub(crate) fn holds(&self, key: KeyId) -> bool {
        self.entries.lock().contains_key(&key)
    }

    pub(crate) fn holds_any(&self, urgent: bool) -> bool {
        self.entries.lock().values().any(|entry| entry.urgent == urgent)
    }
}

/// Drops `memory`, and waits for any partition in flight that still holds it.
fn free<T>(memory: Arc<T>) {
    let released = Arc::downgrade(&memory);
    drop(memory);
    while released.strong_count() > 0 {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Grows the workspace to what is needed, and with `spare` bytes more towards what is best.
fn grow(device: &CudaDevice, class: &Plannable, room: Room, spare: usize) -> Result<()> {
    let len = class.workspace.len();
    let target = room.best.min(len.max(room.least) + spare).max(room.least);
    // Replacing it stalls the device, which a small step short of the best does not repay.
    let worthwhile = len < room.least || target > len + len / 8 || (target == room.best && target > len);
    if worthwhile { class.workspace.resize(device, target) } else { Ok(()) }
}
