//! Compiled circuits and prepared keys, across provers that share a cache.

use std::assert_matches;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use snarkmill::pce::CompiledCircuit;
use snarkmill::{CircuitSpec, Config, Error, Fault, Job, Priority, Prover};
use snarkmill_setup::{Destination, Setup};
use snarkmill_tests::backends::cpu;

use crate::fixtures::{Fixture, Gate, OTHER, SMALL, failure, fixed, prover};
use crate::hardware::{Hardware, on_both};
use crate::rig::{self, Answer, Rig};

on_both!(a_prepared_key_is_used_once_it_exists_and_changes_no_byte);

fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(extension)).collect()
}

fn damage(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_circuit_is_recorded_once_and_again_when_its_file_is_damaged() {
    for is_frozen in [false, true] {
        let (cache, recordings) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
        let recordings_after_a_run = || {
            let recorded = recordings.clone();
            let spec = CircuitSpec::new(SMALL.id, SMALL.key.clone())
                .shape(move || SMALL.partition(recorded.fetch_add(1, SeqCst)));
            let prover =
                Prover::new(Config { cache_dir: Some(cache.path().into()), ..Hardware::Cpu.config() }).unwrap();
            prover.register(if is_frozen { spec.frozen() } else { spec });
            prover.preload(SMALL.id, Priority::Normal).unwrap();
            assert!(!is_frozen || files(cache.path(), ".pce").len() == 1);
            SMALL.assert_proves(prover.submit(SMALL.job(1)), 1);
            recordings.load(SeqCst)
        };
        assert_eq!([recordings_after_a_run(), recordings_after_a_run()], [1, 1]);
        damage(&files(cache.path(), ".pce")[0]);
        assert_eq!([recordings_after_a_run(), recordings_after_a_run()], [2, 2]);
    }
}

fn a_prepared_key_is_used_once_it_exists_and_changes_no_byte(hardware: &Hardware) {
    let cache = tempfile::tempdir().unwrap();
    let config = Config { cache_dir: Some(cache.path().into()), ..hardware.config() };
    let uses_prepared = |prover: &Prover| {
        SMALL.assert_proves(prover.submit(SMALL.job(2)), 2);
        prover.status().keys[0].is_prepared
    };
    let first = prover(config.clone());
    assert!(!uses_prepared(&first));
    let path = first.prepare(SMALL.job(1), &|_, _| ()).unwrap();
    assert!(uses_prepared(&first) && uses_prepared(&prover(config.clone())));
    assert!(!uses_prepared(&prover(Config { pce: false, ..config.clone() })));

    damage(&path);
    assert!(!uses_prepared(&prover(config.clone())));
    assert_eq!(first.prepare(SMALL.job(1), &|_, _| ()).unwrap(), path);
    assert!(uses_prepared(&prover(config)) && files(cache.path(), ".unchecked").is_empty());
}

#[test]
fn a_prepared_key_that_gives_no_valid_proof_is_not_kept() {
    let cache = tempfile::tempdir().unwrap();
    let rig = Rig::new(|call| if call.tasks.is_empty() { Answer::Wrong(1) } else { Answer::Right });
    let prover = prover(Config { cache_dir: Some(cache.path().into()), ..rig::config(&[&rig]) });
    assert_eq!(prover.prepare(SMALL.job(1), &|_, _| ()).unwrap_err().fault(), Fault::Key);
    assert_eq!(files(cache.path(), ""), files(cache.path(), ".lock"));
    SMALL.assert_proves(prover.submit(SMALL.job(1)), 1);
}

#[test]
fn a_second_preparation_waits_for_the_first_and_takes_its_file() {
    let (cache, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let sharing = |rig| prover(Config { cache_dir: Some(cache.path().join("new")), ..rig::config(&[&rig]) });
    let first = sharing(Rig::gated(&gate));
    let second = sharing(Rig::new(|call| if call.tasks.is_empty() { Answer::Wrong(1) } else { Answer::Right }));
    thread::scope(|scope| {
        let deriving = scope.spawn(|| first.prepare(SMALL.job(1), &|_, _| ()));
        gate.await_arrivals(1);
        let waiting = scope.spawn(|| second.prepare(SMALL.job(1), &|_, _| ()));
        // Time for the second to derive its wrong key, if it were not to wait.
        thread::sleep(Duration::from_millis(500));
        gate.open();
        assert_eq!(deriving.join().unwrap().unwrap(), waiting.join().unwrap().unwrap());
    });
    SMALL.assert_proves(second.submit(SMALL.job(1)), 1);
    assert!(second.status().keys[0].is_prepared);
}

#[test]
fn a_preparation_that_cannot_take_its_turn_writes_and_removes_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let prover = prover(Config { cache_dir: Some(cache.path().into()), ..Hardware::Cpu.config() });
    let prepare = || prover.prepare(SMALL.job(1), &|_, _| ());
    let path = prepare().unwrap();
    let (lock, anothers) = (path.with_extension("lock"), path.with_extension("unchecked"));
    // Permissions would not stop root.
    fs::remove_file(&lock).and_then(|()| fs::create_dir(&lock)).unwrap();
    fs::write(&anothers, "being checked").unwrap();
    assert_eq!(prepare().unwrap(), path);

    fs::remove_file(&path).unwrap();
    let error = prepare().unwrap_err().to_string();
    assert!(error.contains(lock.to_str().unwrap()) && !path.exists(), "{error}");
    assert_eq!(fs::read_to_string(anothers).unwrap(), "being checked");
}

#[test]
fn a_key_file_that_changes_is_read_again_and_one_that_is_only_gone_is_not() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("key.params");
    let prover = prover(Hardware::Cpu.config());
    prover.register(CircuitSpec::new("file", path.clone()));
    let submit = |fixture: &Fixture| prover.submit(fixed(Job::from_circuits("file", [fixture.partition(0)])));

    fs::write(&path, SMALL.key.bytes()).unwrap();
    SMALL.assert_proves(submit(&SMALL), 1);
    fs::remove_file(&path).unwrap();
    SMALL.assert_proves(submit(&SMALL), 1);
    fs::write(&path, OTHER.key.bytes()).unwrap();
    OTHER.assert_proves(submit(&OTHER), 1);

    // As `cp` begins. Reading the old mapping would now kill the process.
    fs::write(&path, "").unwrap();
    let error = failure(submit(&OTHER));
    assert!(error.fault() == Fault::Key && error.to_string().contains("is empty"), "{error}");
}

