//! Between the wire's messages and the service's types.

use std::time::Duration;

use snarkmill_service::{Answer, Priority, ProofKind, Request, ServiceError};

use crate::jobs::Ending;
use crate::proto::await_proof_response::Status as Outcome;
use crate::proto::{AwaitProofResponse, SubmitProofRequest};

/// A message as a [`Request`] whose payload is still in the receive buffer, since copying 50 MB
/// is no work for an async thread.
pub(crate) struct Received {
    pub(crate) head: Request,
    vanilla_proof: prost::bytes::Bytes,
    vanilla_proofs: Vec<prost::bytes::Bytes>,
}

impl Received {
    pub(crate) fn new(message: SubmitProofRequest) -> Result<Self, ServiceError> {
        let head = Request {
            request_id: message.request_id,
            proof_kind: ProofKind::try_from(message.proof_kind)?,
            sector_size: message.sector_size,
            registered_proof: message.registered_proof,
            priority: Priority::from_number(message.priority)?,
            vanilla_proof: Vec::new(),
            vanilla_proofs: Vec::new(),
            sector_number: message.sector_number,
            miner_id: message.miner_id,
            randomness: message.randomness,
            partition_index: message.partition_index,
            comm_r_old: message.comm_r_old,
            comm_r_new: message.comm_r_new,
            comm_d_new: message.comm_d_new,
            anonymous: false,
        };
        Ok(Self { head, vanilla_proof: message.vanilla_proof, vanilla_proofs: message.vanilla_proofs })
    }

    pub(crate) fn into_request(self) -> Request {
        let vanilla_proofs = self.vanilla_proofs.into_iter().map(Vec::from).collect();
        Request { vanilla_proof: self.vanilla_proof.into(), vanilla_proofs, ..self.head }
    }
}

impl From<Request> for SubmitProofRequest {
    fn from(request: Request) -> Self {
        Self {
            request_id: request.request_id,
            proof_kind: request.proof_kind as i32,
            sector_size: request.sector_size,
            registered_proof: request.registered_proof,
            priority: request.priority.map_or(0, |priority| priority as i32),
            vanilla_proof: request.vanilla_proof.into(),
            vanilla_proofs: request.vanilla_proofs.into_iter().map(Into::into).collect(),
            sector_number: request.sector_number,
            miner_id: request.miner_id,
            randomness: request.randomness,
            partition_index: request.partition_index,
            comm_r_old: request.comm_r_old,
            comm_r_new: request.comm_r_new,
            comm_d_new: request.comm_d_new,
        }
    }
}

pub(crate) fn response(job_id: &str, result: Result<Answer, ServiceError>, total: Duration) -> Ending {
    let ended = |outcome: Outcome| AwaitProofResponse {
        job_id: job_id.into(),
        status: outcome.into(),
        total_ms: millis(total),
        ..Default::default()
    };
    Ok(match result {
        Ok(Answer { proof, times }) => AwaitProofResponse {
            proof,
            queue_wait_ms: millis(times.queue),
            srs_load_ms: millis(times.key),
            synthesis_ms: millis(times.synthesis),
            gpu_compute_ms: millis(times.device),
            ..ended(Outcome::Completed)
        },
        Err(full @ ServiceError::QueueFull(_)) => return Err(tonic::Status::resource_exhausted(full.to_string())),
        Err(ServiceError::Cancelled) => ended(Outcome::Cancelled),
        Err(error) => AwaitProofResponse { error_message: error.to_string(), ..ended(Outcome::Failed) },
    })
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// cuzk's name for a kind in `GetStatus`.
pub(crate) fn status_name(kind: ProofKind) -> &'static str {
    match kind {
        ProofKind::PoRep => "porep-c2",
        ProofKind::Snap => "snap-update",
        ProofKind::WindowPost => "window-post",
        ProofKind::WinningPost => "winning-post",
    }
}
