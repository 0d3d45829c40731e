//! Groth16, as the scheduler's stages.

mod blame;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rand_core::OsRng;
use snarkmill_assembly::{AssemblyError, PendingProof};
use snarkmill_backend::{BackendError, PartialSums};
use snarkmill_scheduler::{Failure, Needs, Part, Work};
use snarkmill_witness::{PackedSize, PackedWriter};
use tracing::info_span;

use crate::clock::{Clock, Stage};
use crate::device::{Device, Seated};
use crate::loaded::Loaded;
use crate::registry::{Registry, Slot};
use crate::source::{Assignment, Circuits, Source};
use crate::{Blinding, Error, Priority, Proof, Stopped};

/// A submitted job.
pub(crate) struct Proving {
    pub(crate) id: u64,
    pub(crate) label: String,
    pub(crate) priority: Priority,
    /// The circuit, or the id that no circuit has.
    pub(crate) slot: Result<Arc<Slot>, String>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) source: Source,
    pub(crate) size_hint: Option<PackedSize>,
    pub(crate) blindings: Option<Vec<Blinding>>,
    pub(crate) loaded: OnceLock<Arc<Loaded>>,
    /// Partition 0, if loading the circuit has synthesized it.
    pub(crate) first: Mutex<Option<Assignment>>,
    pub(crate) abandoned: Arc<AtomicBool>,
}

pub(crate) struct Staged {
    assignment: Assignment,
    /// Sums that gave an invalid proof, although the witness satisfies the circuit.
    wrong: Mutex<Vec<PartialSums>>,
}

pub(crate) struct Answer {
    sums: PartialSums,
    device: Weak<Device>,
    device_name: String,
}

impl Work for Proving {
    type Device = Seated;
    type Staged = Staged;
    type Computed = Answer;
    type Output = Proof;
    type Error = Error;

    fn parts(&self) -> usize {
        self.source.count()
    }

    fn group(&self) -> u64 {
        self.slot.as_ref().map_or(u64::MAX, |slot| slot.serial)
    }

    fn needs(&self) -> Option<Needs> {
        if self.loaded.get().is_none() {
            // The job that loads the circuit must first be handed its partition 0. And a key's file
            // must first be looked at, which cannot be done under the scheduler's lock.
            let loaded = self.slot.as_ref().ok()?.get().filter(|loaded| loaded.stamp.is_none());
            let loaded = loaded.filter(|_| !self.first.is_locked())?;
            self.adopt(loaded);
        }
        let loaded = self.loaded.get()?;
        let shared = loaded.reservation.bytes();
        let room = self.registry.memory.budget.limit(self.priority).saturating_sub(shared);
        let (least, most) = self.source.circuits().map_or((0, 0), |_| footprint(loaded));
        Some(Needs { per_part: most.min(room).max(least), shared })
    }

    fn open(&self) -> Result<(), Error> {
        let slot = self.slot.as_ref().map_err(|id| Error::UnknownCircuit(id.clone()))?;
        let needed = self.size_hint.map_or(0, |size| size.bytes());
        let available = self.registry.memory.budget.limit(self.priority);
        if needed > available {
            return Err(Stopped::TooLarge { needed, available }.into());
        }
        if let Some(loaded) = slot.get_if_current() {
            self.adopt(loaded);
            return Ok(());
        }
        let _timed = self.clock.enter(Stage::Load, info_span!("load", job = self.id, circuit = slot.spec.id));
        let mut first = self.first.lock();
        if self.loaded.get().is_some() {
            return Ok(());
        }
        let opened = self.registry.load(slot, Some(&self.source))?;
        let (loaded, synthesized) = opened.ok_or_else(|| Error::NoMatrices(slot.spec.id.clone()))?;
        *first = synthesized;
        self.adopt(loaded);
        Ok(())
    }

    fn warm(&self, Seated(device): &Seated) {
        let _timed = self.clock.enter(Stage::Load, info_span!("upload", job = self.id, device = device.name));
        // The first partition meets any error again, and reports it.
        let _ = self.loaded().place(device, false);
    }

    fn batch(&self, Seated(device): &Seated) -> usize {
        self.loaded.get().and_then(|loaded| loaded.residency(device)).map_or(1, |residency| residency.batch)
    }

    fn stage(&self, partition: usize) -> Result<Staged, Error> {
        let _timed = self.clock.enter(Stage::Synthesis, info_span!("synthesis", job = self.id, partition));
        let first = if partition == 0 { self.first.lock().take() } else { None };
        let assignment = match (first, &self.source) {
            (Some(first), _) => first,
            (None, Source::Ready(assignments, _)) => assignments[partition].clone(),
            (None, Source::Circuits(circuits)) => self.synthesize(&**circuits, partition)?,
        };
        self.check(&assignment, partition)?;
        self.loaded().learn(&assignment);
        Ok(Staged { assignment, wrong: Mutex::default() })
    }

