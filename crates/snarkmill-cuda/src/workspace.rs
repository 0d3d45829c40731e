//! The memory and streams that partitions take turns in.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};

use crate::arena::Arena;
use crate::driver::{Event, Stream};
use crate::error::Result;
use crate::vram::{Account, Allocation};
use crate::{CudaDevice, CudaError};

/// It is held only while work is queued. The stream keeps the turns apart, so the next partition's
/// kernels are waiting before this one's have finished.
pub(crate) struct Workspace {
    turn: Mutex<Turn>,
    len: AtomicUsize,
    account: Account,
}

pub(crate) struct Turn {
    pub(crate) compute: Stream,
    /// Brings streamed points while `compute` works on earlier ones.
    pub(crate) copy: Stream,
    /// The last point in `compute` that a copy may wait for.
    pub(crate) mark: Event,
    pub(crate) buffer_filled: Event,
    memory: Option<Allocation>,
}

impl Workspace {
    pub(crate) fn new(device: &CudaDevice, urgent: bool) -> Result<Self> {
        let context = &device.context;
        let turn = Turn {
            compute: Stream::new(context, urgent)?,
            copy: Stream::new(context, urgent)?,
            mark: Event::new(context)?,
            buffer_filled: Event::new(context)?,
            memory: None,
        };
        Ok(Self {
            turn: Mutex::new(turn),
            len: 0.into(),
            account: if urgent { Account::Urgent } else { Account::Keys },
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Waits for queued work, then replaces the memory.
    pub(crate) fn resize(&self, device: &CudaDevice, len: usize) -> Result<()> {
        let mut turn = self.turn.lock();
        turn.synchronize()?;
        turn.memory = None;
        self.len.store(0, Relaxed);
        if len > 0 {
            turn.memory = Some(device.vram.allocate(len, self.account)?);
            self.len.store(len, Relaxed);
        }
        Ok(())
    }

    /// Takes a turn, for work that needs at least `needed` bytes.
    pub(crate) fn enter(&self, needed: usize) -> Result<(MutexGuard<'_, Turn>, Arena)> {
        let turn = self.turn.lock();
        let arena = turn.memory.as_ref().filter(|memory| memory.len() >= needed).map(|memory| Arena::of(memory));
        let arena = arena.ok_or(CudaError::OutOfMemory { needed: needed as u64, available: self.len() as u64 })?;
        Ok((turn, arena))
    }
}

impl Turn {
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.copy.synchronize().and(self.compute.synchronize())
    }
}
