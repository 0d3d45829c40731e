//! A growable array of plain data, on the heap or in a pool's buffers.

use bytemuck::Pod;
use snarkmill_pinned::{Buffer, Pool, PoolError};

/// Zeroed room for elements. The owner tracks how many are in use.
pub(crate) enum Storage<T: Pod> {
    Heap(Vec<T>),
    Pooled(Buffer),
}

impl<T: Pod> Storage<T> {
    pub(crate) fn new(pool: Option<&Pool>, capacity: usize) -> Result<Self, PoolError> {
        Ok(match pool {
            Some(pool) => Self::Pooled(pool.take(capacity.saturating_mul(size_of::<T>()))?),
            None => Self::Heap(bytemuck::zeroed_vec(capacity)),
        })
    }

    /// Makes room for `capacity` elements, at least doubling so that growth stays linear.
    #[inline]
    pub(crate) fn grow_to(&mut self, pool: Option<&Pool>, capacity: usize) -> Result<(), PoolError> {
        if capacity <= self.all().len() { Ok(()) } else { self.reallocate(pool, capacity) }
    }

    #[cold]
    fn reallocate(&mut self, pool: Option<&Pool>, capacity: usize) -> Result<(), PoolError> {
        let old = self.all();
        let mut grown = Self::new(pool, capacity.max(2 * old.len()).max(512))?;
        grown.all_mut()[..old.len()].copy_from_slice(old);
        *self = grown;
        Ok(())
    }

    pub(crate) fn is_pinned(&self) -> bool {
        matches!(self, Self::Pooled(buffer) if buffer.is_pinned())
    }

    #[inline]
    pub(crate) fn all(&self) -> &[T] {
        match self {
            Self::Heap(elements) => elements,
            Self::Pooled(buffer) => bytemuck::cast_slice(buffer),
        }
    }

    #[inline]
    pub(crate) fn all_mut(&mut self) -> &mut [T] {
        match self {
            Self::Heap(elements) => elements,
            Self::Pooled(buffer) => bytemuck::cast_slice_mut(buffer),
        }
    }
}

impl<T: Pod> Default for Storage<T> {
    fn default() -> Self {
        Self::Heap(Vec::new())
    }
}

impl<T: Pod> Drop for Storage<T> {
    /// Wipes heap memory, as the pool does its own.
    fn drop(&mut self) {
        if let Self::Heap(elements) = self {
            bytemuck::fill_zeroes(elements);
            std::hint::black_box(elements);
        }
    }
}
