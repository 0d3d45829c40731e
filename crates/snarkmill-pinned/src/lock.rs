//! The seam between the pool and whatever can page-lock memory.

use std::error::Error;

/// Page-locks host memory so that a device can read it directly.
///
/// The pool unlocks every region that it locked, before it unmaps it.
pub trait PageLock: Send + Sync {
    /// Locks a page-aligned region.
    fn lock(&self, region: &mut [u8]) -> Result<(), Box<dyn Error + Send + Sync>>;

    /// Unlocks a region that [`lock`](Self::lock) accepted.
    fn unlock(&self, region: &mut [u8]);
}
