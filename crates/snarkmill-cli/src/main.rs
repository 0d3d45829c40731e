//! The `snarkmill` command.

mod demo;
mod display;
mod doctor;
mod files;
mod keys;
mod prove;
mod sample;
mod serve;
mod status;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use snarkmill_service::{CircuitId, EngineOptions, KeyOptions, LogOptions, Service};

/// A Groth16 prover for Filecoin
#[derive(Parser)]
#[command(name = "snarkmill", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Prove a small Filecoin circuit from nothing, and have Filecoin's verifier check it
    Demo(demo::Demo),
    /// Write an insecure development key
    Setup(keys::Setup),
    /// Write a sample request, or wrap vanilla proofs in one
    Sample(sample::Sample),
    /// Prove requests, here or on a daemon
    Prove(prove::Prove),
    /// Check a proof with Filecoin's verifier
    Verify(verify::Verify),
    /// Derive a key's prepared form, which makes later proofs faster
    Prepare(keys::Prepare),
    /// Run the daemon that Curio sends proofs to
    Serve(serve::Serve),
    /// Show a daemon's jobs, devices, keys and memory
    Status(status::Status),
    /// Check this machine and its keys, and say how to mend each fault
    Doctor(doctor::Doctor),
    /// Print a completion script
    Completions {
        /// The shell that will load it
        shell: Shell,
    },
}

/// Lists the circuits, for help and for completions.
fn circuit() -> impl TypedValueParser<Value = CircuitId> {
    let names = CircuitId::all().map(|circuit| &*circuit.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<CircuitId>())
}

fn start(keys: &KeyOptions, engine: &EngineOptions) -> Result<Service> {
    Ok(display::spinning("opening and testing the devices", || Service::new(keys, engine))?)
}

fn main() -> ExitCode {
    let Cli { command, log } = Cli::parse();
    let Err(error) = run(command, log) else { return ExitCode::SUCCESS };
    // A reader such as `head` has seen enough.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}

fn run(command: Command, log: LogOptions) -> Result<()> {
    match command {
        Command::Demo(demo) => demo.run(log),
        Command::Setup(setup) => setup.run(log),
        Command::Sample(sample) => sample.run(log),
        Command::Prove(prove) => prove.run(log),
        Command::Verify(verify) => verify.run(log),
        Command::Prepare(prepare) => prepare.run(log),
        Command::Serve(serve) => serve.run(log),
        Command::Status(status) => status.run(),
        Command::Doctor(doctor) => doctor.run(log),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "snarkmill", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
