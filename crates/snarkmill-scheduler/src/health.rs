//! Which devices take work: blame, the watchdog, quarantine and readmission.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver};

use crate::device::{self, Crew};
use crate::state::{Held, PartId, Shared, State, Worker};
use crate::{DeviceSpec, Failure, Health, Options, Stopped, Work};

/// A fault adds this to a device's suspicion, and a finished part takes one away.
const FAULT_WEIGHT: u32 = 16;
/// Three faults in close succession pass this; two never do.
const TOLERATED_SUSPICION: u32 = 2 * FAULT_WEIGHT;
/// Failed reopenings after which jobs stop waiting for a device.
const REOPENINGS: u32 = 3;
/// How many stall timeouts an opening, or a call that shows progress, may take.
const PATIENCE: u32 = 10;

/// Work that a device has been given.
pub(crate) struct Call<W: Work> {
    pub(crate) serial: u64,
    pub(crate) is_critical: bool,
    pub(crate) group: u64,
    pub(crate) since: Instant,
    /// The largest batch that it has shared the device with, and so may have waited for.
    pub(crate) allowance: u32,
    /// None, when the device is being warmed.
    pub(crate) parts: Vec<(PartId, Arc<Held<W>>)>,
}

/// A device's place, which outlasts its openings.
pub(crate) struct Seat<W: Work> {
    pub(crate) spec: Arc<DeviceSpec<W::Device>>,
    /// How many times it has been quarantined.
    pub(crate) generation: u64,
    pub(crate) crew: Option<Crew<W::Device>>,
    pub(crate) calls: Vec<Call<W>>,
    /// The group of its last ordinary call.
    pub(crate) group: Option<u64>,
    pub(crate) parts_done: u64,
    pub(crate) faults: u64,
    pub(crate) last_fault: Option<String>,
    /// Disconnects when the last opening has let go of the device.
    pub(crate) closed: Option<Receiver<()>>,
    suspicion: u32,
    progress_at: Instant,
    reopening: Reopening,
    failed_openings: u32,
}

#[derive(Clone, Copy)]
enum Reopening {
    At(Instant),
    UnderWay { since: Instant },
    Done,
}

impl<W: Work> Seat<W> {
    pub(crate) fn new(spec: DeviceSpec<W::Device>) -> Self {
        Self {
            spec: Arc::new(spec),
            generation: 0,
            crew: None,
            calls: Vec::new(),
            group: None,
            parts_done: 0,
            faults: 0,
            last_fault: None,
            closed: None,
            suspicion: 0,
            progress_at: Instant::now(),
            reopening: Reopening::At(Instant::now()),
            failed_openings: 0,
        }
    }

    pub(crate) fn health(&self) -> Health {
        match self.crew {
            Some(_) => Health::Healthy,
            None if self.failed_openings < REOPENINGS => Health::Quarantined,
            None => Health::Failed,
        }
    }

    pub(crate) fn has_free_worker(&self, is_critical: bool, options: &Options) -> bool {
        let busy = self.calls.iter().filter(|call| call.is_critical == is_critical).count();
        self.crew.is_some() && busy < options.workers(is_critical)
    }

    pub(crate) fn is_warming(&self, group: u64) -> bool {
        self.calls.iter().any(|call| call.parts.is_empty() && call.group == group)
    }

    pub(crate) fn push(&mut self, call: Call<W>) {
        if !call.is_critical {
            self.group = Some(call.group);
        }
        self.calls.push(call);
        let largest = self.calls.iter().map(|call| call.parts.len() as u32).max().unwrap_or(0);
        for call in self.calls.iter_mut().filter(|call| !call.is_critical) {
            call.allowance = call.allowance.max(largest);
        }
    }

    pub(crate) fn credit(&mut self) {
        self.parts_done += 1;
        self.suspicion = self.suspicion.saturating_sub(1);
    }

    fn has_stalled(&self, call: &Call<W>) -> bool {
        self.spec.stall_timeout.map(|timeout| timeout.saturating_mul(call.allowance)).is_some_and(|timeout| {
            call.since.max(self.progress_at).elapsed() > timeout || call.since.elapsed() / PATIENCE > timeout
        })
    }

    fn failed_to_open(&mut self, cause: String, options: &Options) {
        tracing::error!(device = self.spec.name, cause, "the device cannot be opened");
        self.last_fault = Some(cause);
        self.failed_openings += 1;
        self.reopening = Reopening::At(Instant::now() + options.reopen_delay * (1 << self.failed_openings.min(6)));
    }

