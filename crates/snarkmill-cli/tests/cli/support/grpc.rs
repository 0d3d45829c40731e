use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{PATIENCE, Process, Run, shared};

/// A response, or "CODE: details".
pub(crate) type Reply = Result<Value, String>;

/// One connection, made by `python/client.py`. Dropping it kills the client.
pub(crate) struct Grpc {
    process: Process,
    answers: Lines<BufReader<ChildStdout>>,
    unclaimed: HashMap<u64, Value>,
    calls: u64,
}

impl Grpc {
    pub(crate) fn connect(address: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/python");
        let environment = shared("python", |environment| {
            Command::new("python3").args(["-m", "venv"]).arg(environment).succeeds();
            let mut install = Command::new(environment.join("bin/python"));
            install.args(["-m", "pip", "install", "--quiet", "-r"]).arg(source.join("requirements.txt")).succeeds();
        });
        let mut client = Command::new(environment.join("bin/python"));
        client.arg(source.join("client.py")).arg(address).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = client.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { process: Process(child), answers, unclaimed: HashMap::new(), calls: 0 }
    }

    /// Starts a call as `client.py` describes it, and returns its number.
    pub(crate) fn start(&mut self, mut call: Value) -> u64 {
        self.calls += 1;
        call["id"] = self.calls.into();
        call.as_object_mut().unwrap().entry("timeout").or_insert(PATIENCE.as_secs().into());
        self.process.0.stdin.as_ref().unwrap().write_all((call.to_string() + "\n").as_bytes()).unwrap();
        self.calls
    }

    pub(crate) fn start_proof(&mut self, request: &Value) -> u64 {
        self.start(json!({ "rpc": "Prove", "request": { "submit": request } }))
    }

    pub(crate) fn wait(&mut self, call: u64) -> Reply {
        while !self.unclaimed.contains_key(&call) {
            let answer: Value = serde_json::from_str(&self.answers.next().expect("the client died").unwrap()).unwrap();
            self.unclaimed.insert(answer["id"].as_u64().unwrap(), answer);
        }
        let mut answer = self.unclaimed.remove(&call).unwrap();
        match answer["code"].as_str() {
            Some(code) => Err(format!("{code}: {}", answer["details"])),
            None => Ok(answer["response"].take()),
        }
    }

    pub(crate) fn call(&mut self, rpc: &str, request: Value) -> Reply {
        let call = self.start(json!({ "rpc": rpc, "request": request }));
        self.wait(call)
    }

    pub(crate) fn call_raw(&mut self, rpc: &str, message: &[u8]) -> Reply {
        let call = self.start(json!({ "rpc": rpc, "raw": STANDARD.encode(message) }));
        self.wait(call)
    }

    pub(crate) fn prove(&mut self, request: &Value) -> Reply {
        self.call("Prove", json!({ "submit": request }))
    }
}

/// The proof in a reply to `Prove` or `AwaitProof`, which must be `COMPLETED`.
#[track_caller]
pub(crate) fn proof_of(reply: Reply) -> Vec<u8> {
    let response = reply.unwrap();
    let result = response.get("result").unwrap_or(&response);
    assert_eq!(result["status"], "COMPLETED", "{result}");
    STANDARD.decode(result["proof"].as_str().unwrap()).unwrap()
}
