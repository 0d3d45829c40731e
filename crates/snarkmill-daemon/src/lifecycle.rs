//! Starting, running and stopping.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;
use snarkmill_service::{CircuitId, ProofKind, Service, ServiceError};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::daemon::{Daemon, blocking};
use crate::proto::proving_engine_server::SERVICE_NAME;
use crate::{Config, Phase, endpoints};

/// They only move bytes, and the cores are the prover's.
const ASYNC_THREADS: usize = 2;
const TICK: Duration = Duration::from_millis(250);
/// How long clients get to take their answers after the last job.
const FAREWELL: Duration = Duration::from_secs(5);

/// Why the daemon stopped, other than by draining.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// An address cannot be bound.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: String,
        /// The reason.
        cause: io::Error,
    },
    /// The engine did not start, or a configured key did not load.
    #[error(transparent)]
    Start(#[from] ServiceError),
    /// Every device has failed, and would not reopen. A new process may fare better.
    #[error("no healthy device is left")]
    NoHealthyDevice,
    /// A second signal cut the drain short.
    #[error("stopped by a second signal, with {0} jobs unfinished")]
    Interrupted(usize),
    /// The gRPC server failed.
    #[error(transparent)]
    Transport(#[from] tonic::transport::Error),
    /// Threads or signal handlers cannot be set up.
    #[error(transparent)]
    Runtime(#[from] io::Error),
}

/// Serves until SIGTERM or SIGINT, and then until every job has ended.
pub fn serve(config: &Config) -> Result<(), ServeError> {
    let runtime =
        Builder::new_multi_thread().worker_threads(ASYNC_THREADS).thread_name("daemon").enable_all().build()?;
    let result = runtime.block_on(run(config));
    runtime.shutdown_background();
    result
}

async fn run(config: &Config) -> Result<(), ServeError> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    log_settings(config);
    let daemon = Arc::new(Daemon::new(&config.server));
    let (health, health_service) = tonic_health::server::health_reporter();
    enter(Phase::Starting, &daemon, &health).await;
    if let Some(address) = &config.server.http {
        endpoints::http(&daemon, &config.server, address).await?;
    }
    let (stop, stopped) = oneshot::channel::<()>();
    let mut grpc =
        endpoints::grpc(&daemon, &config.server, health_service, async { stopped.await.unwrap_or(()) }).await?;

    let (starting, settings) = (daemon.clone(), config.clone());
    let mut warm_up = std::pin::pin!(blocking(move || warm_up(&starting, &settings)));
    let mut is_warm = false;
    let mut ticks = tokio::time::interval(TICK);
    while !daemon.is_drained() {
        let phase = *daemon.phase.read();
        tokio::select! {
            result = &mut grpc => return Ok(result?),
            result = &mut warm_up, if !is_warm => {
                result?;
                is_warm = true;
                if phase == Phase::Starting {
                    enter(Phase::Ready, &daemon, &health).await;
                }
            }
            () = async { tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () } } => {
                if phase == Phase::Draining {
                    return Err(ServeError::Interrupted(daemon.jobs.unfinished().len()));
                }
                enter(Phase::Draining, &daemon, &health).await;
            }
            _ = ticks.tick() => {
                daemon.jobs.forget_old_results();
                if daemon.service.get().is_some_and(|service| service.prover().has_no_device()) {
                    return Err(ServeError::NoHealthyDevice);
                }
            }
        }
    }
    drop(stop);
    // A client that watches our health would hold its connection open for ever.
    tokio::time::timeout(FAREWELL, grpc).await.unwrap_or(Ok(()))?;
    tracing::info!("drained");
    Ok(())
}

fn warm_up(daemon: &Daemon, config: &Config) -> Result<(), ServiceError> {
    let service = Service::new(&config.keys, &config.engine)?;
    let _ = daemon.service.set(service.clone());
    // A block cannot wait for a key to load, so WinningPoSt's needs no entry in `preload`.
    let present = |circuit: &CircuitId| service.keys().params.join(circuit.params_file_name()).exists();
    for circuit in CircuitId::all().filter(|circuit| circuit.kind == ProofKind::WinningPost).filter(present) {
        if let Err(error) = service.preload(circuit) {
            tracing::error!(%circuit, %error, "cannot load a WinningPoSt key");
        }
    }
    config.server.preload.iter().try_for_each(|&circuit| service.preload(circuit).map(drop))
}

/// Tells health checkers, the log and systemd.
async fn enter(phase: Phase, daemon: &Daemon, health: &HealthReporter) {
    *daemon.phase.write() = phase;
    let (serving, message, state) = match phase {
        Phase::Starting => (ServingStatus::NotServing, "starting", None),
        Phase::Ready => (ServingStatus::Serving, "ready", Some(NotifyState::Ready)),
        Phase::Draining => {
            (ServingStatus::NotServing, "draining; a second signal stops at once", Some(NotifyState::Stopping))
        }
    };
    for service in ["", SERVICE_NAME] {
        health.set_service_status(service, serving).await;
    }
    tracing::info!("{message}");
    // systemd shows the last status text until it is told another.
    let states: Vec<_> = state.into_iter().chain([NotifyState::Status(message)]).collect();
    if let Err(error) = sd_notify::notify(&states) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

fn log_settings(config: &Config) {
    let server = serde_json::to_string(&config.server).unwrap_or_else(|error| error.to_string());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %server, "server settings");
    if config.keys.insecure_params {
        tracing::warn!("keys are not checked against Filecoin's digests, so the chain may reject these proofs");
    }
    if !config.without_effect.is_empty() {
        tracing::warn!(settings = config.without_effect.join(", "), "these cuzk settings have no effect");
    }
}
