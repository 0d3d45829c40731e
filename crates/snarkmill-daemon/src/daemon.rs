//! The state that all calls share, and a job's way through it.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::RwLock;
use prost::Message;
use snarkmill_service::{Answer, Service, ServiceError, Stopped, priority_of};
use tokio::sync::SetOnce;
use tokio::task::JoinError;
use tonic::Status;
use tracing::Instrument;

use crate::admission::{Admission, Lane, Ticket};
use crate::convert::{self, Received, millis};
use crate::jobs::{Job, Jobs};
use crate::metrics::Metrics;
use crate::proto::SubmitProofRequest;
use crate::{Phase, ServerOptions};

pub(crate) struct Daemon {
    pub(crate) started: Instant,
    pub(crate) phase: RwLock<Phase>,
    /// Set once the devices have passed their self-tests. Jobs that come earlier wait for it.
    pub(crate) service: SetOnce<Service>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) jobs: Jobs,
    pub(crate) metrics: Metrics,
}

/// Who gets a job's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Collector {
    ThisCall,
    LaterCall,
}

impl Daemon {
    pub(crate) fn new(options: &ServerOptions) -> Self {
        Self {
            started: Instant::now(),
            phase: RwLock::new(Phase::Starting),
            service: SetOnce::new(),
            admission: Arc::new(Admission::new(options)),
            jobs: Jobs::new(options.keep_results),
            metrics: Metrics::default(),
        }
    }

    /// Starts a job, and says how many go before it. `ticket` is the gate's.
    pub(crate) fn submit(
        self: &Arc<Self>,
        message: SubmitProofRequest,
        ticket: Option<Arc<Ticket>>,
        collector: Collector,
    ) -> Result<(Arc<Job>, usize), Status> {
        let bytes = message.encoded_len() as u64;
        let invalid = |error: ServiceError| Status::invalid_argument(error.to_string());
        let received = Received::new(message).map_err(invalid)?;
        let kind = received.head.proof_kind;
        let header = received.head.header().inspect_err(|_| self.metrics.count(kind, "failed"));
        let header = header.map_err(|error| invalid(error.into()))?;
        let ticket = match ticket.filter(|ticket| ticket.lane == Lane::of(kind)) {
            Some(ticket) => ticket,
            None => self.admission.admit(Lane::of(kind), bytes)?,
        };

        // Held until the job is in the table, so that a drain cannot miss it.
        let phase = self.phase.read();
        if *phase == Phase::Draining && (ticket.lane == Lane::Sealing || !self.is_sealing()) {
            return Err(Status::unavailable("the daemon is shutting down"));
        }
        let (job, ahead) = self.jobs.add(&received.head.request_id, header.circuit, priority_of(&header));
        let span = tracing::info_span!("request", id = %job.id, request_id = ?job.label, circuit = %job.circuit);
        span.in_scope(|| tracing::info!(priority = ?job.priority, bytes, ahead, "queued"));
        tokio::spawn(self.clone().run(job.clone(), received, ticket, collector).instrument(span));
        Ok((job, ahead))
    }

    /// Sealing can take minutes to drain, and a PoSt that is refused in that time may be lost.
    fn is_sealing(&self) -> bool {
        self.jobs.unfinished().iter().any(|job| Lane::of(job.circuit.kind) == Lane::Sealing)
    }

    /// Whether it is draining and has no job left. After that it takes none.
    pub(crate) fn is_drained(&self) -> bool {
        // Exclusive, to wait for a PoSt that was let in just as the last sealing job ended.
        let phase = self.phase.write();
        *phase == Phase::Draining && self.jobs.unfinished().is_empty()
    }

    async fn run(self: Arc<Self>, job: Arc<Job>, received: Received, ticket: Arc<Ticket>, collector: Collector) {
        // In a task of its own, so that not even a panic leaves the job without an answer.
        let mut proving = tokio::spawn(self.clone().prove(job.clone(), received).in_current_span());
        let result = joined(tokio::select! {
            result = &mut proving => result,
            () = job.cancel.notified() => {
                proving.abort();
                proving.await
            }
        });
        drop(ticket);
        let total = job.received.elapsed();
        let total_ms = millis(total);
        match &result {
            Ok(Answer { times, .. }) => tracing::info!(
                total_ms,
                queue_ms = millis(times.queue),
                parse_ms = millis(times.parse),
                key_ms = millis(times.key),
                synthesis_ms = millis(times.synthesis),
                device_ms = millis(times.device),
                finalize_ms = millis(times.finalize),
                "proved"
            ),
            Err(ServiceError::Cancelled) => tracing::info!(total_ms, "cancelled"),
            Err(reason @ ServiceError::QueueFull(_)) => {
                self.admission.count_refusal();
                tracing::warn!(%reason, "refused a request");
            }
            Err(error) => tracing::error!(total_ms, error = error.to_string(), "failed"),
        }
        self.metrics.record(job.circuit.kind, &result, total);
        self.jobs.finish(&job, convert::response(&job.id, result, total), collector == Collector::LaterCall);
    }

    async fn prove(self: Arc<Self>, job: Arc<Job>, received: Received) -> Result<Answer, ServiceError> {
        let service = self.service.wait().await;
        let request = blocking(|| Ok(received.into_request())).await?;
        let waited = job.received.elapsed();
        let mut answer = service.prove(request, &job.tracker).await?;
        answer.times.queue += waited;
        Ok(answer)
    }
}

/// Runs `work` off the async threads. A panic fails only this call.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ServiceError> + Send + 'static,
) -> Result<T, ServiceError> {
    joined(tokio::task::spawn_blocking(work).await)
}

fn joined<T>(task: Result<Result<T, ServiceError>, JoinError>) -> Result<T, ServiceError> {
    match task {
        Ok(result) => result,
        Err(end) if end.is_cancelled() => Err(ServiceError::Cancelled),
        Err(panic) => Err(Stopped::Panicked(panic.to_string()).into()),
    }
}

#[test]
fn a_drain_waits_for_a_job_that_is_being_let_in() {
    use std::{thread, time::Duration};

    let daemon = Daemon::new(&ServerOptions::default());
    *daemon.phase.write() = Phase::Draining;
    thread::scope(|scope| {
        let letting_in = daemon.phase.read();
        let is_drained = scope.spawn(|| daemon.is_drained());
        // Time for it to see an empty table, if it were not to wait.
        thread::sleep(Duration::from_millis(100));
        daemon.jobs.add("", "winning-2k".parse().unwrap(), snarkmill_service::Priority::Critical);
        drop(letting_in);
        assert!(!is_drained.join().unwrap());
    });
}
