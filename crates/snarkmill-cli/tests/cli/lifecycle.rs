//! Starting, stopping, crashing, and the socket.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::{Daemon, Grpc, Run, Sandbox, eventually, proof_of};

#[test]
fn it_listens_at_once_and_is_ready_when_its_keys_are_warm() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let (request, hold) = (sandbox.sample("wpost-2k", 0), sandbox.hold("wpost-2k"));
    let systemd = UnixDatagram::bind(sandbox.path("notify")).unwrap();
    let mut command = Daemon::socket_command(&sandbox, "socket", "--preload wpost-2k");
    command.env("NOTIFY_SOCKET", sandbox.path("notify"));
    let daemon = Daemon::run(&sandbox, command);
    let mut grpc = Grpc::connect(&daemon.address);
    let early = grpc.start_proof(&request);
    assert_eq!(daemon.await_jobs(1)["phase"], "starting");
    assert_eq!(grpc.call("Health", json!({})).unwrap(), "NOT_SERVING");

    hold.release();
    daemon.logged("ready");
    assert_eq!(grpc.call("Health", json!({})).unwrap(), "SERVING");
    sandbox.verify(&request, &proof_of(grpc.wait(early))).succeeds();
    systemd.set_nonblocking(true).unwrap();
    let mut told = [0; 64];
    let len = eventually("READY=1", || systemd.recv(&mut told).ok().filter(|_| told.starts_with(b"READY=1")));
    assert_eq!(String::from_utf8_lossy(&told[..len]), "READY=1\nSTATUS=ready\n");
}

#[test]
fn sigterm_drains() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let (request, hold) = (sandbox.sample("wpost-2k", 0), sandbox.hold("wpost-2k"));
    let mut daemon = Daemon::on_socket(&sandbox, "socket", "");
    let mut grpc = Grpc::connect(&daemon.address);
    let running = grpc.start_proof(&request);
    daemon.await_jobs(1);
    daemon.signal("TERM");
    daemon.logged("draining; a second signal stops at once");
    assert_eq!(grpc.call("Health", json!({})).unwrap(), "NOT_SERVING");
    assert!(grpc.prove(&request).unwrap_err().starts_with("UNAVAILABLE"));

    hold.release();
    sandbox.verify(&request, &proof_of(grpc.wait(running))).succeeds();
    assert!(daemon.exit().success());
    assert!(!sandbox.path("socket").exists());
}

#[test]
fn two_signals_at_once_still_stop_an_idle_daemon_cleanly() {
    let sandbox = Sandbox::new(&[]);
    let mut daemon = Daemon::on_socket(&sandbox, "socket", "");
    daemon.logged("ready");
    // A stopped process gets both together when it continues.
    for signal in ["STOP", "TERM", "INT", "CONT"] {
        daemon.signal(signal);
    }
    assert!(daemon.exit().success());
}

#[test]
fn posts_are_served_while_sealing_drains_and_a_second_signal_stops() {
    let sandbox = Sandbox::new(&["porep-2k", "wpost-2k"]);
    let (porep, _hold) = (sandbox.sample("porep-2k", 0), sandbox.hold("porep-2k"));
    let mut daemon = Daemon::start(&sandbox, "");
    let mut grpc = Grpc::connect(&daemon.address);
    let sealing = grpc.start_proof(&porep);
    daemon.await_jobs(1);
    daemon.signal("TERM");
    daemon.logged("draining; a second signal stops at once");
    assert!(grpc.prove(&porep).unwrap_err().starts_with("UNAVAILABLE"));
    proof_of(grpc.prove(&sandbox.sample("wpost-2k", 0)));

    daemon.signal("INT");
    assert_eq!(daemon.exit().code(), Some(1));
    grpc.wait(sealing).unwrap_err();
}

/// Builds a library that, when preloaded, stops every file short of its final name.
fn endless_fsync(sandbox: &Sandbox) -> PathBuf {
    sandbox.write("stall.rs", "#[no_mangle] pub extern \"C\" fn fsync(_: i32) -> i32 { loop { std::thread::park() } }");
    let (source, library) = (sandbox.path("stall.rs"), sandbox.path("stall.so"));
    Command::new("rustc").args(["--crate-type", "cdylib", "-o"]).arg(&library).arg(source).succeeds();
    library
}

