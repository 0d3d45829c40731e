//! The CPU back end against the conformance suite.

use snarkmill_tests::backends::{cpu, cpu_with_threads};
use snarkmill_tests::circuits::{Style, TestCircuit};
use snarkmill_tests::conformance;

#[test]
fn msm_g1() {
    conformance::msm_g1(cpu(), 12);
}

#[test]
fn msm_g2() {
    conformance::msm_g2(cpu(), 11);
}

#[test]
fn ntt() {
    conformance::ntt(cpu(), 16);
}

#[test]
fn generator_multiples() {
    conformance::generator_multiples(cpu(), 11);
}

#[test]
fn prove() {
    conformance::prove(cpu(), 11);
}

#[test]
fn prove_on_one_thread_and_on_more_threads_than_windows() {
    for threads in [1, 61] {
        conformance::prove_circuit(&cpu_with_threads(threads), TestCircuit::random(Style::Dense, 1200, 2, 0));
    }
}

#[test]
fn bad_key_points() {
    conformance::bad_key_points(cpu());
}

#[test]
fn bad_tasks() {
    conformance::bad_tasks(cpu());
}

#[test]
fn prepare() {
    conformance::prepare(cpu(), 11);
}
