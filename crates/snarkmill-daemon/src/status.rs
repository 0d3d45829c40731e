//! A snapshot of the daemon, from which every report is made.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use snarkmill_service::{EngineStatus, Progress, Service, Stage};

use crate::convert::status_name;
use crate::daemon::Daemon;

/// Where the daemon is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It takes jobs, but its devices or keys are not warm yet.
    Starting,
    /// Its devices have passed their self-tests, and the configured keys are loaded.
    Ready,
    /// It finishes its jobs, then exits.
    Draining,
}

/// What `/status` serves and `snarkmill status` shows.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    /// The daemon's version.
    pub version: String,
    /// Where it is in its life.
    pub phase: Phase,
    /// How long it has run.
    pub uptime_seconds: u64,
    /// Jobs that gave a verified proof.
    pub completed: u64,
    /// Jobs that ended in an error.
    pub failed: u64,
    /// Jobs that were cancelled, or whose client left.
    pub cancelled: u64,
    /// Requests that were too large, or found their queue full.
    pub refused: u64,
    /// The size of all requests that are being received or worked on.
    pub request_bytes: u64,
    /// The unfinished jobs, in order of arrival.
    pub jobs: Vec<JobStatus>,
    /// Devices, keys and memory. Empty until the engine has started.
    #[serde(flatten)]
    pub engine: EngineStatus,
}

/// An unfinished job.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct JobStatus {
    /// The daemon's name for it.
    pub id: String,
    /// The client's label for it: any text.
    pub request_id: String,
    /// Its kind, as `GetStatus` names it.
    pub kind: String,
    /// Its circuit, such as `porep-32g`.
    pub circuit: String,
    /// The priority that it runs at.
    pub priority: String,
    /// Time since it arrived.
    pub age_seconds: f64,
    /// How far it has come.
    #[serde(flatten)]
    pub progress: Progress,
}

impl JobStatus {
    /// Whether it has yet to get its first turn.
    pub(crate) fn is_pending(&self) -> bool {
        self.progress.stage == Stage::Queued && self.progress.partitions_done == 0
    }
}

impl Daemon {
    /// Off the async threads, since it asks each device's driver, which may be busy or hang.
    pub(crate) async fn status(self: &Arc<Self>) -> Status {
        let daemon = self.clone();
        let taken = tokio::task::spawn_blocking(move || daemon.snapshot()).await;
        taken.unwrap_or_else(|failure| std::panic::resume_unwind(Box::new(failure)))
    }

    fn snapshot(&self) -> Status {
        let jobs = self.jobs.unfinished().into_iter().map(|job| JobStatus {
            id: job.id.clone(),
            request_id: job.label.clone(),
            kind: status_name(job.circuit.kind).into(),
            circuit: job.circuit.to_string(),
            priority: format!("{:?}", job.priority).to_lowercase(),
            age_seconds: job.received.elapsed().as_secs_f64(),
            progress: job.tracker.progress(),
        });
        let [completed, failed, cancelled] = self.metrics.totals();
        let phase = *self.phase.read();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            phase,
            uptime_seconds: self.started.elapsed().as_secs(),
            completed,
            failed,
            cancelled,
            refused: self.admission.refused(),
            request_bytes: self.admission.bytes(),
            jobs: jobs.collect(),
            engine: self.service.get().map(Service::status).unwrap_or_default(),
        }
    }
}
