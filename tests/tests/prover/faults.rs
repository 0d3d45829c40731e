//! Devices that give wrong answers, fail or hang.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use snarkmill::{Config, Error, Fault, Health, Priority, Prover, Stopped};

use crate::fixtures::{Gate, OTHER, SMALL, assert_settles, failure, prover, until};
use crate::rig::{self, Answer, Rig, fell_off};

/// Long enough that a sound device on a busy machine is seldom taken for a hung one, which no
/// test here would mind.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);

#[test]
fn a_device_that_fails_its_self_test_is_not_admitted() {
    for (answer, cause) in
        [((|| Answer::Wrong(1)) as fn() -> _, "a known sum came out wrong"), (fell_off, "it fell off the bus")]
    {
        let refusal =
            Prover::new(rig::config(&[&Rig::sound(), &Rig::with_self_tests(move |_| answer())])).err().unwrap();
        assert_eq!(refusal.to_string(), format!("device rig1 cannot be used: it fails its self-test: {cause}"));
    }
}

#[test]
fn a_wrong_answer_is_retried_alone_and_on_another_device() {
    let (wrong, sound) = (Rig::new(|call| Answer::Wrong(call.number as u64 + 1)), Rig::sound());
    let prover = prover(rig::config(&[&wrong, &sound]));
    SMALL.assert_proves(prover.submit(SMALL.job(1)), 1);
    let status = prover.status();
    assert_eq!((wrong.calls.load(SeqCst), sound.calls.load(SeqCst), status.counters.retries), (1, 1, 1));
    assert_eq!([0, 1].map(|device| status.devices[device].faults), [1, 0]);
    assert_eq!(status.devices[0].health, Health::Healthy, "one fault is no reason for quarantine");
}

#[test]
fn a_lone_device_loads_the_key_again_and_repeats_only_the_wrong_partition() {
    let rig = Rig::new(|call| if call.number == 2 { Answer::Wrong(1) } else { Answer::Right });
    let prover = prover(rig::serial_config(&[&rig]));
    SMALL.assert_proves(prover.submit(SMALL.job(5)), 5);
    assert_eq!((rig.calls.load(SeqCst), rig.loads.lock().len(), prover.status().devices[0].faults), (6, 2, 1));
}

#[test]
fn a_batch_that_fails_is_retried_one_partition_at_a_time() {
    let rig = Rig::new(|call| if call.tasks.len() > 1 { fell_off() } else { Answer::Right });
    rig.batch.store(4, SeqCst);
    let prover = prover(rig::serial_config(&[&rig]));
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    until(|| {
        SMALL.assert_proves(prover.submit(SMALL.job(4)), 4);
        prover.status().counters.retries > 0
    });
    assert!(prover.status().devices[0].faults > 0);
}

#[test]
fn a_device_that_is_repeatably_wrong_is_blamed_and_not_the_key() {
    let broken = Arc::new(AtomicBool::new(false));
    let is_broken = broken.clone();
    let rig = Rig::with_self_tests(move |_| if is_broken.load(SeqCst) { Answer::Wrong(1) } else { Answer::Right });
    let prover = prover(rig::config(&[&rig]));
    broken.store(true, SeqCst);
    let error = failure(prover.submit(SMALL.job(1)));
    assert!(error.fault() == Fault::Device && error.to_string().contains("rig0: it fails its self-test"), "{error}");
    assert!(prover.has_no_device());
    assert_matches!(failure(prover.submit(SMALL.job(1))), Error::Stopped(Stopped::NoDevice(_)));

    broken.store(false, SeqCst);
    until(|| prover.status().devices[0].health == Health::Healthy);
    SMALL.assert_proves(prover.submit(SMALL.job(1)), 1);
}

#[test]
fn a_device_that_passes_self_tests_but_never_agrees_with_itself_is_blamed() {
    let prover = prover(rig::config(&[&Rig::new(|call| Answer::Wrong(call.number as u64 + 1))]));
    let error = failure(prover.submit(SMALL.job(1)));
    assert_eq!(error.to_string(), "device rig0: it gave an invalid proof for partition 0");
    assert_eq!(prover.status().devices[0].quarantines, 1);
}

#[test]
fn a_device_that_keeps_failing_is_opened_afresh_with_its_critical_key_warm() {
    let rig = Rig::new(|call| if call.opening == 0 { fell_off() } else { Answer::Right });
    let prover = prover(rig::config(&[&rig]));
    prover.preload(OTHER.id, Priority::Critical).unwrap();
    SMALL.assert_proves(prover.submit(SMALL.job(4)), 4);
    let device = &prover.status().devices[0];
    assert_eq!((device.health, device.quarantines, rig.openings.load(SeqCst)), (Health::Healthy, 1, 2));
    assert_eq!(rig.loads.lock().iter().filter(|usage| usage.urgent).count(), 2);
}

#[test]
fn the_others_take_a_quarantined_devices_work() {
    let dead =
        Rig::with_self_tests(|call| if call.is_self_test && call.opening == 0 { Answer::Right } else { fell_off() });
    let prover = prover(rig::config(&[&dead, &Rig::sound()]));
    until(|| {
        SMALL.assert_proves(prover.submit(SMALL.job(6)), 6);
        prover.status().devices[0].health == Health::Failed
    });
    let status = prover.status();
    assert!(!prover.has_no_device() && status.devices[0].partitions == 0 && status.devices[1].faults == 0);
    assert!(status.devices[0].last_fault.as_ref().unwrap().contains("it fell off the bus"));
}

