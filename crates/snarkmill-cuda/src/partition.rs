//! Takes a batch of witnesses to their partial sums.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use blstrs::{G1Affine, G2Affine};
use snarkmill_backend::{CircuitKey, KeyUse, PartialSums, Task};
use snarkmill_witness::Limbs;

use crate::CudaError;
use crate::arena::Arena;
use crate::backend::{Class, CudaBackend};
use crate::error::Result;
use crate::kernels::Queue;
use crate::lane::{DeviceTask, Lane};
use crate::msm::{Census, Msm, Pending, Scalars, Source};
use crate::pinned_keys::PinnedCopy;
use crate::point::Fp;
use crate::point_stream::{Busy, PointStream};
use crate::quotient::quotient;
use crate::section::Encoded;
use crate::shelf::{LoadedKey, Room};
use crate::workspace::Turn;

/// A lane keeps room for a full batch of witnesses only if they are this small together.
const MAX_SPARE_WITNESS_ROOM: usize = 1 << 30;

impl CudaBackend {
    /// The workspace for a key: one vector stays live during the quotient's MSM, which has the rest.
    pub(crate) fn room_for(&self, key: &CircuitKey) -> Room {
        let vector = Arena::measure(|arena| arena.take::<Limbs>(key.dimensions().domain()));
        let sizes = [key.h().len(), key.b_g2().points.len().min(1 << 22)];
        let best_room =
            self.adders.into_iter().zip(sizes).map(|(adder, len)| Msm::best_room(adder, len)).max().unwrap_or(0);
        let least = vector + vector.max(Msm::LEAST_ROOM);
        Room { least, best: least.max(vector + best_room) }
    }

    /// At most [`Lane::max_batch`] tasks.
    pub(crate) fn prove_batch(
        &self,
        key: &Arc<CircuitKey>,
        usage: KeyUse,
        tasks: &[Task<'_>],
    ) -> Result<Vec<PartialSums>> {
        let class = self.class_for(key, usage)?;
        let is_alone = tasks.len() == 1;
        // The lane comes first: a thread that holds a key's memory must not wait for one.
        let mut lane = if is_alone { class.lane() } else { class.roomiest_lane() };
        let sections = Encoded::all(key, usage.b_g2);
        let mut room = self.room_for(key);
        let mut loaded = self.load_key(class, key, &sections, room)?;

        // Witnesses go to the lane, where their upload overlaps the previous partition; failing that
        // to the workspace; and on a card too small for that, they stay in pinned host memory.
        let bytes = DeviceTask::bytes(tasks);
        let full_batch = if is_alone { bytes } else { bytes / tasks.len() * batch_size(&loaded, &sections, usage) };
        let wanted = full_batch.min(MAX_SPARE_WITNESS_ROOM).max(bytes);
        // The slack lets a slightly wider witness allocate nothing.
        let own_room = lane.witness_room(&self.device, bytes, wanted + wanted / 32)?;
        let mut placed = None;
        if own_room.is_none() {
            drop(loaded);
            if !is_alone {
                drop(lane);
                let (first, second) = tasks.split_at(tasks.len() / 2);
                return Ok([self.prove_batch(key, usage, first)?, self.prove_batch(key, usage, second)?].concat());
            }
            let larger = Room { least: room.least + bytes, best: room.best.max(room.least + bytes) };
            (loaded, room) = match self.load_key(class, key, &sections, larger) {
                Err(refusal @ CudaError::OutOfMemory { .. }) => {
                    placed = Some(DeviceTask::mapped(tasks, &self.device.context).ok_or(refusal)?);
                    (self.load_key(class, key, &sections, room)?, room)
                }
                loaded => (loaded?, larger),
            };
        }

        let densities = [key.l().density, key.a().density, key.b_g2().density];
        let census = |density| tasks.iter().map(|task| Census::new(task.witness.values(), density)).collect();
        let censuses: Vec<Vec<Census>> = densities.into_iter().take(sections.len() - 1).map(census).collect();
        if let Some(arena) = own_room {
            // SAFETY: `Lane::run` follows, and waits for the lane's stream.
            placed = Some(unsafe { lane.upload(tasks, arena)? });
        }

        let batch = Batch { backend: self, class, lane: &lane, key, sections: &sections, room: room.least };
        // Each quotient of a batch takes a turn of its own, so that other work can come in between.
        let read = if is_alone { 0 } else { 1 }..sections.len();
        let (placed, shared, alone) = batch.take_turn(loaded, read, |step, mut arena| {
            // SAFETY: `Lane::run` waits for the turn's streams.
            let placed =
                placed.map_or_else(|| unsafe { DeviceTask::upload(tasks, &step.turn.compute, &mut arena) }, Ok)?;
            lane.clear_results(&step.turn.compute, tasks.len() * Lane::SECTIONS)?;
            let shared = step.witness_sums(&placed, &censuses, arena)?;
            let alone = is_alone.then(|| step.quotient_sum(0, &placed[0], arena)).transpose()?;
            Ok((placed, shared, alone))
        })?;
        if own_room.is_some() {
            *self.upload_time.lock() += lane.upload_time()?;
        }
        let mut quotients = Vec::from_iter(alone);
        for (number, task) in placed.iter().enumerate().skip(quotients.len()) {
            let loaded = self.load_key(class, key, &sections, room)?;
            quotients.push(batch.take_turn(loaded, 0..1, |step, arena| step.quotient_sum(number, task, arena))?);
        }
        batch.finish(&quotients, &shared)
    }
}

/// How many tasks should share a pass.
pub(crate) fn batch_size(loaded: &LoadedKey, sections: &[Encoded<'_>], usage: KeyUse) -> usize {
    if loaded.sections[1..sections.len()].iter().all(Option::is_some) { 1 } else { Lane::max_batch(usage.urgent) }
}

struct Batch<'a> {
    backend: &'a CudaBackend,
    class: &'a Class,
    lane: &'a Lane,
    key: &'a Arc<CircuitKey>,
    sections: &'a [Encoded<'a>],
    room: usize,
}

