//! A circuit's matrices, stored as its distinct rows and their order.

use bytemuck::{Pod, Zeroable};
use snarkmill_witness::Limbs;

use crate::Dimensions;

/// One non-zero entry of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Term {
    /// An index into [`CompiledCircuit::coefficients`].
    pub coefficient: u32,
    /// [`Term::INPUT`] plus an input's index, or how far back a private variable lies from the
    /// number allocated when the row was enforced: 1 is the newest.
    pub column: u32,
}

impl Term {
    /// Marks a column as an input.
    pub const INPUT: u32 = 1 << 31;

    /// The variable's position in a witness with `aux` private variables, for a row that was
    /// enforced when `allocated` of them existed.
    #[inline]
    pub fn position(self, allocated: usize, aux: usize) -> usize {
        match self.column.checked_sub(Self::INPUT) {
            Some(input) => aux + input as usize,
            None => allocated - self.column as usize,
        }
    }
}

/// A distinct row. Its terms in C end where the next shape's terms in A start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    /// Where its terms in A, B and C start in [`CompiledCircuit::terms`].
    pub starts: [u32; 3],
    /// The private variables allocated between the previous row and this one.
    pub allocates: u32,
}

/// Each row's shape, in the narrowest integer that fits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// For up to 65,536 shapes.
    Narrow(Vec<u16>),
    /// For more.
    Wide(Vec<u32>),
}

/// The matrices A, B and C of a circuit.
#[derive(Debug, PartialEq, Eq)]
pub struct CompiledCircuit {
    pub(crate) dimensions: Dimensions,
    pub(crate) coefficients: Vec<Limbs>,
    pub(crate) terms: Vec<Term>,
    pub(crate) shapes: Vec<Shape>,
    pub(crate) order: Order,
    pub(crate) checkpoints: Vec<u32>,
    pub(crate) non_zeros: u64,
    pub(crate) digest: [u8; 32],
}

impl CompiledCircuit {
    /// The rows between two [checkpoints](Self::checkpoints): one warp's worth.
    pub const ROWS_PER_CHECKPOINT: usize = 32;

    /// The counts and densities.
    pub fn dimensions(&self) -> &Dimensions {
        &self.dimensions
    }

    /// The non-zero entries of all three matrices, the `input × 0 = 0` rows included.
    pub fn non_zeros(&self) -> u64 {
        self.non_zeros
    }

    /// A BLAKE3 digest of the matrices and counts: two circuits with the same digest are the same.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// The distinct coefficients. The first two are always 1 and −1.
    pub fn coefficients(&self) -> &[Limbs] {
        &self.coefficients
    }

    /// The terms of all shapes.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The distinct rows, then a sentinel whose starts are all the number of terms.
    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// Each row's shape, the `input × 0 = 0` rows included.
    pub fn order(&self) -> &Order {
        &self.order
    }

    /// For each group of rows, the sum of [`Shape::allocates`] over all rows before it.
    pub fn checkpoints(&self) -> &[u32] {
        &self.checkpoints
    }
}
