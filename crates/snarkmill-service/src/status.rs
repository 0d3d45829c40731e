//! The prover's status, in the form that operators are shown.

use serde::{Deserialize, Serialize};
use snarkmill::backend::{DeviceKind, Residency};
use snarkmill::{Health, Status};

/// Devices, keys and memory at one moment.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct EngineStatus {
    /// The devices.
    pub devices: Vec<DeviceStatus>,
    /// The keys that are open.
    pub keys: Vec<KeyStatus>,
    /// The host budget.
    pub memory: MemoryStatus,
    /// Times that a partition had to be computed again.
    pub retries: u64,
}

/// One device. While it is not healthy, its model and memory are unknown.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct DeviceStatus {
    /// `cpu`, `cuda:0` and so on.
    pub id: String,
    /// A GPU's number among the visible ones.
    pub ordinal: Option<u32>,
    /// What the hardware calls itself.
    pub model: String,
    /// Whether it takes work.
    pub healthy: bool,
    /// The [labels](crate::Tracker::new) of the jobs that have a partition on it.
    pub jobs: Vec<String>,
    /// Partitions that it has proved.
    pub partitions_done: u64,
    /// Errors, hangs and wrong answers that it was blamed for.
    pub faults: u64,
    /// The last of them.
    pub last_fault: Option<String>,
    /// Its own memory, in bytes; zero for the CPU.
    pub memory_total: u64,
    /// The part of that which no process holds.
    pub memory_free: u64,
    /// Time spent computing partitions since it was last opened.
    pub busy_seconds: f64,
}

/// A key that is open.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct KeyStatus {
    /// Its circuit, such as `porep-32g`.
    pub circuit: String,
    /// The length of its file.
    pub bytes: u64,
    /// Whether a device has taken it up.
    pub loaded: bool,
    /// Whether its prepared form is in use.
    pub prepared: bool,
    /// The most bytes that any GPU streams from a pinned copy, for want of room.
    pub streamed_from_memory: u64,
    /// The most that any device reads from the file for each pass.
    pub streamed_from_file: u64,
}

/// The host budget and its use, in bytes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct MemoryStatus {
    /// The whole budget.
    pub budget: u64,
    /// All that is taken.
    pub used: u64,
    /// The part of that which is set aside for partitions in flight.
    pub partitions: u64,
    /// Buffers for keys, witnesses and staging, which are pinned if there is a GPU.
    pub pool: u64,
}

impl From<Status> for EngineStatus {
    fn from(status: Status) -> Self {
        let devices = status.devices.into_iter().map(|device| {
            let jobs = status.jobs.iter().filter(|job| device.jobs.contains(&job.id));
            let known = DeviceStatus {
                id: device.name,
                healthy: device.health == Health::Healthy,
                jobs: jobs.map(|job| job.label.clone()).collect(),
                partitions_done: device.partitions,
                faults: device.faults,
                last_fault: device.last_fault,
                ..DeviceStatus::default()
            };
            let Some(info) = device.info else { return known };
            DeviceStatus {
                ordinal: if let DeviceKind::Cuda { ordinal } = info.kind { Some(ordinal) } else { None },
                model: info.name,
                memory_total: info.memory_total,
                memory_free: info.memory_free,
                busy_seconds: info.busy.as_secs_f64(),
                ..known
            }
        });
        let keys = status.keys.into_iter().map(|key| {
            let most = |bytes: fn(&Residency) -> u64| key.residency.iter().flatten().map(bytes).max().unwrap_or(0);
            KeyStatus {
                bytes: key.bytes,
                loaded: key.residency.iter().any(Option::is_some),
                prepared: key.is_prepared,
                streamed_from_memory: most(|residency| residency.pinned),
                streamed_from_file: most(|residency| residency.from_file),
                circuit: key.circuit,
            }
        });
        let snarkmill::MemoryStatus { limit, used, partitions, staging, keys: pinned_keys, pool, .. } = status.memory;
        let memory =
            MemoryStatus { budget: limit, used, partitions, pool: staging + pinned_keys + pool.lent + pool.idle };
        Self { devices: devices.collect(), keys: keys.collect(), memory, retries: status.counters.retries }
    }
}
