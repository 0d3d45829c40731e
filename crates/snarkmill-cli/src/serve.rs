//! `snarkmill serve`, and the settings that `doctor` shares with it.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use snarkmill_daemon::{Address, Config};
use snarkmill_service::{CircuitId, EngineOptions, KeyOptions, LogOptions};

#[derive(Args)]
pub(crate) struct Serve {
    /// host:port or unix:///path [default: 127.0.0.1:9820; with a cuzk file, unix:///run/curio/cuzk.sock]
    #[arg(long, short, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// host:port for /metrics and /status [default: none]
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,
    /// Circuits whose keys are loaded before the daemon reports ready, beside the file's
    #[arg(long, value_name = "CIRCUIT", value_delimiter = ',', value_parser = crate::circuit(), hide_possible_values = true)]
    preload: Vec<CircuitId>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
pub(crate) struct Settings {
    /// A snarkmill or cuzk configuration file, which flags override
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyOptions,
    #[command(flatten)]
    pub(crate) engine: EngineOptions,
}

impl Settings {
    pub(crate) fn resolve(self, log: LogOptions) -> Result<Config> {
        let file = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Config { keys: self.keys.or(file.keys), engine: self.engine.or(file.engine), log: log.or(file.log), ..file })
    }
}

impl Serve {
    pub(crate) fn run(self, log: LogOptions) -> Result<()> {
        let mut config = self.settings.resolve(log)?;
        config.server.listen = self.listen.or(config.server.listen);
        config.server.http = self.http.or(config.server.http);
        config.server.preload.extend(self.preload);
        config.log.level.get_or_insert("info".into());
        let _log = config.log.start(config.engine.trace.as_deref())?;
        Ok(snarkmill_daemon::serve(&config)?)
    }
}
