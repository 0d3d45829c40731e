//! A GPU as a [`Backend`].

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use parking_lot::{FairMutex, FairMutexGuard, Mutex};
use snarkmill_backend::{
    Backend, BackendError, CircuitKey, DeviceInfo, DeviceKind, Direction, KeyId, KeyUse, PartialSums, Progress,
    Residency, Task,
};

use crate::driver::Stream;
use crate::error::Result;
use crate::generator::GeneratorTables;
use crate::kernels::Queue;
use crate::lane::Lane;
use crate::msm::Adder;
use crate::ntt::{Ntt, log_size};
use crate::partition::batch_size;
use crate::point::Group;
use crate::section::Encoded;
use crate::shelf::{LoadedKey, Plannable, Room, Shelf};
use crate::tables::Tables;
use crate::upload::Uploader;
use crate::vram::{Purpose, URGENT_RESERVE};
use crate::workspace::Workspace;
use crate::{CudaDevice, CudaError, CudaPoint, KernelTime, PinnedKeys};

const ORDINARY_STAGING: usize = 192 << 20;
const URGENT_STAGING: usize = 12 << 20;

/// One GPU's arithmetic: whole partitions through [`Backend`], and single stages on resident data.
pub struct CudaBackend {
    pub(crate) ordinary: Class,
    urgent: Class,
    pub(crate) shelf: Shelf,
    pub(crate) pinned_keys: PinnedKeys,
    pub(crate) ntt: Ntt,
    /// For G1 and G2.
    pub(crate) adders: [Adder; 2],
    pub(crate) generator_tables: GeneratorTables,
    pub(crate) busy: Mutex<Duration>,
    pub(crate) upload_time: Mutex<Duration>,
    pub(crate) device: CudaDevice,
}

/// All that work of one urgency runs in. The two classes share no lock that is held for long.
pub(crate) struct Class {
    pub(crate) plannable: Plannable,
    pub(crate) uploader: Uploader,
    /// Fair, so that two callers in a loop cannot keep a third waiting.
    lanes: [FairMutex<Lane>; 2],
    next_lane: AtomicUsize,
}

impl Class {
    fn new(device: &CudaDevice, urgent: bool) -> Result<Self> {
        Ok(Self {
            plannable: Plannable { workspace: Workspace::new(device, urgent)?, urgent, planning: Mutex::new(()) },
            uploader: Uploader::new(device, if urgent { URGENT_STAGING } else { ORDINARY_STAGING })?,
            lanes: [Lane::new(device, urgent)?.into(), Lane::new(device, urgent)?.into()],
            next_lane: 0.into(),
        })
    }

    /// Lanes are taken in turn, so that both are warm after two partitions.
    pub(crate) fn lane(&self) -> FairMutexGuard<'_, Lane> {
        let next = self.next_lane.fetch_add(1, Relaxed);
        let [first, second] = [next, next + 1].map(|index| &self.lanes[index % 2]);
        first.try_lock().or_else(|| second.try_lock()).unwrap_or_else(|| first.lock())
    }

    /// Batches seldom overlap, so they keep to one lane, and only that one needs room for them.
    pub(crate) fn roomiest_lane(&self) -> FairMutexGuard<'_, Lane> {
        let free = self.lanes.iter().filter_map(FairMutex::try_lock);
        free.max_by_key(|lane| lane.witness_room_len()).unwrap_or_else(|| self.lane())
    }

    /// Frees the workspace and the witnesses' room, unless they are in use.
    fn release(&self, device: &CudaDevice) -> Result<()> {
        let locks = (self.lanes[0].try_lock(), self.lanes[1].try_lock(), self.plannable.planning.try_lock());
        let (Some(mut first), Some(mut second), Some(_planning)) = locks else { return Ok(()) };
        first.release_witness_room();
        second.release_witness_room();
        self.plannable.workspace.resize(device, 0)
    }
}

impl CudaBackend {
    /// The host memory that each back end pins for staging.
    pub const HOST_BYTES: u64 = (ORDINARY_STAGING + URGENT_STAGING) as u64;

    /// Sets a device up. Key sections that do not fit it are streamed through `pinned_keys`.
    pub fn new(device: CudaDevice, pinned_keys: PinnedKeys) -> Result<Self, CudaError> {
        Ok(Self {
            ordinary: Class::new(&device, false)?,
            urgent: Class::new(&device, true)?,
            shelf: Shelf::default(),
            pinned_keys,
            ntt: Ntt::new(Queue { device: &device, stream: &Stream::new(&device.context, false)? })?,
            adders: [Adder::new(&device, Group::G1)?, Adder::new(&device, Group::G2)?],
            generator_tables: GeneratorTables::default(),
            busy: Mutex::default(),
            upload_time: Mutex::default(),
            device,
        })
    }

