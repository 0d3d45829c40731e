//! supraseal-c2, from one partition's assignment and evaluated rows to proofs.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::cast_slice;
use snarkmill::Proof;
use snarkmill::assembly::Verifier;
use snarkmill::key::Key;
use snarkmill::pce::CompiledCircuit;
use snarkmill::witness::PackedWriter;
use snarkmill_filecoin::{PARTITION_PROOF_LEN, Statement};

use super::Proofs;
use super::witnesses::{name_alone, name_of_run};
use crate::bench::memory::available_bytes;
use crate::bench::peers::next_result;
use crate::report::{Report, Value};
use crate::tools::Running;

const PEER: &str = "supraseal-c2";

pub(super) fn measure(
    options: &Proofs,
    key: &Path,
    compiled: CompiledCircuit,
    statement: &Statement,
    report: &mut Report,
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    hand_over(&compiled, statement, scratch.path())?;
    let (variables, rows) = (compiled.dimensions().variables, compiled.dimensions().rows);
    drop(compiled);
    let needed = fs::metadata(key)?.len() + 32 * (variables.total() + 3 * rows) as u64;
    if let Some(available) = available_bytes().ok().filter(|&available| available < needed) {
        let [needed, available] = [needed, available].map(Value::Bytes);
        bail!("it needs {needed} of memory, and there is {available}: remove other keys from tmpfs");
    }

    // The batch comes first, where the cost of warming up is shared.
    let name = options.circuit.to_string();
    let mut batches = vec![(name_of_run(&name, options.partitions), options.partitions)];
    batches.extend(options.supraseal_alone.then(|| (name_alone(&name), 1)));
    let mut command = Command::new(options.peers.directory()?.join("peer-supraseal"));
    command.arg(key).arg(scratch.path()).args([variables.aux, variables.inputs, rows].map(|count| count.to_string()));
    let mut peer = Running::start(command.args(batches.iter().map(|(_, count)| count.to_string())))?;

    let verifier = Verifier::new(Key::open(key)?.verifying_key());
    report.add(format!("{name}: key load"), PEER, next_result(&mut peer)?.0)?;
    for (name, count) in batches {
        let (time, proofs) = next_result(&mut peer)?;
        ensure!(proofs.len() == count as usize * PARTITION_PROOF_LEN, "it did not print {count} proofs");
        for proof in proofs.chunks(PARTITION_PROOF_LEN) {
            ensure!(verifier.verify(&Proof::read(proof)?, statement.public_inputs(0)), "one of its proofs is invalid");
        }
        report.add(name, PEER, time / count)?;
    }
    Ok(())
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
