//! Goes over a region's pages, which for gigabytes takes one thread too long.

use std::thread;

use parking_lot::Mutex;

pub(crate) const PAGE: usize = 4096;
const CHUNK: usize = 64 << 20;
const CHUNKS_PER_THREAD: usize = 4;
const MAX_THREADS: usize = 8;

/// Has the system supply zeroed pages now. Locking would do that on one thread, and hold up every
/// other call into the driver meanwhile.
pub(crate) fn touch(zeroed: &mut [u8]) {
    in_chunks(zeroed, |chunk| chunk.iter_mut().step_by(PAGE).for_each(|byte| *byte = 0));
}

pub(crate) fn wipe(bytes: &mut [u8]) {
    in_chunks(bytes, |chunk| chunk.fill(0));
}

/// Not on rayon: a waiting worker could steal the very task that waits for this region.
fn in_chunks(bytes: &mut [u8], work: fn(&mut [u8])) {
    let threads = (bytes.len() / CHUNK / CHUNKS_PER_THREAD).min(MAX_THREADS);
    let chunks = Mutex::new(bytes.chunks_mut(CHUNK));
    let share = || std::iter::from_fn(|| chunks.lock().next()).for_each(work);
    thread::scope(|scope| {
        // What a refused thread would have done is left to the others.
        (1..threads).for_each(|_| _ = thread::Builder::new().name("pages".into()).spawn_scoped(scope, share));
        share();
    });
}
