//! What each partition in flight has to itself: its witness on the device, and room for its results.

use std::sync::Arc;
use std::time::Duration;

use bytemuck::Zeroable;
use snarkmill_backend::Task;
use snarkmill_witness::Packed;

use crate::arena::Arena;
use crate::driver::{Context, Event, Ptr, Stream};
use crate::error::Result;
use crate::kernels;
use crate::msm::Msm;
use crate::point::Fp;
use crate::vram::{Account, Allocation};
use crate::workspace::{Turn, Workspace};
use crate::{CudaDevice, CudaError};

/// A task's vectors, where kernels can read them.
#[derive(Clone, Copy)]
pub(crate) struct DeviceTask {
    pub(crate) witness: kernels::Packed,
    pub(crate) rows: Option<[kernels::Packed; 2]>,
}

impl DeviceTask {
    fn place<E>(task: &Task<'_>, mut place: impl FnMut(&Packed) -> Result<kernels::Packed, E>) -> Result<Self, E> {
        let witness = place(task.witness.values())?;
        Ok(Self { witness, rows: task.rows.map(|rows| Ok([place(&rows.a)?, place(&rows.b)?])).transpose()? })
    }

    /// The bytes that [`upload`](Self::upload) takes from its arena.
    pub(crate) fn bytes(tasks: &[Task<'_>]) -> usize {
        Arena::measure(|arena| {
            for task in tasks {
                let Ok(_) = Self::place::<!>(task, |packed| Ok(lay_out(arena, packed)));
            }
        })
    }

    /// Queues copies straight from the buffers that synthesis wrote.
    ///
    /// # Safety
    /// The tasks must outlive the copies.
    pub(crate) unsafe fn upload(tasks: &[Task<'_>], stream: &Stream, arena: &mut Arena) -> Result<Vec<Self>> {
        let mut upload = |packed: &Packed| {
            let on_device = lay_out(arena, packed);
            // SAFETY: the caller keeps the tasks.
            unsafe {
                stream.start_upload(on_device.is_one, packed.is_one())?;
                stream.start_upload(on_device.is_wide, packed.is_wide())?;
                stream.start_upload(on_device.ranks, packed.ranks())?;
                stream.start_upload(on_device.wide, packed.wide())?;
            }
            Ok(on_device)
        };
        tasks.iter().map(|task| Self::place(task, &mut upload)).collect()
    }

    /// The tasks where they are, if they are pinned: a small card reads a dense witness across the bus.
    pub(crate) fn mapped(tasks: &[Task<'_>], context: &Context) -> Option<Vec<Self>> {
        let map = |packed: &Packed| {
            Some(kernels::Packed {
                is_one: context.mapped(packed.is_one())?,
                is_wide: context.mapped(packed.is_wide())?,
                ranks: context.mapped(packed.ranks())?,
                wide: context.mapped(packed.wide())?,
            })
        };
        tasks.iter().map(|task| Self::place(task, |packed| map(packed).ok_or(())).ok()).collect()
    }
}

fn lay_out(arena: &mut Arena, packed: &Packed) -> kernels::Packed {
    let words = packed.is_one().len();
    kernels::Packed {
        is_one: arena.take(words),
        is_wide: arena.take(words),
        ranks: arena.take(words),
        wide: arena.take(packed.wide().len()),
    }
}

pub(crate) struct Lane {
    pub(crate) stream: Stream,
    upload_started: Event,
    uploaded: Event,
    started: Event,
    finished: Event,
    /// The room of one [`Fp`] for [`first_bad`](Self::first_bad), then the bit sums.
    results: Allocation,
    witnesses: Option<Allocation>,
    account: Account,
}

impl Lane {
    /// The MSMs of one task.
    pub(crate) const SECTIONS: usize = 4;

    /// The most tasks that share one pass over streamed points: a whole PoRep, unless they are urgent.
    pub(crate) fn max_batch(urgent: bool) -> usize {
        if urgent { 1 } else { 10 }
    }

    pub(crate) fn new(device: &CudaDevice, urgent: bool) -> Result<Self> {
        let context: &Arc<Context> = &device.context;
        let results_len = 1 + Self::max_batch(urgent) * Self::SECTIONS * Msm::RESULT_LEN;
        Ok(Self {
            stream: Stream::new(context, urgent)?,
            upload_started: Event::new(context)?,
            uploaded: Event::new(context)?,
            started: Event::new(context)?,
            finished: Event::new(context)?,
            results: device.vram.allocate(size_of::<Fp>() * results_len, Account::Keys)?,
            witnesses: None,
            account: if urgent { Account::Urgent } else { Account::Witnesses },
        })
    }

    /// Where MSM number `index` leaves its bit sums.
    pub(crate) fn result(&self, index: usize) -> Ptr<Fp> {
        self.results.start::<Fp>().add(1 + index * Msm::RESULT_LEN)
    }

    /// A word per section, for the first streamed point that is bad.
    pub(crate) fn first_bad(&self) -> Ptr<u32> {
        self.results.start()
    }

    pub(crate) fn witness_room_len(&self) -> usize {
        self.witnesses.as_ref().map_or(0, |memory| memory.len())
    }

    /// Room for `needed` bytes of witnesses if the card has it. When it must grow, it grows to `wanted`.
    pub(crate) fn witness_room(&mut self, device: &CudaDevice, needed: usize, wanted: usize) -> Result<Option<Arena>> {
        for len in [wanted, needed] {
            if self.witnesses.is_some() && self.witness_room_len() >= needed {
                break;
            }
            self.witnesses = None;
            match device.vram.allocate(len, self.account) {
                Err(CudaError::OutOfMemory { .. }) => {}
                allocated => self.witnesses = Some(allocated?),
            }
        }
        Ok(self.witnesses.as_ref().map(|memory| Arena::of(memory)))
    }

    /// Queues the tasks' upload into `arena`. [`run`](Self::run) must follow.
    ///
    /// # Safety
    /// The tasks must outlive that call.
    pub(crate) unsafe fn upload(&self, tasks: &[Task<'_>], mut arena: Arena) -> Result<Vec<DeviceTask>> {
        self.stream.record(&self.upload_started)?;
        // SAFETY: the caller keeps the tasks, and an error waits for what was queued.
        unsafe { DeviceTask::upload(tasks, &self.stream, &mut arena) }.inspect_err(|_| drop(self.stream.synchronize()))
    }

    /// How long the last upload took, once its run has ended.
    pub(crate) fn upload_time(&self) -> Result<Duration> {
        self.uploaded.since(&self.upload_started)
    }

    pub(crate) fn release_witness_room(&mut self) {
        self.witnesses = None;
    }

    /// Lets `queue` fill a turn of `workspace`, behind this lane's uploads, and waits for that work.
    /// Returns its time on the device too. Even after an error, nothing of it is still running.
    pub(crate) fn run<T>(
        &self,
        workspace: &Workspace,
        room: usize,
        queue: impl FnOnce(&Turn, Arena) -> Result<T>,
    ) -> Result<(T, Duration)> {
        let queued = workspace.enter(room).and_then(|(turn, arena)| {
            let queued = (|| {
                self.stream.record(&self.uploaded)?;
                turn.compute.wait_for(&self.uploaded)?;
                turn.compute.record(&self.started)?;
                let queued = queue(&turn, arena)?;
                turn.compute.record(&self.finished).map(|()| queued)
            })();
            queued.inspect_err(|_| drop(turn.synchronize()))
        });
        let queued = queued.inspect_err(|_| drop(self.stream.synchronize()))?;
        self.finished.synchronize()?;
        Ok((queued, self.finished.since(&self.started)?))
    }

    /// Queues the zeroing of the first `count` results.
    pub(crate) fn clear_results(&self, stream: &Stream, count: usize) -> Result<()> {
        stream.fill(self.first_bad(), u32::MAX, Self::SECTIONS)?;
        stream.fill(self.result(0).cast(), 0, count * Msm::RESULT_LEN * size_of::<Fp>() / 4)
    }

    /// The first `count` results, one after another.
    pub(crate) fn download_results(&self, count: usize) -> Result<Vec<Fp>> {
        let mut results = vec![Fp::zeroed(); count * Msm::RESULT_LEN];
        self.stream.download(&mut results, self.result(0)).map(|()| results)
    }
}
