//! Sends pageable memory, such as a mapped key file, to the device at the speed of pinned memory.

use parking_lot::FairMutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use snarkmill_pinned::{Buffer, Pool};

use crate::CudaDevice;
use crate::driver::{Event, Ptr, Stream};
use crate::error::Result;

const SLOTS: usize = 3;
/// Enough to fill the bus from the page cache. They mostly wait on memory.
const MAX_COPY_THREADS: usize = 8;

/// A ring of pinned buffers: threads fill one while the device drains the others.
pub(crate) struct Uploader {
    ring: FairMutex<Vec<Slot>>,
    slot_len: usize,
    threads: ThreadPool,
}

struct Slot {
    buffer: Buffer,
    drained: Event,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.drained.synchronize();
    }
}

impl Uploader {
    /// Pins about `bytes` bytes.
    pub(crate) fn new(device: &CudaDevice, bytes: usize) -> Result<Self> {
        let (pool, slot_len) = (Pool::new(u64::MAX, Some(device.page_lock())), bytes / SLOTS);
        let slot = |_| Ok(Slot { buffer: pool.take(slot_len)?, drained: Event::new(&device.context)? });
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_COPY_THREADS);
        let threads =
            ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("key-copy-{index}")).build()?;
        Ok(Self { ring: FairMutex::new((0..SLOTS).map(slot).collect::<Result<_>>()?), slot_len, threads })
    }

    /// Queues the copy of `pieces`, joined, to `target`. They are not needed after it returns.
    pub(crate) fn send<'a>(
        &self,
        stream: &Stream,
        mut target: Ptr<u8>,
        pieces: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        const BYTES_PER_TASK: usize = 1 << 20;
        for source in pieces.flat_map(|piece| piece.chunks(self.slot_len)) {
            let mut ring = self.ring.lock();
            ring.rotate_left(1);
            let slot = &mut ring[0];
            slot.drained.synchronize()?;
            let staged = &mut slot.buffer[..source.len()];
            let tasks = staged.par_chunks_mut(BYTES_PER_TASK).zip(source.par_chunks(BYTES_PER_TASK));
            self.threads.install(|| tasks.for_each(|(staged, source)| staged.copy_from_slice(source)));
            // SAFETY: the slot is neither written nor dropped until its event has passed.
            unsafe { stream.start_upload(target, staged) }.and(stream.record(&slot.drained))?;
            target = target.add(source.len());
        }
        Ok(())
    }
}
