//! One budget bounds circuits, requests and witnesses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use snarkmill::{CircuitSpec, Config, Fault, Job, KeySource, Priority};
use snarkmill_tests::circuits::{Style, TestCircuit};

use crate::fixtures::{Fixture, Gate, OTHER, SMALL, assert_settles, failure, fixed, prover, until};
use crate::hardware::Hardware;
use crate::rig::{self, Rig};

#[test]
fn peak_memory_is_the_same_for_10_and_126_partitions() {
    let [few, many] = [10, 126].map(|count| {
        // Holding the device lets the queues fill as far as they ever can.
        let gate = Gate::default();
        let prover = prover(rig::serial_config(&[&Rig::gated(&gate)]));
        let job = prover.submit(SMALL.job(count));
        until(|| gate.arrivals() == 1 && job.control().progress().staging == 0);
        gate.open();
        assert_eq!(job.wait().unwrap().proofs.len(), count);
        assert_settles(&prover);
        let memory = prover.status().memory;
        (memory.peak, memory.pool.idle)
    });
    assert!(few.0 > 0 && few.1 > 0);
    assert_eq!(few, many);
}

#[test]
fn work_waits_for_memory_and_never_passes_the_budget() {
    // One partition takes four pages and an eighth more.
    let gate = Gate::default();
    let prover = prover(Config { memory: Some(36_000), ..rig::config(&[&Rig::gated(&gate)]) });
    let jobs = [Priority::Low, Priority::Normal, Priority::High]
        .map(|priority| prover.submit(SMALL.job(3).priority(priority)));
    gate.await_arrivals(1);
    let started = prover.status().jobs.iter().filter(|job| job.progress.has_started()).count();
    gate.open();
    jobs.into_iter().for_each(|job| SMALL.assert_proves(job, 3));
    assert_settles(&prover);
    let memory = prover.status().memory;
    assert!(started == 1 && memory.peak <= 36_000 && memory.pool.idle == 4 * 4096, "{memory:?}");
}

#[test]
fn a_batch_does_not_wait_for_partitions_that_the_budget_has_no_room_for() {
    let rig = Rig::sound();
    rig.batch.store(10, SeqCst);
    let prover = prover(Config { memory: Some(80_000), ..rig::config(&[&rig]) });
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let jobs = [Priority::Low, Priority::Normal, Priority::High]
        .map(|priority| prover.submit(SMALL.job(12).priority(priority)));
    jobs.into_iter().for_each(|job| SMALL.assert_proves(job, 12));
    assert!(prover.status().memory.peak <= 80_000);
}

#[test]
fn a_partition_that_can_never_fit_says_what_it_needs() {
    let prover = prover(Config { memory: Some(16_000), ..Hardware::Cpu.config() });
    let error = failure(prover.submit(SMALL.job(1)));
    assert_eq!(error.fault(), Fault::Memory);
    assert!(error.to_string().contains("bytes of host memory are needed, but the budget has only 14000"), "{error}");
}

#[test]
fn queued_requests_count_but_cannot_stop_the_jobs_that_would_free_them() {
    let prover = prover(Config { memory: Some(36_000), ..Hardware::Cpu.config() });
    let requests = [(12_000, Priority::Normal), (9_000, Priority::High)]
        .map(|(bytes, priority)| prover.reserve(bytes, priority).unwrap());
    assert_eq!(prover.status().memory.requests, 21_000);
    let refusal = prover.reserve(1, Priority::Low).unwrap_err();
    assert_eq!(refusal.to_string(), "1 bytes of host memory for queued requests are needed, but only 0 are available");
    SMALL.assert_proves(prover.submit(SMALL.job(3)), 3);
    drop(requests);
    assert_settles(&prover);
}

#[test]
fn ten_simultaneous_jobs_cause_one_load() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, SMALL.key.bytes()).unwrap();
    let (rig, gate, recordings) = (Rig::sound(), Gate::default(), Arc::new(AtomicUsize::new(0)));
    let (path, held, recorded) = (file.path().to_owned(), gate.clone(), recordings.clone());
    let key = KeySource::locate(move || {
        held.pass();
        Ok(path.clone())
    });
    let prover = prover(rig::config(&[&rig]));
    prover.register(CircuitSpec::new("shared", key).shape(move || SMALL.partition(recorded.fetch_add(1, SeqCst))));
    let jobs: Vec<_> =
        (0..10).map(|_| prover.submit(fixed(Job::from_circuits("shared", [SMALL.partition(0)])))).collect();
    gate.open();
    jobs.into_iter().for_each(|job| SMALL.assert_proves(job, 1));
    assert_eq!((gate.arrivals(), recordings.load(SeqCst), rig.loads.lock().len()), (1, 1, 1));
    assert!(prover.preload("shared", Priority::Normal).unwrap());

    assert!(prover.evict("shared").is_some_and(|freed| freed > 1) && rig.resident.lock().is_empty());
    assert_eq!(prover.evict("shared"), None);
    until(|| prover.status().memory.used == 0);
    assert!(!prover.preload("shared", Priority::Normal).unwrap());
    assert_eq!((gate.arrivals(), rig.resident.lock().len()), (2, 1));
}

#[test]
fn kinds_that_alternate_stay_loaded() {
    let rig = Rig::sound();
    let prover = prover(rig::config(&[&rig]));
    for fixture in [&SMALL, &OTHER].repeat(3) {
        fixture.assert_proves(prover.submit(fixture.job(1)), 1);
    }
    assert_eq!(rig.loads.lock().len(), 2);
}

#[test]
fn idle_circuits_make_way_but_a_critical_one_never_does() {
    let rig = Rig::sound();
    let prover = prover(Config { memory: Some(50_000), ..rig::config(&[&rig]) });
    prover.preload(OTHER.id, Priority::Critical).unwrap();
    let ids: Vec<String> = (0..40).map(|number| format!("copy {number:02}")).collect();
    for id in &ids {
        prover.register(CircuitSpec::new(id, SMALL.key.clone()).shape(|| SMALL.circuit));
        prover.preload(id, Priority::Normal).unwrap();
    }
    SMALL.assert_proves(prover.submit(SMALL.job(2)), 2);
    let loaded: Vec<String> = prover.status().keys.into_iter().map(|key| key.circuit).collect();
    assert!(loaded.contains(&OTHER.id.into()) && loaded.contains(&ids[39]) && !loaded.contains(&ids[0]), "{loaded:?}");
    assert_eq!(rig.resident.lock().len(), loaded.len());
}

#[test]
fn the_size_of_a_long_witness_is_learned_from_the_first() {
    let fixture = Fixture::new("long", TestCircuit::random(Style::Bits, 33_000, 1, 3));
    let prover = prover(Hardware::Cpu.config());
    prover.register(fixture.spec());
    let pool_after_a_proof = || {
        prover.submit(fixture.job(1)).wait().unwrap();
        assert_settles(&prover);
        prover.status().memory.pool
    };
    assert_eq!(pool_after_a_proof().allocations, 0, "the first grows on the heap");
    let pool = pool_after_a_proof();
    assert!(pool.allocations == 4 && pool.idle < 32 * 33_000 / 4, "{pool:?}");
}
