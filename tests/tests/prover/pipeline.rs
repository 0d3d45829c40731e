//! The stages overlap, copy nothing, and share out work among devices.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use snarkmill::backend::BackendError;
use snarkmill::witness::Witness;
use snarkmill::{BG2, Config, Fault, Priority};
use snarkmill_tests::circuits::{Style, TestCircuit};

use crate::fixtures::{Fixture, Gate, OTHER, SMALL, assert_settles, failure, prover, until};
use crate::hardware::{Hardware, on_both};
use crate::rig::{self, Answer, Rig};

on_both!(the_device_goes_on_while_the_finalizer_is_held);
on_both!(own_context: nothing_is_allocated_after_warm_up);

fn the_device_goes_on_while_the_finalizer_is_held(hardware: &Hardware) {
    let prover = prover(Config { b_g2: BG2::Cpu, finalizer_threads: NonZeroUsize::new(1), ..hardware.config() });
    let gate = Gate::default();
    let _held = gate.hold_finalizer(&prover);
    let job = prover.submit(SMALL.job(12));
    until(|| job.control().progress().finishing >= 4);
    let progress = job.control().progress();
    assert!(progress.done == 0 && progress.finishing < 12, "the queues are bounded: {progress:?}");

    // A pending proof owns all that it needs.
    assert!(prover.evict(SMALL.id).is_some());
    gate.open();
    let control = job.control();
    SMALL.assert_proves(job, 12);
    assert_eq!(control.progress().done, 12);
}

fn nothing_is_allocated_after_warm_up(hardware: &Hardware) {
    let one = NonZeroUsize::new(1);
    let prover = prover(Config { threads: one, finalizer_threads: one, ..hardware.config() });
    let fixture = if hardware.is_gpu() { &Fixture::new("sha", TestCircuit::sha256(20)) } else { &*SMALL };
    prover.register(fixture.spec());
    let allocations = || {
        assert_settles(&prover);
        let status = prover.status();
        (status.memory.pool.allocations, status.devices[0].info.as_ref().unwrap().allocations)
    };
    fixture.assert_proves(prover.submit(fixture.job(1)), 1);
    let gate = Gate::default();
    let _held = gate.hold_finalizer(&prover);
    let warm_up = prover.submit(fixture.job(6));
    until(|| warm_up.control().progress().finishing == 4);
    gate.open();
    fixture.assert_proves(warm_up, 6);

    let (warm, is_gpu) = (allocations(), hardware.is_gpu());
    assert!(warm.0 > 0 && (warm.1 > 0) == is_gpu);
    for _ in 0..3 {
        let job = fixture.hooked_job(6, move |_, witness| assert_eq!(witness.values().is_pinned(), is_gpu));
        fixture.assert_proves(prover.submit(job), 6);
    }
    assert_eq!(allocations(), warm);
}

#[test]
fn the_device_reads_the_buffers_that_capture_wrote() {
    fn addresses(witness: &Witness) -> [usize; 2] {
        [witness.values().is_one().as_ptr() as usize, witness.values().wide().as_ptr() as usize]
    }
    let (written, read) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
    let (writes, reads) = (written.clone(), read.clone());
    let rig = Rig::new(move |call| {
        reads.lock().push(addresses(call.tasks[0].witness));
        Answer::Right
    });
    let prover = prover(rig::serial_config(&[&rig]));
    SMALL
        .assert_proves(prover.submit(SMALL.hooked_job(5, move |_, witness| writes.lock().push(addresses(witness)))), 5);
    assert_eq!(*written.lock(), *read.lock());

    assert_settles(&prover);
    let idle = prover.pool().stats().idle / 4096;
    let buffers: Vec<_> = (0..idle).map(|_| prover.pool().take(4096).unwrap()).collect();
    assert!(
        read.lock()
            .as_flattened()
            .iter()
            .all(|&address| buffers.iter().any(|buffer| buffer.as_ptr() as usize == address))
    );
    assert!(buffers.iter().all(|buffer| buffer.iter().all(|&byte| byte == 0)), "witnesses are wiped");
}

