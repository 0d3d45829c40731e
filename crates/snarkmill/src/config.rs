//! A prover's settings.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use snarkmill_scheduler::Options;

use crate::{Devices, Error};

const MAX_THREADS: usize = 2048;
const MAX_WORKERS: usize = 64;

/// How a [`Prover`](crate::Prover) uses the machine. The default takes all of it and writes no file.
#[derive(Clone, Debug)]
pub struct Config {
    /// What to prove on.
    pub devices: Devices,
    /// The most bytes to use on each GPU. By default, what is free when it is opened.
    pub vram: Option<u64>,
    /// The most bytes of host memory for pinned keys, compiled circuits, queued requests and
    /// witnesses. By default, seven eighths of [`host_memory`](crate::host_memory).
    pub memory: Option<u64>,
    /// Threads for synthesis, and for proving on the CPU. By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Threads that finish and verify proofs. By default a quarter of `threads`, or all of them
    /// with [`BG2::Cpu`].
    pub finalizer_threads: Option<NonZeroUsize>,
    /// Where the sum over B in G2 is computed.
    pub b_g2: BG2,
    /// Whether circuits are compiled once. If not, each partition's constraints are evaluated as
    /// it is synthesized, which is slow but tells a fault of the compiled circuit from a device's.
    pub pce: bool,
    /// Where compiled circuits, prepared keys and compiled kernels are kept.
    pub cache_dir: Option<PathBuf>,
    /// Partitions in flight on each device, beside a critical one.
    pub workers_per_device: NonZeroUsize,
    /// How long a device other than the CPU may show no progress, for each partition of a batch,
    /// before it is quarantined.
    pub stall_timeout: Duration,
    /// The first wait before a quarantined device is opened afresh.
    pub reopen_delay: Duration,
}

impl Default for Config {
    fn default() -> Self {
        let Options { workers_per_device, reopen_delay } = Options::default();
        Self {
            devices: Devices::Auto,
            vram: None,
            memory: None,
            threads: None,
            finalizer_threads: None,
            b_g2: BG2::Auto,
            pce: true,
            cache_dir: None,
            workers_per_device,
            stall_timeout: Duration::from_secs(120),
            reopen_delay,
        }
    }
}

impl Config {
    /// Refuses counts that could only be slips, and would exhaust the machine's threads.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let counts = [
            ("threads", self.threads, MAX_THREADS),
            ("finalizer threads", self.finalizer_threads, MAX_THREADS),
            ("workers per device", Some(self.workers_per_device), MAX_WORKERS),
        ];
        let excessive = counts.into_iter().find(|(_, count, most)| count.is_some_and(|count| count.get() > *most));
        excessive.map_or(Ok(()), |(setting, _, most)| Err(Error::TooMany { setting, most }))
    }

    /// [`threads`](Self::threads), or its default.
    pub fn effective_threads(&self) -> NonZeroUsize {
        self.threads.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN)
    }

    /// [`finalizer_threads`](Self::finalizer_threads), or its default.
    pub fn effective_finalizer_threads(&self) -> NonZeroUsize {
        let share = self.effective_threads().get() / if self.b_g2 == BG2::Cpu { 1 } else { 4 };
        self.finalizer_threads.or(NonZeroUsize::new(share)).unwrap_or(NonZeroUsize::MIN)
    }

    /// [`memory`](Self::memory), or its default.
    pub fn effective_memory(&self) -> u64 {
        self.memory.unwrap_or_else(|| crate::host_memory() / 8 * 7)
    }
}

/// Text that is not a value of a setting.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{found:?} is not {expected}")]
pub struct ParseSettingError {
    pub(crate) found: String,
    pub(crate) expected: &'static str,
}

/// Where the sum over B in G2 is computed. As text: `auto`, `cpu` or `gpu`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BG2 {
    /// By the finalizer if that can hide behind the device's next partition, else by the device.
    #[default]
    Auto,
    /// By the finalizer, from the mapped key.
    Cpu,
    /// By the device.
    Gpu,
}

impl FromStr for BG2 {
    type Err = ParseSettingError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = [Self::Auto, Self::Cpu, Self::Gpu].into_iter().find(|place| place.to_string() == text.trim());
        found.ok_or(ParseSettingError { found: text.into(), expected: "auto, cpu or gpu" })
    }
}

impl fmt::Display for BG2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        })
    }
}
