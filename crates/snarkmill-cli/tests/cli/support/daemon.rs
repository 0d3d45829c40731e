use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;

use super::{Process, Run, Sandbox, eventually};

/// A running `snarkmill serve`, and its log.
pub(crate) struct Daemon<'a> {
    sandbox: &'a Sandbox,
    process: Process,
    log: Arc<Mutex<Vec<Value>>>,
    reader: JoinHandle<()>,
    pub(crate) address: String,
}

impl<'a> Daemon<'a> {
    /// On a loopback port, with development keys. It returns once the daemon listens.
    pub(crate) fn start(sandbox: &'a Sandbox, flags: &str) -> Self {
        Self::run(sandbox, sandbox.command(&format!("serve --insecure-params --listen 127.0.0.1:0 {flags}")))
    }

    /// On the Unix socket `name` in the sandbox.
    pub(crate) fn on_socket(sandbox: &'a Sandbox, name: &str, flags: &str) -> Self {
        Self::run(sandbox, Self::socket_command(sandbox, name, flags))
    }

    pub(crate) fn socket_command(sandbox: &Sandbox, name: &str, flags: &str) -> Command {
        let mut command = sandbox.command(&format!("serve --insecure-params {flags} --listen"));
        command.arg(format!("unix://{}", sandbox.path(name).display()));
        command
    }

    pub(crate) fn run(sandbox: &'a Sandbox, mut command: Command) -> Self {
        let mut child = command.args(["--log-format", "json"]).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = Arc::new(Mutex::new(Vec::new()));
        let written = log.clone();
        let reader = thread::spawn(move || {
            for line in lines {
                println!("{line}");
                written.lock().unwrap().push(serde_json::from_str(&line).unwrap_or(Value::String(line)));
            }
        });
        let mut daemon = Self { sandbox, process: Process(child), log, reader, address: String::new() };
        daemon.address = daemon.logged("listening for gRPC")["address"].as_str().unwrap().into();
        daemon
    }

    /// Waits for the first log line with this message.
    #[track_caller]
    pub(crate) fn logged(&self, message: &str) -> Value {
        eventually(message, || {
            let has_ended = self.reader.is_finished();
            let line = self.log.lock().unwrap().iter().find(|line| line["message"] == message).cloned();
            assert!(line.is_some() || !has_ended, "the daemon ended without logging {message:?}");
            line
        })
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.sandbox.command(words);
        command.args(["--remote", &self.address]);
        command
    }

    pub(crate) fn status(&self) -> Value {
        serde_json::from_str(&self.command("status --json").succeeds()).unwrap()
    }

    #[track_caller]
    pub(crate) fn status_when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.status()).filter(&holds))
    }

    #[track_caller]
    pub(crate) fn await_jobs(&self, count: usize) -> Value {
        self.status_when("a number of jobs", |status| status["jobs"].as_array().unwrap().len() == count)
    }

    /// What the HTTP port sends, headers included.
    pub(crate) fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(self.logged("listening for HTTP")["address"].as_str().unwrap()).unwrap();
        let mut response = String::new();
        let request = format!("GET {path} HTTP/1.0\r\n\r\n");
        let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut response));
        response
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub(crate) fn signal(&self, name: &str) {
        Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.pid())).succeeds();
    }

    pub(crate) fn exit(&mut self) -> ExitStatus {
        eventually("the daemon to exit", || self.process.0.try_wait().unwrap())
    }
}
