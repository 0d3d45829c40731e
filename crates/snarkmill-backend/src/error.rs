//! What can go wrong on a device.

use crate::Section;

/// A back end's failure, sorted by whose fault it is.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BackendError {
    /// The key's fault. `index` counts in the order of [`CircuitKey`](crate::CircuitKey)'s queries.
    #[error("point {index} of section {section} is not on the curve")]
    BadKeyPoint {
        /// The part of the key.
        section: Section,
        /// The first bad point that was found.
        index: usize,
    },
    /// The caller's fault: lengths that do not match, or are past a limit.
    #[error("{0}")]
    BadInput(String),
    /// The work can never fit this device.
    #[error("{needed} bytes of {memory} are needed, but only {available} are available")]
    OutOfMemory {
        /// Which memory: "GPU memory" or "host memory".
        memory: &'static str,
        /// The least that the work needs.
        needed: u64,
        /// The most that can be had.
        available: u64,
    },
    /// The device's fault, or its driver's.
    #[error("{0}")]
    Device(String),
}
