//! A circuit that is ready to prove with.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use snarkmill_assembly::Verifier;
use snarkmill_backend::{BackendError, CircuitKey, DeviceKind, KeyUse, Residency};
use snarkmill_witness::PackedSize;

use crate::device::Device;
use crate::memory::Memory;
use crate::source::Assignment;
use crate::stamp::Stamp;
use crate::{BG2, Reservation};

/// A vector this short always gets room for the worst case, a mebibyte, and so never grows.
const SHORT_LEN: usize = 1 << 15;

/// A key and its circuit. Devices forget them when the last job and the registry have let go.
pub(crate) struct Loaded {
    pub(crate) key: Arc<CircuitKey>,
    /// The key's file, as it was when it was opened.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) verifier: Verifier,
    pub(crate) reservation: Reservation,
    /// The matrices were recorded in this process, and no proof has yet shown that they fit the key.
    pub(crate) is_unproven: AtomicBool,
    /// The most wide values to expect in a witness, in A·w and in B·w.
    wide: Mutex<[Option<usize>; 3]>,
    defers_b_g2: OnceLock<bool>,
    placements: Mutex<Vec<Placement>>,
}

struct Placement {
    device: Weak<Device>,
    residency: Residency,
    /// The device gave a wrong answer with its copy.
    is_distrusted: bool,
}

/// What decides where the sum over B in G2 goes.
#[derive(Clone, Copy)]
pub(crate) struct BG2Policy {
    pub(crate) placement: BG2,
    pub(crate) finalizer_threads_per_device: f64,
}

impl Loaded {
    pub(crate) fn new(key: CircuitKey, stamp: Option<Stamp>, is_unproven: bool, memory: &Memory) -> Self {
        let verifier = Verifier::new(key.key().verifying_key());
        // Three densities with their ranks, and the verifier's copy of the inputs' points.
        let variables = key.dimensions().variables;
        let beside = 36 * variables.total().div_ceil(64) + 2 * 96 * variables.inputs;
        let matrices = key.circuit().map_or(0, |circuit| circuit.memory());
        Self {
            key: Arc::new(key),
            stamp,
            verifier,
            reservation: memory.count_circuit((beside + matrices) as u64),
            is_unproven: is_unproven.into(),
            wide: Mutex::default(),
            defers_b_g2: OnceLock::new(),
            placements: Mutex::default(),
        }
    }

    /// The lengths of a witness, of A·w and of B·w.
    pub(crate) fn lens(&self) -> [usize; 3] {
        let dimensions = self.key.dimensions();
        [dimensions.variables.total(), dimensions.rows, dimensions.rows]
    }

    /// The room to give each of the three, where it is known.
    pub(crate) fn sizes(&self) -> [Option<PackedSize>; 3] {
        let (lens, wide) = (self.lens(), *self.wide.lock());
        [0, 1, 2].map(|vector| {
            let len = lens[vector];
            let wide = if len <= SHORT_LEN { Some(len) } else { wide[vector] };
            wide.map(|wide| PackedSize { len, wide: wide.min(len) })
        })
    }

    pub(crate) fn expect(&self, witness: PackedSize) {
        let expected = &mut self.wide.lock()[0];
        *expected = Some(witness.wide).max(*expected);
    }

    /// Raises what is expected with some headroom, so that sizes settle and buffers are reused.
    pub(crate) fn learn(&self, assignment: &Assignment) {
        let rows = assignment.rows.iter().flat_map(|rows| [&rows.a, &rows.b]);
        let vectors = [assignment.witness.values()].into_iter().chain(rows);
        for (expected, found) in self.wide.lock().iter_mut().zip(vectors.map(|vector| vector.size().wide)) {
            if Some(found) > *expected {
                *expected = Some(found + found / 32 + 128);
            }
        }
    }

    pub(crate) fn usage(&self, device: &Device, urgent: bool) -> KeyUse {
        let defers = match device.b_g2.placement {
            BG2::Cpu => true,
            BG2::Gpu => false,
            BG2::Auto if urgent || device.kind == DeviceKind::Cpu => false,
            // Decided once, since a change would make the device plan its memory again.
            BG2::Auto => *self.defers_b_g2.get_or_init(|| self.hides_b_g2(device.b_g2)),
        };
        KeyUse { urgent, b_g2: !defers }
    }

    /// Whether the finalizer needs at most half the time that the fastest GPU takes for a partition.
    fn hides_b_g2(&self, policy: BG2Policy) -> bool {
        const DEVICE_NS_PER_ROW: f64 = 5.0;
        const CORE_NS_PER_ONE: f64 = 800.0;
        const CORE_NS_PER_WIDE: f64 = 15_000.0;
        let dimensions = self.key.dimensions();
        let points = dimensions.b.count();
        let wide = self.sizes()[0].map_or(points, |size| size.wide.min(points));
        let core_ns = (points - wide) as f64 / 2.0 * CORE_NS_PER_ONE + wide as f64 * CORE_NS_PER_WIDE;
        core_ns / policy.finalizer_threads_per_device < dimensions.rows as f64 * DEVICE_NS_PER_ROW / 2.0
    }

    /// Makes the key resident on `device`, which costs nothing if it is so already.
    pub(crate) fn place(&self, device: &Arc<Device>, urgent: bool) -> Result<Residency, BackendError> {
        let placed = self.with_placement(device, |placement| std::mem::take(&mut placement.is_distrusted));
        if placed == Some(true) {
            device.backend.evict(self.key.id());
        }
        let residency = device.load(&self.key, self.usage(device, urgent))?;
        let mut placements = self.placements.lock();
        placements.retain(|placement| placement.device.strong_count() > 0);
        match placements.iter_mut().find(|placement| placement.is_on(device)) {
            Some(placement) => placement.residency = residency,
            None => placements.push(Placement { device: Arc::downgrade(device), residency, is_distrusted: false }),
        }
        Ok(residency)
    }

    /// Where the key was when `device` last used it.
    pub(crate) fn residency(&self, device: &Device) -> Option<Residency> {
        self.with_placement(device, |placement| placement.residency)
    }

    /// Has `device` load the key again before it next uses it.
    pub(crate) fn distrust(&self, device: &Device) {
        self.with_placement(device, |placement| placement.is_distrusted = true);
    }

    /// Returns the bytes that the devices freed.
    pub(crate) fn evict(&self) -> u64 {
        let placements = std::mem::take(&mut *self.placements.lock());
        let devices = placements.iter().filter_map(|placement| placement.device.upgrade());
        devices.map(|device| device.backend.evict(self.key.id())).sum()
    }

    /// Says whether this is the first proof to show that the matrices fit the key.
    pub(crate) fn vouch(&self) -> bool {
        self.is_unproven.swap(false, Ordering::Relaxed)
    }

    fn with_placement<T>(&self, device: &Device, read: impl FnOnce(&mut Placement) -> T) -> Option<T> {
        self.placements.lock().iter_mut().find(|placement| placement.is_on(device)).map(read)
    }
}

impl Placement {
    fn is_on(&self, device: &Device) -> bool {
        std::ptr::eq(self.device.as_ptr(), device)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.evict();
    }
}
