//! A real CPU device, behind a wrapper that can watch it, hold it or make it fail.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use group::Group;
use group::prime::PrimeCurveAffine;
use parking_lot::Mutex;
use snarkmill::backend::{
    Backend, BackendError, CircuitKey, DeviceInfo, DeviceKind, Direction, KeyId, KeyUse, PartialSums, Progress,
    Residency, Task,
};
use snarkmill::{Config, CustomDevice, Devices};
use snarkmill_cpu::CpuBackend;
use snarkmill_tests::backends::cpu_with_threads;

use crate::fixtures::Gate;
use crate::hardware::Hardware;

/// One call of [`Backend::prove`].
pub(crate) struct Call<'a> {
    pub(crate) key: &'a CircuitKey,
    pub(crate) usage: KeyUse,
    pub(crate) tasks: &'a [Task<'a>],
    pub(crate) is_self_test: bool,
    /// How many times the device had been opened before this opening.
    pub(crate) opening: usize,
    /// How many calls other than self-tests came before, in all openings.
    pub(crate) number: usize,
}

pub(crate) enum Answer {
    Right,
    /// Off by this multiple of the generator.
    Wrong(u64),
    Fail(BackendError),
}

pub(crate) fn fell_off() -> Answer {
    Answer::Fail(BackendError::Device("it fell off the bus".into()))
}

type Script = Box<dyn Fn(&Call<'_>) -> Answer + Send + Sync>;

pub(crate) struct Rig {
    script: Script,
    pub(crate) batch: AtomicUsize,
    pub(crate) poses_as_gpu: AtomicBool,
    pub(crate) openings: AtomicUsize,
    pub(crate) calls: AtomicUsize,
    pub(crate) uploaded: AtomicU64,
    /// The keys that the newest opening holds, and every load that it took to get them.
    pub(crate) resident: Mutex<HashSet<KeyId>>,
    pub(crate) loads: Mutex<Vec<KeyUse>>,
}

impl Rig {
    /// A device whose every call, self-tests too, goes as `script` says.
    pub(crate) fn with_self_tests(script: impl Fn(&Call<'_>) -> Answer + Send + Sync + 'static) -> Arc<Self> {
        let (poses_as_gpu, openings, calls, uploaded, resident, loads) = Default::default();
        Arc::new(Self {
            script: Box::new(script),
            batch: 1.into(),
            poses_as_gpu,
            openings,
            calls,
            uploaded,
            resident,
            loads,
        })
    }

    /// A device that passes its self-tests, and otherwise does as `script` says.
    pub(crate) fn new(script: impl Fn(&Call<'_>) -> Answer + Send + Sync + 'static) -> Arc<Self> {
        Self::with_self_tests(move |call| if call.is_self_test { Answer::Right } else { script(call) })
    }

    pub(crate) fn sound() -> Arc<Self> {
        Self::new(|_| Answer::Right)
    }

    /// A device whose ordinary calls wait at `gate`.
    pub(crate) fn gated(gate: &Gate) -> Arc<Self> {
        let gate = gate.clone();
        Self::new(move |call| {
            if !call.usage.urgent {
                gate.pass();
            }
            Answer::Right
        })
    }
}

/// Settings for devices named `rig0`, `rig1` and so on.
pub(crate) fn config(rigs: &[&Arc<Rig>]) -> Config {
    let device = |(index, rig): (usize, &&Arc<Rig>)| {
        let rig = Arc::clone(rig);
        CustomDevice::new(format!("rig{index}"), move || {
            rig.resident.lock().clear();
            Ok(Arc::new(Rigged {
                cpu: cpu_with_threads(1),
                opening: rig.openings.fetch_add(1, SeqCst),
                rig: rig.clone(),
            }))
        })
    };
    Config { devices: Devices::Custom(rigs.iter().enumerate().map(device).collect()), ..Hardware::Cpu.config() }
}

/// The same with one thread in each pool and one worker on each device, so that order is certain.
pub(crate) fn serial_config(rigs: &[&Arc<Rig>]) -> Config {
    let one = NonZeroUsize::MIN;
    Config { threads: Some(one), finalizer_threads: Some(one), workers_per_device: one, ..config(rigs) }
}

struct Rigged {
    cpu: CpuBackend,
    rig: Arc<Rig>,
    opening: usize,
}

impl Backend for Rigged {
    fn info(&self) -> DeviceInfo {
        let kind = if self.rig.poses_as_gpu.load(SeqCst) { DeviceKind::Cuda { ordinal: 0 } } else { DeviceKind::Cpu };
        DeviceInfo { kind, uploaded_bytes: self.rig.uploaded.load(SeqCst), ..self.cpu.info() }
    }

    fn msm_g1(&self, points: &[G1Affine], scalars: &[Scalar]) -> Result<G1Projective, BackendError> {
        self.cpu.msm_g1(points, scalars)
    }

    fn msm_g2(&self, points: &[G2Affine], scalars: &[Scalar]) -> Result<G2Projective, BackendError> {
        self.cpu.msm_g2(points, scalars)
    }

    fn ntt(&self, values: &mut [Scalar], direction: Direction) -> Result<(), BackendError> {
        self.cpu.ntt(values, direction)
    }

    fn generator_multiples_g1(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        self.cpu.generator_multiples_g1(scalars, encoded)
    }

    fn generator_multiples_g2(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        self.cpu.generator_multiples_g2(scalars, encoded)
    }

    fn load(&self, key: &Arc<CircuitKey>, usage: KeyUse) -> Result<Residency, BackendError> {
        if self.rig.resident.lock().insert(key.id()) {
            self.rig.loads.lock().push(usage);
        }
        Ok(Residency { batch: self.rig.batch.load(SeqCst), ..self.cpu.load(key, usage)? })
    }

    fn evict(&self, key: KeyId) -> u64 {
        u64::from(self.rig.resident.lock().remove(&key))
    }

    fn prove(
        &self,
        key: &Arc<CircuitKey>,
        usage: KeyUse,
        tasks: &[Task<'_>],
    ) -> Result<Vec<PartialSums>, BackendError> {
        let is_self_test = key.key().verifying_key().alpha_g1 == G1Affine::generator();
        let number = self.rig.calls.fetch_add(usize::from(!is_self_test), SeqCst);
        let offset = match (self.rig.script)(&Call { key, usage, tasks, is_self_test, opening: self.opening, number }) {
            Answer::Right => return self.cpu.prove(key, usage, tasks),
            Answer::Wrong(offset) => G1Projective::generator() * Scalar::from(offset),
            Answer::Fail(error) => return Err(error),
        };
        Ok(self
            .cpu
            .prove(key, usage, tasks)?
            .into_iter()
            .map(|sums| PartialSums { c: sums.c + offset, ..sums })
            .collect())
    }

    /// It asks the script as a call with no tasks.
    fn prepare(
        &self,
        key: &CircuitKey,
        g: &mut [u8],
        l: &mut [u8],
        progress: Progress<'_>,
    ) -> Result<(), BackendError> {
        self.cpu.prepare(key, g, l, progress)?;
        let call =
            Call { key, usage: KeyUse::default(), tasks: &[], is_self_test: false, opening: self.opening, number: 0 };
        if let Answer::Wrong(_) = (self.rig.script)(&call) {
            g.rotate_left(96);
        }
        Ok(())
    }
}
