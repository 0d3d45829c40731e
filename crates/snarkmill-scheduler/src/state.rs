//! What the scheduler knows, all behind one lock. Nothing slow happens under it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use crossbeam::channel::Sender;
use parking_lot::{Condvar, Mutex};

use crate::admit::Window;
use crate::handle::Owner;
use crate::health::Seat;
use crate::{Budget, Counters, Options, Part, Permit, Priority, Progress, Stopped, Threads, Work};

/// Sorts jobs in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobId(pub(crate) Reverse<Priority>, pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartId {
    pub(crate) job: JobId,
    pub(crate) index: usize,
}

impl JobId {
    pub(crate) fn priority(self) -> Priority {
        self.0.0
    }

    pub(crate) fn is_critical(self) -> bool {
        self.priority() == Priority::Critical
    }

    pub(crate) fn parts(self) -> RangeInclusive<PartId> {
        PartId { job: self, index: 0 }..=PartId { job: self, index: usize::MAX }
    }
}

pub(crate) type JobResult<W> = Result<Vec<<W as Work>::Output>, <W as Work>::Error>;

pub(crate) struct Job<W: Work> {
    pub(crate) work: Arc<W>,
    pub(crate) group: u64,
    pub(crate) parts: usize,
    /// How many parts have been admitted.
    pub(crate) admitted: usize,
    pub(crate) outputs: BTreeMap<usize, W::Output>,
    pub(crate) done: Arc<AtomicUsize>,
    pub(crate) result: oneshot::Sender<JobResult<W>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Staging,
    Ready,
    Computing,
    Finishing,
}

/// A part between admission and its end.
pub(crate) struct Flight<W: Work> {
    pub(crate) phase: Phase,
    /// When it was admitted, or last became ready.
    pub(crate) since: Instant,
    pub(crate) group: u64,
    pub(crate) bytes: u64,
    pub(crate) held: Option<Arc<Held<W>>>,
    pub(crate) history: History<W::Error>,
}

/// What has gone wrong with a part so far.
pub(crate) struct History<E> {
    /// It must not share a batch again.
    pub(crate) alone: bool,
    /// The device of each failed attempt.
    pub(crate) failed_on: Vec<usize>,
    /// Devices that gave a wrong answer, and why it was wrong.
    pub(crate) suspects: Vec<(Worker, String)>,
    /// Devices that cannot take it, and the last one's reason.
    pub(crate) unfit: Vec<usize>,
    pub(crate) refusal: Option<E>,
}

impl<E> Default for History<E> {
    fn default() -> Self {
        Self { alone: false, failed_on: Vec::new(), suspects: Vec::new(), unfit: Vec::new(), refusal: None }
    }
}

/// One opening of one device. A fault counts only against the opening that made it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Worker {
    pub(crate) device: usize,
    pub(crate) generation: u64,
}

/// A staged part. Fields drop in order, so its memory is free before its ticket says so.
pub(crate) struct Held<W: Work> {
    pub(crate) staged: W::Staged,
    pub(crate) index: usize,
    pub(crate) work: Arc<W>,
    pub(crate) ticket: Ticket,
}

/// A part's place in its priority's [`Window`], and its memory.
pub(crate) struct Ticket {
    /// Emptied when a hung device may never let go of the part.
    pub(crate) place: Mutex<Option<Arc<()>>>,
    pub(crate) _permit: Permit,
}

impl<W: Work> Held<W> {
    pub(crate) fn part(&self) -> Part<'_, W> {
        Part { work: &self.work, index: self.index, staged: &self.staged }
    }
}

pub(crate) struct State<W: Work> {
    pub(crate) jobs: BTreeMap<JobId, Job<W>>,
    pub(crate) parts: BTreeMap<PartId, Flight<W>>,
    pub(crate) devices: Vec<Seat<W>>,
    /// One for each priority.
    pub(crate) windows: [Window; 4],
    /// For each group, the jobs that are not known to be open.
    pub(crate) unopened: HashMap<u64, BTreeSet<JobId>>,
    /// The groups in which a job is being opened.
    pub(crate) opening: HashSet<u64>,
    pub(crate) counters: Counters,
    pub(crate) serial: u64,
    pub(crate) draining: bool,
    /// Takes what may be slow to drop to a thread of its own. `None` once the scheduler is dropped.
    pub(crate) bin: Option<Sender<Box<dyn Send>>>,
    /// Results to send once the lock is released, since sending runs the receiver's waker.
    pub(crate) deliveries: Vec<(oneshot::Sender<JobResult<W>>, JobResult<W>)>,
}

pub(crate) struct Shared<W: Work> {
    pub(crate) state: Mutex<State<W>>,
    pub(crate) changed: Condvar,
    pub(crate) threads: Threads,
    pub(crate) budget: Budget,
    pub(crate) options: Options,
}

impl<W: Work> Shared<W> {
    /// Records an event, then starts whatever can start.
    pub(crate) fn update<T>(self: &Arc<Self>, event: impl FnOnce(&mut State<W>) -> T) -> T {
        let mut state = self.state.lock();
        let answer = event(&mut state);
        if state.bin.is_some() {
            state.review_devices(self);
            state.admit(self);
            state.assign(self);
        }
        let deliveries = std::mem::take(&mut state.deliveries);
        drop(state);
        for (sender, result) in deliveries {
            let _ = sender.send(result);
        }
        self.changed.notify_all();
        answer
    }
}

impl<W: Work> Owner for Shared<W> {
    fn cancel(self: Arc<Self>, job: JobId) -> bool {
        let is_running = self.state.lock().jobs.contains_key(&job);
        is_running && self.update(|state| state.cancel(job))
    }

    fn progress(&self, job: JobId) -> Option<Progress> {
        self.state.lock().progress(job)
    }
}

impl<W: Work> State<W> {
    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The first job in line that is not critical.
    pub(crate) fn first_ordinary_job(&self) -> Option<(&JobId, &Job<W>)> {
        self.jobs.range(JobId(Reverse(Priority::High), 0)..).next()
    }

    pub(crate) fn discard(&self, garbage: impl Send + 'static) {
        if let Some(bin) = &self.bin {
            let _ = bin.send(Box::new(garbage));
        }
    }

    pub(crate) fn complete(&mut self, id: JobId) {
        if let Some(job) = self.jobs.remove(&id) {
            self.counters.completed += 1;
            self.deliveries.push((job.result, Ok(job.outputs.into_values().collect())));
            self.discard(job.work);
        }
    }

    pub(crate) fn fail(&mut self, id: JobId, error: W::Error) {
        self.counters.failed += u64::from(self.end_early(id, error));
    }

    pub(crate) fn cancel(&mut self, id: JobId) -> bool {
        let was_running = self.end_early(id, Stopped::Cancelled.into());
        self.counters.cancelled += u64::from(was_running);
        was_running
    }

    fn end_early(&mut self, id: JobId, error: W::Error) -> bool {
        let Some(job) = self.jobs.remove(&id) else { return false };
        job.work.abandon();
        let parts: Vec<_> = self.parts.extract_if(id.parts(), |_, _| true).collect();
        self.deliveries.push((job.result, Err(error)));
        self.discard((parts, job.outputs, job.work));
        true
    }
}
