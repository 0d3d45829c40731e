//! What a device can do.

use std::sync::Arc;
use std::time::Duration;

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use snarkmill_pce::EvaluatedRows;
use snarkmill_witness::Witness;

use crate::{BackendError, CircuitKey, KeyId};

/// The arithmetic of Groth16 on one device. Every method may be called from several threads.
pub trait Backend: Send + Sync {
    /// What the device is, and how it stands now. It never waits for running work.
    fn info(&self) -> DeviceInfo;

    /// `Σ scalars[i] · points[i]`.
    fn msm_g1(&self, points: &[G1Affine], scalars: &[Scalar]) -> Result<G1Projective, BackendError>;

    /// `Σ scalars[i] · points[i]`.
    fn msm_g2(&self, points: &[G2Affine], scalars: &[Scalar]) -> Result<G2Projective, BackendError>;

    /// Transforms in place, natural order in and out. The length is zero or a power of two.
    fn ntt(&self, values: &mut [Scalar], direction: Direction) -> Result<(), BackendError>;

    /// Writes each `scalars[i] · generator` to `encoded`, as key files hold points.
    fn generator_multiples_g1(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError>;

    /// Writes each `scalars[i] · generator` to `encoded`, as key files hold points.
    fn generator_multiples_g2(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<(), BackendError>;

    /// Makes as much of a key resident as fits. Concurrent calls cause one load, and
    /// [`prove`](Self::prove) makes the call itself.
    fn load(&self, key: &Arc<CircuitKey>, usage: KeyUse) -> Result<Residency, BackendError>;

    /// Forgets a key and returns the bytes that this frees. Running work keeps what it needs.
    fn evict(&self, key: KeyId) -> u64;

    /// Computes each task's sums, in order. It keeps no reference to a task after it returns.
    fn prove(&self, key: &Arc<CircuitKey>, usage: KeyUse, tasks: &[Task<'_>])
    -> Result<Vec<PartialSums>, BackendError>;

    /// Derives the encoded points of a [`PreparedKey`](snarkmill_key::PreparedKey) from a plain key
    /// and its compiled circuit: `g` for each row, and `l` for each variable in a witness's order.
    fn prepare(&self, key: &CircuitKey, g: &mut [u8], l: &mut [u8], progress: Progress<'_>)
    -> Result<(), BackendError>;
}

/// Told, from any thread, how much of a long job is done and how much there is in all.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Which way a transform goes. The root of unity is bellperson's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From coefficients to evaluations.
    Forward,
    /// From evaluations to coefficients, division by the length included.
    Inverse,
}

/// How a key is going to be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyUse {
    /// The work overtakes what is running, in reserved memory, and only [`Backend::evict`]
    /// removes its key. A circuit too large for the reserve runs as ordinary work.
    pub urgent: bool,
    /// The device computes the sum over B in G2 too.
    pub b_g2: bool,
}

/// Where a loaded key's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residency {
    /// In the device's own memory.
    pub resident: u64,
    /// Streamed from a copy in pinned memory.
    pub pinned: u64,
    /// Streamed from the file.
    pub from_file: u64,
    /// How many tasks [`Backend::prove`] would like at once, to share one pass over streamed points.
    pub batch: usize,
}

/// One partition.
#[derive(Clone, Copy, Debug)]
pub struct Task<'a> {
    /// The assignment.
    pub witness: &'a Witness,
    /// A·w and B·w. Without them the device evaluates the key's compiled circuit.
    pub rows: Option<&'a EvaluatedRows>,
}

/// The sums over the key that a proof is assembled from, inputs included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartialSums {
    /// `Σ wᵢ · Aᵢ`.
    pub a: G1Projective,
    /// `Σ wᵢ · Bᵢ` in G2, if [`KeyUse::b_g2`] asked for it.
    pub b_g2: Option<G2Projective>,
    /// The sum over L plus the quotient's sum.
    pub c: G1Projective,
}

/// The sort of hardware behind a back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// The host's cores.
    Cpu,
    /// An NVIDIA GPU.
    Cuda {
        /// Its number among the visible devices.
        ordinal: u32,
    },
}

/// A device's identity and counters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// The sort of hardware.
    pub kind: DeviceKind,
    /// The model.
    pub name: String,
    /// The device's own memory; zero for the CPU.
    pub memory_total: u64,
    /// How much of that no process holds.
    pub memory_free: u64,
    /// Allocations of device memory so far. It stands still in steady state.
    pub allocations: u64,
    /// Bytes sent to the device so far, keys included.
    pub uploaded_bytes: u64,
    /// Time so far that witnesses have taken to reach the device.
    pub upload_time: Duration,
    /// Time so far that the device has spent computing partitions.
    pub busy: Duration,
}
