//! Times bellperson with supraseal-c2: `peer-bellperson CIRCUIT KEY WARM_UP_KEY`.
//!
//! It loads the key, proves a small circuit to load the kernels, and prints the seconds that both took.
//! Then each line of input asks for a proof. That is printed twice, in hex: after its seconds without
//! synthesis, and after its seconds with it.

#[path = "../../../../xtask/src/bench/circuits/workload.rs"]
mod workload;

use std::sync::Mutex;
use std::time::Instant;
use std::{env, io, mem};

use anyhow::{Result, bail};
use bellperson::groth16::{SuprasealParameters, create_random_proof};
use blstrs::Bls12;
use log::{LevelFilter, Log, Metadata, Record};
use rand_core::OsRng;
use snarkmill_peers::wait_for_key;
use workload::Workload;

/// When bellperson logs the start and the end of its own timer, which leaves out synthesis.
struct ProofTimer(Mutex<Vec<Instant>>);

static TIMER: ProofTimer = ProofTimer(Mutex::new(Vec::new()));

impl Log for ProofTimer {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let message = record.args().to_string();
        if message == "starting proof timer" || message.starts_with("prover time:") {
            self.0.lock().unwrap().push(Instant::now());
        }
    }

    fn flush(&self) {}
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [circuit, key, warm_up_key] = &arguments[..] else { bail!("it takes three arguments") };
    let (circuit, start): (Workload, _) = (circuit.parse()?, Instant::now());
    let parameters = SuprasealParameters::<Bls12>::new(key.into())?;
    create_random_proof(Workload::WARM_UP, &SuprasealParameters::<Bls12>::new(warm_up_key.into())?, &mut OsRng)?;
    wait_for_key(key.as_ref())?;
    println!("{}", start.elapsed().as_secs_f64());

    if log::set_logger(&TIMER).is_err() {
        bail!("there is another logger");
    }
    log::set_max_level(LevelFilter::Info);
    for _ in io::stdin().lines().map_while(Result::ok) {
        let start = Instant::now();
        let proof = create_random_proof(circuit, &parameters, &mut OsRng)?;
        let (whole, mut bytes) = (start.elapsed(), Vec::new());
        let [started, ended] = mem::take(&mut *TIMER.0.lock().unwrap())[..] else { bail!("bellperson logged no time") };
        proof.write(&mut bytes)?;
        for time in [ended - started, whole] {
            println!("{} {}", time.as_secs_f64(), hex::encode(&bytes));
        }
    }
    Ok(())
}
