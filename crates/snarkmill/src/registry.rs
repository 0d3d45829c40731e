//! Loads each circuit once, and keeps it until it is evicted.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use rayon::ThreadPoolBuilder;
use snarkmill_backend::CircuitKey;
use snarkmill_key::{Binding, Key, KeyProblem, PreparedKey};
use snarkmill_pce::{Cache, CompiledCircuit, PceError};

use crate::circuit::Shape;
use crate::loaded::Loaded;
use crate::memory::Memory;
use crate::source::{Assignment, Source};
use crate::stamp::Stamp;
use crate::{CircuitSpec, Config, Error, Priority, Stopped};

/// A circuit, loaded or not.
pub(crate) struct Slot {
    pub(crate) spec: CircuitSpec,
    pub(crate) serial: u64,
    /// Critical work uses it, so memory pressure never evicts it.
    pub(crate) is_kept_warm: AtomicBool,
    /// Its prepared key has failed, so the plain one is used.
    pub(crate) shuns_prepared: AtomicBool,
    /// Held for as long as a load takes; `current` is only ever held for a moment.
    loading: Mutex<()>,
    current: Mutex<Option<(Arc<Loaded>, Instant)>>,
}

impl Slot {
    pub(crate) fn new(spec: CircuitSpec) -> Arc<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (is_kept_warm, shuns_prepared, loading, current) = Default::default();
        Arc::new(Self { spec, serial: SERIALS.fetch_add(1, Relaxed), is_kept_warm, shuns_prepared, loading, current })
    }

    pub(crate) fn peek(&self) -> Option<Arc<Loaded>> {
        self.current.lock().as_ref().map(|(loaded, _)| loaded.clone())
    }

    /// As [`peek`](Self::peek), but it counts as a use.
    pub(crate) fn get(&self) -> Option<Arc<Loaded>> {
        let mut current = self.current.lock();
        let (loaded, used) = current.as_mut()?;
        *used = Instant::now();
        Some(loaded.clone())
    }

    /// As [`get`](Self::get), but it looks at the key's file, and unloads a key that was replaced.
    pub(crate) fn get_if_current(&self) -> Option<Arc<Loaded>> {
        let loaded = self.get()?;
        if !loaded.stamp.as_ref().is_some_and(Stamp::is_outdated) {
            return Some(loaded);
        }
        tracing::warn!(circuit = self.spec.id, "the key's file has changed, and is read again");
        self.shuns_prepared.store(false, Relaxed);
        self.disown(&loaded);
        None
    }

    pub(crate) fn replace(&self, loaded: Arc<Loaded>) {
        let previous = self.current.lock().replace((loaded, Instant::now()));
        drop(previous);
    }

    /// Has the next job load afresh. Jobs that have started keep what they hold.
    pub(crate) fn unload(&self) -> Option<Arc<Loaded>> {
        self.current.lock().take().map(|(loaded, _)| loaded)
    }

    /// Unloads `loaded`, unless another has taken its place.
    pub(crate) fn disown(&self, loaded: &Arc<Loaded>) {
        self.current.lock().take_if(|(current, _)| Arc::ptr_eq(current, loaded));
    }

    fn idle_since(&self) -> Option<Instant> {
        let current = self.current.lock();
        let (loaded, used) = current.as_ref()?;
        (Arc::strong_count(loaded) == 1 && !self.is_kept_warm.load(Relaxed)).then_some(*used)
    }
}

/// A loaded circuit, and partition 0 if loading had to synthesize it.
pub(crate) type Opened = (Arc<Loaded>, Option<Assignment>);

pub(crate) struct Registry {
    pub(crate) config: Config,
    pub(crate) memory: Memory,
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
}

impl Registry {
    pub(crate) fn new(config: Config, memory: Memory) -> Self {
        Self { config, memory, slots: Mutex::default() }
    }

    pub(crate) fn register(&self, spec: CircuitSpec) -> bool {
        let mut slots = self.slots.lock();
        !slots.contains_key(&spec.id) && slots.insert(spec.id.clone(), Slot::new(spec)).is_none()
    }

    pub(crate) fn slot(&self, id: &str) -> Result<Arc<Slot>, Error> {
        self.slots.lock().get(id).cloned().ok_or_else(|| Error::UnknownCircuit(id.into()))
    }

    pub(crate) fn slots(&self) -> Vec<Arc<Slot>> {
        self.slots.lock().values().cloned().collect()
    }

    /// Loads the circuit unless it is loaded. `None` means that the key is sound, but that neither
    /// the circuit's description nor `source` says what the constraints are.
    pub(crate) fn load(&self, slot: &Slot, source: Option<&Source>) -> Result<Option<Opened>, Error> {
        let _loading = slot.loading.lock();
        if let Some(loaded) = slot.get_if_current() {
            return Ok(Some((loaded, None)));
        }
        let Some((loaded, first)) = self.on_own_threads(|| self.join(slot, source))?? else { return Ok(None) };
        first.iter().for_each(|first| loaded.learn(first));
        slot.replace(loaded.clone());
        self.relieve(0);
        Ok(Some((loaded, first)))
    }