impl Batch<'_> {
    /// Lets `queue` read the sections numbered `read` in the workspace, and waits for that work.
    fn take_turn<T>(
        &self,
        loaded: LoadedKey,
        read: Range<usize>,
        queue: impl FnOnce(Step<'_>, Arena) -> Result<T>,
    ) -> Result<T> {
        let copy = |(section, encoded)| {
            let is_streamed = read.contains(&section) && Option::is_none(&loaded.sections[section]);
            is_streamed.then(|| self.backend.pinned_keys.for_pass(self.key, encoded))
        };
        let copies: Vec<_> = self.sections.iter().enumerate().map(copy).collect();
        let (queued, time) = self.lane.run(&self.class.plannable.workspace, self.room, |turn, arena| {
            queue(Step { batch: self, turn, loaded: &loaded, copies: &copies, busy: Busy::ALL.into() }, arena)
        })?;
        if !self.class.plannable.urgent {
            *self.backend.busy.lock() += time;
        }
        if copies.iter().any(Option::is_some) {
            let mut first_bad = [0; Lane::SECTIONS];
            self.lane.stream.download(&mut first_bad, self.lane.first_bad())?;
            self.sections.iter().zip(first_bad).try_for_each(|(encoded, first_bad)| encoded.check(first_bad))?;
            copies.iter().flatten().for_each(|copy| copy.is_checked.store(true, Relaxed));
        }
        Ok(queued)
    }

    /// `shared` is for the sections after H.
    fn finish(&self, quotients: &[Pending], shared: &[Pending]) -> Result<Vec<PartialSums>> {
        let results = self.lane.download_results(quotients.len() * Lane::SECTIONS)?;
        let sums = |(h, results): (&Pending, &[Fp])| {
            let result = |section: usize| &results[section * Msm::RESULT_LEN..];
            PartialSums {
                a: shared[1].finish::<G1Affine>(result(2)),
                b_g2: shared.get(2).map(|b| b.finish::<G2Affine>(result(3))),
                c: h.finish::<G1Affine>(result(0)) + shared[0].finish::<G1Affine>(result(1)),
            }
        };
        Ok(quotients.iter().zip(results.chunks(Lane::SECTIONS * Msm::RESULT_LEN)).map(sums).collect())
    }
}

/// A batch's turn in the workspace.
struct Step<'a> {
    batch: &'a Batch<'a>,
    turn: &'a Turn,
    loaded: &'a LoadedKey,
    /// For each section that is streamed.
    copies: &'a [Option<Arc<PinnedCopy>>],
    busy: Cell<Busy>,
}

impl Step<'_> {
    fn queue(&self) -> Queue<'_> {
        Queue { device: &self.batch.backend.device, stream: &self.turn.compute }
    }

    /// One pass over each section after H, for all tasks. `censuses` has a row for each of those.
    fn witness_sums(&self, tasks: &[DeviceTask], censuses: &[Vec<Census>], arena: Arena) -> Result<Vec<Pending>> {
        let sum = |(section, (censuses, density)): (usize, (&Vec<Census>, _))| {
            let scalars = tasks.iter().zip(censuses).map(|(task, census)| Scalars::Witness {
                witness: task.witness,
                density,
                census,
            });
            self.msm(section, 0, &scalars.collect::<Vec<_>>(), arena)
        };
        (1..).zip(censuses.iter().zip(self.loaded.tables.densities)).map(sum).collect()
    }

    fn quotient_sum(&self, number: usize, task: &DeviceTask, mut arena: Arena) -> Result<Pending> {
        let Batch { backend, key, .. } = self.batch;
        let kept = arena.take(key.dimensions().domain());
        // The MSM has the spare vector's room again.
        let mut with_spare = arena;
        let spare = with_spare.take(key.dimensions().domain());
        // H's first chunk can arrive during the transforms.
        self.turn.compute.record(&self.turn.mark)?;
        self.busy.set(Busy::below(with_spare.end()));
        let vector = quotient(self.queue(), &backend.ntt, key, self.loaded.tables.circuit, task, [kept, spare])?;
        self.msm(0, number, &[Scalars::Vector(vector)], arena)
    }

    /// `scalars` belong to the tasks from number `first` on.
    fn msm(&self, section: usize, first: usize, scalars: &[Scalars<'_>], arena: Arena) -> Result<Pending> {
        let Batch { backend, class, lane, sections, .. } = self.batch;
        let (queue, encoded) = (self.queue(), sections[section]);
        let stream = self.copies[section].as_deref().map(|copy| {
            let first_bad = lane.first_bad().add(section);
            PointStream {
                queue,
                turn: self.turn,
                busy: &self.busy,
                uploader: &class.uploader,
                encoded,
                copy,
                first_bad,
            }
        });
        let source = match (&stream, &self.loaded.sections[section]) {
            (Some(stream), _) => Source::Streamed(stream),
            (None, resident) => {
                self.busy.set(Busy::ALL);
                Source::Resident(resident.as_ref().expect("what is not streamed is resident").points())
            }
        };
        let results: Vec<_> =
            (first..first + scalars.len()).map(|task| lane.result(task * Lane::SECTIONS + section)).collect();
        Msm::queue(queue, backend.adders[encoded.group as usize], source, scalars, &results, arena)
    }
}
