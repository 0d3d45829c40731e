//! The gRPC and HTTP servers.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::serve::Listener;
use axum::{Json, Router, middleware};
use futures_util::stream;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic_health::pb::health_server::{Health, HealthServer};

use crate::daemon::Daemon;
use crate::listener::{GuardedPort, SocketFile};
use crate::proto::DESCRIPTORS;
use crate::proto::operator_server::OperatorServer;
use crate::proto::proving_engine_server::ProvingEngineServer;
use crate::rpc::Rpc;
use crate::{Address, ServeError, ServerOptions, admission};

/// HTTP/2's default of 64 kB would cost a 50 MB request 800 round trips.
const STREAM_WINDOW: u32 = 8 << 20;
/// Curio has one connection, on which sealing requests must leave room for a PoSt.
const CONNECTION_WINDOW: u32 = 256 << 20;
const MAX_FRAME: u32 = 1 << 20;
/// Finds clients that vanished without closing their connection, so that their work is dropped.
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(30);
pub(crate) const PING_TIMEOUT: Duration = Duration::from_secs(60);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Serving = Pin<Box<dyn Future<Output = Result<(), tonic::transport::Error>> + Send>>;

/// Binds the gRPC address, and returns the future that serves it until `stop`.
pub(crate) async fn grpc(
    daemon: &Arc<Daemon>,
    options: &ServerOptions,
    health: HealthServer<impl Health>,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<Serving, ServeError> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let max_message = options.max_message.as_u64() as usize;
    let routes = Routes::new(ProvingEngineServer::new(Rpc(daemon.clone())).max_decoding_message_size(max_message))
        .add_service(OperatorServer::new(Rpc(daemon.clone())))
        .add_service(health)
        .add_service(reflection().build_v1().expect("our own descriptors"))
        .add_service(reflection().build_v1alpha().expect("our own descriptors"))
        .into_axum_router()
        .layer(middleware::from_fn_with_state(daemon.admission.clone(), admission::gate));
    let router = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(MAX_FRAME)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .add_routes(routes.into());

    match &options.listen.clone().unwrap_or_default() {
        address @ Address::Unix(path) => {
            let socket = SocketFile::bind(path, options.socket_group.as_deref(), options.socket_mode.0).await;
            let socket = socket.map_err(|cause| ServeError::Listen { address: address.to_string(), cause })?;
            tracing::info!(%address, "listening for gRPC");
            Ok(Box::pin(router.serve_with_incoming_shutdown(socket, stop)))
        }
        Address::Tcp(address) => {
            let connections = stream::unfold(bind(address, options, "gRPC").await?, |mut port| async {
                Some((io::Result::Ok(port.accept().await.0), port))
            });
            Ok(Box::pin(router.serve_with_incoming_shutdown(connections, stop)))
        }
    }
}

/// Serves `/metrics` and `/status` for as long as the runtime lives.
pub(crate) async fn http(daemon: &Arc<Daemon>, options: &ServerOptions, address: &str) -> Result<(), ServeError> {
    type Shared = State<Arc<Daemon>>;
    let metrics =
        |daemon: Shared| async move { ([(CONTENT_TYPE, OPEN_METRICS)], daemon.metrics.text(&daemon.status().await)) };
    let status = |daemon: Shared| async move { Json(daemon.status().await) };
    let routes = Router::new().route("/metrics", get(metrics)).route("/status", get(status)).with_state(daemon.clone());
    tokio::spawn(axum::serve(bind(address, options, "HTTP").await?, routes).into_future());
    Ok(())
}

async fn bind(address: &str, options: &ServerOptions, protocol: &str) -> Result<GuardedPort, ServeError> {
    let refusal = |cause| ServeError::Listen { address: address.into(), cause };
    let port = GuardedPort::bind(address, &options.allow).await.map_err(refusal)?;
    tracing::info!(address = %port.local_addr().map_err(refusal)?, "listening for {protocol}");
    Ok(port)
}
