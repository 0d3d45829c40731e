//! Circuits with keys, and ways to hold a stage still.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bellperson::groth16::{self, Parameters};
use blstrs::{Bls12, Scalar};
use ff::Field;
use parking_lot::{Condvar, Mutex};
use snarkmill::key::Key;
use snarkmill::witness::{PackedWriter, Witness};
use snarkmill::{Blinding, BoxError, CircuitSpec, Config, Error, Job, JobHandle, Partitions, Proof, Prover};
use snarkmill_tests::backends::Keys;
use snarkmill_tests::circuits::{Style, TestCircuit};

/// Only a test that has gone wrong waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A circuit and its key. Partition `i` of a job has the values of seed `i`.
pub(crate) struct Fixture {
    pub(crate) id: &'static str,
    pub(crate) circuit: TestCircuit,
    pub(crate) key: Arc<Key>,
    pub(crate) parameters: Parameters<Bls12>,
    expected: Mutex<Vec<Proof>>,
}

pub(crate) static SMALL: LazyLock<Fixture> =
    LazyLock::new(|| Fixture::new("small", TestCircuit::random(Style::Dense, 10, 2, 1)));
pub(crate) static OTHER: LazyLock<Fixture> =
    LazyLock::new(|| Fixture::new("other", TestCircuit::random(Style::Bits, 25, 1, 2)));

pub(crate) fn s(partition: usize) -> Scalar {
    Scalar::from(partition as u64 + 2).invert().unwrap()
}

impl Fixture {
    pub(crate) fn new(id: &'static str, circuit: TestCircuit) -> Self {
        let keys = Keys::new(circuit);
        Self { id, circuit, key: keys.plain.key().clone(), parameters: keys.parameters(), expected: Mutex::default() }
    }

    pub(crate) fn spec(&self) -> CircuitSpec {
        let circuit = self.circuit;
        CircuitSpec::new(self.id, self.key.clone()).shape(move || circuit)
    }

    pub(crate) fn partition(&self, index: usize) -> TestCircuit {
        self.circuit.with_values(index as u64)
    }

    /// A job with fixed blinding.
    pub(crate) fn job(&self, count: usize) -> Job {
        self.hooked_job(count, |_, _| ())
    }

    /// A job that calls `hook` with each witness, on the thread that wrote it.
    pub(crate) fn hooked_job(&self, count: usize, hook: impl Fn(usize, &Witness) + Send + Sync + 'static) -> Job {
        fixed(Job::new(self.id, Hooked { circuit: self.circuit, count, hook: Box::new(hook) }))
    }

    /// Waits for a job with fixed blinding, and compares its proofs with bellperson's.
    #[track_caller]
    pub(crate) fn assert_proves(&self, job: JobHandle, count: usize) {
        let proofs = job.wait().unwrap().proofs;
        assert_eq!(proofs.len(), count);
        self.assert_equal(&proofs);
    }

    #[track_caller]
    pub(crate) fn assert_equal(&self, proofs: &[Proof]) {
        let mut expected = self.expected.lock();
        for index in expected.len()..proofs.len() {
            expected
                .push(groth16::create_proof(self.partition(index), &self.parameters, Scalar::ZERO, s(index)).unwrap());
        }
        assert_eq!(proofs, &expected[..proofs.len()], "{:?}", self.circuit);
    }
}

pub(crate) fn fixed(job: Job) -> Job {
    job.blinding(|partition| Blinding::insecure_fixed(s(partition)))
}

/// A prover that knows [`SMALL`] and [`OTHER`].
pub(crate) fn prover(config: Config) -> Prover {
    let prover = Prover::new(config).unwrap();
    assert!(prover.register(SMALL.spec()) && prover.register(OTHER.spec()));
    prover
}

#[track_caller]
pub(crate) fn failure(job: JobHandle) -> Error {
    job.wait().expect_err("the job should fail")
}

type Hook = Box<dyn Fn(usize, &Witness) + Send + Sync>;

struct Hooked {
    circuit: TestCircuit,
    count: usize,
    hook: Hook,
}

impl Partitions for Hooked {
    type Circuit = TestCircuit;

    fn count(&self) -> usize {
        self.count
    }

    fn circuit(&self, index: usize) -> Result<TestCircuit, BoxError> {
        Ok(self.circuit.with_values(index as u64))
    }

    fn write_witness(&self, index: usize, aux: PackedWriter) -> Result<Witness, BoxError> {
        Ok(Witness::capture(self.circuit(index)?, aux).inspect(|witness| (self.hook)(index, witness))?)
    }
}

/// Holds the threads that come to it, until it is opened.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<(usize, bool)>, Condvar)>);

impl Gate {
    pub(crate) fn pass(&self) {
        let mut state = self.0.0.lock();
        state.0 += 1;
        let wait = self.0.1.wait_while_for(&mut state, |(_, is_open)| !*is_open, PATIENCE);
        assert!(!wait.timed_out(), "the gate was never opened");
    }

    pub(crate) fn arrivals(&self) -> usize {
        self.0.0.lock().0
    }

    #[track_caller]
    pub(crate) fn await_arrivals(&self, count: usize) {
        until(|| self.arrivals() >= count);
    }

    pub(crate) fn open(&self) {
        self.0.0.lock().1 = true;
        self.0.1.notify_all();
    }

    /// A hook that passes the gate.
    pub(crate) fn hook(&self) -> impl Fn(usize, &Witness) + Send + Sync + 'static {
        let gate = self.clone();
        move |_, _| gate.pass()
    }

    /// Occupies a finalizer that has one thread.
    pub(crate) fn hold_finalizer(&self, prover: &Prover) -> snarkmill::Chore<()> {
        let (gate, arrivals) = (self.clone(), self.arrivals());
        let chore = prover.spawn_finalizer(snarkmill::Priority::High, move || gate.pass());
        self.await_arrivals(arrivals + 1);
        chore
    }
}

/// Waits for something that must come about, however slow the machine.
#[track_caller]
pub(crate) fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never came about");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Waits until no job, permit or buffer is left.
#[track_caller]
pub(crate) fn assert_settles(prover: &Prover) {
    until(|| {
        let status = prover.status();
        status.jobs.is_empty() && status.memory.partitions + status.memory.requests + status.memory.pool.lent == 0
    });
}
