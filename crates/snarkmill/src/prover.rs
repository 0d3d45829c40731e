//! The prover's face.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use bellperson::Circuit;
use blstrs::Scalar;
use snarkmill_backend::Backend;
use snarkmill_key::Binding;
use snarkmill_pce::CompiledCircuit;
use snarkmill_pinned::Pool;
use snarkmill_scheduler::{Options, Scheduler, Threads};

use crate::clock::Clock;
use crate::device::Device;
use crate::memory::Memory;
use crate::pipeline::Proving;
use crate::registry::{Registry, Slot};
use crate::source::Assignment;
use crate::{
    Chore, CircuitRef, CircuitSpec, Config, Error, Health, Job, JobHandle, Priority, Reservation, Status, open,
};

/// Proves jobs on its devices, and keeps their circuits and keys warm in between.
///
/// Share one among all threads. Dropping it cancels every job.
pub struct Prover {
    scheduler: Scheduler<Proving>,
    pub(crate) registry: Arc<Registry>,
    threads: Threads,
    jobs: AtomicU64,
}

impl Prover {
    /// Opens the devices and has each pass a self-test. It fails if any of them cannot be used.
    pub fn new(config: Config) -> Result<Self, Error> {
        Self::start(config, true)
    }

    pub(crate) fn start(mut config: Config, tests_cpu: bool) -> Result<Self, Error> {
        config.check()?;
        config.threads = Some(config.effective_threads());
        let found = open::find(&config.devices)?;
        let memory = Memory::new(config.effective_memory(), open::staging_bytes(&found))?;
        let threads = Threads::new(config.effective_threads(), config.effective_finalizer_threads())?;
        let options = Options { workers_per_device: config.workers_per_device, reopen_delay: config.reopen_delay };
        let (budget, registry) = (memory.budget.clone(), Arc::new(Registry::new(config, memory)));
        let scheduler =
            Scheduler::new(open::specs(found, &registry, &threads, tests_cpu), threads.clone(), budget, options)?;
        Ok(Self { scheduler, registry, threads, jobs: AtomicU64::new(1) })
    }

    /// Makes a circuit known by its id. If the id is taken, it changes nothing and returns `false`.
    pub fn register(&self, circuit: CircuitSpec) -> bool {
        self.registry.register(circuit)
    }

    /// Queues a job. It never blocks: a job that cannot run fails through its handle.
    pub fn submit(&self, job: Job) -> JobHandle {
        let slot = match &job.circuit {
            CircuitRef::Registered(id) => self.registry.slot(id).map_err(|_| id.clone()),
            CircuitRef::OneOff(spec) => Ok(Slot::new(spec.clone())),
        };
        self.submit_to(slot, job, None)
    }

    pub(crate) fn submit_to(&self, slot: Result<Arc<Slot>, String>, job: Job, first: Option<Assignment>) -> JobHandle {
        let Job { source, priority, label, blindings, .. } = job;
        slot.iter().for_each(|slot| _ = slot.is_kept_warm.fetch_or(priority == Priority::Critical, Relaxed));
        let (id, clock) = (self.jobs.fetch_add(1, Relaxed), Arc::new(Clock::start()));
        let work = Proving {
            id,
            label,
            priority,
            slot,
            registry: self.registry.clone(),
            clock: clock.clone(),
            size_hint: source.circuits().and_then(|circuits| circuits.size_hint()),
            source,
            blindings,
            loaded: Default::default(),
            first: first.into(),
            abandoned: Default::default(),
        };
        JobHandle::new(id, clock, self.scheduler.submit(work, priority))
    }

