//! Several daemons behind a load balancer.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::Value;

use crate::support::{Daemon, Grpc, Process, Run, Sandbox, eventually, proof_of};

/// Curio's, for a WindowPoSt.
const ATTEMPTS: usize = 5;

/// The operator's guide's configuration, with every file in `sandbox`.
fn nginx(sandbox: &Sandbox, daemons: &[Daemon<'_>]) -> (Process, String) {
    // No other test binds this address, so the port stays free.
    let address = TcpListener::bind("127.0.0.77:0").unwrap().local_addr().unwrap();
    let servers: String =
        daemons.iter().map(|daemon| format!("server {};", daemon.address.replace("://", ":"))).collect();
    let paths =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    sandbox.write(
        "nginx.conf",
        format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{
                access_log off; {paths}
                upstream provers {{ least_conn; {servers} }}
                server {{
                    listen {address} http2;
                    client_max_body_size 256m;
                    location / {{ grpc_pass grpc://provers; grpc_read_timeout 1h; grpc_send_timeout 1h; }}
                }}
            }}"
        ),
    );
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(sandbox.path(""));
    let mut nginx = Process(command.spawn().expect("nginx is on the PATH"));
    eventually("nginx", || {
        assert_eq!(nginx.0.try_wait().unwrap(), None);
        TcpStream::connect(address).ok()
    });
    (nginx, address.to_string())
}

#[test]
#[ignore = "needs nginx"]
fn a_batch_behind_nginx_completes_when_one_of_two_daemons_is_killed() {
    let machines = [(); 2].map(|()| Sandbox::new(&["wpost-2k"]));
    let mut daemons = machines.each_ref().map(|machine| Daemon::on_socket(machine, "socket", ""));
    let (_nginx, address) = nginx(&machines[0], &daemons);
    let mut grpc = Grpc::connect(&address);
    let requests: [Value; 6] = std::array::from_fn(|seed| machines[0].sample("wpost-2k", seed));
    let start_batch = |grpc: &mut Grpc, daemons: &[Daemon<'_>]| {
        let holds = machines.each_ref().map(|machine| machine.hold("wpost-2k"));
        let calls = requests.each_ref().map(|request| grpc.start_proof(request));
        daemons.iter().for_each(|daemon| drop(daemon.await_jobs(requests.len() / 2)));
        (holds, calls)
    };

    let (holds, calls) = start_batch(&mut grpc, &daemons);
    holds.into_iter().for_each(|hold| hold.release());
    for (request, call) in requests.iter().zip(calls) {
        machines[0].verify(request, &proof_of(grpc.wait(call))).succeeds();
    }
    for daemon in &daemons {
        assert_eq!(daemon.status()["completed"], requests.len() / 2);
        Grpc::connect(&daemon.address).call("EvictSRS", serde_json::json!({ "circuitId": "wpost-2k" })).unwrap();
    }

    let ([hold, _], calls) = start_batch(&mut grpc, &daemons);
    daemons[1].signal("KILL");
    daemons[1].exit();
    hold.release();
    for (request, call) in requests.iter().zip(calls) {
        let reply = (1..ATTEMPTS).fold(grpc.wait(call), |reply, _| reply.or_else(|_| grpc.prove(request)));
        machines[0].verify(request, &proof_of(reply)).succeeds();
    }
    assert_eq!(daemons[0].status()["completed"], requests.len() / 2 + requests.len());
}
