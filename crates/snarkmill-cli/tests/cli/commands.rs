//! The commands other than `serve`.

use std::fs;
use std::os::unix::fs::symlink;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::support::{Daemon, Run, Sandbox};

#[test]
fn demo_ends_with_upstreams_verdict_and_leaves_only_its_compiled_circuit() {
    let sandbox = Sandbox::new(&[]);
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let output = sandbox.command("demo").env("TMPDIR", sandbox.path("tmp")).succeeds();
    assert!(output.contains("synthesis") && output.contains("Filecoin's verifier accepts"), "{output}");
    for directory in ["tmp", "params"] {
        assert_eq!(fs::read_dir(sandbox.path(directory)).unwrap().count(), 0);
    }
    let cached = fs::read_dir(sandbox.path("cache")).unwrap().map(|file| file.unwrap().path());
    let mut kinds: Vec<_> = cached.map(|path| path.extension().unwrap().to_owned()).collect();
    kinds.sort();
    assert_eq!(kinds, ["pce", "ref"]);
}

#[test]
fn setup_sample_prove_and_verify_fit_together() {
    let sandbox = Sandbox::new(&[]);
    sandbox.command("setup wpost-2k").fails_with("--params");
    assert!(sandbox.command("setup wpost-2k --params keys --seed 5").succeeds().contains("21866 constraints"));
    sandbox.command("setup wpost-2k --params keys").fails_with("already exists");
    sandbox.command("sample wpost-2k --sectors 3 --out request").fails_with("from 1 to 2 sectors");
    sandbox.command("sample wpost-2k --sectors 1 --out request").succeeds();
    let table = sandbox.command("prove request --out proof --params keys --insecure-params").succeeds();
    assert!(table.contains("device") && table.contains("total"), "{table}");

    let verify = || sandbox.command("verify request proof --params keys --insecure-params");
    verify().succeeds();
    verify().env("FIL_PROOFS_VERIFY_PRODUCTION_PARAMS", "true").succeeds();
    let mut proof = fs::read(sandbox.path("proof")).unwrap();
    // Negates A, which leaves it a valid point.
    proof[0] ^= 0x20;
    sandbox.write("proof", &proof);
    verify().fails_with("rejects it");
    sandbox.write("proof", &proof[1..]);
    verify().fails_with("191 bytes");
}

#[test]
fn a_setup_that_cannot_start_leaves_no_file_in_the_way_of_the_next() {
    let sandbox = Sandbox::new(&[]);
    sandbox.command("setup wpost-2k --params params --aggregation --device cuda:0").fails_with("no visible GPU");
    assert!(sandbox.files("params").is_empty());
}

#[test]
fn one_run_proves_several_requests_and_a_bad_one_stops_no_other() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    sandbox.sample("wpost-2k", 0);
    sandbox.write("bad.json", "{");
    let mut prove =
        sandbox.command("prove wpost-2k-0.json bad.json wpost-2k-0.json --out proofs --json --insecure-params");
    let output = prove.fails_with("1 of 3 requests failed");
    let lines: Vec<Value> = output.lines().take(3).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().filter(|line| line["bytes"] == 192 && line["seconds"]["device"].is_f64()).count(), 2);
    assert!(lines.iter().any(|line| line["request"] == "bad.json" && line["error"].is_string()));
    assert_eq!(sandbox.files("proofs").len(), 2);
    for proof in ["wpost-2k-0.proof", "wpost-2k-0-2.proof"] {
        sandbox.command(&format!("verify wpost-2k-0.json proofs/{proof} --insecure-params")).succeeds();
    }
}

