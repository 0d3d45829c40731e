//! What Curio, and operators' tools, expect of each RPC.

use serde_json::{Value, json};

use crate::support::{Daemon, Grpc, Run, Sandbox, proof_of};

#[test]
fn every_name_number_and_type_is_the_contracts() {
    let sandbox = Sandbox::new(&[]);
    let daemon = Daemon::start(&sandbox, "");
    let facts = Grpc::connect(&daemon.address).call("Reflection", json!({})).unwrap();
    assert_eq!(facts["served"], facts["contract"]);
    // 8 RPCs, 60 fields and 18 enum values.
    assert_eq!(facts["contract"].as_array().unwrap().len(), 86);
}

#[test]
fn upstream_accepts_all_four_kinds() {
    let circuits = ["porep-2k", "snap-2k", "wpost-2k", "winning-2k"];
    let sandbox = Sandbox::new(&circuits);
    let daemon = Daemon::on_socket(&sandbox, "socket", "");
    let mut grpc = Grpc::connect(&daemon.address);
    let mut requests = circuits.map(|circuit| sandbox.sample(circuit, 0));
    // As the proof market sends it.
    requests[1]["sectorSize"] = 0.into();
    let calls = requests.each_ref().map(|request| grpc.start_proof(request));
    for (request, call) in requests.iter().zip(calls) {
        sandbox.verify(request, &proof_of(grpc.wait(call))).succeeds();
    }
}

#[test]
fn eight_window_posts_under_one_request_id_each_get_their_own_proof() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let daemon = Daemon::start(&sandbox, "");
    let mut grpc = Grpc::connect(&daemon.address);
    let mut requests: [Value; 8] = std::array::from_fn(|seed| sandbox.sample("wpost-2k", seed));
    requests.iter_mut().for_each(|request| request["requestId"] = "wdpost-1000-0-[1 2 3 4 5 6 7 8]".into());

    let hold = sandbox.hold("wpost-2k");
    let calls = requests.each_ref().map(|request| grpc.start_proof(request));
    daemon.await_jobs(8);
    hold.release();
    let proofs = calls.map(|call| proof_of(grpc.wait(call)));
    for (request, proof) in requests.iter().zip(&proofs) {
        sandbox.verify(request, proof).succeeds();
    }
    sandbox.verify(&requests[0], &proofs[1]).fails_with("not valid");
}

#[test]
fn a_submitted_job_can_be_watched_awaited_or_cancelled() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let (request, hold) = (sandbox.sample("wpost-2k", 0), sandbox.hold("wpost-2k"));
    let daemon = Daemon::start(&sandbox, "");
    let mut grpc = Grpc::connect(&daemon.address);
    let [kept, dropped] = [0, 1].map(|position| {
        let submitted = grpc.call("SubmitProof", request.clone()).unwrap();
        assert_eq!(submitted["queuePosition"], position);
        json!({ "jobId": submitted["jobId"] })
    });

    let queues = grpc.call("GetStatus", json!({})).unwrap()["queues"].take();
    let jobs = |queue: &Value| queue["pending"].as_u64().unwrap() + queue["inProgress"].as_u64().unwrap();
    let counts: Vec<_> =
        queues.as_array().unwrap().iter().map(|queue| json!([queue["proofKind"], jobs(queue)])).collect();
    assert_eq!(json!(counts), json!([["porep-c2", 0], ["snap-update", 0], ["window-post", 2], ["winning-post", 0]]));
    let impatient = json!({ "jobId": kept["jobId"], "timeoutMs": 1 });
    assert_eq!(grpc.call("AwaitProof", impatient).unwrap()["status"], "TIMEOUT");
    assert_eq!(grpc.call("CancelProof", dropped.clone()).unwrap()["wasRunning"], true);
    assert_eq!(grpc.call("AwaitProof", dropped).unwrap()["status"], "CANCELLED");

    // A result outlasts the connection that asked for it, and can be collected twice.
    drop(grpc);
    hold.release();
    let mut grpc = Grpc::connect(&daemon.address);
    let proof = proof_of(grpc.call("AwaitProof", kept.clone()));
    sandbox.verify(&request, &proof).succeeds();
    assert_eq!(grpc.call("CancelProof", kept.clone()).unwrap()["wasRunning"], false);
    assert_eq!(proof_of(grpc.call("AwaitProof", kept)), proof);
    assert!(grpc.call("AwaitProof", json!({ "jobId": "other" })).unwrap_err().starts_with("NOT_FOUND"));
}

#[test]
fn results_are_forgotten_in_time() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("config.toml", "[server]\nkeep_results = '1ms'");
    let daemon = Daemon::start(&sandbox, "--config config.toml");
    let mut grpc = Grpc::connect(&daemon.address);
    let job = grpc.call("SubmitProof", sandbox.sample("wpost-2k", 0)).unwrap()["jobId"].take();
    let refusal = crate::support::eventually("expiry", || grpc.call("AwaitProof", json!({ "jobId": job })).err());
    assert!(refusal.starts_with("NOT_FOUND"), "{refusal}");
}

