//! bellperson's proving functions, with the same arguments and results.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bellperson::groth16::{MappedParameters, Parameters};
use bellperson::{Circuit, SynthesisError};
use blstrs::{Bls12, Scalar};
use parking_lot::Mutex;
use rand_core::RngCore;
use rayon::prelude::*;
use snarkmill_key::{Key, KeyError};
use snarkmill_pce::PceError;
use snarkmill_witness::{PackedWriter, WitnessError};

use crate::source::{Assignment, Source};
use crate::{CircuitSpec, Config, Devices, Error, Job, Proof, Prover};

/// Below this many rows, the CPU is done before a GPU has been opened.
const ROWS_WORTH_A_GPU: usize = 1 << 20;

/// A proving key, in any form that a bellperson user has it.
pub trait ProvingKey: Sync {
    /// The key as the prover reads it.
    fn to_key(&self) -> Result<Arc<Key>, KeyError>;

    /// About how many rows its circuit has.
    fn rows(&self) -> usize {
        self.to_key().map_or(0, |key| key.lengths().h + 1)
    }
}

impl ProvingKey for Parameters<Bls12> {
    fn to_key(&self) -> Result<Arc<Key>, KeyError> {
        Key::from_parameters(self).map(Arc::new)
    }

    fn rows(&self) -> usize {
        self.h.len() + 1
    }
}

impl ProvingKey for MappedParameters<Bls12> {
    fn to_key(&self) -> Result<Arc<Key>, KeyError> {
        self.param_file_path.to_key()
    }
}

impl ProvingKey for Path {
    fn to_key(&self) -> Result<Arc<Key>, KeyError> {
        Key::open(self).map(Arc::new)
    }
}

impl ProvingKey for PathBuf {
    fn to_key(&self) -> Result<Arc<Key>, KeyError> {
        self.as_path().to_key()
    }
}

impl ProvingKey for Arc<Key> {
    fn to_key(&self) -> Result<Arc<Key>, KeyError> {
        Ok(self.clone())
    }
}

/// Takes the place of bellperson's function of this name. See [`create_random_proof_batch`].
pub fn create_random_proof<C: Circuit<Scalar> + Send, R: RngCore>(
    circuit: C,
    params: &(impl ProvingKey + ?Sized),
    rng: &mut R,
) -> Result<Proof, SynthesisError> {
    Ok(create_random_proof_batch(vec![circuit], params, rng)?.remove(0))
}

/// Takes the place of bellperson's function of this name.
///
/// Each proof is verified, so an unsatisfied circuit is an error. The circuit's own errors come back
/// as they are; any other is a [`SynthesisError::IoError`] that holds an [`Error`].
///
/// Circuits of 2²⁰ rows or more open the machine's GPUs, which then stay open and serve every call.
/// Nothing else is kept between calls: for that, and to choose devices, use a [`Prover`].
pub fn create_random_proof_batch<C: Circuit<Scalar> + Send, R: RngCore>(
    circuits: Vec<C>,
    params: &(impl ProvingKey + ?Sized),
    rng: &mut R,
) -> Result<Vec<Proof>, SynthesisError> {
    let proofs = shared_prover(params.rows()).and_then(|prover| prover.prove_once(circuits, params, rng));
    proofs.map_err(|error| match error {
        Error::Witness { partition, cause } => match cause.downcast::<PceError>().map(|cause| *cause) {
            Ok(PceError::Witness(WitnessError::Synthesis(own))) => own,
            Ok(other) => io::Error::other(Error::in_partition(partition, other)).into(),
            Err(cause) => io::Error::other(Error::Witness { partition, cause }).into(),
        },
        other => io::Error::other(other).into(),
    })
}

fn shared_prover(rows: usize) -> Result<Arc<Prover>, Error> {
    static PROVERS: Mutex<[Option<Arc<Prover>>; 2]> = Mutex::new([None, None]);
    let [on_cpu, on_any] = &mut *PROVERS.lock();
    let (prover, devices) =
        if rows >= ROWS_WORTH_A_GPU || on_any.is_some() { (on_any, Devices::Auto) } else { (on_cpu, Devices::Cpu) };
    if let Some(prover) = prover {
        return Ok(prover.clone());
    }
    // Only compiled kernels are written there: a one-off circuit is never compiled.
    let cache_dir = dirs::cache_dir().map(|directory| directory.join("snarkmill"));
    let config = Config { devices, cache_dir, pce: false, ..Config::default() };
    // The CPU's self-test would take longer than a small proof, which is verified anyway.
    Ok(prover.insert(Arc::new(Prover::start(config, false)?)).clone())
}

impl Prover {
    /// Proves circuits that may borrow, and keeps neither them nor their key. It blocks, and holds
    /// all their witnesses at once.
    pub fn prove_once<C: Circuit<Scalar> + Send>(
        &self,
        circuits: Vec<C>,
        params: &(impl ProvingKey + ?Sized),
        rng: impl RngCore,
    ) -> Result<Vec<Proof>, Error> {
        let synthesize = |(partition, circuit)| {
            let synthesized = snarkmill_pce::synthesize(circuit, PackedWriter::new(), Default::default());
            Assignment::checked(partition, synthesized.map_err(|cause| Error::in_partition(partition, cause))?)
        };
        let synthesize_all = || circuits.into_par_iter().enumerate().map(synthesize).collect::<Result<Vec<_>, _>>();
        let (synthesized, key) = self.install(|| rayon::join(synthesize_all, || params.to_key()));
        let (key, (assignments, mut dimensions)): (_, (Vec<_>, Vec<_>)) = (key?, synthesized?.into_iter().unzip());
        if let Some(partition) = dimensions.iter().position(|other| *other != dimensions[0]) {
            return Err(Error::other_constraints(partition));
        }
        let Some(dimensions) = dimensions.pop() else { return Ok(Vec::new()) };
        let job =
            Job::with_source(CircuitSpec::new("one-off", key).into(), Source::Ready(assignments, Some(dimensions)));
        Ok(self.submit(job.rng(rng)).wait()?.proofs)
    }
}