#[test]
fn a_failed_proof_names_its_cause_and_touches_no_file() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let request = sandbox.sample("wpost-2k", 0);
    let prove = |out| sandbox.command(&format!("prove wpost-2k-0.json --insecure-params --out {out}"));
    prove("./wpost-2k-0.json").fails_with("would overwrite");
    prove("wpost-2k-0.json/proof").fails_with("cannot write");
    prove("proof --trace wpost-2k-0.json").fails_with("not an earlier trace");
    assert_eq!(sandbox.json("wpost-2k-0.json"), request);
    prove("both --trace both").fails_with("would overwrite");
    sandbox.write("some.vk", "a key");
    prove("some.vk").fails_with("would overwrite the key");
    sandbox.command("sample wpost-2k --out some.vk").fails_with("would overwrite the key");
    assert_eq!(fs::read(sandbox.path("some.vk")).unwrap(), b"a key");
    sandbox.write("blob", "a key");
    symlink("blob", sandbox.path("linked.params")).unwrap();
    symlink("some.vk", sandbox.path("link")).unwrap();
    for link in ["linked.params", "link"] {
        prove(link).fails_with("would overwrite the key");
    }

    sandbox.write("proof", "earlier");
    let key = sandbox.files("params").into_iter().find(|file| file.extension().unwrap() == "params").unwrap();
    let whole = fs::read(&key).unwrap();
    let mut corrupted = whole.clone();
    corrupted[10_000] ^= 1;
    for contents in [&whole[..0], &whole[..whole.len() / 2], &corrupted] {
        fs::remove_file(&key).unwrap();
        fs::write(&key, contents).unwrap();
        prove("proof").fails_with(key.file_name().unwrap().to_str().unwrap());
    }
    assert_eq!(fs::read(sandbox.path("proof")).unwrap(), b"earlier");
}

#[test]
fn sample_wraps_vanilla_proofs() {
    let sandbox = Sandbox::new(&[]);
    let request = sandbox.sample("wpost-2k", 0);
    let bytes = |text: &Value| STANDARD.decode(text.as_str().unwrap()).unwrap();
    sandbox.write("first", bytes(&request["vanillaProofs"][0]));
    sandbox.write("second", bytes(&request["vanillaProofs"][1]));
    let wrap = || sandbox.command("sample wpost-2k --out wrapped --vanilla second first");
    wrap().fails_with("bad vanilla proof");
    wrap().args(["--randomness", &hex::encode(bytes(&request["randomness"]))]).succeeds();
    assert_eq!(sandbox.json("wrapped")["vanillaProofs"], request["vanillaProofs"]);
}

#[test]
fn prepare_writes_what_setup_does_and_the_daemon_uses_it() {
    let sandbox = Sandbox::new(&[]);
    sandbox.command("setup wpost-2k --params params --cache other --prepared").succeeds();
    sandbox.command("prepare wpost-2k --insecure-params").succeeds();
    let [derived, written] = ["cache", "other"].map(|cache| {
        fs::read(sandbox.files(cache).iter().find(|file| file.extension().unwrap() == "prepared").unwrap()).unwrap()
    });
    assert!(derived == written);

    let daemon = Daemon::start(&sandbox, "");
    sandbox.sample("wpost-2k", 0);
    daemon.command("prove wpost-2k-0.json --out proof").succeeds();
    assert_eq!(daemon.status()["keys"][0]["prepared"], true);
    sandbox.command("verify wpost-2k-0.json proof --insecure-params").succeeds();
}

#[test]
fn remote_proving_reports_what_went_wrong() {
    let sandbox = Sandbox::new(&[]);
    sandbox.sample("wpost-2k", 0);
    let prove = "prove wpost-2k-0.json --out proof";
    sandbox.command(&format!("{prove} --remote unix://absent")).fails_with("cannot reach a daemon at unix://absent");
    let daemon = Daemon::start(&sandbox, "");
    daemon.command(prove).fails_with("it is missing");
    daemon.command(&format!("{prove} --device cpu")).fails_with("cannot be used with");

    sandbox.write("config.toml", "[server]\nmax_message = '1KiB'");
    let refusal = Daemon::start(&sandbox, "-c config.toml").command(prove).fails_with("(ResourceExhausted): ");
    assert_eq!(refusal.matches("max_message").count(), 1, "{refusal}");
    assert!(!sandbox.path("proof").exists());
}

#[test]
fn doctor_rehearses_or_says_how_to_mend() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let report = sandbox.command("doctor --insecure-params --prove wpost-2k").succeeds();
    assert!(report.contains("passed its self-test") && report.contains("proved and verified"), "{report}");

    sandbox.command("doctor").fails_with("not the published");
    sandbox.write("file", "");
    let mut doctor = sandbox.command("doctor --params none --memory 1PiB --cache file/cache --device cuda:0");
    let report = doctor.fails_with("faults to mend: 4");
    for advice in ["nvidia-smi", "lower --memory", "--cache", "fetch Filecoin's parameters"] {
        assert!(report.contains(advice), "{report}");
    }
}

#[test]
fn completions_know_commands_options_and_circuits() {
    let sandbox = Sandbox::new(&[]);
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.command(&format!("completions {shell}")).succeeds();
        assert!(["doctor", "insecure-params", "porep-32g"].iter().all(|word| script.contains(word)), "{shell}");
    }
}