    /// A load can take minutes, during which it must hold up no other job's threads.
    pub(crate) fn on_own_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        let builder = ThreadPoolBuilder::new().num_threads(self.config.effective_threads().get());
        let pool = builder.thread_name(|index| format!("load {index}")).build();
        Ok(pool.map_err(|cause| Stopped::NoThread(cause.to_string()))?.install(work))
    }

    /// Evicts idle circuits, the longest idle first, until `wanted` bytes of the budget are free.
    pub(crate) fn relieve(&self, wanted: u64) {
        while self.memory.budget.available(Priority::Normal) <= wanted {
            let idle = self.slots().into_iter().filter_map(|slot| Some((slot.idle_since()?, slot)));
            let Some((_, slot)) = idle.min_by_key(|(since, _)| *since) else { return };
            tracing::info!(circuit = slot.spec.id, "evicting an idle circuit to free host memory");
            slot.unload();
        }
    }

    pub(crate) fn compile(
        &self,
        id: &str,
        record: impl FnOnce() -> Result<CompiledCircuit, PceError>,
    ) -> Result<CompiledCircuit, Error> {
        let compiled = match self.cache() {
            Some(cache) => cache.load_or_record(id, record),
            None => record(),
        };
        compiled.map_err(|cause| Error::Circuit { circuit: id.into(), cause })
    }

    /// Caches matrices that a proof has shown to fit their key.
    pub(crate) fn remember(&self, key: &CircuitKey) {
        if let (Some(cache), Some(circuit)) = (self.cache(), key.circuit())
            && let Err(error) = cache.store(&hex(&key.key().digest()), circuit)
        {
            tracing::warn!(%error, "cannot keep the compiled circuit");
        }
    }

    pub(crate) fn prepared_path(&self, binding: &Binding) -> Result<PathBuf, Error> {
        let name = format!("{}-{}.prepared", hex(&binding.key[..16]), hex(&binding.circuit[..16]));
        Ok(self.config.cache_dir.as_ref().ok_or(Error::NoCache)?.join(name))
    }

    fn cache(&self) -> Option<Cache> {
        self.config.cache_dir.as_ref().map(Cache::new)
    }

    fn join(&self, slot: &Slot, source: Option<&Source>) -> Result<Option<Opened>, Error> {
        let key = slot.spec.key.open()?;
        let stamp = key.origin().path().and_then(Stamp::of);
        let circuits = source.and_then(Source::circuits).filter(|circuits| circuits.count() > 0);
        let in_first = |cause| Error::in_partition(0, cause);
        let (key, is_unproven, first) = if let Some((matrices, is_unproven)) = self.matrices(&slot.spec, &key)? {
            (CircuitKey::new(key, matrices)?, is_unproven, None)
        } else if let Some(circuits) = circuits.filter(|_| self.config.pce) {
            let (matrices, witness) = circuits.record(0).map_err(in_first)?;
            (CircuitKey::new(key, Arc::new(matrices))?, true, Some(Assignment::new(witness, None)))
        } else if let Some(circuits) = circuits {
            let (first, dimensions) =
                Assignment::checked(0, circuits.evaluate(0, Default::default()).map_err(in_first)?)?;
            (CircuitKey::with_dimensions(key, dimensions)?, true, Some(first))
        } else if let Some(Source::Ready(_, Some(dimensions))) = source {
            (CircuitKey::with_dimensions(key, dimensions.clone())?, true, None)
        } else {
            return Ok(None);
        };
        let key = if slot.shuns_prepared.load(Relaxed) { key } else { self.prefer_prepared(key) };
        Ok(Some((Arc::new(Loaded::new(key, stamp, is_unproven, &self.memory)), first)))
    }

    /// The matrices, if they can be had without a job, and whether they are yet to be cached.
    fn matrices(&self, spec: &CircuitSpec, key: &Key) -> Result<Option<(Arc<CompiledCircuit>, bool)>, Error> {
        let cached = || match self.cache()?.load(&hex(&key.digest())) {
            Err(error) if !error.is_missing() => {
                tracing::warn!(%error, "recording the circuit again");
                None
            }
            loaded => loaded.ok(),
        };
        let (matrices, is_unproven) = match &spec.shape {
            _ if !self.config.pce => return Ok(None),
            Some(Shape::Compiled(matrices)) => return Ok(Some((matrices.clone(), false))),
            Some(Shape::Blank(record)) if spec.is_frozen => (self.compile(&spec.id, &**record)?, false),
            _ if let Some(matrices) = cached() => (matrices, false),
            Some(Shape::Blank(record)) => {
                (record().map_err(|cause| Error::Circuit { circuit: spec.id.clone(), cause })?, true)
            }
            None => return Ok(None),
        };
        Ok(Some((Arc::new(matrices), is_unproven)))
    }

    fn prefer_prepared(&self, key: CircuitKey) -> CircuitKey {
        let Some((binding, Ok(path))) = key.binding().map(|binding| (binding, self.prepared_path(&binding))) else {
            return key;
        };
        match PreparedKey::open(path, binding).and_then(|prepared| key.with_prepared(Arc::new(prepared))) {
            Ok(prepared) => return prepared,
            Err(error) if matches!(error.problem, KeyProblem::Missing) => {}
            Err(error) => tracing::warn!(%error, "proving without the prepared key"),
        }
        key
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
