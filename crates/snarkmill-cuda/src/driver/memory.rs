//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Context, driver};
use crate::error::Result;

/// An address on the device, as kernels take it. The host never reads through it.
#[repr(transparent)]
pub(crate) struct Ptr<T> {
    address: u64,
    element: PhantomData<fn() -> T>,
}

impl<T> Ptr<T> {
    pub(crate) const NULL: Self = Self::at(0);

    pub(super) const fn at(address: u64) -> Self {
        Self { address, element: PhantomData }
    }

    pub(crate) fn address(self) -> u64 {
        self.address
    }

    pub(crate) fn add(self, elements: usize) -> Self {
        Self::at(self.address + (elements * size_of::<T>()) as u64)
    }

    pub(crate) fn cast<U>(self) -> Ptr<U> {
        Ptr::at(self.address)
    }
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Self::NULL
    }
}

/// One allocation. Its owner keeps it until the work that uses it has finished.
pub(crate) struct Memory {
    context: Arc<Context>,
    start: Ptr<u8>,
    len: usize,
}

impl Memory {
    pub(crate) fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: it writes one address.
        context.run(|| unsafe { driver!(cuMemAlloc_v2(&mut address, len.max(1))) })?;
        context.allocations.fetch_add(1, Relaxed);
        Ok(Self { context: context.clone(), start: Ptr::at(address), len })
    }

    pub(crate) fn start<T>(&self) -> Ptr<T> {
        self.start.cast()
    }

    pub(crate) fn is_in(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.context, context)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the address came from `cuMemAlloc`, and is freed once.
        let _ = self.context.run(|| unsafe { driver!(cuMemFree_v2(self.start.address)) });
    }
}
