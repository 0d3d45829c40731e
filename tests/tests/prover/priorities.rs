//! Work with a deadline overtakes, and what it overtakes resumes.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use snarkmill::{CircuitSpec, Config, KeySource, Priority};

use crate::fixtures::{Gate, OTHER, SMALL, prover, until};
use crate::rig::{self, Answer, Rig};

#[test]
fn critical_work_overtakes_in_every_stage_at_once() {
    let [on_device, in_load, in_pools] = [(); 3].map(|()| Gate::default());
    let rig = Rig::gated(&on_device);
    let prover = prover(Config { memory: Some(1 << 20), ..rig::serial_config(&[&rig]) });
    let overtaken = prover.submit(SMALL.job(6));
    on_device.await_arrivals(1);

    let gate = in_load.clone();
    let slow_key = KeySource::locate(move || {
        gate.pass();
        Err("too late".into())
    });
    let loading = prover.submit(snarkmill::Job::from_circuits(CircuitSpec::new("slow", slow_key), [SMALL.circuit]));
    let parsing = [Priority::Normal, Priority::High].map(|priority| {
        let gate = in_pools.clone();
        prover.spawn(priority, move || gate.pass())
    });
    in_load.await_arrivals(1);
    in_pools.await_arrivals(2);
    let _finalizing = in_pools.hold_finalizer(&prover);
    let backlog = [Priority::Normal, Priority::High]
        .map(|priority| std::iter::from_fn(|| prover.reserve(1000, priority).ok()).collect::<Vec<_>>());
    assert!(backlog.iter().all(|requests| !requests.is_empty()));

    let _request = prover.reserve(1000, Priority::Critical).unwrap();
    assert_eq!(prover.spawn(Priority::Critical, || "parsed").wait(), Ok("parsed"));
    OTHER.assert_proves(prover.submit(OTHER.job(1).priority(Priority::Critical)), 1);
    assert_eq!(overtaken.control().progress().done, 0);

    [on_device, in_load, in_pools].iter().for_each(Gate::open);
    SMALL.assert_proves(overtaken, 6);
    assert_eq!(loading.wait().unwrap_err().to_string(), "too late");
    assert!(parsing.into_iter().all(|chore| chore.wait().is_ok()));
    assert_eq!(rig.calls.load(SeqCst), 7, "no partition was computed twice");
}

#[test]
fn the_device_goes_to_the_highest_priority_at_the_next_partition_boundary() {
    let (gate, order) = (Gate::default(), Arc::new(Mutex::new(String::new())));
    let (held, seen) = (gate.clone(), order.clone());
    let low_inputs = SMALL.partition(9).public_inputs();
    let rig = Rig::new(move |call| {
        let is_high = call.key.key().digest() == OTHER.key.digest();
        seen.lock().push(if is_high {
            'H'
        } else if call.tasks[0].witness.public_inputs() == low_inputs {
            'L'
        } else {
            'N'
        });
        held.pass();
        Answer::Right
    });
    let prover = prover(rig::serial_config(&[&rig]));
    let low = prover.submit(snarkmill::Job::from_circuits(SMALL.id, [SMALL.partition(9); 2]).priority(Priority::Low));
    gate.await_arrivals(1);
    let (normal, high) = (prover.submit(SMALL.job(2)), prover.submit(OTHER.job(2).priority(Priority::High)));
    until(|| prover.status().jobs.iter().map(|job| job.progress.ready).eq([2, 2, 1]));
    gate.open();
    OTHER.assert_proves(high, 2);
    SMALL.assert_proves(normal, 2);
    low.wait().unwrap();
    assert_eq!(*order.lock(), "LHHNNL");
}

#[test]
fn high_work_does_not_wait_for_ordinary_synthesis() {
    let gate = Gate::default();
    let prover = prover(rig::serial_config(&[&Rig::sound()]));
    let ordinary = prover.submit(SMALL.hooked_job(3, gate.hook()));
    gate.await_arrivals(1);
    OTHER.assert_proves(prover.submit(OTHER.job(2).priority(Priority::High)), 2);
    gate.open();
    SMALL.assert_proves(ordinary, 3);
}

#[test]
fn a_worker_is_kept_and_the_key_loaded_while_a_high_witness_is_written() {
    let (first_two, later, in_synthesis) = (Gate::default(), Gate::default(), Gate::default());
    let gates = [first_two.clone(), later.clone()];
    let rig = Rig::new(move |call| {
        if call.key.key().digest() == SMALL.key.digest() {
            gates[usize::from(call.number >= 2)].pass();
        }
        Answer::Right
    });
    let prover = prover(rig::config(&[&rig]));
    let ordinary = prover.submit(SMALL.job(8));
    first_two.await_arrivals(2);
    let high = prover.submit(OTHER.hooked_job(1, in_synthesis.hook()).priority(Priority::High));
    in_synthesis.await_arrivals(1);

    first_two.open();
    later.await_arrivals(1);
    until(|| rig.loads.lock().len() == 2 && ordinary.control().progress().ready >= 2);
    assert_eq!(ordinary.control().progress().computing, 1, "the device goes on, with one worker");
    in_synthesis.open();
    OTHER.assert_proves(high, 1);
    later.open();
    SMALL.assert_proves(ordinary, 8);
}

#[test]
fn chores_run_in_order_of_priority() {
    let (gate, order) = (Gate::default(), Arc::new(Mutex::new(Vec::new())));
    let prover = prover(rig::serial_config(&[&Rig::sound()]));
    let _held = gate.hold_finalizer(&prover);
    let spawn = |priority| {
        let order = order.clone();
        prover.spawn_finalizer(priority, move || order.lock().push(priority))
    };
    let chores = [Priority::Low, Priority::Normal, Priority::High].map(spawn);
    drop(spawn(Priority::High));
    gate.open();
    chores.into_iter().for_each(|chore| chore.wait().unwrap());
    assert_eq!(*order.lock(), [Priority::High, Priority::Normal, Priority::Low], "a dropped chore never runs");
}

#[test]
fn a_worker_stays_free_for_high_work_beside_a_batch() {
    // On a loaded machine the first call may not wait for company, and then shows nothing.
    assert!((0..20).any(|_| proves_high_work_beside_a_batch()));
}

fn proves_high_work_beside_a_batch() -> bool {
    let (gate, calls) = (Gate::default(), Arc::new(Mutex::new(Vec::new())));
    let (held, seen) = (gate.clone(), calls.clone());
    let rig = Rig::new(move |call| {
        if call.key.key().digest() == SMALL.key.digest() {
            seen.lock().push(call.tasks.len());
            held.pass();
        }
        Answer::Right
    });
    rig.batch.store(3, SeqCst);
    let prover = prover(rig::config(&[&rig]));
    prover.preload(SMALL.id, Priority::Normal).unwrap();
    let sealing = prover.submit(SMALL.job(7));
    gate.await_arrivals(1);
    until(|| sealing.control().progress().ready + calls.lock().iter().sum::<usize>() == 7);
    let is_batch = calls.lock()[0] > 1;
    if is_batch {
        assert_eq!(calls.lock().len(), 1);
        OTHER.assert_proves(prover.submit(OTHER.job(1).priority(Priority::High)), 1);
    }
    gate.open();
    SMALL.assert_proves(sealing, 7);
    is_batch
}
