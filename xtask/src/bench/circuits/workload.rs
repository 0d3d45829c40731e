//! Ordinary bellperson circuits of an exact number of rows. `peer-bellperson` includes this file too.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
use bellperson::gadgets::multipack::pack_into_inputs;
use bellperson::gadgets::sha256::sha256_block_no_padding;
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use ff::{Field, PrimeField};

/// A compression, and its 256 fresh bits.
const BLOCK_ROWS: usize = 25_840 + 256;
/// Without these, supraseal-c2 would start MSMs of no points, which no Filecoin circuit makes it do.
const DENSE_ROWS_IN_SHA256: usize = 256;

/// As text, `sha256:20` has 2^20 rows and `mimc:20+` one more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Workload {
    kind: Kind,
    log_rows: u32,
    is_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Sha256,
    Mimc,
}

impl Workload {
    /// The smallest that uses all of the peer's kernels.
    pub(crate) const WARM_UP: Self = Self { kind: Kind::Sha256, log_rows: 15, is_over: false };

    /// The inputs' rows included.
    pub(crate) fn rows(self) -> usize {
        (1 << self.log_rows) + usize::from(self.is_over)
    }
}

impl FromStr for Workload {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, least, size) = match text.split_once(':') {
            Some(("sha256", size)) => (Kind::Sha256, 15, size),
            Some(("mimc", size)) => (Kind::Mimc, 8, size),
            _ => bail!("it must be like sha256:20 or mimc:20+"),
        };
        let log_rows = size.strip_suffix('+').unwrap_or(size).parse().context("its size must be like 20 or 20+")?;
        ensure!((least..=26).contains(&log_rows), "its size must be from {least} to 26");
        Ok(Self { kind, log_rows, is_over: size.ends_with('+') })
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == Kind::Sha256 { "sha256" } else { "mimc" };
        write!(f, "{kind}:{}{}", self.log_rows, if self.is_over { "+" } else { "" })
    }
}

impl Circuit<Scalar> for Workload {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        // The prover adds a row for the constant one.
        let rows = self.rows() - 1;
        match self.kind {
            Kind::Mimc => mimc(cs, rows),
            Kind::Sha256 => {
                mimc(cs, DENSE_ROWS_IN_SHA256)?;
                hash_chain(cs, rows - DENSE_ROWS_IN_SHA256)
            }
        }
    }
}

/// As many compressions as fit, each of the last digest and fresh bits. More bits fill the remaining rows.
fn hash_chain<CS: ConstraintSystem<Scalar>>(cs: &mut CS, rows: usize) -> Result<(), SynthesisError> {
    let mut state = 1u64;
    let mut bits = |cs: &mut CS, count: usize| {
        let bit = |_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            AllocatedBit::alloc(&mut *cs, Some(state >> 63 == 1)).map(Boolean::Is)
        };
        (0..count).map(bit).collect::<Result<Vec<_>, _>>()
    };
    let mut digest = bits(cs, 256)?;
    // The last digest makes two inputs, of two rows each.
    let rows = rows - 256 - 4;
    for _ in 0..rows / BLOCK_ROWS {
        digest.extend(bits(cs, 256)?);
        digest = sha256_block_no_padding(&mut *cs, &digest)?;
    }
    bits(cs, rows % BLOCK_ROWS)?;
    pack_into_inputs(cs, &digest)
}

/// Feistel rounds `(x, y) → ((x + c)³ + y, x)` of two rows each, so every value is full-width.
fn mimc<CS: ConstraintSystem<Scalar>>(cs: &mut CS, rows: usize) -> Result<(), SynthesisError> {
    let allocate = |cs: &mut CS, value: Scalar| cs.alloc(|| "", || Ok(value)).map(|variable| (variable, value));
    let (mut x, mut y) = (allocate(cs, Scalar::DELTA)?, allocate(cs, Scalar::ROOT_OF_UNITY)?);
    // As in a chain of hashes, the constants repeat.
    let constants: Vec<_> = (1..=322).map(|round| Scalar::DELTA.pow_vartime([round])).collect();
    // The result is an input, of two rows.
    let rows = rows - 2;
    for (row, &constant) in (0..rows).step_by(2).zip(constants.iter().cycle()) {
        let (shifted, term) = (x.1 + constant, (constant, CS::one()));
        let square = allocate(cs, shifted.square())?;
        cs.enforce(|| "", |lc| lc + x.0 + term, |lc| lc + x.0 + term, |lc| lc + square.0);
        if row + 1 < rows {
            let next = allocate(cs, square.1 * shifted + y.1)?;
            cs.enforce(|| "", |lc| lc + square.0, |lc| lc + x.0 + term, |lc| lc + next.0 - y.0);
            (x, y) = (next, x);
        }
    }
    let result = cs.alloc_input(|| "", || Ok(x.1))?;
    cs.enforce(|| "", |lc| lc + x.0, |lc| lc + CS::one(), |lc| lc + result);
    Ok(())
}
