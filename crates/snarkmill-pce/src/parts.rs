//! The only way to a [`CompiledCircuit`]: through checks that leave no index out of range.

use blstrs::Scalar;
use snarkmill_witness::Limbs;

use crate::error::require;
use crate::interner::Coefficients;
use crate::{CompiledCircuit, Dimensions, Order, PceError, Shape, Term};

/// What is recorded or stored. The rest of a compiled circuit follows from it.
pub(crate) struct Parts {
    pub(crate) dimensions: Dimensions,
    pub(crate) coefficients: Vec<Limbs>,
    pub(crate) terms: Vec<Term>,
    pub(crate) shapes: Vec<Shape>,
    pub(crate) order: Order,
}

/// What the walk over all rows needs of a shape.
#[derive(Clone, Copy)]
struct Summary {
    allocates: u32,
    /// How far back its oldest private variable lies.
    reach: u32,
    terms: u32,
}

impl Parts {
    pub(crate) fn validate(self) -> Result<CompiledCircuit, PceError> {
        self.dimensions.validate()?;
        let is_reduced = |limbs: &Limbs| bool::from(Scalar::from_u64s_le(&limbs.0).is_some());
        require(self.coefficients.starts_with(&Coefficients::units()), "the first coefficients are not 1 and -1")?;
        require(self.coefficients.iter().all(is_reduced), "a coefficient is not a field element")?;
        let summaries = self.summarize()?;
        let (checkpoints, non_zeros) = match &self.order {
            Order::Narrow(ids) => walk(ids, &summaries, &self.dimensions),
            Order::Wide(ids) => walk(ids, &summaries, &self.dimensions),
        }?;
        let Self { dimensions, coefficients, terms, shapes, order } = self;
        let digest = [0; 32];
        let circuit =
            CompiledCircuit { dimensions, coefficients, terms, shapes, order, checkpoints, non_zeros, digest };
        Ok(CompiledCircuit { digest: circuit.hash_contents(), ..circuit })
    }

    fn summarize(&self) -> Result<Vec<Summary>, PceError> {
        let sentinel = self.shapes.last().map(|shape| shape.starts.map(|start| start as usize));
        let is_sorted = self.shapes.iter().flat_map(|shape| shape.starts).is_sorted();
        require(is_sorted && sentinel == Some([self.terms.len(); 3]), "the shapes do not tile the terms")?;
        let summarize = |[shape, next]: &[Shape; 2]| {
            let terms = &self.terms[shape.starts[0] as usize..next.starts[0] as usize];
            let mut reach = 0;
            for term in terms {
                require((term.coefficient as usize) < self.coefficients.len(), "a term has no coefficient")?;
                let exists = match term.column.checked_sub(Term::INPUT) {
                    Some(input) => (input as usize) < self.dimensions.variables.inputs,
                    None => {
                        reach = reach.max(term.column);
                        term.column > 0
                    }
                };
                require(exists, "a term has no variable")?;
            }
            Ok(Summary { allocates: shape.allocates, reach, terms: terms.len() as u32 })
        };
        self.shapes.array_windows().map(summarize).collect()
    }
}

/// Returns the checkpoints and the number of non-zeros.
fn walk<Id: Copy + Into<u32>>(
    order: &[Id],
    summaries: &[Summary],
    dimensions: &Dimensions,
) -> Result<(Vec<u32>, u64), PceError> {
    require(order.len() == dimensions.rows, "the order does not cover the rows")?;
    let groups = order.chunks(CompiledCircuit::ROWS_PER_CHECKPOINT);
    let mut checkpoints = Vec::with_capacity(groups.len());
    let (mut allocated, mut non_zeros) = (0u64, 0u64);
    for group in groups {
        checkpoints.push(allocated as u32);
        for &id in group {
            let Some(summary) = summaries.get(id.into() as usize) else {
                return Err(PceError::Inconsistent("a row has no shape"));
            };
            allocated += u64::from(summary.allocates);
            non_zeros += u64::from(summary.terms);
            require(u64::from(summary.reach) <= allocated, "a row reaches back before the first variable")?;
        }
    }
    require(allocated == dimensions.variables.aux as u64, "the rows do not allocate the private variables")?;
    Ok((checkpoints, non_zeros))
}
