//! Snapshots of a scheduler.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::state::{JobId, Phase, State};
use crate::{Priority, Work};

/// Where a job's parts are. Those in no count have not started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// All of them.
    pub parts: usize,
    /// Being staged, or about to be.
    pub staging: usize,
    /// Waiting for a device.
    pub ready: usize,
    /// On a device.
    pub computing: usize,
    /// Being finished, or about to be.
    pub finishing: usize,
    /// Finished.
    pub done: usize,
}

impl Progress {
    /// Whether any part has started.
    pub fn has_started(&self) -> bool {
        self.staging + self.ready + self.computing + self.finishing + self.done > 0
    }
}

/// Whether a device takes work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It does.
    Healthy,
    /// It kept failing or hung, and is being reopened. Jobs wait for it if there is no other.
    Quarantined,
    /// Reopening failed several times. It is still tried now and then, but no job waits for it.
    Failed,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Jobs that succeeded.
    pub completed: u64,
    /// Jobs that failed.
    pub failed: u64,
    /// Jobs that were cancelled.
    pub cancelled: u64,
    /// Times that a part went back to wait for a device.
    pub retries: u64,
}

/// A job that has not ended.
pub struct JobStatus<W> {
    /// The job.
    pub work: Arc<W>,
    /// Its priority.
    pub priority: Priority,
    /// Where its parts are.
    pub progress: Progress,
}

/// One device.
pub struct DeviceStatus<W: Work> {
    /// Its name.
    pub name: String,
    /// Whether it takes work.
    pub health: Health,
    /// The device, while it is healthy.
    pub device: Option<Arc<W::Device>>,
    /// The job of each part that it is computing.
    pub running: Vec<Arc<W>>,
    /// Parts that it computed and that were then finished.
    pub parts_done: u64,
    /// Failures that it was blamed for.
    pub faults: u64,
    /// Times that it was quarantined.
    pub quarantines: u64,
    /// The last thing that went wrong with it.
    pub last_fault: Option<String>,
}

/// A scheduler at one moment.
pub struct Status<W: Work> {
    /// The jobs, in the order in which they are served.
    pub jobs: Vec<JobStatus<W>>,
    /// The devices, in the order in which they were given.
    pub devices: Vec<DeviceStatus<W>>,
    /// Totals since the start.
    pub counters: Counters,
}

impl<W: Work> State<W> {
    pub(crate) fn progress(&self, id: JobId) -> Option<Progress> {
        let job = self.jobs.get(&id)?;
        let mut progress = Progress { parts: job.parts, done: job.done.load(Ordering::Relaxed), ..Progress::default() };
        for (_, part) in self.parts.range(id.parts()) {
            *match part.phase {
                Phase::Staging => &mut progress.staging,
                Phase::Ready => &mut progress.ready,
                Phase::Computing => &mut progress.computing,
                Phase::Finishing => &mut progress.finishing,
            } += 1;
        }
        Some(progress)
    }

    pub(crate) fn status(&self) -> Status<W> {
        let jobs = self.jobs.iter().map(|(&id, job)| JobStatus {
            work: job.work.clone(),
            priority: id.priority(),
            progress: self.progress(id).unwrap_or_default(),
        });
        let devices = self.devices.iter().map(|seat| DeviceStatus {
            name: seat.spec.name.clone(),
            health: seat.health(),
            device: seat.crew.as_ref().map(|crew| crew.device.clone()),
            running: (seat.calls.iter().flat_map(|call| &call.parts))
                .filter_map(|(id, _)| Some(self.jobs.get(&id.job)?.work.clone()))
                .collect(),
            parts_done: seat.parts_done,
            faults: seat.faults,
            quarantines: seat.generation,
            last_fault: seat.last_fault.clone(),
        });
        Status { jobs: jobs.collect(), devices: devices.collect(), counters: self.counters }
    }
}
