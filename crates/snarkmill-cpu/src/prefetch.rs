//! Hides the wait for memory that is read in an order the processor cannot guess.

/// How many elements ahead to ask.
pub(crate) const LOOKAHEAD: usize = 12;

/// Asks the cache for `value`, which will be read soon.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for line in 0..=size_of_val(value).div_ceil(64) {
        let offset = (64 * line).min(size_of_val(value).saturating_sub(1));
        // SAFETY: every x86-64 processor has the instruction, and it takes any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset)) };
    }
}

/// Does nothing: stable Rust has no such hint for other processors.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch<T: ?Sized>(_: &T) {}
