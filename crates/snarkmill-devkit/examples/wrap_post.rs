//! Makes a request file from real sectors' vanilla proofs, for miner 1000 and all-zero randomness.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [circuit, request, proofs @ ..] = &arguments[..] else {
        return Err("usage: wrap_post CIRCUIT REQUEST VANILLA_PROOF...".into());
    };
    snarkmill_devkit::wrap_post(circuit.parse()?, 1000, [0; 32], proofs)?.write(request.as_ref())?;
    Ok(())
}
