//! A blocking client, for the command line.

use std::error::Error;
use std::io;
use std::time::Duration;

use snarkmill_service::{Answer, Request, StageTimes};
use tokio::runtime::{Builder, Runtime};
use tonic::transport::{Channel, Endpoint};

use crate::endpoints::{PING_INTERVAL, PING_TIMEOUT};
use crate::proto::await_proof_response::Status as Outcome;
use crate::proto::operator_client::OperatorClient;
use crate::proto::proving_engine_client::ProvingEngineClient;
use crate::proto::{DescribeRequest, GetMetricsRequest, ProveRequest};
use crate::{Address, Status};

/// For all but proofs.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a call to a daemon gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// Nothing answers at the address.
    #[error("cannot reach a daemon at {address}")]
    Connect {
        /// Where the daemon was expected.
        address: Address,
        /// The first cause.
        #[source]
        cause: io::Error,
    },
    /// The wire has no way to leave a PoRep's miner and sector open.
    #[error("a daemon needs to know whose sector this is: give --miner and --sector-number")]
    Anonymous,
    /// The daemon refused the call, or the connection broke.
    #[error("the call to the daemon failed ({:?}): {}", .0.code(), reason(.0))]
    Call(tonic::Status),
    /// The daemon took the job, and it gave no proof.
    #[error("{0}")]
    Job(String),
    /// The daemon is of a version whose status this one cannot read.
    #[error("cannot read the daemon's status")]
    Status(#[from] serde_json::Error),
}

// Not `#[from]`: as a source, a status prints a dump of all its fields.
impl From<tonic::Status> for ClientError {
    fn from(status: tonic::Status) -> Self {
        Self::Call(status)
    }
}

/// One connection to a daemon. Several threads may call through it at once.
pub struct Client {
    channel: Channel,
    runtime: Runtime,
}

impl Client {
    /// Connects, or fails within ten seconds.
    pub fn connect(address: &Address) -> Result<Self, ClientError> {
        let url = match address {
            Address::Unix(_) => address.to_string(),
            Address::Tcp(host_and_port) => format!("http://{host_and_port}"),
        };
        let unreachable = |error| io::Error::other(first_cause(&error));
        let connect = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let endpoint = Endpoint::from_shared(url).map_err(unreachable)?.connect_timeout(TIMEOUT);
            // A proof has no time limit, so only pings can tell that the host has gone.
            let endpoint = endpoint.http2_keep_alive_interval(PING_INTERVAL).keep_alive_timeout(PING_TIMEOUT);
            Ok(Self { channel: runtime.block_on(endpoint.connect()).map_err(unreachable)?, runtime })
        };
        connect().map_err(|cause| ClientError::Connect { address: address.clone(), cause })
    }

    /// Calls `Prove`, as Curio does. The wire carries no times for parsing and finalizing.
    pub fn prove(&self, request: Request) -> Result<Answer, ClientError> {
        if request.anonymous {
            return Err(ClientError::Anonymous);
        }
        let mut client = ProvingEngineClient::new(self.channel.clone());
        let response = self.runtime.block_on(client.prove(ProveRequest { submit: Some(request.into()) }))?;
        let result = response.into_inner().result.unwrap_or_default();
        let times = StageTimes {
            queue: Duration::from_millis(result.queue_wait_ms),
            key: Duration::from_millis(result.srs_load_ms),
            synthesis: Duration::from_millis(result.synthesis_ms),
            device: Duration::from_millis(result.gpu_compute_ms),
            total: Duration::from_millis(result.total_ms),
            ..StageTimes::default()
        };
        match result.status() {
            Outcome::Completed => Ok(Answer { proof: result.proof, times }),
            Outcome::Failed => Err(ClientError::Job(result.error_message)),
            other => Err(ClientError::Job(format!("the job ended as {}", other.as_str_name()))),
        }
    }

    /// The daemon's jobs, devices and memory.
    pub fn status(&self) -> Result<Status, ClientError> {
        let request = with_timeout(DescribeRequest {});
        let response = self.runtime.block_on(OperatorClient::new(self.channel.clone()).describe(request))?;
        Ok(serde_json::from_str(&response.get_ref().status_json)?)
    }

    /// The daemon's metrics, as Prometheus text.
    pub fn metrics(&self) -> Result<String, ClientError> {
        let mut client = ProvingEngineClient::new(self.channel.clone());
        let response = self.runtime.block_on(client.get_metrics(with_timeout(GetMetricsRequest {})))?;
        Ok(response.into_inner().prometheus_text)
    }
}

fn with_timeout<T>(message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.set_timeout(TIMEOUT);
    request
}

/// What broke the connection, or else what the daemon said.
fn reason(status: &tonic::Status) -> String {
    status.source().map_or_else(|| status.message().into(), first_cause)
}

/// tonic's own layers only say "transport error".
fn first_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), first_cause)
}