#[test]
fn each_device_has_as_many_partitions_in_flight_as_it_has_workers() {
    for workers in [2, 3] {
        let gate = Gate::default();
        let workers_per_device = NonZeroUsize::new(workers).unwrap();
        let prover = prover(Config { workers_per_device, ..rig::config(&[&Rig::gated(&gate)]) });
        let job = prover.submit(SMALL.job(8).label("a label"));
        until(|| gate.arrivals() >= workers && job.control().progress().ready >= 2);
        let status = prover.status();
        assert_eq!((gate.arrivals(), &status.devices[0].jobs), (workers, &vec![job.control().id(); workers]));
        assert_eq!((&*status.jobs[0].label, &*status.jobs[0].circuit, status.keys[0].jobs), ("a label", "small", 1));
        gate.open();
        SMALL.assert_proves(job, 8);
    }
}

#[test]
fn the_key_goes_to_the_device_while_the_first_witness_is_written() {
    let (rig, gate) = (Rig::sound(), Gate::default());
    let prover = prover(rig::config(&[&rig]));
    let job = prover.submit(SMALL.hooked_job(1, gate.hook()));
    until(|| rig.loads.lock().len() == 1);
    gate.open();
    let timings = job.wait().unwrap().timings;
    let stages = [timings.load, timings.synthesis, timings.device, timings.finalize];
    assert!(stages.iter().all(|stage| !stage.is_zero() && *stage <= timings.total), "{timings:?}");
}

#[test]
fn b_g2_goes_where_it_is_told() {
    for (b_g2, on_device) in [(BG2::Cpu, false), (BG2::Gpu, true), (BG2::Auto, true)] {
        let rig = Rig::new(move |call| if call.usage.b_g2 == on_device { Answer::Right } else { panic!("misplaced") });
        SMALL.assert_proves(prover(Config { b_g2, ..rig::config(&[&rig]) }).submit(SMALL.job(1)), 1);
    }
}

#[test]
fn by_default_a_gpu_leaves_the_finalizer_only_what_it_can_hide() {
    let light = Fixture::new("light", TestCircuit::random(Style::NoB, 10, 1, 0));
    for (fixture, priority, on_device) in
        [(&light, Priority::Normal, false), (&light, Priority::Critical, true), (&*SMALL, Priority::Normal, true)]
    {
        let rig = Rig::new(move |call| if call.usage.b_g2 == on_device { Answer::Right } else { panic!("misplaced") });
        rig.poses_as_gpu.store(true, SeqCst);
        let prover = prover(rig::config(&[&rig]));
        prover.register(fixture.spec());
        fixture.assert_proves(prover.submit(fixture.job(1).priority(priority)), 1);
    }
}

#[test]
fn unequal_devices_take_one_jobs_partitions_at_their_own_pace() {
    let gate = Gate::default();
    let (slow, fast) = (Rig::gated(&gate), Rig::sound());
    let prover = prover(rig::config(&[&slow, &fast]));
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let job = prover.submit(SMALL.job(12));
    until(|| job.control().progress().done + gate.arrivals() == 12);
    gate.open();
    SMALL.assert_proves(job, 12);
    let shares: Vec<u64> = prover.status().devices.iter().map(|device| device.partitions).collect();
    assert!(shares == [1, 11] || shares == [2, 10], "{shares:?}");
}

#[test]
fn a_device_that_is_too_small_is_passed_over_and_not_blamed() {
    let shortage = BackendError::OutOfMemory { memory: "GPU memory", needed: 900, available: 100 };
    let small = Rig::new(move |_| Answer::Fail(shortage.clone()));
    let mixed = prover(rig::config(&[&small, &Rig::sound()]));
    SMALL.assert_proves(mixed.submit(SMALL.job(6)), 6);
    assert!(small.calls.load(SeqCst) > 0 && mixed.status().devices[0].faults == 0);

    let error = failure(prover(rig::config(&[&small, &small])).submit(SMALL.job(6)));
    assert_eq!(error.to_string(), "900 bytes of GPU memory are needed, but only 100 are available");
    assert_eq!(error.fault(), Fault::Memory);
}

#[test]
fn partitions_that_a_small_device_refuses_still_share_a_batch_elsewhere() {
    let shortage = BackendError::OutOfMemory { memory: "GPU memory", needed: 900, available: 100 };
    let gate = Gate::default();
    let (small, large) = (Rig::new(move |_| Answer::Fail(shortage.clone())), Rig::gated(&gate));
    large.batch.store(4, SeqCst);
    let prover = prover(rig::serial_config(&[&small, &large]));
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let first = prover.submit(SMALL.job(1));
    gate.await_arrivals(1);
    let (refused_before, job) = (small.calls.load(SeqCst), prover.submit(SMALL.job(4)));
    until(|| small.calls.load(SeqCst) == refused_before + 4 && job.control().progress().ready == 4);
    gate.open();
    [(first, 1), (job, 4)].into_iter().for_each(|(job, count)| SMALL.assert_proves(job, count));
    assert_eq!(large.calls.load(SeqCst), 2);
}

