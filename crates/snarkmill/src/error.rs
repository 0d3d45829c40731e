//! Why there is no proof, and whose fault that is.

use snarkmill_backend::{BackendError, CircuitKey};
use snarkmill_key::{KeyError, Origin};
use snarkmill_pce::PceError;
use snarkmill_pinned::PoolError;
use snarkmill_scheduler::{StartError, Stopped};
use snarkmill_witness::WitnessError;

/// An error from your own code. It comes back inside an [`Error`], where it can be downcast.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A failure of the prover or of one job. Partitions and constraints are counted from zero.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No circuit was registered under this id.
    #[error("no circuit is registered as {0:?}")]
    UnknownCircuit(String),
    /// A circuit's constraints could not be recorded.
    #[error("circuit {circuit:?} cannot be compiled: {cause}")]
    Circuit {
        /// Its id.
        circuit: String,
        /// What went wrong.
        cause: PceError,
    },
    /// The work needs a compiled circuit, and there is none.
    #[error("circuit {0:?} has no matrices: compiling must be on, and the circuit given its shape")]
    NoMatrices(String),
    /// A partition's circuit or witness could not be made, or is not this circuit's.
    #[error("partition {partition}: {cause}")]
    Witness {
        /// Which one.
        partition: usize,
        /// What went wrong.
        cause: BoxError,
    },
    /// A witness does not satisfy its circuit.
    #[error("partition {partition}: the witness does not satisfy constraint {constraint}, so a retry cannot help")]
    Unsatisfied {
        /// Whose witness.
        partition: usize,
        /// The first constraint that fails, in the order of `enforce`.
        constraint: usize,
    },
    /// A witness proves another statement than the one that was asked for.
    #[error("partition {partition}: public input {input} is not the expected one, so a retry cannot help")]
    WrongInput {
        /// Whose witness.
        partition: usize,
        /// The first that differs, not counting the constant one.
        input: usize,
    },
    /// The work is past one of a device's limits.
    #[error("device {device} refuses the work: {cause}")]
    Refused {
        /// Its name.
        device: String,
        /// Its reason.
        cause: String,
    },
    /// A [`KeySource::locate`](crate::KeySource::locate) closure failed.
    #[error("{cause}")]
    Locate {
        /// Its answer.
        cause: BoxError,
    },
    /// The key cannot be used.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// A sound device gave the same invalid proof twice, for a witness that satisfies its circuit.
    #[error(
        "{origin}: it gives an invalid proof for a satisfied witness, repeatably, on a device that passes its \
         self-test: it is corrupted, or belongs to another circuit of the same size"
    )]
    KeyMismatch {
        /// The key.
        origin: Origin,
    },
    /// The work does not fit.
    #[error("{needed} bytes of {memory} are needed, but only {available} are available")]
    Memory {
        /// Which memory.
        memory: &'static str,
        /// The least that the work needs.
        needed: u64,
        /// The most that it can have.
        available: u64,
    },
    /// A device failed, or gave a wrong answer.
    #[error("device {device}: {cause}")]
    Device {
        /// Its name.
        device: String,
        /// What it did.
        cause: String,
    },
    /// The devices that were asked for cannot be found.
    #[error("{0}")]
    NoSuchDevice(String),
    /// A count in the [`Config`](crate::Config) is past its limit.
    #[error("there can be at most {most} {setting}")]
    TooMany {
        /// What is counted.
        setting: &'static str,
        /// The limit.
        most: usize,
    },
    /// The prover could not start.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The scheduler ended the job.
    #[error(transparent)]
    Stopped(#[from] Stopped),
    /// The work needs [`Config::cache_dir`](crate::Config::cache_dir).
    #[error("there is no cache directory to keep a prepared key in")]
    NoCache,
}

/// Who can mend an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The job, as it was given. The same job will fail again.
    Input,
    /// The key.
    Key,
    /// A device or its driver.
    Device,
    /// Too little memory.
    Memory,
    /// Nobody's: the job was cancelled, or the prover is stopping.
    Cancelled,
    /// A panic, or the operating system.
    Internal,
}

impl Error {
    /// Who can mend it.
    pub fn fault(&self) -> Fault {
        match self {
            Self::UnknownCircuit(_) | Self::Circuit { .. } | Self::NoMatrices(_) | Self::NoCache => Fault::Input,
            Self::Witness { .. } | Self::Unsatisfied { .. } | Self::WrongInput { .. } => Fault::Input,
            Self::Refused { .. } | Self::TooMany { .. } => Fault::Input,
            Self::Locate { .. } | Self::Key(_) | Self::KeyMismatch { .. } => Fault::Key,
            Self::Memory { .. } | Self::Stopped(Stopped::TooLarge { .. }) => Fault::Memory,
            Self::Stopped(Stopped::Cancelled | Stopped::Draining) => Fault::Cancelled,
            Self::Stopped(Stopped::Panicked(_) | Stopped::NoThread(_)) => Fault::Internal,
            Self::Start(StartError::NoThread(_)) => Fault::Internal,
            Self::Device { .. } | Self::NoSuchDevice(_) | Self::Start(_) => Fault::Device,
            Self::Stopped(Stopped::Stalled(_) | Stopped::NoDevice(_)) => Fault::Device,
        }
    }

    pub(crate) fn on_device(error: BackendError, key: &CircuitKey, device: &str) -> Self {
        match error {
            BackendError::BadKeyPoint { section, index } => key.blame(section, index).into(),
            BackendError::BadInput(cause) => Self::Refused { device: device.into(), cause },
            BackendError::OutOfMemory { memory, needed, available } => Self::Memory { memory, needed, available },
            BackendError::Device(cause) => Self::Device { device: device.into(), cause },
        }
    }

    pub(crate) fn other_constraints(partition: usize) -> Self {
        Self::in_partition(partition, "its constraints are not those of the circuit's other partitions")
    }

    /// Lays `cause` at a partition's door, unless it is a lack of memory.
    pub(crate) fn in_partition(partition: usize, cause: impl Into<BoxError>) -> Self {
        let cause = cause.into();
        let witness_error = match cause.downcast_ref() {
            Some(PceError::Witness(error)) => Some(error),
            _ => std::iter::successors(Some(&*cause as &dyn std::error::Error), |error| error.source())
                .find_map(|error| error.downcast_ref()),
        };
        let (needed, available) = match witness_error {
            Some(&WitnessError::Memory(PoolError::OverBudget { needed, available })) => (needed, available),
            Some(&WitnessError::Memory(PoolError::Allocation { needed, .. })) => (needed, 0),
            _ => return Self::Witness { partition, cause },
        };
        Self::Memory { memory: "host memory", needed, available }
    }
}
