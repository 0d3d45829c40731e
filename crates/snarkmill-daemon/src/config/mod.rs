//! The configuration file.

mod cuzk;
mod server;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use snarkmill_service::{EngineOptions, KeyOptions, LogOptions};

pub use server::{ServerOptions, SocketMode};

/// Everything that `snarkmill serve` can be told.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// `[server]`.
    pub server: ServerOptions,
    /// `[keys]`.
    pub keys: KeyOptions,
    /// `[engine]`.
    pub engine: EngineOptions,
    /// `[log]`.
    pub log: LogOptions,
    /// The cuzk settings in the file that have no effect here.
    pub without_effect: Vec<&'static str>,
}

/// Why a configuration file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("configuration file {}: {cause}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Toml(#[from] toml::de::Error),
    #[error("{cuzk} and {ours} are the same setting: remove one")]
    SetTwice { cuzk: &'static str, ours: &'static str },
    #[error("memory.safety_margin leaves nothing of the {0} of memory here")]
    MarginTooLarge(snarkmill_service::ByteSize),
}

/// Our sections and cuzk's, which one file may mix.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    server: Option<ServerOptions>,
    keys: Option<KeyOptions>,
    engine: Option<EngineOptions>,
    log: Option<LogOptions>,

    daemon: Option<cuzk::Daemon>,
    srs: Option<cuzk::Srs>,
    memory: Option<cuzk::Memory>,
    gpus: Option<cuzk::Gpus>,
    synthesis: Option<cuzk::Synthesis>,
    scheduler: Option<cuzk::Scheduler>,
    pipeline: Option<cuzk::Pipeline>,
    logging: Option<cuzk::Logging>,
}

impl Config {
    /// Reads a snarkmill or cuzk configuration file.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let read = || Self::parse(&fs::read_to_string(path)?);
        read().map_err(|cause| ConfigError { path: path.into(), cause })
    }

    fn parse(text: &str) -> Result<Self, Cause> {
        let file: File = toml::from_str(text)?;
        let mut config = Self {
            server: file.server.clone().unwrap_or_default(),
            keys: file.keys.clone().unwrap_or_default(),
            engine: file.engine.clone().unwrap_or_default(),
            log: file.log.clone().unwrap_or_default(),
            without_effect: Vec::new(),
        };
        if file.is_cuzks() {
            cuzk::translate(file, &mut config)?;
        }
        Ok(config)
    }
}

impl File {
    /// cuzk needs no key at all, so a file without our sections is one of its files too.
    fn is_cuzks(&self) -> bool {
        let ours = self.server.is_some() || self.keys.is_some() || self.engine.is_some() || self.log.is_some();
        !ours
            || self.daemon.is_some()
            || self.srs.is_some()
            || self.memory.is_some()
            || self.gpus.is_some()
            || self.synthesis.is_some()
            || self.scheduler.is_some()
            || self.pipeline.is_some()
            || self.logging.is_some()
    }
}

#[cfg(test)]
mod tests;
