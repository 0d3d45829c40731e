//! Limits on unfinished jobs, applied before a request's payload is read.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use snarkmill_service::{ByteSize, ProofKind};
use tonic::Status;

use crate::ServerOptions;
use crate::proto::SubmitProofRequest;

/// For each kind of PoSt. Far above real use: it only stops a flood from taking the daemon down.
const POST_LIMIT: Load = Load { jobs: 1024, bytes: 8 << 30 };

/// A flag byte and a big-endian length come before each gRPC message.
const FRAMING: usize = 5;

/// Enough of a message to hold `request_id` and `proof_kind`, which encoders write first.
const PEEK: usize = 512;

/// Jobs that share a limit, so that no backlog in one lane closes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Sealing,
    WindowPost,
    WinningPost,
}

impl Lane {
    pub(crate) fn of(kind: ProofKind) -> Self {
        match kind {
            ProofKind::PoRep | ProofKind::Snap => Self::Sealing,
            ProofKind::WindowPost => Self::WindowPost,
            ProofKind::WinningPost => Self::WinningPost,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Load {
    jobs: usize,
    bytes: u64,
}

pub(crate) struct Admission {
    max_message: ByteSize,
    sealing_limit: Load,
    state: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    lanes: [Load; 3],
    refused: u64,
}

/// One job's place in its lane, given back when dropped.
pub(crate) struct Ticket {
    admission: Arc<Admission>,
    pub(crate) lane: Lane,
    bytes: u64,
}

impl Admission {
    pub(crate) fn new(options: &ServerOptions) -> Self {
        let sealing_limit = Load { jobs: options.max_sealing_jobs.get(), bytes: options.max_sealing_bytes.as_u64() };
        Self { max_message: options.max_message, sealing_limit, state: Mutex::default() }
    }

    pub(crate) fn admit(self: &Arc<Self>, lane: Lane, bytes: u64) -> Result<Arc<Ticket>, Status> {
        let (limit, name, settings) = match lane {
            Lane::Sealing => (self.sealing_limit, "sealing", " (server.max_sealing_jobs, server.max_sealing_bytes)"),
            Lane::WindowPost => (POST_LIMIT, "WindowPoSt", ""),
            Lane::WinningPost => (POST_LIMIT, "WinningPoSt", ""),
        };
        let mut ledger = self.state.lock();
        let load = ledger.lanes[lane as usize];
        // An empty lane takes any message, or a retry could never succeed.
        if load.jobs > 0 && (load.jobs >= limit.jobs || load.bytes + bytes > limit.bytes) {
            ledger.refused += 1;
            return Err(Status::resource_exhausted(format!(
                "the {name} queue is full: it holds {} jobs and {}, and its limits are {} jobs and {}{settings}; try again later",
                load.jobs,
                ByteSize(load.bytes),
                limit.jobs,
                ByteSize(limit.bytes),
            )));
        }
        ledger.lanes[lane as usize] = Load { jobs: load.jobs + 1, bytes: load.bytes + bytes };
        Ok(Arc::new(Ticket { admission: self.clone(), lane, bytes }))
    }

    /// The bytes of all requests that are being received or worked on.
    pub(crate) fn bytes(&self) -> u64 {
        self.state.lock().lanes.iter().map(|load| load.bytes).sum()
    }

    /// How many requests have been turned away for their size or for a full lane.
    pub(crate) fn refused(&self) -> u64 {
        self.state.lock().refused
    }

    pub(crate) fn count_refusal(&self) {
        self.state.lock().refused += 1;
    }

    /// Decides on a call from its first bytes, which are then put back.
    async fn inspect(self: &Arc<Self>, request: Request, nested: bool) -> Result<Request, Status> {
        let (mut parts, body) = request.into_parts();
        let mut rest = body.into_data_stream();
        let mut start = Vec::new();
        while start.len() < PEEK
            && let Some(chunk) = rest.next().await
        {
            start.extend_from_slice(&chunk.map_err(|error| Status::cancelled(error.to_string()))?);
        }
        if let Some(([_, length @ ..], message)) = start.split_first_chunk::<FRAMING>() {
            let length = ByteSize(u32::from_be_bytes(*length).into());
            if length > self.max_message {
                self.count_refusal();
                let (length, limit) = (length.as_u64(), self.max_message.as_u64());
                let message = format!("the message has {length} bytes, and server.max_message is {limit}");
                return Err(Status::resource_exhausted(message));
            }
            // Until it is decoded, a message of no visible kind waits where it is least likely to be refused.
            let lane = kind_at_start(message, nested).map_or(Lane::WindowPost, Lane::of);
            parts.extensions.insert(self.admit(lane, length.as_u64())?);
        }
        let whole = stream::iter([Ok(Bytes::from(start))]).chain(rest);
        Ok(Request::from_parts(parts, Body::from_stream(whole)))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let load = &mut self.admission.state.lock().lanes[self.lane as usize];
        *load = Load { jobs: load.jobs - 1, bytes: load.bytes - self.bytes };
    }
}

/// Gives each call that carries a job a [`Ticket`], or refuses it. tonic buffers a whole message
/// before a handler sees it, which is too late to bound the memory that a flood takes.
pub(crate) async fn gate(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Response {
    let nested = match request.uri().path() {
        "/cuzk.v1.ProvingEngine/Prove" => true,
        "/cuzk.v1.ProvingEngine/SubmitProof" => false,
        _ => return next.run(request).await,
    };
    match admission.inspect(request, nested).await {
        Ok(request) => next.run(request).await,
        Err(status) => {
            tracing::warn!(reason = status.message(), "refused a request");
            status.into_http()
        }
    }
}

fn kind_at_start(mut message: &[u8], nested: bool) -> Option<ProofKind> {
    if nested {
        // The tag and the length of `ProveRequest.submit`.
        message = message.get(1..).unwrap_or_default();
        let _ = prost::decode_length_delimiter(&mut message);
    }
    // Decoding fails where the bytes stop, and keeps the fields that came before.
    let mut fields = SubmitProofRequest::default();
    let _ = fields.merge(&message[..message.len().min(PEEK)]);
    fields.proof_kind.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::ProveRequest;

    #[test]
    fn the_kind_is_read_from_the_start_of_a_message() {
        let submit = SubmitProofRequest {
            request_id: "porep-1000-1".into(),
            proof_kind: ProofKind::PoRep as i32,
            vanilla_proof: vec![7; 100_000].into(),
            ..Default::default()
        };
        assert_eq!(kind_at_start(&submit.encode_to_vec()[..PEEK], false), Some(ProofKind::PoRep));
        let prove = ProveRequest { submit: Some(submit) }.encode_to_vec();
        assert_eq!(kind_at_start(&prove[..PEEK], true), Some(ProofKind::PoRep));
        for cut in 0..10 {
            assert_eq!(kind_at_start(&prove[..cut], true), None);
        }
    }

    #[test]
    fn a_full_lane_closes_no_other_and_reopens() {
        let options = ServerOptions { max_sealing_bytes: ByteSize(100), ..Default::default() };
        let admission = Arc::new(Admission::new(&options));
        let first = admission.admit(Lane::Sealing, 150).unwrap();
        assert_eq!(admission.admit(Lane::Sealing, 1).err().unwrap().code(), tonic::Code::ResourceExhausted);
        let posts = [Lane::WindowPost, Lane::WinningPost].map(|lane| admission.admit(lane, 1000).unwrap());
        assert_eq!((admission.bytes(), admission.refused()), (2150, 1));
        drop((first, posts));
        let _both = [60, 40].map(|bytes| admission.admit(Lane::Sealing, bytes).unwrap());
        assert_eq!(admission.bytes(), 100);
    }
}
