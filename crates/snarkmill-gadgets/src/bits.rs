//! Scalars as bits, and bits as scalars.

use std::ops::Not;

use blstrs::Scalar;
use ff::PrimeField;
use snarkmill_witness::PackedWriter;

/// Eight of bellperson's `Boolean`s.
///
/// What a gadget allocates depends on which of its input bits are constants and which are negated
/// variables, so a byte carries that with its value.
#[derive(Clone, Copy)]
pub struct Byte {
    pub(crate) value: u8,
    /// Marks the bits that are variables.
    pub(crate) variable: u8,
    /// What the variables hold: the opposite of `value` where a bit is negated. Zero for constants.
    pub(crate) stored: u8,
}

impl Byte {
    /// Eight `Boolean::Is`.
    pub const fn variable(value: u8) -> Self {
        Self { value, variable: u8::MAX, stored: value }
    }

    /// Eight `Boolean::Constant`.
    pub const fn constant(value: u8) -> Self {
        Self { value, variable: 0, stored: 0 }
    }

    /// The same value, with the bits in `mask` as `Boolean::Constant`.
    pub const fn with_constants(self, mask: u8) -> Self {
        Self { value: self.value, variable: self.variable & !mask, stored: self.stored & !mask }
    }

    /// Applies `Boolean::not` to the bits in `mask`.
    pub const fn negate(self, mask: u8) -> Self {
        Self { value: self.value ^ mask, ..self }
    }

    /// The byte's value.
    pub const fn value(self) -> u8 {
        self.value
    }
}

impl Not for Byte {
    type Output = Self;

    fn not(self) -> Self {
        self.negate(u8::MAX)
    }
}

/// Writes what `AllocatedNum::to_bits_le` allocates.
///
/// Returns the bits as little-endian bytes, filled up with a constant zero.
pub fn write_decomposition(value: Scalar, out: &mut PackedWriter) -> [Byte; 32] {
    let bytes = value.to_bytes_le();
    for (start, word) in (0..).step_by(64).zip(bytes.as_chunks().0) {
        out.push_bits(u64::from_le_bytes(*word), (Scalar::NUM_BITS - start).min(64));
    }
    let mut bytes = bytes.map(Byte::variable);
    bytes[31] = bytes[31].with_constants(u8::MAX << (Scalar::NUM_BITS % 8));
    bytes
}

/// Writes and returns what `multipack::pack_bits` allocates: the low 254 bits of little-endian `bytes`.
pub fn write_packed(bytes: &[Byte; 32], out: &mut PackedWriter) -> Scalar {
    let mut bytes = bytes.map(Byte::value);
    bytes[31] &= !(u8::MAX << (Scalar::CAPACITY % 8));
    let packed = Scalar::from_repr_vartime(bytes).expect("254 bits are less than the modulus");
    out.push_wide(packed);
    packed
}
