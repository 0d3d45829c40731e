//! A small proof whose sums are known without any MSM or NTT.
//!
//! Point i of each section of the key is 2ⁱ times the generator, so each sum is the generator
//! times a polynomial's value at 2. That makes no valid setup, but runs all of a back end's path.

use std::iter::successors;
use std::sync::{Arc, LazyLock};

use bellperson::groth16::{Parameters, VerifyingKey};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::{G1Projective, G2Projective, Scalar};
use ff::{Field, PrimeField};
use group::prime::PrimeCurve;
use group::{Group, prime::PrimeCurveAffine};
use snarkmill_backend::{Backend, BackendError, CircuitKey, KeyUse, PartialSums, Task, key_lengths};
use snarkmill_key::Key;
use snarkmill_pce::{CompiledCircuit, Density, Matrix};
use snarkmill_witness::{PackedWriter, Witness};

use crate::BoxError;

/// With two rows for each step and one for the constant, the domain has 32 points.
const STEPS: u64 = 12;

struct Case {
    key: Arc<Key>,
    circuit: Arc<CompiledCircuit>,
    witness: Witness,
    sums: PartialSums,
}

static CASE: LazyLock<Case> = LazyLock::new(|| {
    // Its own pool keeps this off the global one.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started");
    pool.install(Case::new).expect("the self-test's circuit and key are consistent")
});

pub(crate) fn run(backend: &dyn Backend, urgent: bool) -> Result<(), BackendError> {
    let Case { key, circuit, witness, sums } = &*CASE;
    // A new identity each time, so that the device loads the key afresh.
    let key = Arc::new(CircuitKey::new(key.clone(), circuit.clone()).expect("the key was made for the circuit"));
    let answer = backend.prove(&key, KeyUse { urgent, b_g2: true }, &[Task { witness, rows: None }]);
    backend.evict(key.id());
    match answer {
        Ok(answer) if answer == [*sums] => Ok(()),
        Ok(_) => Err(BackendError::Device("it fails its self-test: a known sum came out wrong".into())),
        Err(shortage @ BackendError::OutOfMemory { .. }) => Err(shortage),
        Err(error) => Err(BackendError::Device(format!("it fails its self-test: {error}"))),
    }
}

/// Alternates bits with wide values, in all three matrices.
struct Steps;

impl Circuit<Scalar> for Steps {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut value = Scalar::ROOT_OF_UNITY;
        let mut wide = cs.alloc(|| "start", || Ok(value))?;
        for step in 0..STEPS {
            let (bit_value, factor) = (Scalar::from(u64::from(step % 3 != 0)), Scalar::from(step + 2));
            let bit = cs.alloc(|| "bit", || Ok(bit_value))?;
            cs.enforce(|| "is a bit", |a| a + CS::one() - bit, |b| b + bit, |c| c);
            value *= factor * value + bit_value;
            let next = cs.alloc(|| "next", || Ok(value))?;
            cs.enforce(|| "step", |a| a + (factor, wide) + bit, |b| b + wide, |c| c + next);
            wide = next;
        }
        Ok(())
    }
}

impl Case {
    fn new() -> Result<Self, BoxError> {
        let (circuit, witness) = CompiledCircuit::record_with_witness(Steps, PackedWriter::new())?;
        let dimensions = circuit.dimensions();
        let lengths = key_lengths(dimensions);
        let (g1, g2) = (doublings::<G1Projective>(lengths.h), doublings::<G2Projective>(lengths.b));
        let section = |len: usize| Arc::new(g1[..len].to_vec());
        let (alpha_g1, beta_g1, delta_g1, beta_g2, gamma_g2, delta_g2) = (g1[0], g1[0], g1[0], g2[0], g2[0], g2[0]);
        let key = Key::from_parameters(&Parameters {
            vk: VerifyingKey { alpha_g1, beta_g1, beta_g2, gamma_g2, delta_g1, delta_g2, ic: vec![g1[0]] },
            h: section(lengths.h),
            l: section(lengths.l),
            a: section(lengths.a),
            b_g1: section(lengths.b),
            b_g2: Arc::new(g2),
        })?;

        let values: Vec<Scalar> = witness.values().iter().collect();
        let aux = witness.counts().aux;
        // A key's file has the inputs' points first.
        let members = |density: &Density| {
            let positions = (aux..values.len()).chain(0..aux).filter(|&position| density.contains(position));
            at_two(positions.map(|position| values[position]))
        };
        let c = at_two(values[..aux].iter().copied()) + quotient_at_two(&circuit, &witness)?;
        let sums = PartialSums {
            a: G1Projective::generator() * members(&dimensions.a),
            b_g2: Some(G2Projective::generator() * members(&dimensions.b)),
            c: G1Projective::generator() * c,
        };
        Ok(Self { key: Arc::new(key), circuit: Arc::new(circuit), witness, sums })
    }
}

fn doublings<G: PrimeCurve>(count: usize) -> Vec<G::Affine> {
    let points: Vec<G> = successors(Some(G::generator()), |point| Some(point.double())).take(count).collect();
    let mut affine = vec![G::Affine::identity(); count];
    G::batch_normalize(&points, &mut affine);
    affine
}

fn at_two(coefficients: impl DoubleEndedIterator<Item = Scalar>) -> Scalar {
    coefficients.rev().fold(Scalar::ZERO, |sum, coefficient| sum.double() + coefficient)
}

/// (A(2)·B(2) − C(2)) / Z(2), each polynomial by the barycentric formula.
fn quotient_at_two(circuit: &CompiledCircuit, witness: &Witness) -> Result<Scalar, BoxError> {
    let (n, two) = (circuit.dimensions().domain() as u64, Scalar::from(2));
    let inverse = |value: Scalar| value.invert().expect("2 is outside the domain");
    let root = Scalar::ROOT_OF_UNITY.pow_vartime([(1 << Scalar::S) / n]);
    let vanishing = two.pow_vartime([n]) - Scalar::ONE;
    let mut at_two = [Scalar::ZERO; 3];
    for (value, matrix) in at_two.iter_mut().zip([Matrix::A, Matrix::B, Matrix::C]) {
        let mut rows = vec![Scalar::ZERO; n as usize];
        circuit.multiply(matrix, witness, &mut rows)?;
        let terms = rows.iter().zip(successors(Some(Scalar::ONE), |point| Some(point * root)));
        let sum: Scalar = terms.map(|(row, point)| row * point * inverse(two - point)).sum();
        *value = sum * vanishing * inverse(Scalar::from(n));
    }
    Ok((at_two[0] * at_two[1] - at_two[2]) * inverse(vanishing))
}
