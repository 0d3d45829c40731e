//! A job can be ended in any stage, at once, and gives back all that it held.

use std::sync::atomic::Ordering::SeqCst;

use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use ff::Field;
use snarkmill::{CircuitSpec, Error, Fault, Job, JobHandle, KeySource, Prover, Stopped};

use crate::fixtures::{Gate, SMALL, assert_settles, failure, prover, until};
use crate::rig::{self, Rig};

/// Cancels `job` while `gate` still holds one of its stages.
fn assert_cancels(prover: &Prover, job: JobHandle, gate: &Gate) {
    gate.await_arrivals(1);
    let control = job.control();
    assert!(control.cancel() && !control.cancel());
    assert_eq!(failure(job).fault(), Fault::Cancelled);
    gate.open();
    assert_settles(prover);
    SMALL.assert_proves(prover.submit(SMALL.job(1)), 1);
    assert_eq!((prover.status().counters.cancelled, control.progress().done), (1, 0));
}

#[test]
fn while_loading() {
    let (gate, prover) = (Gate::default(), prover(rig::serial_config(&[&Rig::sound()])));
    let held = gate.clone();
    let key = KeySource::locate(move || {
        held.pass();
        Err("nobody is waiting".into())
    });
    assert_cancels(&prover, prover.submit(Job::from_circuits(CircuitSpec::new("slow", key), [SMALL.circuit])), &gate);
}

#[test]
fn while_synthesizing() {
    let (gate, prover) = (Gate::default(), prover(rig::serial_config(&[&Rig::sound()])));
    assert_cancels(&prover, prover.submit(SMALL.hooked_job(9, gate.hook())), &gate);
    assert_eq!(gate.arrivals(), 1, "no other partition was synthesized");
}

#[test]
fn while_on_the_device() {
    let gate = Gate::default();
    let rig = Rig::gated(&gate);
    let prover = prover(rig::serial_config(&[&rig]));
    assert_cancels(&prover, prover.submit(SMALL.job(9)), &gate);
    assert_eq!(rig.calls.load(SeqCst), 2, "no other partition reached the device");
}

#[test]
fn while_waiting_for_the_finalizer() {
    let (gate, prover) = (Gate::default(), prover(rig::serial_config(&[&Rig::sound()])));
    let _held = gate.hold_finalizer(&prover);
    let job = prover.submit(SMALL.job(9));
    until(|| job.control().progress().finishing > 0);
    assert_cancels(&prover, job, &gate);
}

#[test]
fn dropping_the_handle_stops_a_capture_that_would_go_on() {
    struct Endless(Gate);
    impl Circuit<Scalar> for Endless {
        fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
            self.0.pass();
            loop {
                cs.alloc(|| "bit", || Ok(Scalar::ONE))?;
                std::thread::yield_now();
            }
        }
    }
    let (gate, prover) = (Gate::default(), prover(rig::serial_config(&[&Rig::sound()])));
    gate.open();
    let job = prover.submit(Job::from_circuits(SMALL.id, [Endless(gate.clone())]));
    gate.await_arrivals(1);
    drop(job);
    assert_settles(&prover);
    assert_eq!(prover.status().counters.cancelled, 1);
}

#[test]
fn draining_finishes_what_was_accepted_and_refuses_the_rest() {
    let gate = Gate::default();
    let prover = prover(rig::config(&[&Rig::gated(&gate)]));
    let accepted = prover.submit(SMALL.job(5));
    std::thread::scope(|scope| {
        let draining = scope.spawn(|| prover.drain());
        until(|| matches!(prover.submit(SMALL.job(0)).wait(), Err(Error::Stopped(Stopped::Draining))));
        assert!(!draining.is_finished());
        gate.open();
    });
    assert_eq!(accepted.control().progress().done, 5);
    SMALL.assert_proves(accepted, 5);
}

#[test]
fn dropping_the_prover_cancels_its_jobs_and_closes_its_devices() {
    let (rig, gate) = (Rig::sound(), Gate::default());
    let prover = prover(rig::config(&[&rig]));
    let job = prover.submit(SMALL.hooked_job(5, gate.hook()));
    gate.await_arrivals(1);
    drop(prover);
    assert_eq!(failure(job).fault(), Fault::Cancelled);
    gate.open();
    until(|| std::sync::Arc::strong_count(&rig) == 1);
}
