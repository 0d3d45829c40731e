//! The host's cores as a [`Backend`].

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use parking_lot::Mutex;
use rayon::ThreadPool;
use snarkmill_backend::{
    Backend, BackendError, CircuitKey, DeviceInfo, DeviceKind, Direction, KeyId, KeyUse, PartialSums, Progress,
    Residency, Section, Task,
};
use tracing::{Span, debug_span};

use crate::field::{Fp, Fp2};
use crate::fixed_base::Table;
use crate::precedence::{NEVER, Pause, Precedence};
use crate::prepare::prepare;
use crate::quotient::quotient;
use crate::sums::{in_section, query_sum, section_sum};

/// Proves on the host's cores. It reads a key's points where they lie, and keeps nothing between calls.
pub struct CpuBackend {
    pool: Arc<ThreadPool>,
    urgent_pool: Arc<ThreadPool>,
    precedence: Precedence,
    busy: Mutex<Busy>,
}

/// Time spent proving. Where calls overlap it counts once.
#[derive(Default)]
struct Busy {
    total: Duration,
    counted_until: Option<Instant>,
}

impl Busy {
    fn count_since(&mut self, started: Instant) {
        let now = Instant::now();
        self.total += now - self.counted_until.replace(now).map_or(started, |counted| counted.max(started));
    }
}

impl CpuBackend {
    /// A back end that runs ordinary work on `pool`, and holds it while urgent work runs on
    /// `urgent_pool`. Give both as many threads as there are cores; with one pool for both, all
    /// work is ordinary.
    pub fn new(pool: Arc<ThreadPool>, urgent_pool: Arc<ThreadPool>) -> Self {
        Self { pool, urgent_pool, precedence: Precedence::default(), busy: Mutex::default() }
    }
}

impl Backend for CpuBackend {
    fn info(&self) -> DeviceInfo {
        DeviceInfo {
            kind: DeviceKind::Cpu,
            name: format!("CPU, {} threads", self.pool.current_num_threads()),
            memory_total: 0,
            memory_free: 0,
            allocations: 0,
            uploaded_bytes: 0,
            upload_time: Duration::ZERO,
            busy: self.busy.lock().total,
        }
    }

    fn msm_g1(&self, points: &[G1Affine], scalars: &[Scalar]) -> Result<G1Projective, BackendError> {
        self.pool.install(|| crate::msm_g1(points, scalars))
    }

    fn msm_g2(&self, points: &[G2Affine], scalars: &[Scalar]) -> Result<G2Projective, BackendError> {
        self.pool.install(|| crate::msm_g2(points, scalars))
    }

    fn ntt(&self, values: &mut [Scalar], direction: Direction) -> Result<(), BackendError> {
        self.pool.install(|| crate::ntt(values, direction))
    }

    fn generator_multiples_g1(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        static TABLE: LazyLock<Table<Fp>> = LazyLock::new(Table::new);
        self.pool.install(|| TABLE.encode_multiples(scalars, encoded))
    }

    fn generator_multiples_g2(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        static TABLE: LazyLock<Table<Fp2>> = LazyLock::new(Table::new);
        self.pool.install(|| TABLE.encode_multiples(scalars, encoded))
    }

    fn load(&self, key: &Arc<CircuitKey>, usage: KeyUse) -> Result<Residency, BackendError> {
        let b_g2 = if usage.b_g2 { key.b_g2().points.runs() } else { Default::default() };
        let runs = [key.h().runs(), key.l().points.runs(), key.a().points.runs(), b_g2];
        let from_file = runs.as_flattened().iter().map(|run| run.len() as u64).sum();
        Ok(Residency { resident: 0, pinned: 0, from_file, batch: 1 })
    }

    fn evict(&self, _: KeyId) -> u64 {
        0
    }

    fn prove(
        &self,
        key: &Arc<CircuitKey>,
        usage: KeyUse,
        tasks: &[Task<'_>],
    ) -> Result<Vec<PartialSums>, BackendError> {
        tasks.iter().try_for_each(|task| key.check_task(task))?;
        let (caller, started) = (Span::current(), Instant::now());
        let prove =
            |pause: Pause<'_>| tasks.iter().map(|task| partial_sums(key, usage, task, &caller, pause)).collect();
        let sums = if usage.urgent && !Arc::ptr_eq(&self.pool, &self.urgent_pool) {
            self.urgent_pool.install(|| self.precedence.overtake(|| prove(NEVER)))
        } else {
            self.pool.install(|| prove(&|| self.precedence.give_way()))
        };
        self.busy.lock().count_since(started);
        sums
    }

    fn prepare(
        &self,
        key: &CircuitKey,
        g: &mut [u8],
        l: &mut [u8],
        progress: Progress<'_>,
    ) -> Result<(), BackendError> {
        self.pool.install(|| prepare(key, g, l, progress, &|| self.precedence.give_way()))
    }
}

/// The sums run side by side, so that each fills the cores that another's last tasks leave idle.
fn partial_sums(
    key: &CircuitKey,
    usage: KeyUse,
    task: &Task<'_>,
    caller: &Span,
    pause: Pause<'_>,
) -> Result<PartialSums, BackendError> {
    let values = task.witness.values();
    let h = || {
        let scalars = debug_span!(parent: caller, "quotient").in_scope(|| quotient(key, task, pause))?;
        let _span = debug_span!(parent: caller, "msm_h").entered();
        section_sum(key.h(), &scalars, pause).map_err(in_section(Section::H))
    };
    let l = || {
        let _span = debug_span!(parent: caller, "msm_l").entered();
        query_sum::<Fp>(key.l(), values, pause).map_err(in_section(Section::L))
    };
    let a = || {
        let _span = debug_span!(parent: caller, "msm_a").entered();
        query_sum::<Fp>(key.a(), values, pause).map_err(in_section(Section::A))
    };
    let b_g2 = || {
        let _span = debug_span!(parent: caller, "msm_b_g2").entered();
        query_sum::<Fp2>(key.b_g2(), values, pause).map_err(in_section(Section::BG2))
    };
    let ((h, b_g2), (l, a)) = rayon::join(|| rayon::join(h, || usage.b_g2.then(b_g2)), || rayon::join(l, a));
    Ok(PartialSums { c: h? + l?, a: a?, b_g2: b_g2.transpose()? })
}
