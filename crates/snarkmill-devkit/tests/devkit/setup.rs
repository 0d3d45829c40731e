use std::assert_matches;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use bellperson::groth16::{self, Parameters, VerifyingKey};
use blstrs::Bls12;
use rand::rngs::OsRng;
use snarkmill_cpu::CpuBackend;
use snarkmill_devkit::{DevkitError, SampleOptions, check_setup, sample, setup, setup_aggregation};
use snarkmill_filecoin::{CircuitId, ProofKind, SectorSize, Statement};
use snarkmill_key::Key;
use snarkmill_pce::CompiledCircuit;

const CIRCUIT: CircuitId = CircuitId { kind: ProofKind::WindowPost, size: SectorSize::KiB2 };

fn set_up(directory: &Path) -> Result<Key, DevkitError> {
    static COMPILED: LazyLock<CompiledCircuit> = LazyLock::new(|| CompiledCircuit::record(CIRCUIT.blank()).unwrap());
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().build().unwrap());
    setup(CIRCUIT, &COMPILED, &CpuBackend::new(pool.clone(), pool), directory, 1, &|_, _| {})
}

#[test]
fn bellperson_proves_with_a_development_key() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("not/yet/there");
    let files = check_setup(CIRCUIT, &directory).unwrap();
    set_up(&directory).unwrap();
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);

    let params = Parameters::<Bls12>::build_mapped_parameters(files.params, false).unwrap();
    let vk = VerifyingKey::<Bls12>::read(File::open(files.vk).unwrap()).unwrap();
    let statement = Statement::new(&sample(CIRCUIT, &SampleOptions::default()).unwrap()).unwrap();
    let proof = groth16::create_random_proof(statement.circuit(0).unwrap(), &params, &mut OsRng).unwrap();
    assert!(groth16::verify_proof(&groth16::prepare_verifying_key(&vk), &proof, statement.public_inputs(0)).unwrap());

    // Development keys may share a directory.
    check_setup("winning-2k".parse().unwrap(), &directory).unwrap();
}

#[test]
fn no_file_is_ever_replaced() {
    for name in [CIRCUIT.params_file_name(), CIRCUIT.vk_file_name()] {
        let directory = tempfile::tempdir().unwrap();
        let existing = directory.path().join(name);
        fs::write(&existing, "precious").unwrap();
        assert_matches!(set_up(directory.path()), Err(DevkitError::Exists(path)) if path == existing);
        assert_eq!(fs::read(existing).unwrap(), b"precious");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
    let directory = tempfile::tempdir().unwrap();
    setup_aggregation(directory.path(), 1).unwrap();
    assert_matches!(setup_aggregation(directory.path(), 2), Err(DevkitError::Exists(_)));
}