#[test]
fn a_restart_proves_after_a_kill_during_a_cache_write() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let request = sandbox.sample("wpost-2k", 0);
    let has_partial_file = || {
        let is_partial = |file: &PathBuf| file.to_string_lossy().contains(".partial");
        sandbox.files("cache").iter().any(|file| is_partial(file) && fs::metadata(file).is_ok_and(|it| it.len() > 0))
    };
    let assert_restart_proves = |mut killed: Daemon<'_>| {
        assert!(killed.exit().signal().is_some() && has_partial_file() && sandbox.path("socket").exists());
        let daemon = Daemon::on_socket(&sandbox, "socket", "");
        sandbox.verify(&request, &proof_of(Grpc::connect(&daemon.address).prove(&request))).succeeds();
        assert!(!has_partial_file());
    };
    let serve = "serve --insecure-params --listen unix://socket --preload wpost-2k";

    fs::remove_dir_all(sandbox.path("cache")).unwrap();
    let mut stalling = sandbox.command(serve);
    stalling.env("LD_PRELOAD", endless_fsync(&sandbox));
    let stalled = Daemon::run(&sandbox, stalling);
    eventually("a partial file", || has_partial_file().then_some(()));
    stalled.signal("KILL");
    assert_restart_proves(stalled);

    // Under this limit the kernel kills the process just as abruptly, with only 512 bytes written.
    fs::remove_dir_all(sandbox.path("cache")).unwrap();
    assert_restart_proves(Daemon::run(&sandbox, sandbox.command_after("ulimit -c 0; ulimit -f 1", serve)));
}

#[test]
fn a_live_socket_or_another_file_is_never_removed() {
    let sandbox = Sandbox::new(&[]);
    let first = Daemon::on_socket(&sandbox, "socket", "");
    Daemon::socket_command(&sandbox, "socket", "").fails_with("another daemon is listening");
    first.status();
    sandbox.write("notes", "kept");
    Daemon::socket_command(&sandbox, "notes", "").fails_with("not a socket");
    assert_eq!(fs::read(sandbox.path("notes")).unwrap(), b"kept");
}

#[test]
fn the_socket_has_the_configured_group_and_mode() {
    let sandbox = Sandbox::new(&[]);
    let socket = |name| fs::metadata(sandbox.path(name)).unwrap();
    let _default = Daemon::on_socket(&sandbox, "default", "");
    assert_eq!(socket("default").mode() & 0o777, 0o660);

    // Root may give a file to any group; others, to their own.
    let groups = Command::new("id").arg("-G").succeeds();
    let group =
        if socket("default").uid() == 0 { 1 } else { groups.split_whitespace().last().unwrap().parse().unwrap() };
    sandbox.write("config.toml", format!("[server]\nsocket_mode = '600'\nsocket_group = '{group}'"));
    let _configured = Daemon::on_socket(&sandbox, "configured", "--config config.toml");
    assert_eq!((socket("configured").mode() & 0o777, socket("configured").gid()), (0o600, group));

    sandbox.write("config.toml", "[server]\nsocket_group = 'no-such-group'");
    Daemon::socket_command(&sandbox, "other", "--config config.toml").fails_with("no-such-group");
}

#[test]
fn it_exits_when_it_cannot_do_what_it_was_told() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    let serve = |flags| sandbox.command(&format!("serve --listen unix://socket {flags}"));
    serve("--device cuda:0").fails_with("GPU");
    serve("--preload wpost-2k").fails_with("--insecure-params");
    serve("--memory 56").fails_with("is its unit missing");
    serve("--log-level inof").fails_with("inof");
    serve("--config absent.toml").fails_with("absent.toml");
    sandbox.write("config.toml", "[engine]\nthreds = 1");
    serve("--config config.toml").fails_with("threds");
    assert!(!sandbox.path("socket").exists());
}

#[test]
fn a_cuzk_file_runs_the_daemon() {
    let sandbox = Sandbox::new(&["wpost-2k"]);
    fs::rename(sandbox.path("params"), sandbox.path("zk")).unwrap();
    sandbox.write(
        "cuzk.toml",
        "[daemon]\nlisten = 'unix://cuzk.sock'\nstatus_listen = '127.0.0.1:0'\n[srs]\nparam_cache = 'zk'\n\
         [memory]\ntotal_budget = '1GiB'\n[synthesis]\nthreads = 3\n[gpus]\ngpu_threads = 5\n[pipeline]\nslot_size = 0",
    );
    let daemon = Daemon::run(&sandbox, sandbox.command("serve -c cuzk.toml --insecure-params --finalizer-threads 2"));
    assert_eq!(daemon.logged("these cuzk settings have no effect")["settings"], "pipeline.slot_size");
    let settings = daemon.logged("engine settings");
    assert_eq!([&settings["threads"], &settings["finalizer_threads"]], [3, 2]);

    sandbox.sample("wpost-2k", 0);
    sandbox.command("prove wpost-2k-0.json --out proof --remote unix://cuzk.sock").succeeds();
    sandbox.command("verify wpost-2k-0.json proof --params zk --insecure-params").succeeds();
    assert!(daemon.get("/metrics").contains("snarkmill_memory_budget_bytes 1073741824\n"));
    assert!(sandbox.command("status -c cuzk.toml").succeeds().contains("1 completed"));
}
