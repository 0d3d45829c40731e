//! Results that are still to come.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use crate::state::JobId;
use crate::{Progress, Stopped};

/// What a handle needs of a scheduler, whatever its work.
pub(crate) trait Owner: Send + Sync {
    fn cancel(self: Arc<Self>, job: JobId) -> bool;
    fn progress(&self, job: JobId) -> Option<Progress>;
}

/// Watches or cancels a job, from any thread. Dropping it does nothing.
#[derive(Clone)]
pub struct Control {
    pub(crate) job: JobId,
    pub(crate) parts: usize,
    pub(crate) done: Arc<AtomicUsize>,
    pub(crate) owner: Weak<dyn Owner>,
}

impl Control {
    /// Ends the job at once, and says whether it was still running. Stages that have started hold
    /// their memory until they return.
    pub fn cancel(&self) -> bool {
        self.owner.upgrade().is_some_and(|owner| owner.cancel(self.job))
    }

    /// Where the job's parts are.
    pub fn progress(&self) -> Progress {
        let running = self.owner.upgrade().and_then(|owner| owner.progress(self.job));
        running.unwrap_or(Progress {
            parts: self.parts,
            done: self.done.load(Ordering::Relaxed),
            ..Progress::default()
        })
    }
}

/// A job's outputs, to wait for or to await. Dropping it cancels the job.
#[must_use = "dropping a handle cancels its job"]
pub struct Handle<T, E> {
    control: Control,
    result: oneshot::AsyncReceiver<Result<Vec<T>, E>>,
}

impl<T, E: From<Stopped>> Handle<T, E> {
    pub(crate) fn new(control: Control, result: oneshot::Receiver<Result<Vec<T>, E>>) -> Self {
        Self { control, result: result.into_future() }
    }

    /// Watches or cancels the job while this handle is being waited on.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Blocks until the job ends. The outputs are in the order of the parts.
    pub fn wait(self) -> Result<Vec<T>, E> {
        pollster::block_on(self)
    }
}

impl<T, E: From<Stopped>> Future for Handle<T, E> {
    type Output = Result<Vec<T>, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        poll_result(&mut self.result, context)
    }
}

impl<T, E> Drop for Handle<T, E> {
    fn drop(&mut self) {
        self.control.cancel();
    }
}

/// A closure's result, to wait for or to await. If it is dropped first, the closure never starts.
#[must_use = "dropping a chore cancels it"]
pub struct Chore<T>(oneshot::AsyncReceiver<Result<T, Stopped>>);

impl<T> Chore<T> {
    pub(crate) fn new(result: oneshot::Receiver<Result<T, Stopped>>) -> Self {
        Self(result.into_future())
    }

    /// Blocks until the closure has returned or panicked.
    pub fn wait(self) -> Result<T, Stopped> {
        pollster::block_on(self)
    }
}

impl<T> Future for Chore<T> {
    type Output = Result<T, Stopped>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        poll_result(&mut self.0, context)
    }
}

fn poll_result<T, E: From<Stopped>>(
    receiver: &mut oneshot::AsyncReceiver<Result<T, E>>,
    context: &mut Context<'_>,
) -> Poll<Result<T, E>> {
    Pin::new(receiver).poll(context).map(|received| received.unwrap_or_else(|_| Err(Stopped::Cancelled.into())))
}
