//! The scheduler's face: start, submit, drain, stop.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel;
use parking_lot::{Condvar, Mutex};

use crate::handle::Owner;
use crate::health::Seat;
use crate::state::{Job, JobId, Shared, State};
use crate::work::guarded;
use crate::{Budget, Control, DeviceSpec, Handle, Priority, Status, Stopped, Threads, Work};

/// How often the clock is consulted while there is work.
pub(crate) const TICK: Duration = Duration::from_millis(20);
/// How long dropping a scheduler waits for its devices to close.
const CLOSING_TIME: Duration = Duration::from_secs(10);
/// As good as never, yet safe to multiply and to add to the clock.
const LONGEST_DELAY: Duration = Duration::from_secs(u32::MAX as u64);

/// How devices are driven.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Ordinary calls in flight on each device, beside one for critical work. With the default of
    /// two, one call's transfers hide behind the other's computing.
    pub workers_per_device: NonZeroUsize,
    /// The wait before a quarantined device is reopened. It doubles with each failure, six times.
    pub reopen_delay: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { workers_per_device: NonZeroUsize::MIN.saturating_add(1), reopen_delay: Duration::from_secs(1) }
    }
}

impl Options {
    pub(crate) fn workers(&self, is_critical: bool) -> usize {
        if is_critical { 1 } else { self.workers_per_device.get() }
    }
}

/// Why a scheduler could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The list of devices is empty.
    #[error("no device was given")]
    NoDevices,
    /// A device could not be opened.
    #[error("device {name} cannot be used: {cause}")]
    Device {
        /// Its name.
        name: String,
        /// What opening it answered.
        cause: String,
    },
    /// The system refused a thread.
    #[error("cannot start a thread: {0}")]
    NoThread(#[from] std::io::Error),
}

/// Moves the parts of jobs through staging, devices and finishing. Dropping it cancels every job.
pub struct Scheduler<W: Work>(Arc<Shared<W>>);

impl<W: Work> Scheduler<W> {
    /// Opens all devices side by side, and fails if any of them does.
    pub fn new(
        devices: Vec<DeviceSpec<W::Device>>,
        threads: Threads,
        budget: Budget,
        options: Options,
    ) -> Result<Self, StartError> {
        if devices.is_empty() {
            return Err(StartError::NoDevices);
        }
        let options = Options { reopen_delay: options.reopen_delay.min(LONGEST_DELAY), ..options };
        let (bin, garbage) = channel::unbounded();
        let state = Mutex::new(State {
            jobs: Default::default(),
            parts: Default::default(),
            devices: devices.into_iter().map(Seat::new).collect(),
            windows: Default::default(),
            unopened: Default::default(),
            opening: Default::default(),
            counters: Default::default(),
            serial: 0,
            draining: false,
            bin: Some(bin),
            deliveries: Vec::new(),
        });
        let scheduler = Self(Arc::new(Shared { state, changed: Condvar::new(), threads, budget, options }));
        let empty_bin = move || garbage.iter().for_each(|item| drop(guarded(|| drop(item))));
        thread::Builder::new().name("release".into()).spawn(empty_bin)?;
        let shared = scheduler.0.clone();
        thread::Builder::new().name("scheduler".into()).spawn(move || keep_time(&shared))?;
        scheduler.await_devices()?;
        Ok(scheduler)
    }

    /// Queues a job. It never blocks: a job that cannot run fails through its handle.
    pub fn submit(&self, work: W, priority: Priority) -> Handle<W::Output, W::Error> {
        let (result, receiver) = oneshot::channel();
        let (parts, group, done) = (work.parts(), work.group(), Arc::default());
        let (work, outputs) = (Arc::new(work), Default::default());
        let job = Job { work, group, parts, admitted: 0, outputs, done: Arc::clone(&done), result };
        let id = self.0.update(|state| {
            let id = JobId(Reverse(priority), state.next_serial());
            state.jobs.insert(id, job);
            state.unopened.entry(group).or_default().insert(id);
            if state.draining {
                state.fail(id, Stopped::Draining.into());
            }
            id
        });
        self.0.budget.nudge();
        let owner: Weak<Shared<W>> = Arc::downgrade(&self.0);
        Handle::new(Control { job: id, parts, done, owner: owner as Weak<dyn Owner> }, receiver)
    }

    /// How things stand. It never waits for running work.
    pub fn status(&self) -> Status<W> {
        self.0.state.lock().status()
    }

    /// Refuses new jobs from now on, and blocks until those already submitted have ended.
    pub fn drain(&self) {
        let mut state = self.0.state.lock();
        state.draining = true;
        self.0.changed.wait_while(&mut state, |state| !state.jobs.is_empty());
    }

    fn await_devices(&self) -> Result<(), StartError> {
        let mut state = self.0.state.lock();
        let is_opening = |seat: &Seat<W>| seat.crew.is_none() && seat.last_fault.is_none();
        self.0.changed.wait_while(&mut state, |state| state.devices.iter().any(is_opening));
        match state.devices.iter().find_map(|seat| Some((&seat.spec.name, seat.last_fault.as_ref()?))) {
            Some((name, cause)) => Err(StartError::Device { name: name.clone(), cause: cause.clone() }),
            None => Ok(()),
        }
    }
}

/// Looks again whenever memory returns or time passes; every other event brings its own look.
fn keep_time<W: Work>(shared: &Arc<Shared<W>>) {
    let period = |state: &mut State<W>| {
        let is_idle = state.jobs.is_empty() && state.devices.iter().all(|seat| seat.crew.is_some());
        state.bin.is_some().then_some(if is_idle { 50 * TICK } else { TICK })
    };
    while let Some(period) = shared.update(period) {
        let _ = shared.budget.nudges().recv_timeout(period);
    }
}

impl<W: Work> Drop for Scheduler<W> {
    fn drop(&mut self) {
        let closings: Vec<_> = self.0.update(|state| {
            while let Some((&id, _)) = state.jobs.first_key_value() {
                state.cancel(id);
            }
            let calls: Vec<_> = state.devices.iter_mut().map(|seat| std::mem::take(&mut seat.calls)).collect();
            state.discard(calls);
            state.bin = None;
            state.devices.iter_mut().filter_map(|seat| seat.crew.take().and(seat.closed.take())).collect()
        });
        self.0.budget.nudge();
        // A process that exits while a driver is still tearing down may crash.
        let deadline = Instant::now() + CLOSING_TIME;
        closings.iter().for_each(|closed| _ = closed.recv_deadline(deadline));
    }
}
