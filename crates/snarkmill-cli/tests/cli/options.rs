//! Each key and engine option has its effect.

use std::fs;

use serde_json::Value;

use crate::support::{Daemon, Run, Sandbox, eventually};

const PROVE: &str = "prove wpost-2k-0.json --out proof --insecure-params";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    sandbox.sample("wpost-2k", 0);
    sandbox
}

/// The events of a proof with these flags.
fn trace(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    sandbox.command(&format!("{PROVE} --trace trace.json {flags}")).succeeds();
    serde_json::from_value(sandbox.json("trace.json")).unwrap()
}

fn has_span(events: &[Value], name: &str) -> bool {
    events.iter().any(|event| event["ph"] == "X" && event["name"] == name)
}

#[test]
fn params_beats_the_environment() {
    let sandbox = sandbox();
    sandbox.command(&format!("{PROVE} --params elsewhere")).fails_with("elsewhere/v28-");
    sandbox.command(PROVE).env("FIL_PROOFS_PARAMETER_CACHE", "variable").fails_with("variable/v28-");
}

#[test]
fn only_insecure_params_admits_a_development_key() {
    let sandbox = sandbox();
    sandbox.command("prove wpost-2k-0.json --out proof").fails_with("not the published");
    sandbox.command(PROVE).succeeds();
    sandbox.command("verify wpost-2k-0.json proof").fails_with("not the published");
}

#[test]
fn cache_beats_the_environment_which_beats_xdg() {
    let sandbox = sandbox();
    let places = ["flag", "variable", "xdg/snarkmill"];
    for (used, flags, variable) in [(1, "--cache flag", "variable"), (2, "", "variable"), (3, "", "")] {
        let mut prove = sandbox.command(&format!("{PROVE} {flags}"));
        prove.env("SNARKMILL_CACHE", variable).env("XDG_CACHE_HOME", sandbox.path("xdg")).succeeds();
        assert_eq!(places.map(|place| !sandbox.files(place).is_empty()), [0, 1, 2].map(|place| place < used));
    }
    assert_eq!(sandbox.files("params").len(), 2);
}

#[test]
fn device_and_memory_are_never_silently_exceeded() {
    let sandbox = sandbox();
    sandbox.command(&format!("{PROVE} --device cuda:0")).fails_with("cuda:0 names no visible GPU");
    sandbox.command(&format!("{PROVE} --memory 100KiB")).fails_with("are needed");
    sandbox.command(&format!("{PROVE} --workers-per-device 65")).fails_with("at most 64 workers per device");
    sandbox.command(&format!("{PROVE} --memory lots")).fails_with("lots");
    sandbox.command(&format!("{PROVE} --device cpu --memory 64MiB")).succeeds();
}

#[test]
#[ignore = "needs a GPU"]
fn vram_caps_the_card() {
    let sandbox = sandbox();
    let prove = |flags| {
        let mut command = sandbox.command(&format!("{PROVE} --device cuda:0 {flags}"));
        command.env_remove("CUDA_VISIBLE_DEVICES");
        command
    };
    prove("").succeeds();
    prove("--vram 1MiB").fails_with("GPU memory");
}

#[test]
fn thread_counts_are_what_runs() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("config.toml", "[engine]\nthreads = 5\nfinalizer_threads = 3\nworkers_per_device = 4");
    for (flags, expected) in [("", [5, 3, 4]), ("--threads 1 --finalizer-threads 2 --workers-per-device 3", [1, 2, 3])]
    {
        let daemon = Daemon::start(&sandbox, &format!("--config config.toml {flags}"));
        daemon.logged("ready");
        let count = |start: &str| {
            let threads = fs::read_dir(format!("/proc/{}/task", daemon.pid())).unwrap();
            let names = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("comm")).ok());
            names.filter(|name| name.starts_with(start)).count()
        };
        // A thread takes its name when it first runs.
        crate::support::eventually("threads", || {
            (["synthesis", "finalizer", "cpu worker"].map(count) == expected).then_some(())
        });
    }
}

#[test]
fn b_g2_moves_between_device_and_finalizer() {
    let sandbox = sandbox();
    for (place, spans) in [("cpu", [true, false]), ("gpu", [false, true])] {
        let events = trace(&sandbox, &format!("--b-g2 {place}"));
        let events: Vec<_> = events.into_iter().filter(|event| event["args"]["job"].is_string()).collect();
        assert_eq!(["b_g2", "msm_b_g2"].map(|span| has_span(&events, span)), spans);
    }
}

#[test]
fn only_a_generic_witness_runs_upstreams_circuit() {
    let sandbox = sandbox();
    assert!(!has_span(&trace(&sandbox, ""), "upstream_circuit"));
    assert!(has_span(&trace(&sandbox, "--witness generic"), "upstream_circuit"));
}

#[test]
fn no_pce_compiles_nothing() {
    let sandbox = sandbox();
    assert!(!has_span(&trace(&sandbox, "--no-pce --cache empty"), "load_circuit"));
    assert!(sandbox.files("empty").is_empty());
    sandbox.command("verify wpost-2k-0.json proof --insecure-params").succeeds();
}

#[test]
fn a_trace_has_rows_for_each_stage_and_device() {
    let events = trace(&sandbox(), "");
    for (group, span) in
        [("parse", "parse"), ("synthesis", "synthesis"), ("device cpu", "device"), ("finalize", "finalize")]
    {
        let group =
            events.iter().find(|event| event["name"] == "process_name" && event["args"]["name"] == group).unwrap();
        let is_inside = |event: &Value| event["pid"] == group["pid"] && event["name"] == span;
        assert!(events.iter().any(|event| is_inside(event) && event["dur"].as_f64() > Some(0.0)), "{span}");
    }
}

#[test]
fn a_running_daemon_s_trace_has_its_last_proof() {
    let sandbox = sandbox();
    let daemon = Daemon::start(&sandbox, "--trace trace.json");
    daemon.command("prove wpost-2k-0.json --out proof").succeeds();
    eventually("the proof is in the trace", || {
        let unclosed = fs::read_to_string(sandbox.path("trace.json")).unwrap();
        has_span(&serde_json::from_str::<Vec<Value>>(&(unclosed + "]")).ok()?, "finalize").then_some(())
    });
}

#[test]
fn a_trace_that_is_being_written_is_left_alone() {
    let sandbox = sandbox();
    let _daemon = Daemon::start(&sandbox, "--trace trace.json");
    sandbox.command(&format!("{PROVE} --trace trace.json")).fails_with("another process is writing it");
}
