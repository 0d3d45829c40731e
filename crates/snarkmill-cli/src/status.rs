//! `snarkmill status`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use snarkmill_daemon::{Address, Client, Config};
use snarkmill_service::ByteSize;

use crate::display::{say, table};

#[derive(Args)]
pub(crate) struct Status {
    /// The daemon's gRPC address [default: 127.0.0.1:9820]
    #[arg(long, value_name = "ADDRESS")]
    remote: Option<Address>,
    /// Take the address from the daemon's configuration file
    #[arg(long, short, value_name = "FILE", conflicts_with = "remote")]
    config: Option<PathBuf>,
    /// Print JSON, as the HTTP port's /status does
    #[arg(long)]
    json: bool,
}

impl Status {
    pub(crate) fn run(self) -> Result<()> {
        let configured = self.config.as_deref().map(Config::read).transpose()?.and_then(|config| config.server.listen);
        let status = Client::connect(&self.remote.or(configured).unwrap_or_default())?.status()?;
        Ok(say!("{}", if self.json { serde_json::to_string_pretty(&status)? } else { tables(&status) })?)
    }
}

fn tables(status: &snarkmill_daemon::Status) -> String {
    let size = |bytes| ByteSize(bytes).to_string();
    let snarkmill_daemon::Status { version, phase, completed, failed, cancelled, refused, engine, .. } = status;
    let phase = format!("{phase:?}").to_lowercase();
    let uptime = humantime::format_duration(Duration::from_secs(status.uptime_seconds));
    let summary = format!(
        "snarkmill {version}, {phase}, up {uptime}\n\
         {completed} completed, {failed} failed, {cancelled} cancelled, {refused} refused, {} partitions retried",
        engine.retries,
    );
    let jobs = status.jobs.iter().map(|job| {
        vec![
            job.id.clone(),
            // A client's text must not steer the operator's terminal.
            job.request_id.escape_debug().to_string(),
            job.circuit.clone(),
            job.priority.clone(),
            job.progress.stage.to_string(),
            format!("{}/{}", job.progress.partitions_done, job.progress.partitions),
            format!("{:.1} s", job.age_seconds),
        ]
    });
    let devices = engine.devices.iter().map(|device| {
        vec![
            device.id.clone(),
            device.model.clone(),
            if device.healthy { "healthy" } else { "quarantined" }.into(),
            device.jobs.join(" "),
            device.partitions_done.to_string(),
            size(device.memory_free),
            size(device.memory_total),
        ]
    });
    let faults = engine
        .devices
        .iter()
        .filter_map(|device| Some(format!("\n{}'s last fault: {}", device.id, device.last_fault.as_ref()?)));
    let keys = engine.keys.iter().map(|key| {
        let state = if key.loaded { "loaded" } else { "open" };
        let words = [key.circuit.clone(), state.into(), if key.prepared { "prepared" } else { "plain" }.into()];
        [words, [key.bytes, key.streamed_from_memory, key.streamed_from_file].map(size)].concat()
    });
    let memory = [engine.memory.budget, engine.memory.used, engine.memory.pool, status.request_bytes].map(size);
    [
        summary,
        table(&["job", "request", "circuit", "priority", "stage", "partitions", "age"], 5, jobs),
        table(&["device", "model", "health", "jobs", "partitions", "free", "memory"], 4, devices)
            + &String::from_iter(faults),
        table(&["key", "state", "form", "size", "streamed from RAM", "from the file"], 3, keys),
        table(&["host budget", "used", "buffers", "requests"], 0, [memory.into()]),
    ]
    .join("\n\n")
}