    fn reopen(&mut self, device: usize, shared: &Arc<Shared<W>>) {
        let (open, closed) = channel::bounded::<()>(0);
        let previous = self.closed.replace(closed);
        let (worker, spec, owner) = (Worker { device, generation: self.generation }, self.spec.clone(), shared.clone());
        let spawned = thread::Builder::new().name("device keeper".into()).spawn(move || {
            // The new opening needs the old one's memory, unless that one hangs for good.
            let _ = previous.map(|closed| closed.recv_timeout(owner.options.reopen_delay * PATIENCE));
            device::keep(&owner, &spec, worker);
            drop((spec, owner, open));
        });
        self.reopening = Reopening::UnderWay { since: Instant::now() };
        if let Err(cause) = spawned {
            self.failed_to_open(Stopped::NoThread(cause.to_string()).to_string(), &shared.options);
        }
    }
}

impl<W: Work> State<W> {
    pub(crate) fn blame(&mut self, worker: Worker, cause: String) {
        let seat = &mut self.devices[worker.device];
        seat.faults += 1;
        if seat.generation == worker.generation {
            seat.suspicion += FAULT_WEIGHT;
            seat.last_fault = Some(cause);
        }
    }

    pub(crate) fn progressed(&mut self, worker: Worker) {
        let seat = &mut self.devices[worker.device];
        if seat.generation == worker.generation {
            seat.progress_at = Instant::now();
        }
    }

    pub(crate) fn opened(&mut self, worker: Worker, crew: Result<Crew<W::Device>, String>, options: &Options) {
        let seat = &mut self.devices[worker.device];
        // An opening that comes late may find another in its place.
        if self.bin.is_none() || seat.crew.is_some() || seat.generation != worker.generation {
            return;
        }
        match crew {
            Ok(crew) => {
                tracing::info!(device = seat.spec.name, "the device is ready");
                (seat.crew, seat.reopening, seat.failed_openings) = (Some(crew), Reopening::Done, 0);
            }
            Err(cause) => seat.failed_to_open(cause, options),
        }
    }

    pub(crate) fn review_devices(&mut self, shared: &Arc<Shared<W>>) {
        for device in 0..self.devices.len() {
            let seat = &mut self.devices[device];
            let has_stalled = seat.calls.iter().any(|call| seat.has_stalled(call));
            let too_long =
                |since: Instant| seat.spec.stall_timeout.is_some_and(|limit| since.elapsed() / PATIENCE > limit);
            match seat.reopening {
                Reopening::Done if has_stalled || seat.suspicion > TOLERATED_SUSPICION => {
                    self.quarantine(device, shared.options.reopen_delay);
                }
                Reopening::At(time) if time <= Instant::now() => seat.reopen(device, shared),
                Reopening::UnderWay { since } if too_long(since) => {
                    seat.failed_to_open("opening it did not finish".into(), &shared.options);
                    // A driver that hangs once will hang again, and jobs should not wait that long.
                    seat.failed_openings = seat.failed_openings.max(REOPENINGS);
                }
                _ => {}
            }
        }
        if !self.jobs.is_empty() && self.devices.iter().all(|seat| seat.health() == Health::Failed) {
            let fault =
                |seat: &Seat<W>| format!("{}: {}", seat.spec.name, seat.last_fault.as_deref().unwrap_or_default());
            let faults = self.devices.iter().map(fault).collect::<Vec<_>>().join("; ");
            while let Some((&id, _)) = self.jobs.first_key_value() {
                self.fail(id, Stopped::NoDevice(faults.clone()).into());
            }
        }
    }

    fn quarantine(&mut self, device: usize, delay: Duration) {
        let seat = &mut self.devices[device];
        let (worker, stall) =
            (Worker { device, generation: seat.generation }, Stopped::Stalled(seat.spec.name.clone()));
        let calls = std::mem::take(&mut seat.calls);
        let stalled: Vec<bool> = calls.iter().map(|call| seat.has_stalled(call)).collect();
        if stalled.contains(&true) {
            seat.last_fault = Some(stall.to_string());
        }
        tracing::error!(device = seat.spec.name, cause = seat.last_fault, "the device is quarantined");
        seat.generation += 1;
        (seat.crew, seat.group, seat.suspicion) = (None, None, 0);
        seat.reopening = Reopening::At(Instant::now() + delay);

        for (call, has_stalled) in calls.iter().zip(stalled) {
            for (_, held) in &call.parts {
                held.ticket.place.lock().take();
            }
            if has_stalled {
                self.call_failed(&call.parts, worker, Failure::Device(stall.clone().into()));
            } else {
                call.parts.iter().for_each(|(id, _)| self.requeue(*id));
            }
        }
        self.discard(calls);
    }
}
