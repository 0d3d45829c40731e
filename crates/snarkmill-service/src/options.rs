//! The key and engine options, for every command and for the configuration file.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use serde::{Deserialize, Deserializer, de};
use snarkmill::{BG2, Config, Devices};
use snarkmill_filecoin::KeyDirectory;

use crate::ServiceError;

const CACHE_VARIABLE: &str = "SNARKMILL_CACHE";

/// Where keys are, and which are admitted.
#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Keys", about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct KeyOptions {
    /// The directory of keys [default: FIL_PROOFS_PARAMETER_CACHE, else /var/tmp/filecoin-proof-parameters]
    #[arg(long, value_name = "DIR")]
    pub params: Option<PathBuf>,
    /// Where derived files go [default: SNARKMILL_CACHE, else ~/.cache/snarkmill]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Admit keys that fail Filecoin's published digests, such as development keys
    #[arg(long)]
    pub insecure_params: bool,
}

impl KeyOptions {
    /// These options, with what they leave open taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            params: self.params.or(fallback.params),
            cache: self.cache.or(fallback.cache),
            insecure_params: self.insecure_params || fallback.insecure_params,
        }
    }

    /// Fills in what is still open from the environment, then from the defaults.
    pub fn directory(&self) -> Result<KeyDirectory, ServiceError> {
        let from_environment = || std::env::var_os(CACHE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let cache = self.cache.clone().or_else(from_environment).or_else(|| Some(dirs::cache_dir()?.join("snarkmill")));
        Ok(KeyDirectory {
            params: self.params.clone().unwrap_or_else(KeyDirectory::default_params),
            cache: cache.ok_or_else(|| ServiceError::Settings("there is no home directory: give --cache".into()))?,
            insecure: self.insecure_params,
        })
    }
}

/// What proves, and with how much.
#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Engine", about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct EngineOptions {
    /// auto, cpu, or cuda: and a list of ordinals or UUIDs [default: auto]
    #[arg(long, value_name = "DEVICES")]
    #[serde(deserialize_with = "parsed")]
    pub device: Option<Devices>,
    /// The most memory to use on each GPU, such as 16GiB [default: what is free]
    #[arg(long, value_name = "SIZE")]
    pub vram: Option<ByteSize>,
    /// The budget of host memory [default: from the cgroup's limit or the RAM]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// Threads for parsing and synthesis [default: from the cores allowed]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Threads for finishing and verifying proofs [default: from the cores allowed]
    #[arg(long, value_name = "N")]
    pub finalizer_threads: Option<NonZeroUsize>,
    /// Partitions in flight on each device [default: 2]
    #[arg(long, value_name = "N")]
    pub workers_per_device: Option<NonZeroUsize>,
    /// Where the sum over B in G2 is computed: auto, cpu or gpu [default: auto]
    #[arg(long, value_name = "PLACE")]
    #[serde(deserialize_with = "parsed")]
    pub b_g2: Option<BG2>,
    /// How witnesses are made [default: direct]
    #[arg(long, value_name = "WAY")]
    pub witness: Option<WitnessMode>,
    /// Evaluate constraints by plain synthesis, to tell a compiled circuit's fault from a device's
    #[arg(long)]
    pub no_pce: bool,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

/// How witnesses are made. Both ways give the same values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum WitnessMode {
    /// Written a word at a time
    #[default]
    Direct,
    /// Captured from Filecoin's own circuits, far more slowly
    Generic,
}

impl EngineOptions {
    /// These options, with what they leave open taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            device: self.device.or(fallback.device),
            vram: self.vram.or(fallback.vram),
            memory: self.memory.or(fallback.memory),
            threads: self.threads.or(fallback.threads),
            finalizer_threads: self.finalizer_threads.or(fallback.finalizer_threads),
            workers_per_device: self.workers_per_device.or(fallback.workers_per_device),
            b_g2: self.b_g2.or(fallback.b_g2),
            witness: self.witness.or(fallback.witness),
            no_pce: self.no_pce || fallback.no_pce,
            trace: self.trace.or(fallback.trace),
        }
    }

    /// The prover's settings for these options.
    pub fn config(&self, keys: &KeyDirectory) -> Config {
        let defaults = Config::default();
        Config {
            devices: self.device.clone().unwrap_or_default(),
            vram: self.vram.map(|size| size.as_u64()),
            memory: self.memory.map(|size| size.as_u64()),
            threads: self.threads,
            finalizer_threads: self.finalizer_threads,
            workers_per_device: self.workers_per_device.unwrap_or(defaults.workers_per_device),
            b_g2: self.b_g2.unwrap_or_default(),
            pce: !self.no_pce,
            cache_dir: Some(keys.cache.clone()),
            ..defaults
        }
    }
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<Option<T>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};
    use serde_json::json;

    use super::*;

    #[test]
    fn flags_and_files_give_the_prover_the_same_settings() {
        let flags = "test --device cuda:1,0 --vram 16GiB --memory 56GB --threads 3 --finalizer-threads 4 \
                     --workers-per-device 5 --b-g2 cpu --witness generic --no-pce --trace t";
        let matches = EngineOptions::augment_args(Command::new("test")).get_matches_from(flags.split_whitespace());
        let flags = EngineOptions::from_arg_matches(&matches).unwrap();
        let file = EngineOptions::deserialize(json!({
            "device": "cuda:1,0", "vram": "16GiB", "memory": "56GB", "threads": 3, "finalizer_threads": 4,
            "workers_per_device": 5, "b_g2": "cpu", "witness": "generic", "no_pce": true, "trace": "t",
        }));
        assert_eq!(format!("{flags:?}"), format!("{:?}", EngineOptions::default().or(file.unwrap())));

        let config = flags.config(&KeyDirectory { params: "p".into(), cache: "c".into(), insecure: false });
        assert_eq!(config.devices.to_string(), "cuda:1,0");
        assert_eq!((config.vram, config.memory), (Some(16 << 30), Some(56_000_000_000)));
    }
}
