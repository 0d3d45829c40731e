//! Clients that leave, send nonsense, or send too much.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{Daemon, Grpc, Run, Sandbox, proof_of};

fn is_idle(status: &Value) -> bool {
    status["jobs"] == json!([]) && status["request_bytes"] == 0 && status["memory"]["partitions"] == 0
}

#[test]
fn a_client_that_disconnects_mid_proof_frees_its_work_and_memory() {
    const JOBS: u64 = 100;
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let daemon = Daemon::start(&sandbox, "--preload wpost-2k --threads 1");
    daemon.logged("ready");
    let before = daemon.status()["memory"]["used"].take();
    let (request, mut grpc) = (sandbox.sample("wpost-2k", 0), Grpc::connect(&daemon.address));
    for _ in 0..JOBS {
        grpc.start_proof(&request);
    }
    daemon.status_when("all jobs to be in, and one on the device", |status| {
        let jobs = status["jobs"].as_array().unwrap();
        jobs.len() as u64 + status["completed"].as_u64().unwrap() == JOBS
            && jobs.iter().any(|job| job["stage"] == "computing")
    });

    drop(grpc);
    let status =
        daemon.status_when("memory to be free", |status| is_idle(status) && status["memory"]["used"] == before);
    let count = |outcome| status[outcome].as_u64().unwrap();
    assert!(count("cancelled") > JOBS / 2 && count("cancelled") + count("completed") == JOBS, "{status}");
    assert!(status["devices"][0]["partitions_done"].as_u64().unwrap() < JOBS / 2, "{status}");
}

#[test]
fn a_passed_deadline_cancels_its_job() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let (request, _hold) = (sandbox.sample("wpost-2k", 0), sandbox.hold("wpost-2k"));
    let daemon = Daemon::start(&sandbox, "");
    let mut grpc = Grpc::connect(&daemon.address);
    // On a busy machine a call's deadline can pass before it is even sent.
    crate::support::eventually("a job to be cancelled", || {
        let call = grpc.start(json!({ "rpc": "Prove", "request": { "submit": request }, "timeout": 0.5 }));
        grpc.wait(call).unwrap_err();
        (daemon.status_when("no job", is_idle)["cancelled"] != 0).then_some(())
    });
}

#[test]
fn garbage_oversize_and_a_flood_get_clear_statuses_while_posts_complete() {
    let sandbox = Sandbox::new(&["porep-2k", "wpost-2k", "winning-2k"]);
    sandbox.write("config.toml", "[server]\nmax_message = '1MiB'\nmax_sealing_jobs = 3");
    let [porep, window, winning] = ["porep-2k", "wpost-2k", "winning-2k"].map(|circuit| sandbox.sample(circuit, 0));
    let _hold = sandbox.hold("porep-2k");
    let daemon = Daemon::start(&sandbox, "--config config.toml");
    let mut grpc = Grpc::connect(&daemon.address);
    for _ in 0..3 {
        grpc.start_proof(&porep);
    }
    daemon.await_jobs(3);
    let flood: Vec<_> = (0..30).map(|_| grpc.start_proof(&porep)).collect();
    let posts = [&winning, &window].map(|request| (request, grpc.start_proof(request)));

    let changed = |field: &str, value: Value| {
        let mut request = window.clone();
        request[field] = value;
        request
    };
    for (reply, start, cause) in [
        (grpc.call_raw("Prove", &[0xff; 100]), "INTERNAL", "failed to decode"),
        (grpc.call_raw("Prove", &[]), "INVALID_ARGUMENT", "submit"),
        (grpc.prove(&changed("proofKind", 0.into())), "INVALID_ARGUMENT", "proof_kind"),
        (grpc.prove(&changed("proofKind", 9.into())), "INVALID_ARGUMENT", "proof_kind"),
        (grpc.prove(&changed("registeredProof", 3.into())), "INVALID_ARGUMENT", "registered_proof"),
        (grpc.prove(&changed("sectorSize", 4096.into())), "INVALID_ARGUMENT", "sector_size"),
        (
            grpc.prove(&changed("vanillaProof", STANDARD.encode([0; 1 << 20]).into())),
            "RESOURCE_EXHAUSTED",
            "max_message",
        ),
    ] {
        let refusal = reply.unwrap_err();
        assert!(refusal.starts_with(start) && refusal.contains(cause), "{refusal}");
    }
    for (field, value) in [
        ("vanillaProofs", json!([])),
        ("vanillaProofs", json!([STANDARD.encode([0xff; 999])])),
        ("randomness", STANDARD.encode([1; 32]).into()),
    ] {
        let result = grpc.prove(&changed(field, value)).unwrap()["result"].take();
        assert!(
            result["status"] == "FAILED" && result["errorMessage"].to_string().contains("retry cannot help"),
            "{result}"
        );
    }
    for call in flood {
        let refusal = grpc.wait(call).unwrap_err();
        assert!(refusal.starts_with("RESOURCE_EXHAUSTED") && refusal.contains("max_sealing_jobs"), "{refusal}");
    }
    for (request, call) in posts {
        sandbox.verify(request, &proof_of(grpc.wait(call))).succeeds();
    }
    assert_eq!(daemon.await_jobs(3)["refused"], 31);
    drop(grpc);
    daemon.status_when("the backlog to go with its client", is_idle);
}

#[test]
fn queued_requests_count_against_the_host_budget() {
    let sandbox = Sandbox::new(&["porep-2k", "winning-2k"]);
    let (porep, winning, _hold) =
        (sandbox.sample("porep-2k", 0), sandbox.sample("winning-2k", 0), sandbox.hold("porep-2k"));
    // JSON may end in any amount of space. Three of these fit a third of the budget, and four do not.
    let mut padded = porep.clone();
    let mut payload = STANDARD.decode(porep["vanillaProof"].as_str().unwrap()).unwrap();
    payload.resize(12 << 20, b' ');
    padded["vanillaProof"] = STANDARD.encode(payload).into();
    let daemon = Daemon::start(&sandbox, "--memory 128MiB");
    let mut grpc = Grpc::connect(&daemon.address);
    for _ in 0..3 {
        grpc.start_proof(&padded);
    }
    daemon.status_when("three requests in the budget", |status| {
        status["memory"]["used"].as_u64() > Some(36 << 20) && status["jobs"][2]["partitions"] == 1
    });
    let refusal = grpc.prove(&padded).unwrap_err();
    assert!(refusal.starts_with("RESOURCE_EXHAUSTED") && refusal.contains("queued requests"), "{refusal}");
    sandbox.verify(&winning, &proof_of(grpc.prove(&winning))).succeeds();
}

#[test]
fn only_allowed_networks_are_served() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("config.toml", "[server]\nallow = ['127.0.0.2', '127.1.0.0/16']");
    let daemon = Daemon::start(&sandbox, "--config config.toml --http 127.0.0.1:0");
    daemon.command("status").fails_with("daemon");
    assert_eq!(daemon.get("/status"), "");
    daemon.logged("refused a connection from outside server.allow");
}