    /// Times each kernel that this back end launches while `work` runs. The slowest comes first.
    pub fn profile<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Vec<KernelTime>), CudaError> {
        self.device.context.profile(work)
    }

    /// Urgent work is never evicted, so only a circuit that fits the reserve may count as urgent.
    pub(crate) fn class_for(&self, key: &CircuitKey, usage: KeyUse) -> Result<&Class> {
        log_size(key.dimensions().domain())?;
        if !usage.urgent {
            return Ok(&self.ordinary);
        }
        let (least_room, tables) = (self.room_for(key).least, Tables::bytes(key));
        let all = least_room + tables + Encoded::all(key, true).iter().map(Encoded::bytes).sum::<usize>();
        let missing = least_room.saturating_sub(self.urgent.plannable.workspace.len())
            + if self.shelf.holds(key.id()) { 0 } else { tables };
        let fits = all as u64 <= URGENT_RESERVE
            && (missing == 0 || missing as u64 <= self.device.vram.available(Purpose::Urgent)?);
        Ok(if fits { &self.urgent } else { &self.ordinary })
    }

    pub(crate) fn load_key(
        &self,
        class: &Class,
        key: &CircuitKey,
        sections: &[Encoded<'_>],
        mut room: Room,
    ) -> Result<LoadedKey> {
        let urgent = class.plannable.urgent;
        if urgent {
            room.best = room.best.min(URGENT_RESERVE as usize / 2).max(room.least);
        }
        let loaded = self.shelf.load(&self.device, &class.plannable, key, sections, room)?;
        for (encoded, resident) in sections.iter().zip(&loaded.sections) {
            let filled = resident
                .as_ref()
                .map_or(Ok(()), |resident| resident.fill(&self.device, &class.uploader, encoded, urgent));
            filled.inspect_err(|_| _ = self.shelf.evict(key.id()))?;
        }
        Ok(loaded)
    }

    fn msm<P: CudaPoint>(&self, points: &[P], scalars: &[Scalar]) -> Result<P::Curve, BackendError> {
        Ok(self.msm_resident(&self.upload_points(points)?, &self.upload_scalars(scalars)?)?)
    }
}

impl Backend for CudaBackend {
    fn info(&self) -> DeviceInfo {
        let CudaDevice { gpu, context, .. } = &self.device;
        DeviceInfo {
            kind: DeviceKind::Cuda { ordinal: gpu.ordinal },
            name: gpu.name.clone(),
            memory_total: gpu.memory,
            // A device that has failed has none to offer.
            memory_free: context.free_memory().unwrap_or(0),
            allocations: context.allocations.load(Relaxed),
            uploaded_bytes: context.uploaded_bytes.load(Relaxed),
            busy: *self.busy.lock(),
            upload_time: *self.upload_time.lock(),
        }
    }

    fn msm_g1(&self, points: &[G1Affine], scalars: &[Scalar]) -> Result<G1Projective, BackendError> {
        self.msm(points, scalars)
    }

    fn msm_g2(&self, points: &[G2Affine], scalars: &[Scalar]) -> Result<G2Projective, BackendError> {
        self.msm(points, scalars)
    }

    fn ntt(&self, values: &mut [Scalar], direction: Direction) -> Result<(), BackendError> {
        if !values.is_empty() {
            let mut resident = self.upload_scalars(values)?;
            self.ntt_resident(&mut resident, direction)?;
            values.copy_from_slice(&self.download_scalars(&resident)?);
        }
        Ok(())
    }

    fn generator_multiples_g1(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.generator_multiples::<G1Affine>(scalars, encoded)?)
    }

    fn generator_multiples_g2(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.generator_multiples::<G2Affine>(scalars, encoded)?)
    }

    fn load(&self, key: &Arc<CircuitKey>, usage: KeyUse) -> Result<Residency, BackendError> {
        let sections = Encoded::all(key, usage.b_g2);
        let loaded = self.load_key(self.class_for(key, usage)?, key, &sections, self.room_for(key))?;
        let mut residency =
            Residency { resident: 0, pinned: 0, from_file: 0, batch: batch_size(&loaded, &sections, usage) };
        for (encoded, resident) in sections.iter().zip(&loaded.sections) {
            if resident.is_some() {
                residency.resident += encoded.bytes() as u64;
            } else {
                let pinned = self.pinned_keys.bytes(key.id(), encoded.section);
                residency.pinned += pinned as u64;
                residency.from_file += (encoded.bytes() - pinned) as u64;
            }
        }
        Ok(residency)
    }

    fn evict(&self, key: KeyId) -> u64 {
        let freed = self.shelf.evict(key) + self.pinned_keys.evict(key);
        for class in
            [&self.ordinary, &self.urgent].into_iter().filter(|class| !self.shelf.holds_any(class.plannable.urgent))
        {
            if let Err(cause) = class.release(&self.device) {
                tracing::warn!(%cause, "cannot free the GPU's workspace");
            }
        }
        freed as u64
    }

    fn prove(
        &self,
        key: &Arc<CircuitKey>,
        usage: KeyUse,
        tasks: &[Task<'_>],
    ) -> Result<Vec<PartialSums>, BackendError> {
        tasks.iter().try_for_each(|task| key.check_task(task))?;
        let batches: Result<Vec<_>> =
            tasks.chunks(Lane::max_batch(usage.urgent)).map(|batch| self.prove_batch(key, usage, batch)).collect();
        Ok(batches?.concat())
    }

    fn prepare(
        &self,
        key: &CircuitKey,
        g: &mut [u8],
        l: &mut [u8],
        progress: Progress<'_>,
    ) -> Result<(), BackendError> {
        Ok(self.prepare_key(key, key.check_preparation(g, l)?, g, l, progress)?)
    }
}
