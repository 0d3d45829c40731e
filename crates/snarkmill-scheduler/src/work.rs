//! What the scheduler asks of a job.

use std::any::Any;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use crate::Device;

/// Who goes first. Jobs of one priority go in the order in which they came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Takes what the others leave.
    Low,
    /// Ordinary work.
    #[default]
    Normal,
    /// Stages on threads of its own, and takes a device as soon as a worker there is free.
    High,
    /// Overtakes running work: it has its own threads, its own worker on each device, and the
    /// budget's reserve.
    Critical,
}

/// A job: a number of parts, each staged on the host, computed on a device and finished on the host.
///
/// [`needs`](Self::needs), [`batch`](Self::batch) and [`abandon`](Self::abandon) run under the
/// scheduler's lock, so they must not block, panic or call the scheduler. A panic in any other
/// method fails this job alone.
pub trait Work: Sized + Send + Sync + 'static {
    /// What computes the parts.
    type Device: Device;
    /// A part that is ready for a device. It is kept until the part is finished, for retries.
    type Staged: Send + Sync + 'static;
    /// A device's answer for one part.
    type Computed: Send + 'static;
    /// A finished part.
    type Output: Send + 'static;
    /// Why a job failed.
    type Error: From<Stopped> + Display + Send + 'static;

    /// How many parts there are.
    fn parts(&self) -> usize;

    /// Jobs of one group share something that is costly to load. They are opened one at a time,
    /// and their parts may share a batch.
    fn group(&self) -> u64 {
        0
    }

    /// The host memory that the next part needs, or `None` until the job is [open](Self::open).
    /// Once it has an answer, it must always have one.
    fn needs(&self) -> Option<Needs> {
        Some(Needs::default())
    }

    /// Loads what all parts share, on a thread of its own.
    fn open(&self) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Readies an idle device for this job's group, while the first parts are still being staged.
    fn warm(&self, _device: &Self::Device) {}

    /// How many parts of this group `device` would like in one call of [`compute`](Self::compute).
    fn batch(&self, _device: &Self::Device) -> usize {
        1
    }

    /// Makes one part ready, in a rayon pool.
    fn stage(&self, index: usize) -> Result<Self::Staged, Self::Error>;

    /// Computes one answer for each part, on one of the device's own threads.
    fn compute(device: &Self::Device, parts: &[Part<'_, Self>]) -> Result<Vec<Self::Computed>, Failure<Self::Error>>;

    /// Checks and completes an answer, in a rayon pool.
    fn finish(part: Part<'_, Self>, computed: Self::Computed) -> Result<Self::Output, Failure<Self::Error>>;

    /// Says that the job has failed or was cancelled, so that running stages can stop early.
    fn abandon(&self) {}
}

/// One staged part of a job.
pub struct Part<'a, W: Work> {
    /// Its job.
    pub work: &'a W,
    /// Its number within the job.
    pub index: usize,
    /// What [`Work::stage`] made.
    pub staged: &'a W::Staged,
}

/// Host memory, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Taken from the budget before a part is staged, and returned once it has been dropped.
    pub per_part: u64,
    /// What the open job holds of the budget already, and so no part of it can have.
    pub shared: u64,
}

/// A part's failure on or after a device, sorted by what should happen next.
#[derive(Debug)]
pub enum Failure<E> {
    /// The job is at fault, and fails. No device is blamed.
    Job(E),
    /// The device is at fault. The part is retried alone, on another device if there is one.
    Device(E),
    /// The answer is wrong, and the cause unknown. The part is retried in the same way, and the
    /// device is blamed unless a later attempt finds the job at fault.
    Suspect(E),
    /// The device is sound but cannot take this part. The job fails if no other can.
    Unfit(E),
}

/// Why the scheduler itself ended a job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stopped {
    /// Its owner cancelled it, or dropped the scheduler.
    #[error("the job was cancelled")]
    Cancelled,
    /// It came after draining had begun.
    #[error("no new job is accepted while shutting down")]
    Draining,
    /// One of its stages panicked.
    #[error("the job panicked: {0}")]
    Panicked(String),
    /// It can never fit the budget.
    #[error("{needed} bytes of host memory are needed, but the budget has only {available} for this work")]
    TooLarge {
        /// The least that the job needs.
        needed: u64,
        /// The most that it could ever be given.
        available: u64,
    },
    /// Its last attempt was on a device that hung.
    #[error("device {0} stopped making progress")]
    Stalled(String),
    /// Every device has failed, and none could be reopened. It holds each one's last fault.
    #[error("no healthy device is left: {0}")]
    NoDevice(String),
    /// The system refused a thread.
    #[error("cannot start a thread: {0}")]
    NoThread(String),
}

/// Runs a job's code, and turns a panic into an error.
pub(crate) fn guarded<T>(code: impl FnOnce() -> T) -> Result<T, Stopped> {
    let message = |payload: Box<dyn Any + Send>| match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(payload) => payload.downcast_ref::<&str>().unwrap_or(&"no message").to_string(),
    };
    panic::catch_unwind(AssertUnwindSafe(code)).map_err(|payload| Stopped::Panicked(message(payload)))
}
