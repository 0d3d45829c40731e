//! Reads a compiled circuit row by row.

use std::ops::Range;

use crate::{CompiledCircuit, Order, Shape, Term};

/// One of the three matrices in `A·w ∘ B·w = C·w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// The left factor's.
    A,
    /// The right factor's.
    B,
    /// The product's.
    C,
}

/// One constraint.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    terms: &'a [Term],
    bounds: [u32; 4],
    allocated: usize,
    aux: usize,
}

impl<'a> Row<'a> {
    /// The non-zeros in `matrix`: each one's position in the witness, and its index in
    /// [`CompiledCircuit::coefficients`].
    #[inline]
    pub fn entries(self, matrix: Matrix) -> impl ExactSizeIterator<Item = (usize, u32)> + 'a {
        let (start, end) = (self.bounds[matrix as usize], self.bounds[matrix as usize + 1]);
        let terms = self.terms[start as usize..end as usize].iter();
        terms.map(move |term| (term.position(self.allocated, self.aux), term.coefficient))
    }
}

impl CompiledCircuit {
    /// The rows in `range`. Panics past the last row, as a slice does.
    pub fn rows(&self, range: Range<usize>) -> impl ExactSizeIterator<Item = Row<'_>> {
        let mut allocated = self.allocated_before(range.start);
        range.map(move |row| {
            let (Shape { starts: [a, b, c], allocates }, end) = self.shape_of(row);
            allocated += allocates as usize;
            Row { terms: &self.terms, bounds: [a, b, c, end], allocated, aux: self.dimensions.variables.aux }
        })
    }

    /// The private variables that existed when the row before `row` was enforced.
    pub(crate) fn allocated_before(&self, row: usize) -> usize {
        let group = (row / Self::ROWS_PER_CHECKPOINT).min(self.checkpoints.len() - 1);
        let since = (group * Self::ROWS_PER_CHECKPOINT..row).map(|row| self.shape_of(row).0.allocates);
        (self.checkpoints[group] + since.sum::<u32>()) as usize
    }

    /// A row's shape, and where its terms end.
    #[inline]
    fn shape_of(&self, row: usize) -> (Shape, u32) {
        let id = match &self.order {
            Order::Narrow(ids) => ids[row] as usize,
            Order::Wide(ids) => ids[row] as usize,
        };
        (self.shapes[id], self.shapes[id + 1].starts[0])
    }
}
