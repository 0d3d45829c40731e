//! Logs on standard error, and the trace file.

use std::io::{self, IsTerminal};
use std::path::Path;

use clap::{Args, ValueEnum};
use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

use crate::ServiceError;
use crate::trace::Timeline;

/// The start of every crate name of ours.
const OURS: &str = "snarkmill";

/// What is logged, and how.
#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Logging", about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct LogOptions {
    /// error, warn, info, debug or trace; RUST_LOG overrides it [default: info for serve, else warn]
    #[arg(long = "log-level", id = "log_level", value_name = "LEVEL", global = true)]
    pub level: Option<String>,
    /// The form of log lines [default: text]
    #[arg(long = "log-format", id = "log_format", value_name = "FORMAT", global = true)]
    pub format: Option<LogFormat>,
}

/// The form of log lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One object on each line
    Json,
}

/// Completes the trace file when it is dropped.
#[must_use = "dropping it ends the trace"]
pub struct LogGuard(Option<Timeline>);

impl LogOptions {
    /// These options, with what they leave open taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self { level: self.level.or(fallback.level), format: self.format.or(fallback.format) }
    }

    /// Starts logging for the whole process, and with `trace`, a timeline that Perfetto opens.
    pub fn start(&self, trace: Option<&Path>) -> Result<LogGuard, ServiceError> {
        let level = std::env::var(EnvFilter::DEFAULT_ENV).ok().filter(|level| !level.is_empty());
        let filter = match level {
            Some(directives) => EnvFilter::new(directives),
            None => filter(self.level.as_deref().unwrap_or("warn"))?,
        };
        let lines = fmt::layer().with_writer(io::stderr).with_target(false);
        let lines = match self.format.unwrap_or_default() {
            LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_current_span(false).boxed(),
        };
        let create =
            |path: &Path| Timeline::create(path).map_err(|cause| ServiceError::File { path: path.into(), cause });
        let timeline = trace.map(create).transpose()?;
        let our_spans = Targets::new().with_target(OURS, LevelFilter::DEBUG);
        tracing_subscriber::registry()
            .with(lines.with_filter(filter))
            .with(timeline.clone().map(|timeline| timeline.with_filter(our_spans)))
            .try_init()
            .map_err(|cause| ServiceError::Settings(format!("cannot start logging: {cause}")))?;
        Ok(LogGuard(timeline))
    }
}

/// A bare level is for our crates: Filecoin's and the HTTP libraries would drown them out.
fn filter(level: &str) -> Result<EnvFilter, ServiceError> {
    let filter = match level.parse::<LevelFilter>() {
        Ok(level) => Some(EnvFilter::new(format!("{},{OURS}={level}", level.min(LevelFilter::WARN)))),
        // As a directive, a misspelt level would name a module and silence all the others.
        Err(_) => EnvFilter::try_new(level).ok().filter(|_| level.contains('=')),
    };
    filter
        .ok_or_else(|| ServiceError::Settings(format!("log level {level:?} is not error, warn, info, debug or trace")))
}

impl Drop for LogGuard {
    fn drop(&mut self) {
        if let Some(Err(cause)) = self.0.as_ref().map(Timeline::finish) {
            tracing::error!(%cause, "the trace file is incomplete");
        }
    }
}