    /// Loads a circuit onto every device ahead of need, and says whether it was loaded already.
    ///
    /// For [`Priority::Critical`] it stays there, even across a quarantine. If its constraints
    /// cannot be known before its first job, only its key is checked.
    pub fn preload(&self, id: &str, priority: Priority) -> Result<bool, Error> {
        let _span = tracing::info_span!("load", circuit = id).entered();
        let (slot, urgent) = (self.registry.slot(id)?, priority == Priority::Critical);
        slot.is_kept_warm.fetch_or(urgent, Relaxed);
        let was_loaded = slot.peek().is_some();
        let Some((loaded, _)) = self.registry.load(&slot, None)? else { return Ok(false) };
        let place = |device: &Arc<Device>| {
            loaded.place(device, urgent).map_err(|error| Error::on_device(error, &loaded.key, &device.name))
        };
        let devices = self.devices();
        let placed: Vec<_> = thread::scope(|scope| {
            let uploads: Vec<_> = devices.iter().map(|device| scope.spawn(|| place(device))).collect();
            uploads
                .into_iter()
                .map(|upload| upload.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        // Jobs pass over a card that is too small, so one that has room is enough.
        let placed = placed.into_iter().reduce(Result::or).transpose();
        placed.map(|_| was_loaded).inspect_err(|_| slot.disown(&loaded))
    }

    /// Whether the circuit is loaded. It asks no device.
    pub fn is_loaded(&self, id: &str) -> bool {
        self.registry.slot(id).is_ok_and(|slot| slot.peek().is_some())
    }

    /// Unloads a circuit and returns the bytes freed on devices and host, or `None` if it was not
    /// loaded. Jobs that have started still finish.
    pub fn evict(&self, id: &str) -> Option<u64> {
        let slot = self.registry.slot(id).ok()?;
        slot.is_kept_warm.store(false, Relaxed);
        slot.shuns_prepared.store(false, Relaxed);
        let loaded = slot.unload()?;
        let freed = loaded.evict() + loaded.reservation.bytes();
        self.registry.memory.keys.trim(0);
        self.pool().trim(0);
        Some(freed)
    }

    /// Runs `work`, such as parsing a request, on the synthesis threads of this priority.
    pub fn spawn<T: Send + 'static>(&self, priority: Priority, work: impl FnOnce() -> T + Send + 'static) -> Chore<T> {
        self.threads.spawn(priority, work)
    }

    /// Runs `work`, such as a further check of a proof, on the threads that finish proofs.
    pub fn spawn_finalizer<T: Send + 'static>(
        &self,
        priority: Priority,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Chore<T> {
        self.threads.spawn_finishing(priority, work)
    }

    /// Runs `work` now, with the ordinary synthesis threads as its rayon pool.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.pool(Priority::Normal).install(work)
    }

    /// Counts a queued request against the host budget, or refuses at once if its share is full.
    ///
    /// Critical requests, high ones and the rest have separate shares, so that a backlog never
    /// turns away what is more urgent.
    pub fn reserve(&self, bytes: u64, priority: Priority) -> Result<Reservation, Error> {
        self.registry.memory.reserve_request(bytes, priority)
    }

    /// How things stand. It never waits for running work.
    pub fn status(&self) -> Status {
        Status::of(&self.scheduler, &self.registry)
    }

    /// Whether every device has failed and could not be reopened, so that every job fails. Unlike
    /// [`status`](Self::status) it asks no driver, which may hang.
    pub fn has_no_device(&self) -> bool {
        self.scheduler.status().devices.iter().all(|device| device.health == Health::Failed)
    }

    /// Refuses new jobs from now on, and blocks until those already submitted have ended.
    pub fn drain(&self) {
        self.scheduler.drain();
    }

    /// The pool of buffers that the devices read directly.
    pub fn pool(&self) -> &Pool {
        self.registry.memory.pool(Priority::Normal)
    }

    /// The healthy devices' back ends, for work other than proving. Use them inside [`install`](Self::install).
    pub fn backends(&self) -> Vec<Arc<dyn Backend>> {
        self.devices().iter().map(|device| device.backend.clone()).collect()
    }

    /// Compiles a [frozen](CircuitSpec::frozen) circuit that has no key yet, through the cache.
    pub fn compile<C: Circuit<Scalar>>(
        &self,
        id: &str,
        blank: impl FnOnce() -> C + Send,
    ) -> Result<Arc<CompiledCircuit>, Error> {
        self.registry.on_own_threads(|| self.registry.compile(id, || CompiledCircuit::record(blank())))?.map(Arc::new)
    }

    /// Where in the cache a prepared key is looked for.
    pub fn prepared_path(&self, binding: &Binding) -> Result<PathBuf, Error> {
        self.registry.prepared_path(binding)
    }

    pub(crate) fn devices(&self) -> Vec<Arc<Device>> {
        self.scheduler.status().devices.into_iter().filter_map(|device| Some(device.device?.0.clone())).collect()
    }
}
