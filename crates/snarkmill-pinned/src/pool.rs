//! Lends regions of host memory, and keeps the returned ones for reuse.

use std::fmt;
use std::io;
use std::sync::{Arc, Once};

use memmap2::MmapMut;
use parking_lot::{Condvar, Mutex};

use crate::pages::{self, PAGE};
use crate::{Buffer, PageLock};

/// Why the pool could not lend a buffer.
#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    /// The buffers that are on loan leave too little of the limit.
    #[error("{needed} bytes of host memory are needed, but only {available} are within the budget")]
    OverBudget {
        /// Bytes asked for.
        needed: u64,
        /// Bytes of the limit that are not on loan.
        available: u64,
    },
    /// The operating system refused the allocation.
    #[error("cannot allocate {needed} bytes of host memory: {cause}")]
    Allocation {
        /// Bytes asked for.
        needed: u64,
        /// The system's answer.
        cause: io::Error,
    },
}

/// A pool's use of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolStats {
    /// The most that `lent + idle` may reach.
    pub limit: u64,
    /// Bytes on loan.
    pub lent: u64,
    /// Bytes of those that are being wiped, and about to be idle.
    pub wiping: u64,
    /// Bytes kept for reuse.
    pub idle: u64,
    /// How many regions have been allocated so far. It stands still in steady state.
    pub allocations: u64,
}

/// A budgeted pool of host buffers. Clones share one pool.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    page_lock: Mutex<Option<Arc<dyn PageLock>>>,
    refusal_warning: Once,
    state: Mutex<State>,
    wiped: Condvar,
}

struct State {
    idle: Vec<Region>,
    /// The sizes of the regions that are on their way back.
    being_wiped: Vec<usize>,
    stats: PoolStats,
}

/// Zeroed pages, and the lock that holds them, if one does.
pub(crate) struct Region {
    pub(crate) pages: MmapMut,
    pub(crate) locked_by: Option<Arc<dyn PageLock>>,
}

impl Drop for Region {
    fn drop(&mut self) {
        if let Some(page_lock) = &self.locked_by {
            page_lock.unlock(&mut self.pages);
        }
    }
}

impl Pool {
    /// A pool of at most `limit` bytes, page-locked if `page_lock` is given and agrees.
    pub fn new(limit: u64, page_lock: Option<Arc<dyn PageLock>>) -> Self {
        let stats = PoolStats { limit, ..PoolStats::default() };
        Self(Arc::new(Shared {
            page_lock: Mutex::new(page_lock),
            refusal_warning: Once::new(),
            state: Mutex::new(State { idle: Vec::new(), being_wiped: Vec::new(), stats }),
            wiped: Condvar::new(),
        }))
    }

    /// A pool of ordinary memory, with no limit.
    pub fn unpinned() -> Self {
        Self::new(u64::MAX, None)
    }

    /// Locks new buffers with `page_lock` from now on, as after a device has been opened afresh,
    /// and lets go of the old ones as they fall idle.
    pub fn set_page_lock(&self, page_lock: Arc<dyn PageLock>) {
        let previous = self.0.page_lock.lock().replace(page_lock);
        self.trim(0);
        drop(previous);
    }

    /// Lends `len` zeroed bytes, aligned to a page. It never waits for a buffer that is in use.
    pub fn take(&self, len: usize) -> Result<Buffer, PoolError> {
        let size = Self::footprint(len);
        let mut state = self.0.state.lock();
        // An eighth of slack lets near-equal sizes share regions without straining a budget.
        let fitting = size..=size + size / 8;
        let reusable = |state: &State| {
            let sizes = state.idle.iter().map(|region| region.pages.len()).enumerate();
            sizes.filter(|(_, size)| fitting.contains(size)).min_by_key(|&(_, size)| size)
        };
        // The rest of a wipe takes far less than a new region, and leaves no second one locked.
        self.0.wiped.wait_while(&mut state, |state| {
            reusable(state).is_none() && state.being_wiped.iter().any(|size| fitting.contains(size))
        });
        if let Some((index, _)) = reusable(&state) {
            let region = state.idle.remove(index);
            state.stats.idle -= region.pages.len() as u64;
            state.stats.lent += region.pages.len() as u64;
            return Ok(Buffer::new(region, len, self.clone()));
        }

        let needed = size as u64;
        let available = state.stats.limit.saturating_sub(state.stats.lent);
        if needed > available {
            return Err(PoolError::OverBudget { needed, available });
        }
        state.stats.lent += needed;
        state.stats.allocations += 1;
        let evicted = state.evict_down_to(available - needed);
        // Unlocking and locking take seconds per gigabyte, so both happen outside the mutex.
        drop(state);
        drop(evicted);
        match self.allocate(size) {
            Ok(region) => Ok(Buffer::new(region, len, self.clone())),
            Err(cause) => {
                self.0.state.lock().stats.lent -= needed;
                Err(PoolError::Allocation { needed, cause })
            }
        }
    }

    /// The bytes that a new buffer of `len` bytes takes from the limit.
    pub fn footprint(len: usize) -> usize {
        len.clamp(1, isize::MAX as usize).next_multiple_of(PAGE)
    }

    /// Gives idle buffers back to the system, oldest first, until at most `keep` bytes are idle.
    pub fn trim(&self, keep: u64) {
        let evicted = self.0.state.lock().evict_down_to(keep);
        drop(evicted);
    }

    /// What the pool holds now.
    pub fn stats(&self) -> PoolStats {
        let state = self.0.state.lock();
        PoolStats { wiping: state.being_wiped.iter().sum::<usize>() as u64, ..state.stats }
    }

    pub(crate) fn give_back(&self, mut region: Region, written: usize) {
        let size = region.pages.len();
        self.0.state.lock().being_wiped.push(size);
        // Witnesses are secret, and the next borrower relies on zeroes.
        pages::wipe(&mut region.pages[..written]);
        // What an earlier lock holds may be of no use to the device that has replaced it.
        let is_current = region.locked_by.as_ref().is_none_or(|lock| self.is_current(lock));
        let mut state = self.0.state.lock();
        state.being_wiped.extract_if(.., |wiped| *wiped == size).next();
        state.stats.lent -= size as u64;
        if is_current {
            state.stats.idle += size as u64;
            state.idle.push(region);
        }
        self.0.wiped.notify_all();
    }

    fn is_current(&self, page_lock: &Arc<dyn PageLock>) -> bool {
        self.0.page_lock.lock().as_ref().is_some_and(|current| Arc::ptr_eq(current, page_lock))
    }

    fn allocate(&self, size: usize) -> io::Result<Region> {
        let mut pages = MmapMut::map_anon(size)?;
        // Only a hint: huge pages make the first touch, and locking, several times faster.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let page_lock = self.0.page_lock.lock().clone();
        let locked_by = page_lock.filter(|page_lock| {
            let warn = |cause: &_| {
                let warning = || tracing::warn!(%cause, "cannot pin host memory; uploads will be slower");
                self.0.refusal_warning.call_once(warning);
            };
            pages::touch(&mut pages);
            page_lock.lock(&mut pages).inspect_err(warn).is_ok()
        });
        Ok(Region { pages, locked_by })
    }
}

impl State {
    fn evict_down_to(&mut self, keep: u64) -> Vec<Region> {
        let mut count = 0;
        while self.stats.idle > keep {
            self.stats.idle -= self.idle[count].pages.len() as u64;
            count += 1;
        }
        self.idle.drain(..count).collect()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.stats()).finish()
    }
}
