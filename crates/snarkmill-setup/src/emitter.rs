//! Turns scalars into a key's points, in chunks, so that the host's work hides behind the device's.

use std::ops::Range;
use std::thread;

use blstrs::Scalar;
use parking_lot::Mutex;
use snarkmill_backend::{Backend, BackendError, Progress};
use snarkmill_pce::Density;

/// Enough to fill a GPU, and little enough that every thread can hold one chunk.
const CHUNK_LEN: usize = 1 << 19;

const PAGE: usize = 4096;

/// The group of a section's points.
#[derive(Clone, Copy)]
pub(crate) enum Group {
    G1 = 96,
    G2 = 192,
}

pub(crate) struct Emitter<'a> {
    backend: &'a dyn Backend,
    threads: usize,
    progress: Progress<'a>,
    /// Progress is counted in bytes.
    total: u64,
    done: Mutex<u64>,
}

impl<'a> Emitter<'a> {
    /// An emitter with as many threads as the current rayon pool, that will write `total` bytes.
    pub(crate) fn new(backend: &'a dyn Backend, total: usize, progress: Progress<'a>) -> Self {
        Self { backend, threads: rayon::current_num_threads(), progress, total: total as u64, done: Mutex::new(0) }
    }

    /// Fills `section` with the multiples of G1's generator by `scalars(range)`.
    pub(crate) fn dense(
        &self,
        section: &mut [u8],
        scalars: impl Fn(Range<usize>) -> Vec<Scalar> + Sync,
    ) -> Result<(), BackendError> {
        let chunks = chunks(0..section.len() / Group::G1 as usize).map(|range| (range.len(), range));
        self.emit(Group::G1, section, chunks.collect(), &scalars)
    }

    /// Fills `section` with a point for each member of `density`, starting from the first input.
    pub(crate) fn sparse(
        &self,
        group: Group,
        section: &mut [u8],
        (density, aux): (&Density, usize),
        scalars: &[Scalar],
    ) -> Result<(), BackendError> {
        let ranges = chunks(aux..scalars.len()).chain(chunks(0..aux));
        let chunks = ranges.map(|range| (density.rank(range.end) - density.rank(range.start), range));
        self.emit(group, section, chunks.collect(), &|range| {
            let mut members = Vec::with_capacity(range.len());
            members.extend(range.filter(|&position| density.contains(position)).map(|position| scalars[position]));
            members
        })
    }

    /// Each chunk is a number of points, and the range that `scalars` makes theirs from.
    fn emit(
        &self,
        group: Group,
        mut section: &mut [u8],
        chunks: Vec<(usize, Range<usize>)>,
        scalars: &(dyn Fn(Range<usize>) -> Vec<Scalar> + Sync),
    ) -> Result<(), BackendError> {
        let threads = self.threads.min(chunks.len());
        let mut room = |points: usize| section.split_off_mut(..points * group as usize).expect("the chunks fit");
        let jobs: Vec<_> = chunks.into_iter().map(|(points, range)| (room(points), range)).collect();
        let jobs = Mutex::new(jobs.into_iter());
        let next = || jobs.lock().next();
        let work = || {
            let result =
                std::iter::from_fn(next).try_for_each(|(room, range)| self.write(group, &scalars(range), room));
            result.inspect_err(|_| *jobs.lock() = Default::default())
        };
        // Plain threads: they mostly wait for the device, and a waiting rayon worker would start more chunks.
        thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(joined)
        })
    }

    fn write(&self, group: Group, scalars: &[Scalar], room: &mut [u8]) -> Result<(), BackendError> {
        // Takes the page faults here, on every thread, and not while the device is held.
        room.iter_mut().step_by(PAGE).for_each(|byte| *byte = 0);
        match group {
            Group::G1 => self.backend.generator_multiples_g1(scalars, room),
            Group::G2 => self.backend.generator_multiples_g2(scalars, room),
        }?;
        let mut done = self.done.lock();
        *done += room.len() as u64;
        (self.progress)(*done, self.total);
        Ok(())
    }
}

fn chunks(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(CHUNK_LEN).map(move |start| start..range.end.min(start + CHUNK_LEN))
}

/// A thread's result, or its panic.
pub(crate) fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
