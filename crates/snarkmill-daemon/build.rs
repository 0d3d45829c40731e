//! Generates the gRPC code with protox, so that no `protoc` has to be installed.

use std::path::PathBuf;
use std::{env, fs};

use protox::prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["cuzk/v1/proving_engine.proto", "snarkmill/v1/operator.proto"], ["proto"])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    // As `Bytes`, payloads are slices of the receive buffer instead of copies.
    tonic_prost_build::configure()
        .bytes(".cuzk.v1.SubmitProofRequest.vanilla_proof")
        .bytes(".cuzk.v1.SubmitProofRequest.vanilla_proofs")
        .compile_fds(descriptors)?;
    Ok(())
}
