//! Scalars as signed digits, which halve the buckets or table entries that a window needs.

use blstrs::Scalar;

/// A scalar as an integer below 2²⁵⁵, least significant word first.
#[derive(Clone, Copy)]
pub(crate) struct Integer([u64; 4]);

impl From<&Scalar> for Integer {
    #[inline]
    fn from(scalar: &Scalar) -> Self {
        Self(bytemuck::cast(scalar.to_bytes_le()))
    }
}

impl Integer {
    /// The bits up to the highest that is set.
    pub(crate) fn bit_len(&self) -> u32 {
        self.0.iter().rposition(|&word| word != 0).map_or(0, |top| 64 * top as u32 + self.0[top].bit_width())
    }

    /// The digits of `width` bits that an integer of `bit_len` bits has: its top digit must not borrow.
    pub(crate) const fn windows(bit_len: u32, width: u32) -> u32 {
        (bit_len + 1).div_ceil(width)
    }

    /// Booth's digit, at most `2^(width − 1)` in size. It depends only on the window's bits and the one below.
    #[inline(always)]
    pub(crate) fn digit(&self, window: u32, width: u32) -> i32 {
        let bits = match (window * width).checked_sub(1) {
            None => self.0[0] << 1,
            Some(below) => {
                let word = |index: u32| u128::from(self.0.get(index as usize).copied().unwrap_or(0));
                ((word(below / 64 + 1) << 64 | word(below / 64)) >> (below % 64)) as u64
            }
        };
        let bits = (bits & ((2 << width) - 1)) as i32;
        ((bits + 1) >> 1) - (bits & (1 << width))
    }
}
