//! Writes consecutive parts of a witness on all threads.

use rayon::prelude::*;
use snarkmill_witness::PackedWriter;

/// Enough to even out the threads' loads, and few enough that the pieces stay small.
const TASKS_PER_THREAD: usize = 2;

/// Appends to `out`, in order, what `write` writes for each of `items`, and returns its results.
///
/// `write` gets `per_task` items at a time, with an empty writer for each. One wave of pieces is
/// appended while the next is written, and their writers are reused.
pub(super) fn write_in_order<Item: Sync, Output: Send>(
    items: &[Item],
    per_task: usize,
    out: &mut PackedWriter,
    write: impl Fn(&[Item], &mut [PackedWriter]) -> Output + Sync,
) -> Vec<Output> {
    let (mut ready, mut next) = (Vec::new(), Vec::new());
    let mut outputs = Vec::new();
    for wave in items.chunks(per_task * TASKS_PER_THREAD * rayon::current_num_threads()) {
        next.resize_with(wave.len(), PackedWriter::new);
        let tasks = wave.par_chunks(per_task).zip(next.par_chunks_mut(per_task)).with_max_len(1);
        let tasks = tasks.map(|(items, pieces)| {
            pieces.iter_mut().for_each(PackedWriter::clear);
            write(items, pieces)
        });
        rayon::join(|| outputs.par_extend(tasks), || out.append(&ready));
        std::mem::swap(&mut ready, &mut next);
    }
    out.append(&ready);
    outputs
}
