//! From packed witnesses to verified proofs.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use snarkmill::Job;
use snarkmill::witness::{PackedWriter, Witness};
use snarkmill_filecoin::Statement;
use snarkmill_service::{Request, Service};

use super::{Counters, print_keys};
use crate::bench::timed;
use crate::report::{Report, Value};

pub(super) fn measure(name: &str, service: &Service, request: &Request, count: u32, report: &mut Report) -> Result<()> {
    let (prover, statement) = (service.prover(), Statement::deferring_paths(request)?);
    let distinct = statement.partitions().min(count as usize);
    let witnesses = (0..distinct).map(|partition| write(service, &statement, partition)).collect::<Result<Vec<_>>>()?;
    let job = |witness: &Arc<Witness>| Job::from_witnesses(statement.circuit_id().to_string(), [witness.clone()]);

    // Two at once warm up both of a device's lanes.
    for handle in [0, 1].map(|_| prover.submit(job(&witnesses[0]))) {
        handle.wait()?;
    }
    let before = Counters::read(service)?;
    let (_, alone) = timed(|| Ok(prover.submit(job(&witnesses[0])).wait()?))?;
    report.ours(name_alone(name), alone)?;
    let uploading = Counters::read(service)?.upload_time - before.upload_time;
    if !uploading.is_zero() {
        let rate = witnesses[0].values().size().bytes() as f64 / uploading.as_secs_f64();
        report.ours(format!("{name}: witness upload rate"), Value::BytesPerSecond(rate))?;
    }

    // A job for each partition shows when each was done.
    let (before, start) = (Counters::read(service)?, Instant::now());
    let submit = |witness| (start.elapsed(), prover.submit(job(witness)));
    let handles: Vec<_> = witnesses.iter().cycle().take(count as usize).map(submit).collect();
    let ends = handles.into_iter().map(|(submitted, handle)| Ok(submitted + handle.wait()?.timings.total));
    let mut ends = ends.collect::<Result<Vec<_>>>()?;
    let (total, after) = (start.elapsed(), Counters::read(service)?);
    ends.sort();
    println!("    verified after {ends:.3?}");

    report.ours(name_of_run(name, count), total / count)?;
    // The pipeline is full from the second proof to the third from last. Partitions that share a pass
    // over a streamed key end together, so their spacing says nothing.
    let keys = prover.status().keys;
    if count >= 8 && keys.iter().flat_map(|key| key.residency.iter().flatten()).all(|residency| residency.batch == 1) {
        let spacing = (ends[ends.len() - 3] - ends[1]) / (count - 4);
        report.ours(format!("{name}: witness to proof, per partition in steady state"), spacing)?;
    }
    report.ours(format!("{name}: device time per partition"), (after.busy - before.busy) / count)?;
    let uploaded = (after.uploaded_bytes - before.uploaded_bytes) / u64::from(count);
    report.ours(format!("{name}: uploaded per partition"), Value::Bytes(uploaded))?;
    print_keys(service);
    Ok(())
}

/// Writes a witness where the devices can read it.
pub(super) fn write(service: &Service, statement: &Statement, partition: usize) -> Result<Arc<Witness>> {
    let writer = PackedWriter::in_pool(service.prover().pool(), statement.witness_size())?;
    Ok(Arc::new(service.prover().install(|| statement.write_witness(partition, writer))?))
}

pub(super) fn name_alone(name: &str) -> String {
    format!("{name}: witness to proof, one partition alone")
}

pub(super) fn name_of_run(name: &str, count: u32) -> String {
    format!("{name}: witness to proof, per partition of {count}")
}
