//! supraseal-c2, from one partition's assignment and evaluated rows to proofs.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytemuck::cast_slice;
use snarkmill::Proof;
use snarkmill::assembly::Verifier;
use snarkmill::key::Key;
use snarkmill::pce::CompiledCircuit;
use snarkmill::witness::PackedWriter;
use snarkmill_filecoin::{PARTITION_PROOF_LEN, Statement};

use super::witnesses::{name_alone, name_of_run};
use crate::bench::peers;
use crate::report::Report;

const PEER: &str = "supraseal-c2";

pub(super) fn measure(
    peers: &Path,
    key: &Path,
    compiled: &CompiledCircuit,
    statement: &Statement,
    count: u32,
    report: &mut Report,
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    hand_over(compiled, statement, scratch.path())?;
    let dimensions = compiled.dimensions();
    let mut command = Command::new(peers.join("peer-supraseal"));
    // The batch comes first, where the cost of warming up is shared.
    let numbers = [dimensions.variables.aux, dimensions.variables.inputs, dimensions.rows, count as usize, 1];
    command.arg(key).arg(scratch.path()).args(numbers.map(|number| number.to_string()));

    let (name, verifier) = (statement.circuit_id().to_string(), Verifier::new(Key::open(key)?.verifying_key()));
    let lines = [(format!("{name}: key load"), 0), (name_of_run(&name, count), count), (name_alone(&name), 1)];
    let mut lines = lines.into_iter();
    peers::run(&mut command, |time, proofs| {
        let (name, count) = lines.next().context("it printed too much")?;
        ensure!(proofs.len() == count as usize * PARTITION_PROOF_LEN, "it did not print {count} proofs");
        for proof in proofs.chunks(PARTITION_PROOF_LEN) {
            ensure!(verifier.verify(&Proof::read(proof)?, statement.public_inputs(0)), "one of its proofs is invalid");
        }
        report.add(name, PEER, time / count.max(1))
    })
}

/// Writes the first partition in the form that `peer-supraseal` describes. Packed, it is a hundredth of the size.
fn hand_over(compiled: &CompiledCircuit, statement: &Statement, directory: &Path) -> Result<()> {
    let witness = statement.write_witness(0, PackedWriter::new())?;
    let (rows, dimensions) = (compiled.evaluate(&witness)?, compiled.dimensions());
    let write = |name: &str, extension: &str, bytes: &[u8]| {
        let path = directory.join(name).with_extension(extension);
        fs::write(&path, bytes).with_context(|| format!("cannot write {path:?}; TMPDIR chooses the place"))
    };
    for (name, vector) in [("witness", witness.values()), ("a", &rows.a), ("b", &rows.b)] {
        write(name, "ones", cast_slice(vector.is_one()))?;
        write(name, "mask", cast_slice(vector.is_wide()))?;
        write(name, "wide", cast_slice(vector.wide()))?;
    }
    write("a", "density", cast_slice(dimensions.a.words()))?;
    write("b", "density", cast_slice(dimensions.b.words()))
}
