//! Circuits for tests: real gadgets, and random ones that reach the corners.

mod random;

use std::sync::LazyLock;

use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
use bellperson::gadgets::multipack::pack_into_inputs;
use bellperson::gadgets::num::AllocatedNum;
use bellperson::gadgets::sha256::sha256;
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use ff::Field;
use generic_array::typenum::U2;
use neptune::poseidon::PoseidonConstants;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snarkmill_witness::{PackedWriter, Witness};

pub use random::Style;

/// Which constraints a [`TestCircuit`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The SHA-256 digest of a private message is public. Up to 55 bytes take 26,000 constraints.
    Sha256 {
        /// The message's length.
        bytes: usize,
    },
    /// The end of a chain of Poseidon hashes is public. Each takes 311 constraints.
    Poseidon {
        /// The chain's length.
        hashes: usize,
    },
    /// Seeded random constraints. The circuit has `constraints + inputs + 1` rows.
    Random {
        /// What the rows look like.
        style: Style,
        /// The calls to `enforce`.
        constraints: usize,
        /// The public inputs, allocated between the private variables.
        inputs: usize,
        /// Chooses the constraints.
        seed: u64,
    },
}

/// A circuit with a witness. All are one type, so that provers are instantiated once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TestCircuit {
    /// Its constraints.
    pub kind: Kind,
    values: u64,
    broken: Option<usize>,
}

impl TestCircuit {
    /// See [`Kind::Sha256`].
    pub fn sha256(bytes: usize) -> Self {
        Self::new(Kind::Sha256 { bytes })
    }

    /// See [`Kind::Poseidon`].
    pub fn poseidon(hashes: usize) -> Self {
        Self::new(Kind::Poseidon { hashes })
    }

    /// See [`Kind::Random`].
    pub fn random(style: Style, constraints: usize, inputs: usize, seed: u64) -> Self {
        Self::new(Kind::Random { style, constraints, inputs, seed })
    }

    fn new(kind: Kind) -> Self {
        Self { kind, values: 0, broken: None }
    }

    /// The same constraints with another witness.
    pub fn with_values(self, seed: u64) -> Self {
        Self { values: seed, ..self }
    }

    /// The same random circuit, with a witness that fails this one constraint.
    pub fn broken_at(self, constraint: usize) -> Self {
        assert!(matches!(self.kind, Kind::Random { constraints, .. } if constraint < constraints));
        Self { broken: Some(constraint), ..self }
    }

    /// Its witness.
    pub fn witness(self) -> Witness {
        Witness::capture(self, PackedWriter::new()).expect("test circuits have all their values")
    }

    /// Its inputs, as a verifier takes them.
    pub fn public_inputs(self) -> Vec<Scalar> {
        self.witness().public_inputs()
    }
}

/// Small random circuits: one constraint, sizes around powers of two, and every [`Style`].
pub fn corner_cases() -> Vec<TestCircuit> {
    let styles = [Style::Dense, Style::Bits, Style::Cancelling, Style::NoB, Style::LongRows];
    let tiny =
        [(0, 0), (0, 1), (1, 0), (1, 1), (2, 5)].map(|(constraints, inputs)| (Style::Dense, constraints, inputs));
    let around = |rows: usize, style| [rows - 1, rows, rows + 1].map(|rows| (style, rows - 4, 3));
    let cases = (tiny.into_iter())
        .chain(around(32, Style::Dense))
        .chain(around(256, Style::Bits))
        .chain(styles.map(|style| (style, 150, 70)));
    cases
        .zip(0..)
        .map(|((style, constraints, inputs), seed)| TestCircuit::random(style, constraints, inputs, seed))
        .collect()
}

/// The [`corner_cases`], Poseidon and SHA-256.
pub fn all() -> Vec<TestCircuit> {
    [corner_cases(), vec![TestCircuit::poseidon(3), TestCircuit::sha256(20)]].concat()
}

impl Circuit<Scalar> for TestCircuit {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut values = ChaCha8Rng::seed_from_u64(self.values);
        match self.kind {
            Kind::Sha256 { bytes } => {
                let mut bit = |index: usize| {
                    AllocatedBit::alloc(cs.namespace(|| format!("bit {index}")), Some(values.r#gen())).map(Boolean::Is)
                };
                let message = (0..8 * bytes).map(&mut bit).collect::<Result<Vec<_>, _>>()?;
                let digest = sha256(cs.namespace(|| "hash"), &message)?;
                pack_into_inputs(cs.namespace(|| "digest"), &digest)
            }
            Kind::Poseidon { hashes } => {
                static CONSTANTS: LazyLock<PoseidonConstants<Scalar, U2>> = LazyLock::new(PoseidonConstants::new);
                let start = AllocatedNum::alloc(cs.namespace(|| "start"), || Ok(Scalar::random(&mut values)))?;
                let end = (0..hashes).try_fold(start.clone(), |state, index| {
                    let cs = cs.namespace(|| format!("hash {index}"));
                    neptune::circuit::poseidon_hash(cs, vec![state, start.clone()], &CONSTANTS)
                })?;
                end.inputize(cs.namespace(|| "end"))
            }
            Kind::Random { style, constraints, inputs, seed } => {
                let mut generator = random::Generator::new(style, seed, values);
                generator.synthesize(cs, constraints, inputs, self.broken)
            }
        }
    }
}
