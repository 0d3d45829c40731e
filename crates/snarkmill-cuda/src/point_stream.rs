//! Brings a section that is not resident through the workspace, ahead of the work that reads it.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::driver::Ptr;
use crate::error::Result;
use crate::kernels::Queue;
use crate::msm::Streamed;
use crate::pinned_keys::PinnedCopy;
use crate::point::Fp;
use crate::section::Encoded;
use crate::upload::Uploader;
use crate::workspace::Turn;

/// The addresses that the work queued since a turn's mark may touch. A copy to any others can run beside it.
#[derive(Clone, Copy)]
pub(crate) struct Busy {
    below: u64,
    buffer: (u64, u64),
}

impl Busy {
    /// At the start of a turn, the one before it may still be running.
    pub(crate) const ALL: Self = Self { below: u64::MAX, buffer: (0, 0) };

    pub(crate) fn below(end: Ptr<u8>) -> Self {
        Self { below: end.address(), buffer: (0, 0) }
    }

    fn spares(self, (start, end): (u64, u64)) -> bool {
        start >= self.below && (end <= self.buffer.0 || start >= self.buffer.1)
    }
}

pub(crate) struct PointStream<'a> {
    pub(crate) queue: Queue<'a>,
    pub(crate) turn: &'a Turn,
    pub(crate) busy: &'a Cell<Busy>,
    pub(crate) uploader: &'a Uploader,
    pub(crate) encoded: Encoded<'a>,
    pub(crate) copy: &'a PinnedCopy,
    pub(crate) first_bad: Ptr<u32>,
}

impl Streamed for PointStream<'_> {
    fn fetch(&self, points: Range<usize>, buffers: [Ptr<Fp>; 2], scratch_end: Ptr<u8>) -> Result<Ptr<Fp>> {
        let Turn { compute, copy, mark, buffer_filled, .. } = self.turn;
        let bytes = points.start * self.encoded.point_bytes()..points.end * self.encoded.point_bytes();
        let span = |buffer: Ptr<Fp>| (buffer.address(), buffer.address() + bytes.len() as u64);
        let spared = buffers.into_iter().find(|&buffer| self.busy.get().spares(span(buffer)));
        if spared.is_none() {
            compute.record(mark)?;
        }
        // The wait is for the mark as it is now, wherever it is recorded next.
        copy.wait_for(mark)?;
        let buffer = spared.unwrap_or(buffers[0]);
        compute.record(mark)?;
        self.busy.set(Busy { buffer: span(buffer), ..Busy::below(scratch_end) });

        // SAFETY: `take_turn` holds the pinned copy until `Lane::run` has waited for this turn.
        unsafe { self.copy.send(copy, self.uploader, &self.encoded, bytes, buffer.cast())? };
        copy.record(buffer_filled)?;
        compute.wait_for(buffer_filled)?;
        let check_curve = !self.copy.is_checked.load(Relaxed);
        self.encoded.decode(self.queue, buffer, points, check_curve, self.first_bad).map(|()| buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_spared_only_if_it_touches_neither_scratch_nor_buffer() {
        let busy = Busy { below: 4, buffer: (8, 12) };
        for (start, end) in (0..16).flat_map(|start| (start + 1..=16).map(move |end| (start, end))) {
            let collides = (start..end).any(|address| address < 4 || (8..12).contains(&address));
            assert_eq!(busy.spares((start, end)), !collides, "{start}..{end}");
            assert!(!Busy::ALL.spares((start, end)));
        }
    }
}
