//! What can go wrong, and how to mend it.

use snarkmill_backend::{BackendError, Section};
use snarkmill_pinned::PoolError;

/// A failure of the driver, the compiler or the device, or work that it cannot do.
#[derive(Debug, thiserror::Error)]
pub enum CudaError {
    /// The machine has an NVIDIA GPU, but no driver library.
    #[error(
        "an NVIDIA GPU is present, but libcuda.so.1 cannot be loaded: install the NVIDIA driver (525 or newer), \
         or choose the CPU device"
    )]
    NoDriver,
    /// The driver is installed, but does not start.
    #[error(
        "an NVIDIA GPU is present, but its driver does not start ({0}): see whether nvidia-smi works for this user, \
         reboot if the driver was just updated, or choose the CPU device"
    )]
    DriverDoesNotStart(String),
    /// The driver predates CUDA 12.
    #[error("the NVIDIA driver supports CUDA {0} only: install driver 525 or newer")]
    DriverTooOld(u32),
    /// The card predates Turing.
    #[error("{name} has compute capability {}.{}, and 7.5 is the least: choose another device", architecture / 10, architecture % 10)]
    CardTooOld {
        /// The model.
        name: String,
        /// Its compute capability, times ten.
        architecture: u32,
    },
    /// The kernels are not cached, and there is nothing to compile them with.
    #[error(
        "NVRTC (libnvrtc.so.12 or .13) is needed to compile the kernels, and cannot be loaded: install the CUDA \
         toolkit's cuda-nvrtc package, or add its directory to LD_LIBRARY_PATH"
    )]
    NoCompiler,
    /// NVRTC refused the kernels.
    #[error("NVRTC cannot compile {unit} for sm_{architecture}; a newer NVRTC may be needed for this card: {log}")]
    Compilation {
        /// The source file.
        unit: &'static str,
        /// The compute capability, times ten.
        architecture: u32,
        /// What NVRTC said.
        log: String,
    },
    /// A call into the driver failed.
    #[error("{call} failed: {cause}")]
    Driver {
        /// The call, or the kernel.
        call: &'static str,
        /// The driver's answer.
        cause: String,
    },
    /// The work does not fit the card, or its cap.
    #[error("{needed} bytes of GPU memory are needed, but only {available} are available")]
    OutOfMemory {
        /// The least that the work needs.
        needed: u64,
        /// The most that can be had.
        available: u64,
    },
    /// Host memory for staging cannot be had.
    #[error(transparent)]
    HostMemory(#[from] PoolError),
    /// Threads cannot be started.
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    /// A key holds a point that is not on the curve.
    #[error("point {index} of section {section} is not on the curve")]
    BadKeyPoint {
        /// The part of the key.
        section: Section,
        /// The first bad point.
        index: usize,
    },
    /// Lengths do not match, or are past a limit.
    #[error("{0}")]
    BadInput(String),
}

pub(crate) type Result<T, E = CudaError> = std::result::Result<T, E>;

impl From<CudaError> for BackendError {
    fn from(error: CudaError) -> Self {
        match error {
            CudaError::OutOfMemory { needed, available } => {
                Self::OutOfMemory { memory: "GPU memory", needed, available }
            }
            CudaError::BadKeyPoint { section, index } => Self::BadKeyPoint { section, index },
            CudaError::BadInput(cause) => Self::BadInput(cause),
            other => Self::Device(other.to_string()),
        }
    }
}
