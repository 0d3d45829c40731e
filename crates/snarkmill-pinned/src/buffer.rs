//! A loan from the pool.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::Pool;
use crate::pool::Region;

/// Bytes on loan from a [`Pool`]. Dropping the buffer wipes them and returns them.
pub struct Buffer {
    /// `None` only while dropping.
    region: Option<Region>,
    len: usize,
    pool: Pool,
}

impl Buffer {
    pub(crate) fn new(region: Region, len: usize, pool: Pool) -> Self {
        Self { region: Some(region), len, pool }
    }

    /// Whether the memory is page-locked.
    pub fn is_pinned(&self) -> bool {
        self.region.as_ref().is_some_and(|region| region.locked_by.is_some())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.region.as_ref().map_or(&[], |region| &region.pages[..self.len])
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.region.as_mut().map_or(&mut [], |region| &mut region.pages[..self.len])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(region) = self.region.take() {
            self.pool.give_back(region, self.len);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).field("pinned", &self.is_pinned()).finish()
    }
}
