//! Counts device memory against a cap, and keeps shares of it for witnesses and urgent work.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::CudaError;
use crate::driver::{Context, Memory};
use crate::error::Result;

/// Left to the driver, which allocates for itself when kernels first run.
const DRIVER_MARGIN: u64 = 256 << 20;
/// A 64 GiB WinningPoSt's key, tables and workspace.
pub(crate) const URGENT_RESERVE: u64 = 640 << 20;

/// What memory is for. Each may use the reserves of those before it, but not of those after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It makes proving faster: resident points, a large workspace.
    Optional,
    /// Witnesses, and what a circuit cannot be proved without.
    Required,
    Urgent,
}

pub(crate) struct Vram {
    context: Arc<Context>,
    cap: u64,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    total: u64,
    witnesses: u64,
    urgent: u64,
}

/// Which reserve an allocation counts towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Account {
    Keys,
    Witnesses,
    Urgent,
}

impl Vram {
    pub(crate) fn new(context: &Arc<Context>, cap: Option<u64>) -> Result<Arc<Self>> {
        let cap = cap.unwrap_or(u64::MAX).min(context.free_memory()?.saturating_sub(DRIVER_MARGIN));
        Ok(Arc::new(Self { context: context.clone(), cap, usage: Mutex::default() }))
    }

    pub(crate) fn available(&self, purpose: Purpose) -> Result<u64> {
        // Another process may have taken memory since the cap was set.
        let free = self.context.free_memory()?.saturating_sub(DRIVER_MARGIN / 2);
        Ok(self.within_cap(&self.usage.lock(), free, purpose))
    }

    fn within_cap(&self, usage: &Usage, free: u64, purpose: Purpose) -> u64 {
        let for_urgent = URGENT_RESERVE.min(self.cap / 16).saturating_sub(usage.urgent);
        let for_witnesses = (self.cap / 10).saturating_sub(usage.witnesses);
        (self.cap - usage.total).min(free).saturating_sub(match purpose {
            Purpose::Optional => for_urgent + for_witnesses,
            Purpose::Required => for_urgent,
            Purpose::Urgent => 0,
        })
    }

    pub(crate) fn allocate(self: &Arc<Self>, len: usize, account: Account) -> Result<Allocation> {
        let purpose = if account == Account::Urgent { Purpose::Urgent } else { Purpose::Required };
        let (needed, free) = (len as u64, self.context.free_memory()?);
        let mut usage = self.usage.lock();
        let available = self.within_cap(&usage, free, purpose);
        if needed > available {
            return Err(CudaError::OutOfMemory { needed, available });
        }
        usage.apply(account, |bytes| *bytes += needed);
        drop(usage);
        let charge = Charge { vram: self.clone(), account, bytes: needed };
        Ok(Allocation { memory: Memory::new(&self.context, len)?, _charge: charge })
    }
}

impl Usage {
    fn apply(&mut self, account: Account, change: impl Fn(&mut u64)) {
        change(&mut self.total);
        match account {
            Account::Keys => {}
            Account::Witnesses => change(&mut self.witnesses),
            Account::Urgent => change(&mut self.urgent),
        }
    }
}

/// Memory that counts against the cap until it is freed.
pub(crate) struct Allocation {
    memory: Memory,
    _charge: Charge,
}

impl Deref for Allocation {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

struct Charge {
    vram: Arc<Vram>,
    account: Account,
    bytes: u64,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.vram.usage.lock().apply(self.account, |bytes| *bytes -= self.bytes);
    }
}
