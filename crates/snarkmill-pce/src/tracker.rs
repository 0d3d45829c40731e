//! Follows a circuit's rows to learn its dimensions, by bellperson's rules.

use bellpepper_core::LinearCombination;
use blstrs::Scalar;
use snarkmill_witness::{Limbs, VariableCounts};

use crate::error::within_limit;
use crate::{Density, Dimensions, PceError};

/// Counts rows, and marks the variables that A and B use.
#[derive(Default)]
pub(crate) struct Tracker {
    pub(crate) rows: usize,
    /// For A and B: the private variables' bits, and the inputs'.
    used: [[Vec<u64>; 2]; 2],
}

impl Tracker {
    /// Checks a row, and calls `term(matrix, is_input, index, coefficient)` for each of its terms,
    /// in order. A term whose coefficient is zero does not count.
    #[inline(always)]
    pub(crate) fn visit(
        &mut self,
        row: [&LinearCombination<Scalar>; 3],
        counts: VariableCounts,
        mut term: impl FnMut(usize, bool, usize, Limbs),
    ) -> Result<(), PceError> {
        within_limit(counts.total(), "variables")?;
        within_limit(self.rows + 1, "constraints")?;
        for (matrix, combination) in row.into_iter().enumerate() {
            let mut visit = |is_input: bool, allocated: usize, index: usize, coefficient: Limbs| {
                if is_same(coefficient, Limbs::default()) {
                    return true;
                }
                if index >= allocated {
                    return false;
                }
                if let Some(used) = self.used.get_mut(matrix) {
                    mark(&mut used[usize::from(is_input)], index);
                }
                term(matrix, is_input, index, coefficient);
                true
            };
            if !(combination.iter_inputs().all(|(&index, &by)| visit(true, counts.inputs, index, by.into()))
                && combination.iter_aux().all(|(&index, &by)| visit(false, counts.aux, index, by.into())))
            {
                return Err(PceError::Unallocated { constraint: self.rows });
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub(crate) fn finish(self, variables: VariableCounts) -> Dimensions {
        let [a, b] = self.used.map(|[mut words, inputs]| {
            words.resize(variables.total().div_ceil(64), 0);
            let members = (0..64 * inputs.len()).filter(|input| inputs[input / 64] >> (input % 64) & 1 == 1);
            members.for_each(|input| mark(&mut words, variables.aux + input));
            Density::from_words(words)
        });
        Dimensions { variables, rows: self.rows, a, b }
    }
}

/// Equality that is sure to stay in registers.
#[inline(always)]
pub(crate) fn is_same(Limbs(x): Limbs, Limbs(y): Limbs) -> bool {
    (x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]) == 0
}

#[inline(always)]
fn mark(words: &mut Vec<u64>, index: usize) {
    if index / 64 >= words.len() {
        words.resize(index / 64 + 1, 0);
    }
    words[index / 64] |= 1 << (index % 64);
}
