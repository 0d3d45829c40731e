//! Seeded mixtures of jobs, priorities, cancellations and faults.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snarkmill::{Config, Error, Fault, Job, JobHandle, Priority, Prover};

use crate::fixtures::{Fixture, Gate, OTHER, SMALL, assert_settles, prover};
use crate::hardware::{Hardware, on_both};
use crate::rig::{self, Answer, Rig, fell_off};

on_both!(whole_card: memory_returns_to_its_level_after_many_mixed_jobs);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Proved,
    Cancelled,
    Unsatisfied,
}

struct Submitted {
    fixture: &'static Fixture,
    count: usize,
    fate: Fate,
    handle: JobHandle,
}

impl Submitted {
    fn new(prover: &Prover, rng: &mut ChaCha8Rng) -> Self {
        let (fixture, count) = (if rng.r#gen() { &*SMALL } else { &*OTHER }, [1, 1, 1, 1, 2, 3][rng.gen_range(0..6)]);
        let fate = [Fate::Cancelled, Fate::Unsatisfied].get(rng.gen_range(0..7)).copied().unwrap_or(Fate::Proved);
        let job = match fate {
            Fate::Unsatisfied => Job::from_circuits(fixture.id, [fixture.circuit, fixture.circuit.broken_at(3)]),
            _ => fixture.job(count),
        };
        let priority = [Priority::Low, Priority::Normal, Priority::High, Priority::Critical][rng.gen_range(0..4)];
        Self { fixture, count, fate, handle: prover.submit(job.priority(priority)) }
    }

    fn check(self) {
        match (self.handle.wait(), self.fate) {
            (Ok(proved), Fate::Proved) if proved.proofs.len() == self.count => {
                self.fixture.assert_equal(&proved.proofs)
            }
            (Err(error), Fate::Cancelled) if error.fault() == Fault::Cancelled => {}
            (Err(Error::Unsatisfied { partition: 1, constraint: 3 }), Fate::Unsatisfied) => {}
            (answer, fate) => panic!("expected {fate:?}, but got {answer:?}"),
        }
    }
}

/// Keeps a dozen jobs in flight, and checks each one's answer.
fn mix(prover: &Prover, rng: &mut ChaCha8Rng, jobs: usize, evicts: bool) {
    let mut in_flight = VecDeque::<Submitted>::new();
    for _ in 0..jobs {
        in_flight.push_back(Submitted::new(prover, rng));
        let some = rng.gen_range(0..in_flight.len());
        if evicts && rng.gen_ratio(1, 20) {
            prover.evict(in_flight[some].fixture.id);
        }
        let oldest = (in_flight.len() > 12).then_some(0);
        for job in [Some(some), oldest].into_iter().flatten() {
            cancel_if_fated(&mut in_flight[job]);
        }
        in_flight.drain(..usize::from(oldest.is_some())).for_each(Submitted::check);
    }
    in_flight.iter_mut().for_each(cancel_if_fated);
    in_flight.into_iter().for_each(Submitted::check);
}

fn cancel_if_fated(job: &mut Submitted) {
    let control = job.handle.control();
    if job.fate == Fate::Cancelled && !control.cancel() && control.progress().done == job.count {
        job.fate = Fate::Proved;
    }
}

/// A device that is wrong, fails, dawdles or hangs, but seldom enough that every job can succeed.
fn erratic(seed: u64, hang: &Gate, troubled: &Arc<Mutex<HashMap<usize, u32>>>) -> Arc<Rig> {
    let (hang, troubled, rng) = (hang.clone(), troubled.clone(), Mutex::new(ChaCha8Rng::seed_from_u64(seed)));
    let rig = Rig::new(move |call| {
        let (roll, offset) = {
            let mut rng = rng.lock();
            (rng.gen_range(0..10), rng.gen_range(1..u64::MAX))
        };
        if call.number == 20 {
            hang.pass();
        }
        // A partition is known by its witness's address, which a later one may inherit.
        let mut troubled = troubled.lock();
        let addresses = || call.tasks.iter().map(|task| std::ptr::from_ref(task.witness) as usize);
        if roll > 1 || addresses().any(|address| troubled.get(&address) >= Some(&2)) {
            drop(troubled);
            std::thread::sleep(Duration::from_millis(if roll == 9 { 10 } else { 0 }));
            return Answer::Right;
        }
        addresses().for_each(|address| *troubled.entry(address).or_default() += 1);
        if roll == 0 { Answer::Wrong(offset) } else { fell_off() }
    });
    rig.batch.store(1 + 2 * (seed as usize % 2), std::sync::atomic::Ordering::SeqCst);
    rig
}

fn every_job_gets_one_right_answer(seed: u64, threads: usize) {
    const JOBS: usize = 120;
    let (hang, troubled) = (Gate::default(), Arc::default());
    let rigs = [erratic(2 * seed, &hang, &troubled), erratic(2 * seed + 1, &hang, &troubled)];
    let threads = NonZeroUsize::new(threads);
    let prover = prover(Config {
        threads,
        finalizer_threads: threads,
        memory: Some(300_000),
        stall_timeout: Duration::from_secs(2),
        ..rig::config(&[&rigs[0], &rigs[1]])
    });
    mix(&prover, &mut ChaCha8Rng::seed_from_u64(seed), JOBS, true);
    hang.open();
    assert_settles(&prover);
    let counters = prover.status().counters;
    assert_eq!(counters.completed + counters.failed + counters.cancelled, JOBS as u64);
    assert!(counters.retries > 0 && counters.failed > 0 && hang.arrivals() > 0, "{counters:?}");
}

#[test]
fn every_job_gets_one_right_answer_with_one_thread_in_each_pool() {
    every_job_gets_one_right_answer(1, 1);
}

#[test]
fn every_job_gets_one_right_answer_with_several_threads() {
    every_job_gets_one_right_answer(2, 3);
}

fn resident_bytes() -> u64 {
    let (mut system, pid) = (sysinfo::System::new().unwrap(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), false);
    system.process(pid).unwrap().memory()
}

fn memory_returns_to_its_level_after_many_mixed_jobs(hardware: &Hardware) {
    let (prover, mut rng) = (prover(hardware.config()), ChaCha8Rng::seed_from_u64(3));
    let mut level_after = |jobs| {
        mix(&prover, &mut rng, jobs, false);
        assert_settles(&prover);
        let status = prover.status();
        (status.memory.used, status.devices[0].info.as_ref().unwrap().memory_free, resident_bytes())
    };
    let (early, late) =
        if hardware.is_gpu() { (level_after(100), level_after(900)) } else { (level_after(30), level_after(70)) };
    println!("budget in use, free VRAM and RSS: {early:?}, then {late:?}");
    assert_eq!((early.0, early.1), (late.0, late.1));
    // On the CPU, other tests share the process meanwhile.
    assert!(!hardware.is_gpu() || late.2 < early.2 + (8 << 20));
}
