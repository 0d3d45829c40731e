//! The CUDA back end against the conformance suite, and what only it does: streaming, eviction, reserves.
//!
//! `SNARKMILL_TEST_LOG_SIZE` lowers the large cases, for runs under compute-sanitizer.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use snarkmill_backend::{Backend, BackendError, CircuitKey, KeyUse, Section, Task};
use snarkmill_cuda::{CudaBackend, CudaDevice, DeviceOptions, PinnedKeys, detect};
use snarkmill_key::KeyProblem;
use snarkmill_pinned::Pool;
use snarkmill_tests::backends::{Keys, cpu};
use snarkmill_tests::circuits::{Style, TestCircuit};
use snarkmill_tests::conformance;
use snarkmill_witness::{PackedSize, PackedWriter, Witness};

const MIB: u64 = 1 << 20;
const USAGE: KeyUse = KeyUse { urgent: false, b_g2: true };

fn log_size(default: u32) -> u32 {
    env::var("SNARKMILL_TEST_LOG_SIZE").map_or(default, |size| default.min(size.parse().unwrap()))
}

/// The back end, and a pool that is pinned for it.
fn open(options: DeviceOptions, pinned_keys: u64) -> (CudaBackend, Pool) {
    let gpus = detect().unwrap();
    let options = DeviceOptions { cache_dir: env::var_os("SNARKMILL_CACHE").map(Into::into), ..options };
    let device = CudaDevice::open(gpus.first().expect("there is no GPU"), &options).unwrap();
    let [keys, witnesses] = [pinned_keys, u64::MAX].map(|limit| Pool::new(limit, Some(device.page_lock())));
    (CudaBackend::new(device, PinnedKeys::new(keys)).unwrap(), witnesses)
}

fn adding(batched_affine: bool) -> CudaBackend {
    open(DeviceOptions { batched_affine: Some(batched_affine), ..DeviceOptions::default() }, 0).0
}

fn capped(vram: u64, pinned_keys: u64) -> (CudaBackend, Pool) {
    open(DeviceOptions { vram: Some(vram), ..DeviceOptions::default() }, pinned_keys)
}

#[test]
#[ignore = "needs a GPU"]
fn msm_g1_in_xyzz_form() {
    conformance::msm_g1(&adding(false), log_size(16));
}

#[test]
#[ignore = "needs a GPU"]
fn msm_g1_in_batched_affine_form() {
    conformance::msm_g1(&adding(true), log_size(19));
}

#[test]
#[ignore = "needs a GPU"]
fn msm_g2_in_xyzz_form() {
    conformance::msm_g2(&adding(false), log_size(15));
}

#[test]
#[ignore = "needs a GPU"]
fn msm_g2_in_batched_affine_form() {
    conformance::msm_g2(&adding(true), log_size(18));
}

#[test]
#[ignore = "needs a GPU"]
fn within_64_kib_of_shared_memory() {
    let backend = open(DeviceOptions { shared_memory: Some(64 << 10), ..DeviceOptions::default() }, 0).0;
    conformance::msm_g1(&backend, log_size(16));
    conformance::msm_g2(&backend, log_size(14));
    conformance::ntt(&backend, log_size(19));
}

#[test]
#[ignore = "needs a GPU"]
fn ntt() {
    conformance::ntt(&adding(false), log_size(21));
}

#[test]
#[ignore = "needs a GPU"]
fn generator_multiples() {
    conformance::generator_multiples(&adding(false), log_size(16));
}

#[test]
#[ignore = "needs a GPU"]
fn prove() {
    conformance::prove(&adding(true), log_size(14));
}

#[test]
#[ignore = "needs a GPU"]
fn prepare() {
    conformance::prepare(&adding(true), log_size(12));
}

#[test]
#[ignore = "needs a GPU"]
fn bad_key_points_and_tasks() {
    let backend = adding(true);
    conformance::bad_key_points(&backend);
    conformance::bad_tasks(&backend);
}

