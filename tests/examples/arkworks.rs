//! Proves an arkworks circuit with snarkmill, and has ark-groth16 verify the proof.
//!
//! Both libraries reduce R1CS to a QAP in the same way and encode points alike, so it takes only a
//! change of types. Run it with `cargo run -p snarkmill-tests --features arkworks --example arkworks`.

use std::error::Error;
use std::sync::Arc;

use ark_bls12_381::{Bls12_381, Fr};
use ark_groth16::{Groth16, ProvingKey};
use ark_relations::gr1cs::{
    ConstraintSynthesizer, ConstraintSystem, ConstraintSystemRef, OptimizationGoal, R1CS_PREDICATE_LABEL,
    SynthesisError, Variable,
};
use ark_relations::lc;
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use ark_std::rand::SeedableRng;
use ark_std::rand::rngs::StdRng;
use bellperson::groth16::{Parameters, VerifyingKey};
use blstrs::Scalar;
use snarkmill::key::{Key, KeyPoint};
use snarkmill::pce::{Builder, CompiledCircuit};
use snarkmill::witness::{PackedWriter, VariableCounts, Witness};
use snarkmill::{CircuitSpec, Config, Job, Prover};

/// Knowledge of a start from which 100 rounds of `x ↦ x² + round` reach the public end.
#[derive(Clone, Copy)]
struct Rounds(Fr);

impl ConstraintSynthesizer<Fr> for Rounds {
    fn generate_constraints(self, cs: ConstraintSystemRef<Fr>) -> Result<(), SynthesisError> {
        let (mut value, mut x) = (self.0, cs.new_witness_variable(|| Ok(self.0))?);
        for round in 1..=100u64 {
            value = value * value + Fr::from(round);
            let next =
                if round < 100 { cs.new_witness_variable(|| Ok(value)) } else { cs.new_input_variable(|| Ok(value)) }?;
            cs.enforce_r1cs_constraint(|| lc!() + x, || lc!() + x, || lc!() + next - (Fr::from(round), Variable::One))?;
            x = next;
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let circuit = Rounds(Fr::from(3));
    // A seeded setup is fit only for an example.
    let key = Groth16::<Bls12_381>::generate_random_parameters_with_reduction(circuit, &mut StdRng::seed_from_u64(0))?;
    let cs = ConstraintSystem::new_ref();
    cs.set_optimization_goal(OptimizationGoal::Constraints);
    circuit.generate_constraints(cs.clone())?;
    cs.finalize();

    let prover = Prover::new(Config::default())?;
    prover.register(CircuitSpec::new("rounds", convert_key(&key)?).matrices(convert_matrices(&cs)?));
    let proved = prover.submit(Job::from_witnesses("rounds", [convert_witness(&cs)?])).wait()?;

    let proof = ark_groth16::Proof::deserialize_compressed(&proved.to_bytes()[..])?;
    let verifying_key = ark_groth16::prepare_verifying_key(&key.vk);
    let verify = |end: Fr| Groth16::<Bls12_381>::verify_proof(&verifying_key, &proof, &[end]);
    let end = cs.instance_assignment()?[1];
    assert!(verify(end)? && !verify(end + Fr::from(1))?);
    println!("ark-groth16 accepts the proof, and refuses it for another input");
    Ok(())
}

fn convert_matrices(cs: &ConstraintSystemRef<Fr>) -> Result<CompiledCircuit, Box<dyn Error>> {
    let counts = VariableCounts { inputs: cs.num_instance_variables(), aux: cs.num_witness_variables() };
    let (mut builder, matrices) = (Builder::new(counts)?, &cs.to_matrices()?[R1CS_PREDICATE_LABEL]);
    let terms = |row: &[(Fr, usize)]| row.iter().map(|(value, column)| (scalar(value), *column)).collect::<Vec<_>>();
    for ((a, b), c) in matrices[0].iter().zip(&matrices[1]).zip(&matrices[2]) {
        builder.push_row(&terms(a), &terms(b), &terms(c))?;
    }
    Ok(builder.finish()?)
}

fn convert_witness(cs: &ConstraintSystemRef<Fr>) -> Result<Witness, Box<dyn Error>> {
    let mut aux = PackedWriter::new();
    cs.witness_assignment()?.iter().for_each(|value| aux.push(scalar(value)));
    let inputs: Vec<Scalar> = cs.instance_assignment()?[1..].iter().map(scalar).collect();
    Ok(Witness::new(aux, &inputs)?)
}

fn convert_key(key: &ProvingKey<Bls12_381>) -> Result<Key, Box<dyn Error>> {
    Ok(Key::from_parameters(&Parameters {
        vk: VerifyingKey {
            alpha_g1: point(&key.vk.alpha_g1),
            beta_g1: point(&key.beta_g1),
            beta_g2: point(&key.vk.beta_g2),
            gamma_g2: point(&key.vk.gamma_g2),
            delta_g1: point(&key.delta_g1),
            delta_g2: point(&key.vk.delta_g2),
            ic: key.vk.gamma_abc_g1.iter().map(point).collect(),
        },
        h: Arc::new(key.h_query.iter().map(point).collect()),
        l: Arc::new(key.l_query.iter().map(point).collect()),
        a: without_infinity(&key.a_query),
        b_g1: without_infinity(&key.b_g1_query),
        b_g2: without_infinity(&key.b_g2_query),
    })?)
}

/// arkworks keeps a point at infinity for each variable that a matrix does not use; bellperson none.
fn without_infinity<P: KeyPoint>(query: &[impl CanonicalSerialize]) -> Arc<Vec<P>> {
    Arc::new(query.iter().map(point).filter(|point: &P| !bool::from(point.is_identity())).collect())
}

fn point<P: KeyPoint>(point: &impl CanonicalSerialize) -> P {
    P::decode(&encode(point)).expect("it is on the curve")
}

fn scalar(value: &Fr) -> Scalar {
    Scalar::from_bytes_le(&encode(value).try_into().expect("it has 32 bytes")).expect("it is reduced")
}

fn encode(value: &impl CanonicalSerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.serialize_uncompressed(&mut bytes).expect("a vector takes any length");
    bytes
}