#[test]
fn preparing_needs_a_cache() {
    assert_matches!(prover(Hardware::Cpu.config()).prepare(SMALL.job(1), &|_, _| ()), Err(Error::NoCache));
}

/// `x · x = factor · y`: every factor gives the same counts and densities.
struct Square {
    factor: u64,
}

impl Circuit<Scalar> for Square {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let x = cs.alloc(|| "x", || Ok(6.into()))?;
        let y = cs.alloc_input(|| "y", || Ok((36 / self.factor).into()))?;
        cs.enforce(|| "square", |a| a + x, |b| b + x, |c| c + (self.factor.into(), y));
        Ok(())
    }
}

#[test]
fn a_stray_circuit_of_the_same_size_poisons_neither_memory_nor_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    let right = CompiledCircuit::record(Square { factor: 2 }).unwrap();
    let key = Setup::new(&right, 0).key(cpu(), Destination::Memory, &|_, _| ());
    let prover = prover(Config { cache_dir: Some(cache.path().into()), ..Hardware::Cpu.config() });
    prover.register(CircuitSpec::new("square", key.unwrap()));
    let submit = |factor| prover.submit(fixed(Job::from_circuits("square", [Square { factor }])));

    assert_matches!(failure(submit(3)), Error::KeyMismatch { .. });
    assert!(files(cache.path(), ".pce").is_empty());
    submit(2).wait().unwrap();
    assert_eq!(files(cache.path(), ".pce").len(), 1);
    assert_matches!(failure(submit(3)), Error::Unsatisfied { partition: 0, constraint: 0 });
}
