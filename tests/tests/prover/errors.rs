//! Bad keys and bad witnesses get errors that name the cause, and harm nothing else.

use std::assert_matches;
use std::fs;
use std::path::Path;

use blstrs::Scalar;
use snarkmill::key::{KeyProblem, Section};
use snarkmill::witness::{PackedSize, PackedWriter, Witness};
use snarkmill::{BG2, BoxError, CircuitSpec, Config, Devices, Error, Fault, Job, Partitions, Prover};
use snarkmill_tests::circuits::TestCircuit;

use crate::fixtures::{OTHER, SMALL, assert_settles, failure, fixed, prover};
use crate::hardware::{Hardware, on_both};

on_both!(a_bad_key_names_its_file_and_the_cause, an_unsatisfied_witness_names_the_first_failing_constraint);

fn offset_of(section: Section) -> usize {
    SMALL.key.section(section).as_ptr() as usize - SMALL.key.bytes().as_ptr() as usize
}

fn replace(path: &Path, bytes: &[u8]) {
    let _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap();
}

fn a_bad_key_names_its_file_and_the_cause(hardware: &Hardware) {
    let good = SMALL.key.bytes();
    let edited = |section, edit: fn(&mut [u8])| {
        let mut bytes = good.to_vec();
        edit(&mut bytes[offset_of(section)..]);
        bytes
    };
    let cases = [
        (None, "does not exist"),
        (Some(Vec::new()), "is empty"),
        (Some(good[..good.len() - 1].to_vec()), "is truncated"),
        (Some(vec![0xff; good.len()]), "not a Groth16 key"),
        (Some(OTHER.key.bytes().to_vec()), "belongs to another circuit: it has"),
        (Some(edited(Section::H, |points| points[96 + 50] ^= 1)), "point 1 of section H"),
        (Some(edited(Section::BG2, |points| points[50] ^= 1)), "point 0 of section B"),
        (Some(edited(Section::H, |points| points[..2 * 96].rotate_left(96))), "gives an invalid proof"),
    ];
    let directory = tempfile::tempdir().unwrap();
    for b_g2 in [BG2::Cpu, BG2::Gpu] {
        let prover = prover(Config { b_g2, ..hardware.config() });
        for (case, (bytes, cause)) in cases.iter().enumerate() {
            let id = format!("{b_g2}-{case}.params");
            let path = directory.path().join(&id);
            bytes.iter().for_each(|bytes| replace(&path, bytes));
            prover.register(CircuitSpec::new(&id, path.clone()).shape(|| SMALL.circuit).frozen());
            let prove = || prover.submit(fixed(Job::from_circuits(&*id, [SMALL.partition(0)])));

            let error = failure(prove());
            assert_eq!(error.fault(), Fault::Key, "{error}");
            assert!(error.to_string().contains(&id) && error.to_string().contains(cause), "{error}");
            replace(&path, good);
            SMALL.assert_proves(prove(), 1);
        }
        assert_eq!(prover.status().devices[0].faults, 0);
    }
}

fn an_unsatisfied_witness_names_the_first_failing_constraint(hardware: &Hardware) {
    for pce in [true, false] {
        let prover = prover(Config { pce, ..hardware.config() });
        for constraint in 0..10 {
            let mut circuits = [SMALL.circuit; 3];
            circuits[constraint % 3] = SMALL.circuit.broken_at(constraint);
            let error = failure(prover.submit(Job::from_circuits(SMALL.id, circuits)));
            let expected =
                format!("partition {}: the witness does not satisfy constraint {constraint},", constraint % 3);
            assert!(error.to_string().starts_with(&expected) && error.fault() == Fault::Input, "{error}");
        }
        SMALL.assert_proves(prover.submit(SMALL.job(2)), 2);
        let status = prover.status();
        assert_eq!((status.devices[0].faults, status.counters.retries, status.counters.failed), (0, 0, 10));
        assert_settles(&prover);
    }
}

struct Claimed {
    inputs: Vec<Scalar>,
    size: Option<PackedSize>,
}

impl Partitions for Claimed {
    type Circuit = TestCircuit;

    fn count(&self) -> usize {
        1
    }

    fn circuit(&self, index: usize) -> Result<TestCircuit, BoxError> {
        Ok(SMALL.partition(index))
    }