    fn compute(Seated(device): &Seated, parts: &[Part<'_, Self>]) -> Result<Vec<Answer>, Failure<Error>> {
        let mut answers = Vec::new();
        // Jobs from before and after an eviction share a circuit, but not a key.
        for parts in parts.chunk_by(|one, next| Arc::ptr_eq(one.work.loaded(), next.work.loaded())) {
            let sums = Self::prove(device, parts).map_err(|error| parts[0].work.sort(error, &device.name))?;
            let answer = |sums| Answer { sums, device: Arc::downgrade(device), device_name: device.name.clone() };
            answers.extend(sums.into_iter().map(answer));
        }
        Ok(answers)
    }

    fn finish(part: Part<'_, Self>, answer: Answer) -> Result<Proof, Failure<Error>> {
        let Part { work, index: partition, staged } = part;
        let _timed = work.clock.enter(Stage::Finalize, info_span!("finalize", job = work.id, partition));
        let loaded = work.loaded();
        let blinding = work.blindings.as_ref().map_or_else(|| Blinding::random(OsRng), |all| all[partition].clone());
        let pending = PendingProof::new(loaded.key.clone(), staged.assignment.witness.clone(), answer.sums);
        match pending.finish(&loaded.verifier, &blinding) {
            Ok(proof) => {
                if loaded.vouch() {
                    work.registry.remember(&loaded.key);
                }
                Ok(proof)
            }
            Err(AssemblyError::Backend(error)) => Err(work.sort(error, &answer.device_name)),
            Err(AssemblyError::Invalid) => Err(work.diagnose(partition, staged, answer)),
        }
    }

    fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }
}

/// The least and the most host memory that synthesizing one partition takes.
fn footprint(loaded: &Loaded) -> (u64, u64) {
    // Plain synthesis makes A·w and B·w too, from a second copy of the witness.
    let vectors: &[usize] = if loaded.key.circuit().is_some() { &[0] } else { &[0, 0, 1, 2] };
    let (lens, sizes) = (loaded.lens(), loaded.sizes());
    let total = |wide: fn(usize) -> usize| -> u64 {
        let size = |vector: usize| sizes[vector].unwrap_or(PackedSize { len: lens[vector], wide: wide(lens[vector]) });
        vectors.iter().map(|&vector| size(vector).bytes()).sum()
    };
    // The pool may lend an eighth more than it is asked for.
    (total(|_| 0), total(|len| len) / 8 * 9)
}

impl Proving {
    pub(crate) fn circuit_id(&self) -> &str {
        self.slot.as_ref().map_or_else(|id| id, |slot| &slot.spec.id)
    }

    fn adopt(&self, loaded: Arc<Loaded>) {
        self.size_hint.into_iter().for_each(|size| loaded.expect(size));
        self.loaded.get_or_init(|| loaded);
    }

    fn loaded(&self) -> &Arc<Loaded> {
        self.loaded.get().expect("the scheduler starts no part until the job says what it needs")
    }

    fn synthesize(&self, circuits: &dyn Circuits, partition: usize) -> Result<Assignment, Error> {
        let (loaded, memory) = (self.loaded(), &self.registry.memory);
        if self.priority != Priority::Critical {
            self.registry.relieve(footprint(loaded).0);
        }
        let sizes = loaded.sizes();
        let writer = |vector: usize| {
            // Until its size is known a vector grows on the heap: pinning each step would cost more.
            let writer = sizes[vector].map(|size| PackedWriter::in_pool(memory.pool(self.priority), size));
            memory.trim(self.priority);
            let writer = writer.transpose().map_err(|cause| Error::in_partition(partition, cause))?;
            Ok::<_, Error>(writer.unwrap_or_default().cancelled_by(self.abandoned.clone()))
        };
        let blame = |cause| Error::in_partition(partition, cause);
        if loaded.key.circuit().is_some() {
            return Ok(Assignment::new(circuits.witness(partition, writer(0)?).map_err(blame)?, None));
        }
        let synthesized = circuits.evaluate(partition, [writer(0)?, writer(1)?, writer(2)?]).map_err(blame)?;
        let (assignment, dimensions) = Assignment::checked(partition, synthesized)?;
        if dimensions != *loaded.key.dimensions() {
            return Err(Error::other_constraints(partition));
        }
        Ok(assignment)
    }

    fn check(&self, assignment: &Assignment, partition: usize) -> Result<(), Error> {
        let key = &self.loaded().key;
        if assignment.rows.is_none() && key.circuit().is_none() {
            return Err(Error::NoMatrices(self.circuit_id().into()));
        }
        if let Err(cause) = key.check_task(&assignment.task()) {
            self.doubt_dimensions();
            return Err(Error::in_partition(partition, cause));
        }
        let Some(expected) = self.source.circuits().and_then(|circuits| circuits.public_inputs(partition)) else {
            return Ok(());
        };
        let found = assignment.witness.public_inputs();
        let differs = (0..expected.len().max(found.len())).find(|&input| expected.get(input) != found.get(input));
        differs.map_or(Ok(()), |input| Err(Error::WrongInput { partition, input }))
    }

    fn prove(device: &Arc<Device>, parts: &[Part<'_, Self>]) -> Result<Vec<PartialSums>, BackendError> {
        let Part { work, staged, .. } = parts[0];
        let (loaded, urgent) = (work.loaded(), work.priority == Priority::Critical);
        // Only a device that is known to be sound can show that the key is at fault.
        if !staged.wrong.lock().is_empty() {
            device.self_test(urgent)?;
        }
        let uploading = work.clock.enter(Stage::Load, info_span!("upload", job = work.id, device = device.name));
        let residency = loaded.place(device, urgent)?;
        drop(uploading);

        let mut timed = Vec::new();
        for &Part { work, index: partition, .. } in parts {
            timed.push(
                work.clock.enter(Stage::Device, info_span!("device", job = work.id, partition, device = device.name)),
            );
        }
        let tasks: Vec<_> = parts.iter().map(|part| part.staged.assignment.task()).collect();
        let sums = device.prove(&loaded.key, loaded.usage(device, urgent), residency, &tasks);
        // Spans close from the inside out.
        timed.into_iter().rev().for_each(drop);
        sums
    }
}
