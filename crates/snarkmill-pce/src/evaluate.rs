//! Multiplies the matrices by a witness, on the current rayon pool.

use blstrs::Scalar;
use ff::Field;
use rayon::prelude::*;
use snarkmill_witness::{PackedWriter, Value, Witness};

use crate::{CompiledCircuit, EvaluatedRows, Matrix, PceError, Row};

const ROWS_PER_TASK: usize = 1 << 10;

impl CompiledCircuit {
    /// Writes `matrix · witness` to `products`, and zeroes any room past the last row.
    ///
    /// Panics if there is less room than there are rows.
    pub fn multiply(&self, matrix: Matrix, witness: &Witness, products: &mut [Scalar]) -> Result<(), PceError> {
        self.dimensions.check_witness(witness)?;
        let (products, padding) = products.split_at_mut(self.dimensions.rows);
        padding.fill(Scalar::ZERO);
        products.par_chunks_mut(ROWS_PER_TASK).enumerate().for_each(|(task, products)| {
            for (product, row) in products.iter_mut().zip(self.task_rows(task)) {
                *product = self.dot(row, matrix, witness);
            }
        });
        Ok(())
    }

    /// A·w and B·w, packed.
    pub fn evaluate(&self, witness: &Witness) -> Result<EvaluatedRows, PceError> {
        let _span = tracing::info_span!("evaluate_rows").entered();
        self.dimensions.check_witness(witness)?;
        let product = |matrix| {
            let piece = |task| {
                let mut piece = PackedWriter::new();
                self.task_rows(task).for_each(|row| piece.push(self.dot(row, matrix, witness)));
                piece
            };
            let mut whole = PackedWriter::new();
            whole.append(&self.tasks().map(piece).collect::<Vec<_>>());
            whole.finish()
        };
        Ok(EvaluatedRows { a: product(Matrix::A)?, b: product(Matrix::B)? })
    }

    /// The first constraint that `witness` does not satisfy, counted from zero in the order of `enforce`.
    pub fn first_unsatisfied(&self, witness: &Witness) -> Result<Option<usize>, PceError> {
        let _span = tracing::info_span!("check_witness").entered();
        self.dimensions.check_witness(witness)?;
        let fails = |row| {
            let [a, b, c] = [Matrix::A, Matrix::B, Matrix::C].map(|matrix| self.dot(row, matrix, witness));
            a * b != c
        };
        Ok(self.tasks().find_map_first(|task| Some(task * ROWS_PER_TASK + self.task_rows(task).position(fails)?)))
    }

    fn tasks(&self) -> rayon::range::Iter<usize> {
        (0..self.dimensions.rows.div_ceil(ROWS_PER_TASK)).into_par_iter()
    }

    fn task_rows(&self, task: usize) -> impl Iterator<Item = Row<'_>> {
        self.rows(task * ROWS_PER_TASK..self.dimensions.rows.min((task + 1) * ROWS_PER_TASK))
    }

    #[inline]
    fn dot(&self, row: Row<'_>, matrix: Matrix, witness: &Witness) -> Scalar {
        let mut sum = Scalar::ZERO;
        for (position, coefficient) in row.entries(matrix) {
            match witness.values().get(position) {
                Value::Zero => {}
                Value::One => sum += Scalar::from(self.coefficients[coefficient as usize]),
                Value::Wide(value) => self.add_multiple(&mut sum, coefficient, &value),
            }
        }
        sum
    }

    /// `sum += coefficients[coefficient] · value`.
    #[inline]
    pub(crate) fn add_multiple(&self, sum: &mut Scalar, coefficient: u32, value: &Scalar) {
        match coefficient {
            0 => *sum += value,
            1 => *sum -= value,
            _ => *sum += Scalar::from(self.coefficients[coefficient as usize]) * value,
        }
    }
}