    fn size_hint(&self) -> Option<PackedSize> {
        self.size
    }

    fn public_inputs(&self, _: usize) -> Option<Vec<Scalar>> {
        Some(self.inputs.clone())
    }
}

#[test]
fn a_witness_for_another_statement_is_refused() {
    let prover = prover(Hardware::Cpu.config());
    let submit =
        |inputs: &[Scalar]| prover.submit(fixed(Job::new(SMALL.id, Claimed { inputs: inputs.into(), size: None })));
    let inputs = SMALL.partition(0).public_inputs();
    SMALL.assert_proves(submit(&inputs), 1);
    assert_matches!(failure(submit(&[inputs[0], inputs[0]])), Error::WrongInput { partition: 0, input: 1 });
    assert_matches!(failure(submit(&inputs[..1])), Error::WrongInput { partition: 0, input: 1 });
}

#[test]
fn work_that_can_never_fit_fails_before_its_key_is_read() {
    let prover = prover(Config { memory: Some(8 << 20), ..Hardware::Cpu.config() });
    let size = PackedSize { len: 1 << 20, wide: 1 << 20 };
    let job = Job::new(
        CircuitSpec::new("large", Path::new("absent.params")),
        Claimed { inputs: Vec::new(), size: Some(size) },
    );
    let error = failure(prover.submit(job));
    assert_eq!(error.fault(), Fault::Memory);
    assert!(error.to_string().contains(&size.bytes().to_string()) && error.to_string().contains("7340032"), "{error}");
}

#[test]
fn jobs_that_make_no_sense_fail_alone() {
    for pce in [true, false] {
        let prover = prover(Config { pce, ..Hardware::Cpu.config() });
        let unknown = failure(prover.submit(Job::from_circuits("no\nsuch", [SMALL.circuit])));
        assert_eq!(unknown.to_string(), r#"no circuit is registered as "no\nsuch""#);
        let mixed = failure(prover.submit(Job::from_circuits(SMALL.id, [SMALL.circuit, OTHER.circuit])));
        assert_matches!(mixed, Error::Witness { partition: 1, .. });
        let shapeless = Job::from_witnesses(CircuitSpec::new("bare", SMALL.key.clone()), [SMALL.circuit.witness()]);
        assert_matches!(failure(prover.submit(shapeless)), Error::NoMatrices(_));
        let empty = Witness::new(PackedWriter::new(), &[]).unwrap();
        assert_eq!(failure(prover.submit(Job::from_witnesses(SMALL.id, [empty]))).fault(), Fault::Input);
        assert!(prover.submit(SMALL.job(0)).wait().unwrap().proofs.is_empty());
        SMALL.assert_proves(prover.submit(SMALL.job(1)), 1);
    }
}

#[test]
fn preloading_reports_a_bad_key() {
    let prover = prover(Hardware::Cpu.config());
    prover.register(CircuitSpec::new("absent", Path::new("absent.params")));
    let error = prover.preload("absent", Default::default()).unwrap_err();
    assert_matches!(error, Error::Key(error) if matches!(error.problem, KeyProblem::Missing));
    assert_matches!(prover.preload("unknown", Default::default()), Err(Error::UnknownCircuit(_)));
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_and_not_a_move_to_the_cpu() {
    let refusal = Prover::new(Config { devices: "cuda:4000".parse().unwrap(), ..Config::default() }).err().unwrap();
    assert_matches!(refusal, Error::NoSuchDevice(_));
}

#[test]
fn settings_are_read_from_text() {
    for text in ["auto", "cpu", "cuda:0", "cuda:1,GPU-6f3c,1"] {
        assert_eq!(text.parse::<Devices>().unwrap().to_string(), text);
    }
    assert_eq!("cuda:0, cuda:1".parse::<Devices>().unwrap().to_string(), "cuda:0,1");
    for text in ["", "gpu", "cuda", "cuda:", "cuda:0,", "cuda:-1", "cuda:0,cpu", "0"] {
        assert!(text.parse::<Devices>().unwrap_err().to_string().contains("as in cuda:0,1"));
    }
    assert_eq!(
        ["auto", "cpu", "gpu", "cuda"].map(|text| text.parse().ok()),
        [Some(BG2::Auto), Some(BG2::Cpu), Some(BG2::Gpu), None]
    );
}
