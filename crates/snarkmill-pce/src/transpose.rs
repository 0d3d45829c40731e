//! The matrices by columns, which making and preparing a key need.

use blstrs::Scalar;
use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{CompiledCircuit, Matrix};

/// One non-zero entry of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct ColumnEntry {
    /// Its row.
    pub row: u32,
    /// An index into [`CompiledCircuit::coefficients`].
    pub coefficient: u32,
}

/// A matrix with a column for each variable, in a witness's order.
#[derive(Debug)]
pub struct Columns {
    /// Where each column starts in `entries`; then their number.
    pub offsets: Vec<u64>,
    /// The non-zeros, by column and then by row.
    pub entries: Vec<ColumnEntry>,
}

impl Columns {
    /// The non-zeros of the variable at `position`.
    pub fn column(&self, position: usize) -> &[ColumnEntry] {
        &self.entries[self.offsets[position] as usize..self.offsets[position + 1] as usize]
    }
}

impl CompiledCircuit {
    /// Expands one matrix by columns. It takes 8 bytes for each non-zero and each variable.
    pub fn columns(&self, matrix: Matrix) -> Columns {
        let _span = tracing::info_span!("transpose").entered();
        let rows = || self.rows(0..self.dimensions.rows).map(|row| row.entries(matrix));
        // Counts go two slots on and cursors one, so that each cursor ends as the next column's start.
        let mut offsets = vec![0u64; self.dimensions.variables.total() + 2];
        rows().flatten().for_each(|(position, _)| offsets[position + 2] += 1);
        let mut total = 0;
        for offset in &mut offsets {
            total += *offset;
            *offset = total;
        }
        let mut entries = bytemuck::zeroed_vec(total as usize);
        for (terms, row) in rows().zip(0..) {
            for (position, coefficient) in terms {
                entries[offsets[position + 1] as usize] = ColumnEntry { row, coefficient };
                offsets[position + 1] += 1;
            }
        }
        offsets.pop();
        Columns { offsets, entries }
    }

    /// Adds `matrixᵀ · weights` to `sums`, on the current rayon pool.
    ///
    /// Panics unless there is a weight for each row and a sum for each variable, in a witness's order.
    pub fn add_transposed_product(&self, matrix: Matrix, weights: &[Scalar], sums: &mut [Scalar]) {
        assert_eq!((weights.len(), sums.len()), (self.dimensions.rows, self.dimensions.variables.total()));
        // A run of rows owns the variables allocated in it, and those take nearly all of its terms.
        let run_len = weights.len().div_ceil(8 * rayon::current_num_threads());
        let mut unowned = &mut sums[..];
        let mut runs = Vec::new();
        for start in (0..weights.len()).step_by(run_len) {
            let rows = start..weights.len().min(start + run_len);
            let first = self.allocated_before(rows.start);
            let (owned, rest) = unowned.split_at_mut(self.allocated_before(rows.end) - first);
            unowned = rest;
            runs.push((rows, first, owned));
        }
        let strays = runs.into_par_iter().map(|(rows, first, owned)| {
            let mut strays = HashMap::<usize, Scalar>::default();
            for (weight, row) in weights[rows.clone()].iter().zip(self.rows(rows)) {
                for (position, coefficient) in row.entries(matrix) {
                    let sum = owned.get_mut(position.wrapping_sub(first));
                    self.add_multiple(sum.unwrap_or_else(|| strays.entry(position).or_default()), coefficient, weight);
                }
            }
            strays
        });
        for (position, stray) in strays.collect::<Vec<_>>().into_iter().flatten() {
            sums[position] += stray;
        }
    }
}
