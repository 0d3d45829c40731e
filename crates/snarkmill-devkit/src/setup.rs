//! Development keys, in upstream's formats and under upstream's names.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bellperson::groth16::aggregate::setup_fake_srs;
use blstrs::Bls12;
use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use snarkmill_backend::Backend;
use snarkmill_filecoin::{AGGREGATION_KEY_FILE_NAME, CircuitId};
use snarkmill_key::{Destination, Key};
use snarkmill_pce::CompiledCircuit;
use snarkmill_setup::Setup;
use snarkmill_store::{IfExists, write_atomically};

use crate::DevkitError;
use crate::guard::Guard;

/// A non-interactive PoRep has at most 126 partitions.
const MOST_AGGREGATED: usize = 128;

/// Where a circuit's keys are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyFiles {
    /// The proving key.
    pub params: PathBuf,
    /// The verifying key.
    pub vk: PathBuf,
}

/// Says where [`setup`] would write, or why it would refuse. Recording a circuit takes minutes, so ask first.
///
/// It refuses upstream's and cuzk's default directories, a directory that holds a production key,
/// and to replace a file.
pub fn check_setup(circuit: CircuitId, directory: &Path) -> Result<KeyFiles, DevkitError> {
    let files =
        KeyFiles { params: directory.join(circuit.params_file_name()), vk: directory.join(circuit.vk_file_name()) };
    Guard::FILECOIN.check(directory, &[&files.params, &files.vk])?;
    Ok(files)
}

/// Writes **insecure** keys for `circuit`, whose recording is `compiled`, and returns the proving key.
///
/// Whoever knows `seed` can forge proofs. `progress` is told the points done and their total.
pub fn setup(
    circuit: CircuitId,
    compiled: &CompiledCircuit,
    backend: &dyn Backend,
    directory: &Path,
    seed: u64,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Key, DevkitError> {
    let files = check_setup(circuit, directory)?;
    let key = Setup::new(compiled, seed).key(backend, Destination::File(&files.params), progress)?;
    create(&files.vk, |bytes| key.verifying_key().write(bytes))?;
    Ok(key)
}

/// Writes an **insecure** SnarkPack key, large enough for one non-interactive PoRep of any size.
///
/// It refuses what [`check_setup`] does.
pub fn setup_aggregation(directory: &Path, seed: u64) -> Result<PathBuf, DevkitError> {
    let _span = tracing::info_span!("setup_aggregation").entered();
    let path = directory.join(AGGREGATION_KEY_FILE_NAME);
    Guard::FILECOIN.check(directory, &[&path])?;
    let key = setup_fake_srs::<Bls12, _>(&mut ChaCha20Rng::seed_from_u64(seed), MOST_AGGREGATED);
    create(&path, |bytes| key.write(bytes))?;
    Ok(path)
}

fn create(path: &Path, encode: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<(), DevkitError> {
    let mut bytes = Vec::new();
    encode(&mut bytes)
        .and_then(|()| write_atomically(path, IfExists::Refuse, |file| file.write_all(&bytes)))
        .map_err(DevkitError::file(path))
}
