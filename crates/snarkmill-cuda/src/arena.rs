//! Carves arrays out of one allocation.

use crate::driver::{Memory, Ptr};

/// A cursor into device memory. A copy taken before a step gives that step's arrays back.
///
/// It also measures: laying arrays out on [`Arena::measure`] tells how much room they need, so
/// sizes and layouts cannot disagree.
#[derive(Clone, Copy)]
pub(crate) struct Arena {
    start: Ptr<u8>,
    used: usize,
    capacity: usize,
}

impl Arena {
    const ALIGNMENT: usize = 256;

    pub(crate) fn of(memory: &Memory) -> Self {
        Self { start: memory.start(), used: 0, capacity: memory.len() }
    }

    /// The bytes that `lay_out` takes.
    pub(crate) fn measure<T>(lay_out: impl FnOnce(&mut Self) -> T) -> usize {
        let mut arena = Self { start: Ptr::NULL, used: 0, capacity: usize::MAX };
        lay_out(&mut arena);
        arena.used
    }

    pub(crate) fn take<T>(&mut self, count: usize) -> Ptr<T> {
        let array = self.start.add(self.used).cast();
        self.used += (count * size_of::<T>()).next_multiple_of(Self::ALIGNMENT);
        assert!(self.used <= self.capacity, "arrays are measured before they are taken");
        array
    }

    /// Lays arrays over those taken since `earlier`, for steps that do not run together.
    pub(crate) fn reuse_from<T>(&mut self, mut earlier: Self, lay_out: impl FnOnce(&mut Self) -> T) -> T {
        let arrays = lay_out(&mut earlier);
        self.used = self.used.max(earlier.used);
        arrays
    }

    /// Gives the last `count` elements of each half of the room that is left.
    pub(crate) fn ends_of_halves<T>(mut self, count: usize) -> [Ptr<T>; 2] {
        let gap = self.room() / 2 / Self::ALIGNMENT * Self::ALIGNMENT - Self::measure(|arena| arena.take::<T>(count));
        [(); 2].map(|()| {
            self.take::<u8>(gap);
            self.take(count)
        })
    }

    /// Where the arrays taken so far end.
    pub(crate) fn end(&self) -> Ptr<u8> {
        self.start.add(self.used)
    }

    pub(crate) fn room(&self) -> usize {
        self.capacity - self.used
    }
}
