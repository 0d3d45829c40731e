//! Counts bytes of host memory against a limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crossbeam::channel::{self, Receiver, Sender};

use crate::Priority;

/// A number of bytes to share out, some of them kept for critical work. Clones share one budget.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Ledger>);

#[derive(Debug)]
struct Ledger {
    limit: u64,
    reserve: u64,
    used: AtomicU64,
    peak: AtomicU64,
    /// Holds one token when the scheduler should look again.
    nudges: (Sender<()>, Receiver<()>),
}

/// How much of a budget is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BudgetStats {
    /// The whole budget.
    pub limit: u64,
    /// What permits hold now.
    pub used: u64,
    /// The most that they have held.
    pub peak: u64,
}

/// Bytes of a [`Budget`], which dropping returns.
#[derive(Debug)]
pub struct Permit {
    bytes: u64,
    budget: Budget,
}

impl Budget {
    /// A budget of `limit` bytes, of which only critical work can have the last `reserve`.
    pub fn new(limit: u64, reserve: u64) -> Self {
        let (used, peak) = Default::default();
        Self(Arc::new(Ledger { limit, reserve: reserve.min(limit), used, peak, nudges: channel::bounded(1) }))
    }

    /// The most that work of this priority can ever be given.
    pub fn limit(&self, priority: Priority) -> u64 {
        self.0.limit - if priority == Priority::Critical { 0 } else { self.0.reserve }
    }

    /// What work of this priority could be given now.
    pub fn available(&self, priority: Priority) -> u64 {
        self.limit(priority).saturating_sub(self.0.used.load(SeqCst))
    }

    /// Takes `bytes` if they are available.
    pub fn try_take(&self, bytes: u64, priority: Priority) -> Option<Permit> {
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.limit(priority));
        self.0.used.try_update(SeqCst, SeqCst, add).ok().map(|before| self.permit(before, bytes))
    }

    /// Counts `bytes` even past the limit: for memory that is in use already.
    pub fn take_anyway(&self, bytes: u64) -> Permit {
        self.permit(self.0.used.fetch_add(bytes, SeqCst), bytes)
    }

    /// How much is in use.
    pub fn stats(&self) -> BudgetStats {
        BudgetStats { limit: self.0.limit, used: self.0.used.load(SeqCst), peak: self.0.peak.load(SeqCst) }
    }

    pub(crate) fn reserve(&self) -> u64 {
        self.0.reserve
    }

    pub(crate) fn nudge(&self) {
        let _ = self.0.nudges.0.try_send(());
    }

    pub(crate) fn nudges(&self) -> &Receiver<()> {
        &self.0.nudges.1
    }

    fn permit(&self, before: u64, bytes: u64) -> Permit {
        self.0.peak.fetch_max(before.saturating_add(bytes), SeqCst);
        Permit { bytes, budget: self.clone() }
    }
}

impl Permit {
    /// How many bytes it holds.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.budget.0.used.fetch_sub(self.bytes, SeqCst);
        self.budget.nudge();
    }
}
