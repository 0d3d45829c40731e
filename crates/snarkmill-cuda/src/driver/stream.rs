//! Queues of copies and launches, and the events that order them.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use cudarc::driver::sys;

use super::{Context, Ptr, checked, driver};
use crate::error::Result;

pub(crate) struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) handle: sys::CUstream,
}

// SAFETY: the driver lets any thread use a stream, and several at once.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

impl Stream {
    /// An urgent stream's blocks start before those of any other that are still waiting.
    pub(crate) fn new(context: &Arc<Context>, urgent: bool) -> Result<Self> {
        let mut handle = null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // The driver clamps a priority to the card's range, in which lower numbers go first.
        let priority = if urgent { -100 } else { 0 };
        // SAFETY: it writes one handle.
        context.run(|| unsafe { driver!(cuStreamCreateWithPriority(&mut handle, flags, priority)) })?;
        Ok(Self { context: context.clone(), handle })
    }

    /// Queues a copy to the device.
    ///
    /// # Safety
    /// `source` must stay alive and unchanged until the stream has passed the copy.
    pub(crate) unsafe fn start_upload<T: Pod>(&self, target: Ptr<T>, source: &[T]) -> Result<()> {
        let bytes = size_of_val(source);
        if bytes == 0 {
            return Ok(());
        }
        self.context.uploaded_bytes.fetch_add(bytes as u64, Relaxed);
        // SAFETY: the caller keeps the source.
        self.context.run(|| unsafe {
            driver!(cuMemcpyHtoDAsync_v2(target.address(), source.as_ptr().cast(), bytes, self.handle))
        })
    }

    /// Copies to the device, and waits for the stream.
    pub(crate) fn upload<T: Pod>(&self, target: Ptr<T>, source: &[T]) -> Result<()> {
        // SAFETY: the source is borrowed until the stream is idle.
        unsafe { self.start_upload(target, source) }.and(self.synchronize())
    }

    /// Copies from the device, and waits for the stream.
    pub(crate) fn download<T: Pod>(&self, target: &mut [T], source: Ptr<T>) -> Result<()> {
        let (address, bytes) = (target.as_mut_ptr().cast(), size_of_val(target));
        // SAFETY: the target is borrowed until the stream is idle, and any bytes are valid for it.
        let copy = || unsafe { driver!(cuMemcpyDtoHAsync_v2(address, source.address(), bytes, self.handle)) };
        self.context.run(copy).and(self.synchronize())
    }

    pub(crate) fn fill(&self, target: Ptr<u32>, value: u32, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        // SAFETY: it touches device memory only.
        self.context.run(|| unsafe { driver!(cuMemsetD32Async(target.address(), value, count, self.handle)) })
    }

    /// Moves `event` to the present end of the queue.
    pub(crate) fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.context.run(|| unsafe { driver!(cuEventRecord(event.handle, self.handle)) })
    }

    /// Holds later work back until `event`, where it stands now, has passed.
    pub(crate) fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.context.run(|| unsafe { driver!(cuStreamWaitEvent(self.handle, event.handle, 0)) })
    }

    /// Polls for a moment before it sleeps: waking up takes longer than a small transform.
    pub(crate) fn synchronize(&self) -> Result<()> {
        const POLL_FOR: Duration = Duration::from_micros(500);
        let start = Instant::now();
        // SAFETY: the handle is alive.
        self.context.run(|| unsafe {
            while start.elapsed() < POLL_FOR {
                match sys::cuStreamQuery(self.handle) {
                    sys::CUresult::CUDA_ERROR_NOT_READY => std::hint::spin_loop(),
                    status => return checked("cuStreamQuery", status),
                }
            }
            driver!(cuStreamSynchronize(self.handle))
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once; queued work still completes.
        let _ = self.context.run(|| unsafe { driver!(cuStreamDestroy_v2(self.handle)) });
    }
}

/// A point in a stream. One that was never recorded counts as passed.
pub(crate) struct Event {
    context: Arc<Context>,
    handle: sys::CUevent,
}

// SAFETY: the driver lets any thread use an event, and several at once.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = null_mut();
        let flags = sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
        // SAFETY: it writes one handle.
        context.run(|| unsafe { driver!(cuEventCreate(&mut handle, flags)) })?;
        Ok(Self { context: context.clone(), handle })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        self.context.run(|| unsafe { driver!(cuEventSynchronize(self.handle)) })
    }

    /// The device's time between two events that have passed.
    pub(crate) fn since(&self, earlier: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are alive, and it writes one number.
        self.context.run(|| unsafe { driver!(cuEventElapsedTime(&mut milliseconds, earlier.handle, self.handle)) })?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once; waits that are queued still complete.
        let _ = self.context.run(|| unsafe { driver!(cuEventDestroy_v2(self.handle)) });
    }
}

pub(super) struct TimedLaunch {
    pub(super) kernel: (&'static str, &'static str),
    pub(super) start: Event,
    pub(super) end: Event,
}

/// The time that one kernel took, over all its launches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelTime {
    /// The compiled unit, which tells G1 from G2.
    pub unit: &'static str,
    /// The kernel's name.
    pub kernel: &'static str,
    /// How often it was launched.
    pub launches: usize,
    /// Their time on the device.
    pub time: Duration,
}

impl Context {
    /// Times each kernel that is launched while `work` runs. The slowest comes first.
    pub(crate) fn profile<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Vec<KernelTime>)> {
        *self.launches.lock() = Some(Vec::new());
        let result = work();
        let launches = self.launches.lock().take().unwrap_or_default();
        let mut totals = BTreeMap::new();
        for TimedLaunch { kernel: (unit, kernel), start, end } in launches {
            end.synchronize()?;
            let total =
                totals.entry((unit, kernel)).or_insert(KernelTime { unit, kernel, launches: 0, time: Duration::ZERO });
            total.launches += 1;
            total.time += end.since(&start)?;
        }
        let mut times: Vec<_> = totals.into_values().collect();
        times.sort_by_key(|total| std::cmp::Reverse(total.time));
        Ok((result, times))
    }
}
