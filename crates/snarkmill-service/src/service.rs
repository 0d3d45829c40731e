//! A prover that knows Filecoin's circuits and where their keys are.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use snarkmill::{CircuitSpec, Config, KeySource, Prover};
use snarkmill_filecoin::KeyDirectory;

use crate::job::engine_priority;
use crate::{ByteSize, CircuitId, EngineOptions, EngineStatus, KeyOptions, ProofKind, ServiceError, WitnessMode};

/// With less, a daemon would report ready and then refuse every request.
const LEAST_MEMORY: ByteSize = ByteSize::kib(64);

/// Takes Filecoin requests to verified answers. Clones share one prover.
#[derive(Clone)]
pub struct Service {
    prover: Arc<Prover>,
    keys: Arc<KeyDirectory>,
    pub(crate) witness: WitnessMode,
    /// One at a time, so that a flood of requests is no flood of threads.
    loading_early: Arc<AtomicBool>,
}

impl Service {
    /// Opens the devices and has each pass its self-test. No key is read until it is needed.
    pub fn new(keys: &KeyOptions, engine: &EngineOptions) -> Result<Self, ServiceError> {
        if let Some(memory) = engine.memory.filter(|&memory| memory < LEAST_MEMORY) {
            return Err(ServiceError::Settings(format!(
                "a memory budget of {memory} fits no job: is its unit missing?"
            )));
        }
        let keys = keys.directory()?;
        Self::with_config(engine.config(&keys), keys, engine.witness.unwrap_or_default())
    }

    /// As [`new`](Self::new), for settings that the options do not reach, such as devices of your own.
    pub fn with_config(config: Config, keys: KeyDirectory, witness: WitnessMode) -> Result<Self, ServiceError> {
        log_settings(&config, &keys, witness);
        // While the devices open. If no thread starts, the first request does the same work.
        let _ = thread::Builder::new().name("warm-up".into()).spawn(snarkmill_filecoin::warm_up);
        let (prover, keys) = (Prover::new(config)?, Arc::new(keys));
        for circuit in CircuitId::all() {
            let keys = keys.clone();
            let key = KeySource::locate(move || Ok(keys.proving_key(circuit)?));
            prover.register(CircuitSpec::new(circuit.to_string(), key).shape(move || circuit.blank()).frozen());
        }
        Ok(Self { prover: Arc::new(prover), keys, witness, loading_early: Arc::default() })
    }

    /// The prover underneath. Every circuit is registered there under its name, such as `porep-32g`.
    pub fn prover(&self) -> &Prover {
        &self.prover
    }

    /// Where the keys are.
    pub fn keys(&self) -> &KeyDirectory {
        &self.keys
    }

    /// Checks a circuit's key and loads it onto the devices. It says whether it was loaded already.
    pub fn preload(&self, circuit: CircuitId) -> Result<bool, ServiceError> {
        let was_loaded = self.prover.preload(&circuit.to_string(), engine_priority(circuit.kind.default_priority()))?;
        if !was_loaded {
            tracing::info!(%circuit, "key loaded");
        }
        Ok(was_loaded)
    }

    /// Unloads a circuit's key and returns the bytes freed, or `None` if it was not loaded.
    /// Jobs that have started still finish. A WinningPoSt key is refused.
    pub fn evict(&self, circuit: CircuitId) -> Result<Option<u64>, ServiceError> {
        match circuit.kind {
            ProofKind::WinningPost => Err(ServiceError::AlwaysLoaded(circuit)),
            _ => Ok(self.prover.evict(&circuit.to_string())),
        }
    }

    /// Devices, keys and memory. It never waits for running work.
    pub fn status(&self) -> EngineStatus {
        self.prover.status().into()
    }

    /// On an idle prover, starts loading a key while its first request is still being parsed. On a
    /// busy one the scheduler knows better when to make room for it.
    pub(crate) fn load_early(&self, circuit: CircuitId) {
        if !self.prover.is_loaded(&circuit.to_string()) && !self.loading_early.swap(true, Relaxed) {
            let service = self.clone();
            let load = move || {
                // The job meets any failure again, and reports it.
                let _ = service.prover.status().jobs.is_empty().then(|| service.preload(circuit));
                service.loading_early.store(false, Relaxed);
            };
            if thread::Builder::new().name("early load".into()).spawn(load).is_err() {
                self.loading_early.store(false, Relaxed);
            }
        }
    }
}

fn log_settings(config: &Config, keys: &KeyDirectory, witness: WitnessMode) {
    tracing::info!(params = ?keys.params, cache = ?keys.cache, insecure_params = keys.insecure, "key settings");
    tracing::info!(
        device = %config.devices,
        vram = config.vram.map_or("all".into(), |bytes| ByteSize(bytes).to_string()),
        memory = ByteSize(config.effective_memory()).to_string(),
        threads = config.effective_threads().get(),
        finalizer_threads = config.effective_finalizer_threads().get(),
        workers_per_device = config.workers_per_device.get(),
        b_g2 = %config.b_g2,
        ?witness,
        pce = config.pce,
        "engine settings",
    );
}
