//! A vector of scalars that are mostly bits.

use std::fmt;

use blstrs::Scalar;
use ff::Field;
use snarkmill_pinned::Pool;

use crate::Limbs;
use crate::storage::Storage;

/// One element of a [`Packed`] vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// Zero.
    Zero,
    /// One.
    One,
    /// A value stored in full. It may still equal zero or one.
    Wide(Scalar),
}

impl From<Value> for Scalar {
    #[inline]
    fn from(value: Value) -> Self {
        match value {
            Value::Zero => Scalar::ZERO,
            Value::One => Scalar::ONE,
            Value::Wide(scalar) => scalar,
        }
    }
}

/// How much a packed vector holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PackedSize {
    /// All elements.
    pub len: usize,
    /// The elements that are stored in full.
    pub wide: usize,
}

impl PackedSize {
    /// The pool memory that a vector with room for this much takes.
    pub fn bytes(&self) -> u64 {
        let words = self.len.div_ceil(64);
        [8 * words, 8 * words, 4 * words, 32 * self.wide].map(|len| Pool::footprint(len) as u64).iter().sum()
    }
}

/// Scalars as two bit planes, the wide values in order, and a rank index that finds them.
///
/// Element `i` is bit `i % 64` of word `i / 64` in each plane. Bits past the end are zero.
pub struct Packed {
    pub(crate) size: PackedSize,
    pub(crate) is_one: Storage<u64>,
    pub(crate) is_wide: Storage<u64>,
    pub(crate) ranks: Storage<u32>,
    pub(crate) wide: Storage<Limbs>,
}

impl Packed {
    /// The number of elements, and of wide ones.
    pub fn size(&self) -> PackedSize {
        self.size
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.size.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.size.len == 0
    }

    /// Whether the values lie in page-locked memory, which a device can read directly.
    pub fn is_pinned(&self) -> bool {
        self.is_one.is_pinned() && self.is_wide.is_pinned() && self.ranks.is_pinned() && self.wide.is_pinned()
    }

    /// The plane that marks the ones.
    #[inline]
    pub fn is_one(&self) -> &[u64] {
        &self.is_one.all()[..self.size.len.div_ceil(64)]
    }

    /// The plane that marks the wide elements. No element is in both planes.
    #[inline]
    pub fn is_wide(&self) -> &[u64] {
        &self.is_wide.all()[..self.size.len.div_ceil(64)]
    }

    /// For each word of the planes, the number of wide elements before it.
    #[inline]
    pub fn ranks(&self) -> &[u32] {
        &self.ranks.all()[..self.size.len.div_ceil(64)]
    }

    /// The wide elements, in order.
    #[inline]
    pub fn wide(&self) -> &[Limbs] {
        &self.wide.all()[..self.size.wide]
    }

    /// The element at `index`. Panics past the end, as a slice does.
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        assert!(index < self.size.len, "index {index} is past the end of a packed vector");
        let (word, bit) = (index / 64, 1u64 << (index % 64));
        let is_wide = self.is_wide.all()[word];
        if is_wide & bit != 0 {
            let rank = self.ranks.all()[word] + (is_wide & (bit - 1)).count_ones();
            Value::Wide(self.wide.all()[rank as usize].into())
        } else if self.is_one.all()[word] & bit != 0 {
            Value::One
        } else {
            Value::Zero
        }
    }

    /// Every element, as a scalar.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        (0..self.size.len).map(|index| self.get(index).into())
    }
}

impl fmt::Debug for Packed {
    /// Leaves the values out: they are secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Packed").field(&self.size).finish()
    }
}
