//! The RPCs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use snarkmill_service::{CircuitId, ProofKind};
use tonic::{Request, Response, Status};

use crate::convert::{millis, status_name};
use crate::daemon::{Collector, Daemon, blocking};
use crate::jobs::Job;
use crate::proto::operator_server::Operator;
use crate::proto::proving_engine_server::ProvingEngine;
use crate::proto::*;

type Reply<T> = Result<Response<T>, Status>;

pub(crate) struct Rpc(pub(crate) Arc<Daemon>);

/// tonic drops a call's future when its client disconnects or its deadline passes.
struct CancelOnDrop(Arc<Job>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel.notify_one();
    }
}

impl Rpc {
    fn job(&self, id: &str) -> Result<Arc<Job>, Status> {
        let unknown = "no such job: use the job_id that SubmitProof returned, within server.keep_results of its end";
        self.0.jobs.find(id).ok_or_else(|| Status::not_found(unknown))
    }
}

/// cuzk answers an unknown id with `INTERNAL`, and so do we.
fn circuit(id: &str) -> Result<CircuitId, Status> {
    id.parse().map_err(|error| Status::internal(format!("{error}")))
}

fn log_refusal(status: &Status) {
    tracing::warn!(reason = status.message(), "refused a request");
}

#[tonic::async_trait]
impl ProvingEngine for Rpc {
    async fn submit_proof(&self, request: Request<SubmitProofRequest>) -> Reply<SubmitProofResponse> {
        let (_, mut extensions, message) = request.into_parts();
        let (job, ahead) =
            self.0.submit(message, extensions.remove(), Collector::LaterCall).inspect_err(log_refusal)?;
        Ok(SubmitProofResponse { job_id: job.id.clone(), queue_position: ahead as u32, ..Default::default() }.into())
    }

    async fn await_proof(&self, request: Request<AwaitProofRequest>) -> Reply<AwaitProofResponse> {
        let AwaitProofRequest { job_id, timeout_ms } = request.into_inner();
        let job = self.job(&job_id)?;
        let limit = if timeout_ms == 0 { Duration::MAX } else { Duration::from_millis(timeout_ms) };
        let timed_out =
            AwaitProofResponse { job_id, status: await_proof_response::Status::Timeout.into(), ..Default::default() };
        Ok(tokio::time::timeout(limit, job.response.wait()).await.cloned().unwrap_or(Ok(timed_out))?.into())
    }

    async fn prove(&self, request: Request<ProveRequest>) -> Reply<ProveResponse> {
        let (_, mut extensions, message) = request.into_parts();
        let message = message.submit.ok_or_else(|| Status::invalid_argument("the request has no `submit`"))?;
        let (job, _) = self.0.submit(message, extensions.remove(), Collector::ThisCall).inspect_err(log_refusal)?;
        let job = CancelOnDrop(job);
        Ok(ProveResponse { result: Some(job.0.response.wait().await.clone()?) }.into())
    }

    async fn cancel_proof(&self, request: Request<CancelProofRequest>) -> Reply<CancelProofResponse> {
        let running = self.0.jobs.find(&request.get_ref().job_id).filter(|job| !job.response.initialized());
        Ok(CancelProofResponse { was_running: running.inspect(|job| job.cancel.notify_one()).is_some() }.into())
    }

    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let status = self.0.status().await;
        let gpus = status.engine.devices.iter().filter_map(|device| {
            let job = status.jobs.iter().find(|job| device.jobs.contains(&job.id));
            Some(GpuStatus {
                ordinal: device.ordinal?,
                name: device.model.clone(),
                vram_total_bytes: device.memory_total,
                vram_free_bytes: device.memory_free,
                current_job_id: job.map(|job| job.id.clone()).unwrap_or_default(),
                current_proof_kind: job.map(|job| job.kind.clone()).unwrap_or_default(),
            })
        });
        let loaded_srs = status.engine.keys.iter().map(|key| SrsStatus {
            circuit_id: key.circuit.clone(),
            tier: if key.loaded { srs_status::Tier::Hot } else { srs_status::Tier::Warm }.into(),
            size_bytes: key.bytes,
            ref_count: status.jobs.iter().filter(|job| job.circuit == key.circuit).count() as u32,
        });
        let queues = ProofKind::ALL.map(status_name).map(|kind| {
            let jobs = status.jobs.iter().filter(|job| job.kind == kind);
            let pending = jobs.clone().filter(|job| job.is_pending()).count() as u32;
            QueueStatus { proof_kind: kind.into(), pending, in_progress: jobs.count() as u32 - pending }
        });
        Ok(Response::new(GetStatusResponse {
            gpus: gpus.collect(),
            loaded_srs: loaded_srs.collect(),
            queues: queues.into(),
            total_proofs_completed: status.completed,
            total_proofs_failed: status.failed,
            uptime_seconds: status.uptime_seconds,
            pinned_memory_bytes: status.engine.memory.pool,
            pinned_memory_limit_bytes: status.engine.memory.budget,
        }))
    }

    async fn get_metrics(&self, _: Request<GetMetricsRequest>) -> Reply<GetMetricsResponse> {
        let (metrics, status) = (&self.0.metrics, self.0.status().await);
        Ok(GetMetricsResponse { prometheus_text: metrics.cuzk_text(&status) + &metrics.text(&status) }.into())
    }

    async fn preload_srs(&self, request: Request<PreloadSrsRequest>) -> Reply<PreloadSrsResponse> {
        let circuit = circuit(&request.get_ref().circuit_id)?;
        let service = self.0.service.wait().await.clone();
        let start = Instant::now();
        let loaded = blocking(move || service.preload(circuit)).await;
        let already_loaded = loaded.map_err(|error| Status::internal(error.to_string()))?;
        Ok(PreloadSrsResponse { already_loaded, load_time_ms: millis(start.elapsed()) }.into())
    }

    async fn evict_srs(&self, request: Request<EvictSrsRequest>) -> Reply<EvictSrsResponse> {
        let circuit = circuit(&request.get_ref().circuit_id)?;
        let service = self.0.service.wait().await.clone();
        let evicted = blocking(move || service.evict(circuit)).await;
        let freed = evicted.map_err(|error| Status::failed_precondition(error.to_string()))?;
        Ok(EvictSrsResponse { was_loaded: freed.is_some(), freed_bytes: freed.unwrap_or(0) }.into())
    }
}

#[tonic::async_trait]
impl Operator for Rpc {
    async fn describe(&self, _: Request<DescribeRequest>) -> Reply<DescribeResponse> {
        let status_json =
            serde_json::to_string(&self.0.status().await).map_err(|error| Status::internal(error.to_string()))?;
        Ok(DescribeResponse { status_json }.into())
    }
}
