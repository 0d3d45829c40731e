//! Divides the host budget among keys, circuits, requests and witnesses.

use snarkmill_pinned::{Pool, PoolStats};
use snarkmill_scheduler::{Budget, Permit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Priority};

/// Pinned keys get none of this much: it holds two of the largest dense witnesses, with their circuit.
const WORKING_BYTES: u64 = 10 << 30;
/// The most that is kept for critical work.
const RESERVE_BYTES: u64 = 256 << 20;

/// The bytes of RAM that this process may use: its cgroup's limit, or else all there is.
/// Where the system will not say, there is no limit.
pub fn host_memory() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory();
    let limits = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    limits.map_or(system.total_memory(), |limits| limits.total_memory)
}

/// Bytes of the host budget, which dropping returns.
#[derive(Debug)]
pub struct Reservation {
    share: Permit,
    _whole: Permit,
}

impl Reservation {
    /// How many bytes it holds.
    pub fn bytes(&self) -> u64 {
        self.share.bytes()
    }
}

/// The host budget and its use, in bytes. Mapped key files are the page cache's, and do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryStatus {
    /// The whole budget.
    pub limit: u64,
    /// The sum of the five uses below.
    pub used: u64,
    /// The devices' own staging buffers.
    pub staging: u64,
    /// Pinned copies of keys that do not fit their devices.
    pub keys: u64,
    /// Compiled circuits.
    pub circuits: u64,
    /// [Reservations](crate::Prover::reserve).
    pub requests: u64,
    /// Set aside for partitions in flight.
    pub partitions: u64,
    /// The most that circuits, requests and partitions have taken together.
    pub peak: u64,
    /// The buffers that witnesses are written to.
    pub pool: PoolStats,
}

pub(crate) struct Memory {
    limit: u64,
    staging: u64,
    /// Covers circuits, requests and partitions.
    pub(crate) budget: Budget,
    circuits: Budget,
    /// For critical, high and other requests, so that none is refused for a backlog of the next.
    requests: [Budget; 3],
    pub(crate) keys: Pool,
    pool: Pool,
    /// Apart, so that critical work finds its buffers ready, and never waits to unpin another's.
    critical_pool: Pool,
}

impl Memory {
    /// `staging` is what GPUs pin for themselves. Without any, no key is pinned either.
    pub(crate) fn new(limit: u64, staging: u64) -> Result<Self, Error> {
        let refusal = Error::Memory { memory: "host memory", needed: staging, available: limit };
        let free = limit.checked_sub(staging).ok_or(refusal)?;
        let working = if staging == 0 { free } else { free.min(WORKING_BYTES).max(free / 4) };
        let reserve = RESERVE_BYTES.min(working / 8);
        Ok(Self {
            limit,
            staging,
            budget: Budget::new(working, reserve),
            circuits: Budget::new(working, 0),
            requests: [working / 8, working / 4, working / 3].map(|share| Budget::new(share, 0)),
            keys: Pool::new(free - working, None),
            pool: Pool::new(working, None),
            critical_pool: Pool::new(working, None),
        })
    }

    pub(crate) fn pool(&self, priority: Priority) -> &Pool {
        if priority == Priority::Critical { &self.critical_pool } else { &self.pool }
    }

    pub(crate) fn pools(&self) -> [&Pool; 3] {
        [&self.keys, &self.pool, &self.critical_pool]
    }

    pub(crate) fn reserve_request(&self, bytes: u64, priority: Priority) -> Result<Reservation, Error> {
        let requests = &self.requests[match priority {
            Priority::Critical => 0,
            Priority::High => 1,
            Priority::Normal | Priority::Low => 2,
        }];
        let available = requests.available(priority);
        let refusal = Error::Memory { memory: "host memory for queued requests", needed: bytes, available };
        let share = requests.try_take(bytes, priority).ok_or(refusal)?;
        Ok(Reservation { share, _whole: self.budget.take_anyway(bytes) })
    }

    pub(crate) fn count_circuit(&self, bytes: u64) -> Reservation {
        Reservation { share: self.circuits.take_anyway(bytes), _whole: self.budget.take_anyway(bytes) }
    }

    /// Frees idle buffers that no longer fit beside everything else. Permits cover the lent ones.
    pub(crate) fn trim(&self, priority: Priority) {
        let ordinary = self.budget.limit(Priority::Normal);
        let room = match priority {
            Priority::Critical => self.budget.limit(priority) - ordinary,
            _ => ordinary.saturating_sub(self.circuits.stats().used + self.requested() + self.pool.stats().lent),
        };
        self.pool(priority).trim(room);
    }

    pub(crate) fn status(&self) -> MemoryStatus {
        let (working, keys) = (self.budget.stats(), self.keys.stats());
        let (circuits, requests, keys) = (self.circuits.stats().used, self.requested(), keys.lent + keys.idle);
        let [ordinary, critical] = [&self.pool, &self.critical_pool].map(Pool::stats);
        MemoryStatus {
            limit: self.limit,
            used: self.staging + keys + working.used,
            staging: self.staging,
            keys,
            circuits,
            requests,
            partitions: working.used.saturating_sub(circuits + requests),
            peak: working.peak,
            pool: PoolStats {
                limit: working.limit,
                lent: ordinary.lent + critical.lent,
                wiping: ordinary.wiping + critical.wiping,
                idle: ordinary.idle + critical.idle,
                allocations: ordinary.allocations + critical.allocations,
            },
        }
    }

    fn requested(&self) -> u64 {
        self.requests.iter().map(|requests| requests.stats().used).sum()
    }
}
