//! Circuits, and their matrices kept the plain way.

use bellpepper::gadgets::multipack::pack_into_inputs;
use bellpepper::gadgets::sha256::sha256;
use bellpepper_core::boolean::{AllocatedBit, Boolean};
use bellpepper_core::{Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;
use ff::Field;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sample {
    /// A hash of this many bytes.
    Sha256(usize),
    /// Random rows that need not hold, with variables allocated before, between and after them.
    Noise { rows: usize, seed: u64 },
    /// Row 1 uses a variable that nobody allocated.
    Dangling(Index),
    /// No value is known.
    Blank,
}

impl Circuit<Scalar> for Sample {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        match self {
            Self::Sha256(bytes) => {
                let bit = |index: usize| AllocatedBit::alloc(&mut *cs, Some(index.is_multiple_of(3))).map(Boolean::Is);
                let message = (0..8 * bytes).map(bit).collect::<Result<Vec<_>, _>>()?;
                let digest = sha256(&mut *cs, &message)?;
                pack_into_inputs(cs, &digest)?;
            }
            Self::Noise { rows, seed } => {
                let rng = &mut ChaCha8Rng::seed_from_u64(seed);
                let mut variables = vec![CS::one()];
                for row in 0..=rows {
                    for _ in 0..rng.gen_range(0..3) {
                        let value = scalar(rng);
                        let is_input = rng.gen_ratio(1, 9);
                        variables.push(if is_input {
                            cs.alloc_input(|| "", || Ok(value))
                        } else {
                            cs.alloc(|| "", || Ok(value))
                        }?);
                    }
                    let [a, b, c] = [(); 3].map(|()| {
                        let add =
                            |lc, _| lc + (scalar(rng), variables[variables.len().saturating_sub(rng.gen_range(1..99))]);
                        (0..row % 4).fold(LinearCombination::zero(), add)
                    });
                    if row < rows {
                        cs.enforce(|| "", |_| a, |_| b, |_| c);
                    }
                }
            }
            Self::Dangling(index) => {
                cs.enforce(|| "", |lc| lc, |lc| lc, |lc| lc);
                cs.enforce(|| "", |lc| lc, |lc| lc, |lc| lc + Variable(index));
                cs.alloc(|| "", || Ok(Scalar::ONE))?;
            }
            Self::Blank => _ = cs.alloc(|| "", || Err(SynthesisError::AssignmentMissing))?,
        }
        Ok(())
    }
}

fn scalar(rng: &mut ChaCha8Rng) -> Scalar {
    [Scalar::ZERO, Scalar::ONE, -Scalar::ONE, Scalar::random(&mut *rng)][rng.gen_range(0..4)]
}

pub(crate) struct Reference {
    pub(crate) inputs: Vec<Scalar>,
    pub(crate) aux: Vec<Scalar>,
    /// Without the rows for the inputs.
    pub(crate) constraints: Vec<[LinearCombination<Scalar>; 3]>,
}

impl Reference {
    pub(crate) fn of(sample: Sample) -> Self {
        let mut reference = Self { inputs: vec![Scalar::ONE], aux: Vec::new(), constraints: Vec::new() };
        sample.synthesize(&mut reference).unwrap();
        reference
    }

    /// One side of every row, those for the inputs included.
    pub(crate) fn side(&self, side: usize) -> Vec<LinearCombination<Scalar>> {
        let input = |input| LinearCombination::from_coeff(Variable(Index::Input(input)), u64::from(side == 0).into());
        self.constraints.iter().map(|row| row[side].clone()).chain((0..self.inputs.len()).map(input)).collect()
    }

    /// The non-zeros of a combination, by position in a witness.
    pub(crate) fn entries(&self, combination: &LinearCombination<Scalar>) -> Vec<(usize, Scalar)> {
        let position = |variable: Variable| match variable.0 {
            Index::Aux(index) => index,
            Index::Input(index) => self.aux.len() + index,
        };
        let non_zeros = combination.iter().filter(|(_, coefficient)| !coefficient.is_zero_vartime());
        non_zeros.map(|(variable, &coefficient)| (position(variable), coefficient)).collect()
    }
}

impl ConstraintSystem<Scalar> for Reference {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        self.aux.push(value()?);
        Ok(Variable(Index::Aux(self.aux.len() - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
    {
        self.inputs.push(value()?);
        Ok(Variable(Index::Input(self.inputs.len() - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
        let zero = LinearCombination::zero;
        self.constraints.push([a(zero()), b(zero()), c(zero())]);
    }

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