#[test]
fn a_streaming_device_gets_waiting_partitions_of_one_key_together() {
    let (gate, batches) = (Gate::default(), Arc::new(Mutex::new(Vec::new())));
    let (held, seen) = (gate.clone(), batches.clone());
    let rig = Rig::new(move |call| {
        seen.lock().push(call.tasks.len());
        held.pass();
        Answer::Right
    });
    rig.batch.store(4, SeqCst);
    let prover = prover(rig::serial_config(&[&rig]));
    [SMALL.id, OTHER.id].iter().for_each(|id| _ = prover.preload(id, Priority::Normal).unwrap());
    let first = prover.submit(SMALL.job(1));
    gate.await_arrivals(1);
    let jobs = [(&*SMALL, 3), (&*OTHER, 2), (&*SMALL, 2)]
        .map(|(fixture, count)| (fixture, prover.submit(fixture.job(count)), count));
    until(|| prover.status().jobs.iter().map(|job| job.progress.ready).sum::<usize>() == 7);
    gate.open();
    SMALL.assert_proves(first, 1);
    jobs.into_iter().for_each(|(fixture, job, count)| fixture.assert_proves(job, count));
    assert_eq!(*batches.lock(), [1, 4, 2, 1]);
}

#[test]
fn a_batch_waits_for_an_earlier_job_while_the_device_is_busy() {
    let (device, synthesis) = (Gate::default(), Gate::default());
    let rig = Rig::gated(&device);
    rig.batch.store(4, SeqCst);
    let prover = prover(Config { threads: NonZeroUsize::new(4), ..rig::config(&[&rig]) });
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let first = prover.submit(SMALL.job(1));
    device.await_arrivals(1);
    let earlier = prover.submit(SMALL.hooked_job(2, synthesis.hook()));
    synthesis.await_arrivals(2);
    let later = prover.submit(SMALL.job(4));
    until(|| later.control().progress().ready == 4);
    synthesis.open();
    device.await_arrivals(2);
    assert_eq!((earlier.control().progress().ready, later.control().progress().ready), (0, 2));
    device.open();
    [(first, 1), (earlier, 2), (later, 4)].into_iter().for_each(|(job, count)| SMALL.assert_proves(job, count));
}

#[test]
fn an_idle_device_does_not_wait_for_ever_for_an_earlier_job() {
    let (rig, synthesis) = (Rig::sound(), Gate::default());
    rig.batch.store(10, SeqCst);
    let prover = prover(Config { threads: NonZeroUsize::new(2), ..rig::config(&[&rig]) });
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let earlier = prover.submit(SMALL.hooked_job(1, synthesis.hook()));
    synthesis.await_arrivals(1);
    SMALL.assert_proves(prover.submit(SMALL.job(12)), 12);
    synthesis.open();
    SMALL.assert_proves(earlier, 1);
}

#[test]
fn idle_streaming_devices_share_a_job_that_one_batch_would_hold() {
    let gate = Gate::default();
    let rigs = [Rig::gated(&gate), Rig::gated(&gate)];
    rigs.iter().for_each(|rig| rig.batch.store(4, SeqCst));
    let prover = prover(rig::serial_config(&[&rigs[0], &rigs[1]]));
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let job = prover.submit(SMALL.job(4));
    gate.await_arrivals(2);
    assert_eq!(rigs.each_ref().map(|rig| rig.calls.load(SeqCst)), [1, 1]);
    gate.open();
    SMALL.assert_proves(job, 4);
}

#[test]
fn slow_synthesis_spreads_over_all_threads() {
    let gate = Gate::default();
    let prover = prover(Config { threads: NonZeroUsize::new(9), ..rig::config(&[&Rig::sound()]) });
    let job = prover.submit(SMALL.hooked_job(12, gate.hook()));
    gate.await_arrivals(9);
    assert_eq!(job.control().progress().staging, 9);
    gate.open();
    SMALL.assert_proves(job, 12);
}