#[test]
fn keys_are_preloaded_and_evicted_but_winning_posts_stays() {
    let sandbox = Sandbox::new(&["wpost-2k", "winning-2k"]);
    let daemon = Daemon::start(&sandbox, "");
    daemon.logged("ready");
    let mut grpc = Grpc::connect(&daemon.address);
    let mut call = |rpc, circuit| grpc.call(rpc, json!({ "circuitId": circuit }));

    assert_eq!(call("PreloadSRS", "winning-2k").unwrap()["alreadyLoaded"], true);
    assert_eq!(call("PreloadSRS", "wpost-2k").unwrap()["alreadyLoaded"], false);
    assert_eq!(call("PreloadSRS", "wpost-2k").unwrap()["alreadyLoaded"], true);
    let evicted = call("EvictSRS", "wpost-2k").unwrap();
    assert!(evicted["wasLoaded"] == true && evicted["freedBytes"] != "0", "{evicted}");
    assert_eq!(call("EvictSRS", "wpost-2k").unwrap()["wasLoaded"], false);
    assert!(call("EvictSRS", "winning-2k").unwrap_err().starts_with("FAILED_PRECONDITION"));
    assert!(call("PreloadSRS", "porep-1t").unwrap_err().starts_with("INTERNAL"));
    assert!(call("PreloadSRS", "porep-32g").unwrap_err().contains("it is missing"));

    // The CPU holds no copy of a key.
    let key = daemon.status()["keys"][0].take();
    assert!(key["streamed_from_memory"] == 0 && key["streamed_from_file"].as_u64() > Some(1 << 20), "{key}");
    let loaded = grpc.call("GetStatus", json!({})).unwrap()["loadedSrs"].take();
    assert_eq!(json!([loaded[0]["circuitId"], loaded[0]["tier"], loaded[1]]), json!(["winning-2k", "HOT", null]));
}

#[test]
fn metrics_and_status_count_what_happened() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let daemon = Daemon::start(&sandbox, "--http 127.0.0.1:0");
    let mut grpc = Grpc::connect(&daemon.address);
    proof_of(grpc.prove(&sandbox.sample("wpost-2k", 0)));
    let without_key = grpc.prove(&sandbox.sample("winning-2k", 0)).unwrap()["result"].take();
    assert_eq!(without_key["status"], "FAILED");
    assert!(without_key["errorMessage"].as_str().unwrap().contains("it is missing"));
    assert_eq!(sandbox.files("params").len(), 2, "no key is ever generated");

    let over_grpc = grpc.call("GetMetrics", json!({})).unwrap()["prometheusText"].take();
    let (over_grpc, over_http) = (over_grpc.as_str().unwrap(), daemon.get("/metrics"));
    let has = |text: &str, sample| assert!(text.lines().any(|line| line == sample), "{sample} in {text}");
    for sample in [
        "cuzk_proofs_completed_total 1",
        "cuzk_proofs_failed_total 1",
        r#"cuzk_proofs_completed{proof_kind="window_post"} 1"#,
        r#"cuzk_proofs_failed{proof_kind="winning_post"} 1"#,
        r#"cuzk_proof_duration_seconds_count{proof_kind="window_post"} 1"#,
        "cuzk_queue_depth 0",
        "cuzk_running_jobs 0",
        "cuzk_gpu_workers 1",
    ] {
        has(over_grpc, sample);
    }
    for sample in [
        r#"snarkmill_jobs_total{proof_kind="window_post",outcome="completed"} 1"#,
        r#"snarkmill_queue_wait_seconds_count{proof_kind="window_post"} 1"#,
        r#"snarkmill_stage_seconds_count{proof_kind="window_post",stage="device"} 1"#,
        r#"snarkmill_device_healthy{device="cpu"} 1"#,
        "snarkmill_retries_total 0",
        "snarkmill_request_bytes 0",
    ] {
        has(over_grpc, sample);
        has(&over_http, sample);
    }
    let status: Value = serde_json::from_str(daemon.get("/status").split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(
        json!([status["completed"], status["failed"], status["devices"][0]["partitions_done"]]),
        json!([1, 1, 1])
    );
}

#[test]
fn a_clients_label_stays_text_and_its_priority_is_bounded() {
    let circuits = ["wpost-2k", "winning-2k", "porep-2k"];
    let sandbox = Sandbox::new(&circuits);
    let _holds = circuits.map(|circuit| sandbox.hold(circuit));
    let daemon = Daemon::start(&sandbox, "");
    let mut grpc = Grpc::connect(&daemon.address);
    for (circuit, priority) in circuits.into_iter().zip(["CRITICAL", "LOW", "HIGH"]) {
        let mut request = sandbox.sample(circuit, 0);
        request["priority"] = priority.into();
        request["requestId"] = format!("a\n\u{1b}[2J../{}", "é".repeat(5000)).into();
        grpc.call("SubmitProof", request).unwrap();
    }
    let jobs = daemon.status()["jobs"].take();
    assert_eq!([0, 1, 2].map(|job| &jobs[job]["priority"]), ["high", "critical", "normal"]);
    let tables = daemon.command("status").succeeds();
    assert!(tables.contains(r"a\n\u{1b}[2J../é") && tables.contains("0/1") && tables.len() < 5000, "{tables}");
}