#[test]
fn a_device_that_is_never_to_be_reopened_still_hands_back_its_work() {
    let gate = Gate::default();
    let hung = Rig::gated(&gate);
    let config = rig::config(&[&hung, &Rig::sound()]);
    let prover = prover(Config { stall_timeout: 3 * STALL_TIMEOUT, reopen_delay: Duration::MAX, ..config });
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let job = prover.submit(SMALL.job(4));
    gate.await_arrivals(1);
    until(|| job.control().progress().done == 4);
    gate.open();
    SMALL.assert_proves(job, 4);
    assert_eq!((prover.status().devices[0].health, hung.openings.load(SeqCst)), (Health::Quarantined, 1));
}

#[test]
fn a_hung_device_is_given_up_and_its_work_requeued() {
    let gate = Gate::default();
    let hang = gate.clone();
    let rig = Rig::new(move |call| {
        if call.opening > 0 {
            return Answer::Right;
        }
        hang.pass();
        Answer::Wrong(1)
    });
    let prover = prover(Config { stall_timeout: STALL_TIMEOUT, ..rig::config(&[&rig]) });
    SMALL.assert_proves(prover.submit(SMALL.job(8)), 8);
    let status = prover.status();
    assert!(status.devices[0].quarantines >= 1 && gate.arrivals() > 0);
    assert_eq!(status.devices[0].last_fault.as_deref(), Some("device rig0 stopped making progress"));
    assert!(status.memory.partitions > 0, "what the hung calls hold still counts");
    gate.open();
    assert_settles(&prover);
}

#[test]
fn a_hung_batch_counts_as_one_fault() {
    let gate = Gate::default();
    let hang = gate.clone();
    let rig = Rig::new(move |call| {
        if call.tasks.len() > 1 {
            hang.pass();
        }
        Answer::Right
    });
    rig.batch.store(3, SeqCst);
    let prover = prover(Config { stall_timeout: STALL_TIMEOUT, ..rig::serial_config(&[&rig]) });
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    until(|| {
        SMALL.assert_proves(prover.submit(SMALL.job(3)), 3);
        gate.arrivals() > 0
    });
    gate.open();
    let device = &prover.status().devices[0];
    assert_eq!(device.faults, device.quarantines);
}

#[test]
fn a_slow_device_that_is_still_reading_its_key_is_left_alone() {
    let gate = Gate::default();
    let rig = Rig::gated(&gate);
    let prover = prover(Config { stall_timeout: 3 * STALL_TIMEOUT, ..rig::config(&[&rig]) });
    let job = prover.submit(SMALL.job(1));
    gate.await_arrivals(1);
    let start = Instant::now();
    until(|| rig.uploaded.fetch_add(1, SeqCst) > 0 && start.elapsed() > 4 * STALL_TIMEOUT);
    gate.open();
    SMALL.assert_proves(job, 1);
    assert_eq!(prover.status().devices[0].quarantines, 0);
}

#[test]
fn a_long_batch_is_not_taken_for_a_hang() {
    let on_device = Gate::default();
    let rig = Rig::gated(&on_device);
    rig.batch.store(16, SeqCst);
    let prover = prover(Config { stall_timeout: STALL_TIMEOUT, ..rig::config(&[&rig]) });
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let job = prover.submit(SMALL.job(16));
    until(|| job.control().progress().computing == 16);
    std::thread::sleep(2 * STALL_TIMEOUT);
    on_device.open();
    job.wait().unwrap();
    assert_eq!(prover.status().devices[0].quarantines, 0);
}

#[test]
fn a_panic_fails_one_job_only() {
    let poison = SMALL.partition(7).public_inputs();
    let rig = Rig::new(move |call| {
        assert!(call.tasks.iter().all(|task| task.witness.public_inputs() != poison), "on the device");
        Answer::Right
    });
    rig.batch.store(4, SeqCst);
    let prover = prover(rig::serial_config(&[&rig]));
    let in_load = snarkmill::CircuitSpec::new("panics", snarkmill::KeySource::locate(|| panic!("in the load")));
    let panics = [
        (snarkmill::Job::from_circuits(in_load, [SMALL.circuit]), "in the load"),
        (SMALL.hooked_job(3, |index, _| assert!(index != 1, "in synthesis")), "in synthesis"),
        (snarkmill::Job::from_circuits(SMALL.id, [SMALL.partition(7)]), "on the device"),
    ];
    for (job, place) in panics {
        let (before, panicking, after) = (prover.submit(SMALL.job(1)), prover.submit(job), prover.submit(SMALL.job(2)));
        let error = failure(panicking);
        assert_eq!((error.to_string(), error.fault()), (format!("the job panicked: {place}"), Fault::Internal));
        SMALL.assert_proves(before, 1);
        SMALL.assert_proves(after, 2);
    }
    assert_eq!(
        prover.spawn(Priority::Normal, || panic!("in a chore")).wait(),
        Err::<(), _>(Stopped::Panicked("in a chore".into()))
    );
    assert_eq!(prover.status().devices[0].faults, 0);
    assert_settles(&prover);
}
