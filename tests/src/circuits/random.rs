//! Random constraints, each of which defines one new variable and so can always be satisfied.

use bellperson::{ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;
use ff::Field;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// What a random circuit's rows look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A few terms from anywhere, with values of full width. Hardly a row repeats.
    Dense,
    /// Boolean gates on recent variables, and now and then a word packed from bits. Rows repeat.
    Bits,
    /// Dense, with zero coefficients and with terms that cancel.
    Cancelling,
    /// Dense, with nothing in B.
    NoB,
    /// Dense, with some rows of over a thousand terms, as far as there are variables.
    LongRows,
}

type Assigned = (Variable, Scalar);
type Terms = Vec<(Scalar, Assigned)>;

const ONE: Assigned = (Variable(Index::Input(0)), Scalar::ONE);

pub(super) struct Generator {
    style: Style,
    /// Never depends on a value.
    structure: ChaCha8Rng,
    values: ChaCha8Rng,
    /// The variables that rows draw on. In the style of bits, only bits.
    known: Vec<Assigned>,
}

impl Generator {
    pub(super) fn new(style: Style, seed: u64, values: ChaCha8Rng) -> Self {
        let mut structure = ChaCha8Rng::seed_from_u64(seed);
        structure.set_stream(1);
        Self { style, structure, values, known: vec![ONE] }
    }

    pub(super) fn synthesize(
        &mut self,
        cs: &mut impl ConstraintSystem<Scalar>,
        constraints: usize,
        inputs: usize,
        broken: Option<usize>,
    ) -> Result<(), SynthesisError> {
        let mut due: Vec<usize> = (0..inputs).map(|_| self.structure.gen_range(0..=constraints)).collect();
        due.sort_unstable();
        let mut due = due.into_iter().enumerate().peekable();
        for row in 0..=constraints {
            while let Some((input, _)) = due.next_if(|&(_, before)| before == row) {
                let value = self.free_value();
                self.known.push((cs.alloc_input(|| format!("input {input}"), || Ok(value))?, value));
            }
            if row == constraints {
                break;
            }
            let free = (row == 0 || self.structure.gen_ratio(1, 3)).then(|| self.free_value());
            let free = free.map(|value| cs.alloc(|| format!("free {row}"), || Ok(value)).map(|free| (free, value)));
            let free = free.transpose()?;
            let ([a, b, mut c], is_reusable) =
                if self.style == Style::Bits { self.gate(free) } else { self.dense(free) };
            let value = sum(&a) * sum(&b) - sum(&c) + Scalar::from(u64::from(broken == Some(row)));
            let output = (cs.alloc(|| format!("output {row}"), || Ok(value))?, value);
            c.push((Scalar::ONE, output));
            cs.enforce(|| format!("row {row}"), |lc| combine(lc, &a), |lc| combine(lc, &b), |lc| combine(lc, &c));
            self.known.extend(is_reusable.then_some(output).into_iter().chain(free));
        }
        Ok(())
    }

    fn free_value(&mut self) -> Scalar {
        match self.values.gen_range(0..if self.style == Style::Bits { 2 } else { 16 }) {
            bit @ ..2 => Scalar::from(bit),
            2 => -Scalar::ONE,
            3 => Scalar::from(self.values.r#gen::<u64>()),
            _ => Scalar::random(&mut self.values),
        }
    }

    /// A row without its output, and whether that is a bit.
    fn gate(&mut self, free: Option<Assigned>) -> ([Terms; 3], bool) {
        let recent = &self.known[self.known.len().saturating_sub(4)..];
        let [x, y] = [(); 2].map(|()| *recent.choose(&mut self.structure).expect("there is the constant"));
        let (x, one) = (free.unwrap_or(x), Scalar::ONE);
        match self.structure.gen_range(0..32) {
            0 => {
                let bits = std::iter::once(x).chain(self.known.iter().rev().copied());
                let weights = std::iter::successors(Some(one), |weight| Some(weight.double()));
                let width = *[8, 33, 70, 254].choose(&mut self.structure).expect("there are widths");
                ([weights.zip(bits).take(width).collect(), vec![(one, ONE)], vec![]], false)
            }
            1..8 => ([vec![(one, x)], vec![(one, y)], vec![]], true),
            8..16 => ([vec![(one, ONE), (-one, y)], vec![(one, x)], vec![]], true),
            _ => ([vec![(-one.double(), x)], vec![(one, y)], vec![(-one, x), (-one, y)]], true),
        }
    }

    fn dense(&mut self, free: Option<Assigned>) -> ([Terms; 3], bool) {
        let mut row = [(); 3].map(|()| self.terms());
        let sides = if self.style == Style::NoB { &[0, 2][..] } else { &[0, 1, 2] };
        let side = *sides.choose(&mut self.structure).expect("there are sides");
        row[side].extend(free.map(|free| (self.coefficient(), free)));
        if self.style == Style::NoB {
            row[1].clear();
        }
        if self.style == Style::Cancelling {
            // The newest variable, which may have no other term on that side.
            let (newest, coefficient) = (free.unwrap_or(self.known[self.known.len() - 1]), self.coefficient());
            row[self.structure.gen_range(0..3)].push((Scalar::ZERO, newest));
            row[self.structure.gen_range(0..3)].extend([(coefficient, newest), (-coefficient, newest)]);
        }
        (row, true)
    }

    fn terms(&mut self) -> Terms {
        let is_long = self.style == Style::LongRows && self.structure.gen_ratio(1, 40);
        let count = if is_long { self.structure.gen_range(30..1500) } else { self.structure.gen_range(0..4) };
        let chosen: Vec<_> = self.known.choose_multiple(&mut self.structure, count).copied().collect();
        chosen.into_iter().map(|variable| (self.coefficient(), variable)).collect()
    }

    /// Never zero.
    fn coefficient(&mut self) -> Scalar {
        let size = match self.structure.gen_range(0..16) {
            0 => Scalar::random(&mut self.structure),
            1..4 => Scalar::from(1 << self.structure.gen_range(0..64)),
            4..8 => Scalar::from(self.structure.gen_range(2..100)),
            _ => Scalar::ONE,
        };
        if self.structure.r#gen() { size } else { -size }
    }
}

fn sum(terms: &Terms) -> Scalar {
    terms.iter().map(|(coefficient, (_, value))| coefficient * value).sum()
}

fn combine(start: LinearCombination<Scalar>, terms: &Terms) -> LinearCombination<Scalar> {
    terms.iter().fold(start, |lc, &(coefficient, (variable, _))| lc + (coefficient, variable))
}
