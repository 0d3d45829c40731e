//! A snapshot of a prover.

use std::sync::atomic::Ordering;

use snarkmill_backend::{DeviceInfo, Residency};
use snarkmill_scheduler::Scheduler;

use crate::pipeline::Proving;
use crate::registry::Registry;
use crate::{Counters, Health, MemoryStatus, Priority, Progress, Timings};

/// A prover at one moment.
#[derive(Clone, Debug)]
pub struct Status {
    /// The jobs that have not ended, in the order in which they are served.
    pub jobs: Vec<JobStatus>,
    /// The devices.
    pub devices: Vec<DeviceStatus>,
    /// The circuits that are loaded.
    pub keys: Vec<KeyStatus>,
    /// The host budget.
    pub memory: MemoryStatus,
    /// Jobs and retries since the start.
    pub counters: Counters,
}

/// A job that has not ended.
#[derive(Clone, Debug)]
pub struct JobStatus {
    /// Its [number](crate::JobControl::id).
    pub id: u64,
    /// Its [label](crate::Job::label).
    pub label: String,
    /// Its circuit's id.
    pub circuit: String,
    /// Its priority.
    pub priority: Priority,
    /// Where its partitions are.
    pub progress: Progress,
    /// Where its time has gone so far.
    pub timings: Timings,
}

/// One device.
#[derive(Clone, Debug)]
pub struct DeviceStatus {
    /// `cpu`, `cuda:0` and so on.
    pub name: String,
    /// Whether it takes work.
    pub health: Health,
    /// Its model, memory and busy time since it was last opened, while it is healthy.
    pub info: Option<DeviceInfo>,
    /// The job of each partition that is on it.
    pub jobs: Vec<u64>,
    /// Partitions that it has proved.
    pub partitions: u64,
    /// Errors, hangs and wrong answers that it was blamed for.
    pub faults: u64,
    /// Times that it was quarantined.
    pub quarantines: u64,
    /// The last thing that went wrong with it.
    pub last_fault: Option<String>,
}

/// A loaded circuit.
#[derive(Clone, Debug)]
pub struct KeyStatus {
    /// Its id.
    pub circuit: String,
    /// The length of its key.
    pub bytes: u64,
    /// Whether a prepared key is in use.
    pub is_prepared: bool,
    /// Whether it is kept for critical work.
    pub is_kept_warm: bool,
    /// The jobs that use it.
    pub jobs: usize,
    /// For each device, where the key's bytes were when that device last used it.
    pub residency: Vec<Option<Residency>>,
}

impl Status {
    pub(crate) fn of(scheduler: &Scheduler<Proving>, registry: &Registry) -> Self {
        let now = scheduler.status();
        let jobs = now.jobs.iter().map(|job| JobStatus {
            id: job.work.id,
            label: job.work.label.clone(),
            circuit: job.work.circuit_id().into(),
            priority: job.priority,
            progress: job.progress,
            timings: job.work.clock.running(),
        });
        let devices = now.devices.iter().map(|device| DeviceStatus {
            name: device.name.clone(),
            health: device.health,
            info: device.device.as_ref().map(|seated| seated.0.backend.info()),
            jobs: device.running.iter().map(|work| work.id).collect(),
            partitions: device.parts_done,
            faults: device.faults,
            quarantines: device.quarantines,
            last_fault: device.last_fault.clone(),
        });
        let keys = registry.slots().into_iter().filter_map(|slot| {
            let loaded = slot.peek()?;
            Some(KeyStatus {
                circuit: slot.spec.id.clone(),
                bytes: loaded.key.key().bytes().len() as u64,
                is_prepared: loaded.key.prepared().is_some(),
                is_kept_warm: slot.is_kept_warm.load(Ordering::Relaxed),
                jobs: now.jobs.iter().filter(|job| job.work.circuit_id() == slot.spec.id).count(),
                residency: now.devices.iter().map(|device| loaded.residency(&device.device.as_ref()?.0)).collect(),
            })
        });
        let (memory, counters) = (registry.memory.status(), now.counters);
        Self { jobs: jobs.collect(), devices: devices.collect(), keys: keys.collect(), memory, counters }
    }
}