/// Every kernel that uses shared memory, on several tiles, in few enough launches for racecheck.
#[test]
#[ignore = "needs a GPU"]
fn one_sparse_and_one_dense_partition() {
    let backend = adding(true);
    for (circuit, prepared) in
        [(TestCircuit::sha256(20), false), (TestCircuit::random(Style::Dense, 20_000, 5, 1), true)]
    {
        let (keys, witness) = (Keys::new(circuit), circuit.witness());
        let task = [Task { witness: &witness, rows: None }];
        let key = if prepared { &keys.prepared } else { &keys.plain };
        assert_eq!(backend.prove(key, USAGE, &task).unwrap(), cpu().prove(key, USAGE, &task).unwrap());
    }
}

/// A key of about 16 MiB, and the least cap that proves it.
fn streamed_circuit() -> (TestCircuit, u64) {
    (TestCircuit::random(Style::Bits, 30_000, 5, 1), 28 * MIB)
}

#[test]
#[ignore = "needs a GPU"]
fn a_key_that_does_not_fit_streams_from_its_file_and_then_from_pinned_memory() {
    let (circuit, cap) = streamed_circuit();
    let keys = Keys::new(circuit);
    for (key, pinned_keys) in [(&keys.plain, 0), (&keys.prepared, u64::MAX)] {
        let (backend, pool) = capped(cap, pinned_keys);
        let capture = |seed| {
            Witness::capture(circuit.with_values(seed), PackedWriter::in_pool(&pool, PackedSize::default()).unwrap())
        };
        let witnesses = [0, 1].map(|seed| capture(seed).unwrap());
        let tasks = witnesses.each_ref().map(|witness| Task { witness, rows: None });
        let expected = cpu().prove(key, USAGE, &tasks).unwrap();

        let residency = backend.load(key, USAGE).unwrap();
        assert!(residency.from_file > 0 && residency.pinned == 0 && residency.batch > 1, "{residency:?}");
        assert_eq!(backend.prove(key, USAGE, &tasks).unwrap(), expected);
        assert_eq!(backend.prove(key, USAGE, &tasks[1..]).unwrap(), expected[1..]);

        let deadline = Instant::now() + Duration::from_secs(60);
        while pinned_keys > 0 && backend.load(key, USAGE).unwrap().from_file > 0 {
            assert!(Instant::now() < deadline, "the pinned copy never completes");
            std::thread::sleep(Duration::from_millis(10));
        }
        let allocations = backend.info().allocations;
        assert_eq!(backend.prove(key, USAGE, &tasks).unwrap(), expected);
        assert_eq!(backend.load(key, USAGE).unwrap().pinned, if pinned_keys > 0 { residency.from_file } else { 0 });
        assert_eq!(backend.info().allocations, allocations);

        let over_a_batch = 0..=residency.batch;
        let many: Vec<_> = over_a_batch.clone().map(|index| tasks[index % 2]).collect();
        let sums: Vec<_> = over_a_batch.map(|index| expected[index % 2]).collect();
        assert_eq!(backend.prove(key, USAGE, &many).unwrap(), sums);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_streamed_point_off_the_curve_is_named_in_every_pass() {
    let (circuit, cap) = streamed_circuit();
    let (keys, witness, (backend, _)) = (Keys::new(circuit), circuit.witness(), capped(cap, u64::MAX));
    let task = Task { witness: &witness, rows: None };
    let mut streamed = 0;
    for section in [Section::H, Section::L, Section::A, Section::BG2] {
        let KeyProblem::BadPoint { index: in_file, .. } = keys.plain.blame(section, 17).problem else { unreachable!() };
        let key = conformance::damaged(keys.plain.key(), section, in_file, |point| point[95] ^= 1);
        let key = Arc::new(CircuitKey::new(Arc::new(key), keys.circuit.clone()).unwrap());
        // A resident section is checked as it loads.
        streamed += usize::from(backend.load(&key, USAGE).is_ok());
        for count in [1, 2, 1] {
            match backend.prove(&key, USAGE, &vec![task; count]) {
                Err(BackendError::BadKeyPoint { section: found, index }) => assert_eq!((found, index), (section, 17)),
                other => panic!("{section}: {other:?}"),
            }
        }
        backend.evict(key.id());
    }
    assert!(streamed > 0);
}

#[test]
#[ignore = "needs a GPU"]
fn keys_that_alternate_are_each_loaded_once() {
    let circuit = streamed_circuit().0;
    let (keys, witness) = (Keys::new(circuit), circuit.witness());
    let task = [Task { witness: &witness, rows: None }];
    let expected = cpu().prove(&keys.plain, USAGE, &task).unwrap();
    // Room for one of the two, but not for both.
    let (backend, _) = capped(48 * MIB, 0);
    let round = || {
        [&keys.plain, &keys.prepared].map(|key| {
            assert_eq!(backend.prove(key, USAGE, &task).unwrap(), expected);
            backend.load(key, USAGE).unwrap()
        })
    };
    let (residencies, allocations) = (round(), backend.info().allocations);
    assert!(residencies[0].from_file == 0 && residencies[1].from_file > 0, "{residencies:?}");
    assert_eq!((round(), backend.info().allocations), (residencies, allocations));

    assert!(backend.evict(keys.plain.id()) >= residencies[0].resident);
    assert_eq!(backend.load(&keys.prepared, USAGE).unwrap().from_file, 0);
}

#[test]
#[ignore = "needs a GPU"]
fn simultaneous_loads_upload_a_key_once() {
    let (keys, backend) = (Keys::new(TestCircuit::random(Style::Dense, 2000, 5, 1)), adding(true));
    backend.load(&keys.plain, USAGE).unwrap();
    let once = backend.info().uploaded_bytes;
    backend.evict(keys.plain.id());
    std::thread::scope(|scope| (0..10).for_each(|_| drop(scope.spawn(|| backend.load(&keys.plain, USAGE).unwrap()))));
    assert_eq!(backend.info().uploaded_bytes, 2 * once);
}

#[test]
#[ignore = "needs a GPU"]
fn work_that_can_never_fit_says_how_much_it_needs() {
    let keys = Keys::new(TestCircuit::random(Style::Dense, 100, 5, 1));
    match capped(20 * MIB, 0).0.load(&keys.plain, USAGE) {
        Err(BackendError::OutOfMemory { needed, available, .. }) => assert!(needed > available && needed > 8 * MIB),
        other => panic!("{other:?}"),
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_dense_witness_proves_under_every_cap_that_holds_its_vectors() {
    let circuit = TestCircuit::random(Style::Dense, 30_000, 5, 1);
    let keys = Keys::new(circuit);
    let expected = cpu().prove(&keys.plain, USAGE, &[Task { witness: &circuit.witness(), rows: None }]).unwrap();
    let Err(BackendError::OutOfMemory { needed, available, .. }) = capped(20 * MIB, 0).0.load(&keys.plain, USAGE)
    else {
        panic!("20 MiB are too few");
    };
    // A sixteenth of the cap is kept for urgent work.
    let least = 20 * MIB + (needed - available) * 16 / 15 + 4096;
    // With no room for the witness it is read across the bus, and with a little more it is uploaded.
    let uploaded = [least, least + 2 * MIB].map(|cap| {
        let (backend, pool) = capped(cap, 0);
        let witness = Witness::capture(circuit, PackedWriter::in_pool(&pool, PackedSize::default()).unwrap()).unwrap();
        let task = Task { witness: &witness, rows: None };
        assert_eq!(backend.prove(&keys.plain, USAGE, &[task]).unwrap(), expected);
        let was_uploaded = backend.info().upload_time > Duration::ZERO;
        // A batch whose witnesses do not fit is split.
        assert_eq!(backend.prove(&keys.plain, USAGE, &[task; 3]).unwrap(), expected.repeat(3));
        was_uploaded
    });
    assert_eq!(uploaded, [false, true]);
}
