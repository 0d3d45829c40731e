//! The ways in for bellperson's users and for other provers.

use std::assert_matches;

use bellperson::groth16::{self, Parameters};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::{Bls12, Scalar};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use snarkmill::assembly::{PendingProof, Verifier};
use snarkmill::backend::KeyUse;
use snarkmill::pce::{self, CompiledCircuit};
use snarkmill::witness::{PackedWriter, Witness};
use snarkmill::{Blinding, CircuitSpec, Error, Evaluated, Fault, Job, create_random_proof, create_random_proof_batch};
use snarkmill_tests::backends::Keys;
use snarkmill_tests::circuits::TestCircuit;

use crate::fixtures::{OTHER, SMALL, fixed, prover, s};
use crate::hardware::{Hardware, on_both};

on_both!(other_provers_bring_matrices_or_evaluated_rows, a_back_end_alone_gives_a_pending_proof);

/// It borrows, and is not `Clone`.
struct Borrowing<'a>(&'a mut Option<TestCircuit>);

impl Circuit<Scalar> for Borrowing<'_> {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        self.0.take().ok_or(SynthesisError::AssignmentMissing)?.synthesize(cs)
    }
}

#[test]
fn the_drop_in_takes_every_form_of_key_and_the_callers_generator() {
    let file = tempfile::NamedTempFile::new().unwrap();
    SMALL.parameters.write(file.as_file()).unwrap();
    let mapped = Parameters::<Bls12>::build_mapped_parameters(file.path().into(), false).unwrap();
    let rng = ChaCha8Rng::seed_from_u64;

    let proof = create_random_proof(Borrowing(&mut Some(SMALL.circuit)), &SMALL.parameters, &mut rng(0)).unwrap();
    assert!(groth16::verify_proof(&mapped.pvk, &proof, &SMALL.circuit.public_inputs()).unwrap());
    assert_eq!(create_random_proof(SMALL.circuit, &mapped, &mut rng(0)).unwrap(), proof);
    assert_eq!(create_random_proof(SMALL.circuit, file.path(), &mut rng(0)).unwrap(), proof);
    assert_ne!(create_random_proof(SMALL.circuit, &SMALL.key, &mut rng(1)).unwrap(), proof);

    let circuits: Vec<_> = [0, 0, 1].map(|index| SMALL.partition(index)).into();
    let proofs = create_random_proof_batch(circuits.clone(), &SMALL.parameters, &mut rng(0)).unwrap();
    assert!(proofs.len() == 3 && proofs[0].a != proofs[1].a);
    for (proof, circuit) in proofs.iter().zip(circuits) {
        assert!(groth16::verify_proof(&mapped.pvk, proof, &circuit.public_inputs()).unwrap());
    }
    assert!(create_random_proof_batch(Vec::<TestCircuit>::new(), &SMALL.parameters, &mut rng(0)).unwrap().is_empty());
}

#[test]
fn the_drop_in_returns_the_circuits_own_error_and_wraps_ours() {
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let own = create_random_proof(Borrowing(&mut None), &SMALL.parameters, rng);
    assert_matches!(own, Err(SynthesisError::AssignmentMissing));
    let mut ours = |circuits| match create_random_proof_batch(circuits, &SMALL.parameters, rng) {
        Err(SynthesisError::IoError(error)) => error.downcast::<Error>().unwrap(),
        other => panic!("{other:?}"),
    };
    assert_matches!(ours(vec![SMALL.circuit.broken_at(4)]), Error::Unsatisfied { partition: 0, constraint: 4 });
    assert_matches!(ours(vec![OTHER.circuit]), Error::Key(_));
    assert_matches!(ours(vec![SMALL.circuit, OTHER.circuit]), Error::Witness { partition: 1, .. });
}

#[test]
fn a_handle_can_be_awaited() {
    let prover = prover(Hardware::Cpu.config());
    let proved = pollster::block_on(async {
        let count = prover.spawn(Default::default(), || 2).await.unwrap();
        prover.submit(SMALL.job(count)).await.unwrap()
    });
    assert_eq!(proved.proofs.len(), 2);
    SMALL.assert_equal(&proved.proofs);
}

fn other_provers_bring_matrices_or_evaluated_rows(hardware: &Hardware) {
    let prover = prover(hardware.config());
    let spec = || CircuitSpec::new("foreign", SMALL.key.clone());

    let pooled =
        |index| Witness::capture(SMALL.partition(index), PackedWriter::in_pool(prover.pool(), Default::default())?);
    let matrices = CompiledCircuit::record(SMALL.circuit).unwrap();
    let job = Job::from_witnesses(spec().matrices(matrices), (0..2).map(|index| pooled(index).unwrap()));
    SMALL.assert_proves(prover.submit(fixed(job)), 2);

    let submit = |witness: Witness| {
        let pce::Synthesized { rows, dimensions, .. } =
            pce::synthesize(SMALL.partition(0), PackedWriter::new(), Default::default()).unwrap();
        prover.submit(fixed(Job::from_evaluated(spec(), dimensions, [Evaluated { witness, rows }])))
    };
    SMALL.assert_proves(submit(SMALL.partition(0).witness()), 1);
    let error = submit(SMALL.partition(1).witness()).wait().unwrap_err();
    assert!(error.fault() == Fault::Input && error.to_string().contains("its rows are wrong"), "{error}");
    assert_eq!(prover.status().devices[0].faults, 0);
}

#[test]
fn wrong_dimensions_fail_only_the_job_that_brought_them() {
    let slips: [fn(&mut pce::Dimensions); 2] = [
        |dimensions| dimensions.rows += 1,
        |dimensions| {
            let positions = (0..dimensions.variables.total()).rev();
            dimensions.b = positions.map(|position| dimensions.b.contains(position)).collect();
        },
    ];
    for slip in slips {
        let prover = prover(Hardware::Cpu.config());
        prover.register(CircuitSpec::new("foreign", OTHER.key.clone()));
        let submit = |edit: fn(&mut pce::Dimensions)| {
            let pce::Synthesized { witness, rows, mut dimensions, .. } =
                pce::synthesize(OTHER.partition(0), PackedWriter::new(), Default::default()).unwrap();
            edit(&mut dimensions);
            prover.submit(fixed(Job::from_evaluated("foreign", dimensions, [Evaluated { witness, rows }])))
        };
        assert_eq!(submit(slip).wait().unwrap_err().fault(), Fault::Input);
        OTHER.assert_proves(submit(|_| ()), 1);
    }
}

fn a_back_end_alone_gives_a_pending_proof(hardware: &Hardware) {
    let (key, witness) = (Keys::new(SMALL.circuit).plain, SMALL.partition(0).witness().into());
    let verifier = Verifier::new(key.key().verifying_key());
    let backend = prover(hardware.config()).backends().remove(0);
    let pending = PendingProof::start(&*backend, key, KeyUse::default(), witness, None).unwrap();
    drop(backend);
    SMALL.assert_equal(&[pending.finish(&verifier, &Blinding::insecure_fixed(s(0))).unwrap()]);
}
