//! Queues transforms.

use blstrs::Scalar;
use ff::{Field, PrimeField};
use snarkmill_backend::Direction;
use snarkmill_witness::Limbs;

use crate::CudaError;
use crate::arena::Arena;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{Eighths, Epilogue, Pass, Queue, Roots};
use crate::unit::Unit;
use crate::vram::{Account, Allocation};

const MAX_LOG_ORDER: u32 = 30;
const COARSE_BITS: u32 = 18;
const SMALL_BITS: u32 = 10;

/// The base-2 logarithm of a transform's length. The coset needs a root of twice that order.
pub(crate) fn log_size(len: usize) -> Result<u32> {
    let limit = MAX_LOG_ORDER - 1;
    let refusal =
        || CudaError::BadInput(format!("a transform's length must be a power of two up to 2^{limit}, not {len}"));
    len.checked_ilog2().filter(|&log| len.is_power_of_two() && log <= limit).ok_or_else(refusal)
}

/// The tables of roots of unity.
pub(crate) struct Ntt {
    pub(crate) roots: Roots,
    /// For each [`Direction`].
    eighths: [Eighths; 2],
    _memory: Allocation,
}

/// Pointwise work that a transform in frequency does on the way.
#[derive(Clone, Copy)]
pub(crate) struct Fused {
    /// The input is first multiplied by this vector.
    pub(crate) multiplier: Ptr<Limbs>,
    pub(crate) epilogue: Epilogue,
    /// For [`Epilogue::Subtract`].
    pub(crate) other: Ptr<Limbs>,
    pub(crate) constant: Scalar,
}

impl From<Epilogue> for Fused {
    fn from(epilogue: Epilogue) -> Self {
        Self { multiplier: Ptr::NULL, epilogue, other: Ptr::NULL, constant: Scalar::ZERO }
    }
}

impl Ntt {
    pub(crate) fn new(queue: Queue<'_>) -> Result<Self> {
        // Each table's order and length, as logarithms.
        let tables =
            [(SMALL_BITS, SMALL_BITS), (COARSE_BITS, COARSE_BITS), (MAX_LOG_ORDER, MAX_LOG_ORDER - COARSE_BITS)];
        let lay_out = |arena: &mut Arena| tables.map(|(_, log_len)| arena.take(1 << log_len));
        let memory = queue.device.vram.allocate(Arena::measure(lay_out), Account::Keys)?;
        let [small, coarse, fine] = lay_out(&mut Arena::of(&memory));
        for (table, (log_order, log_len)) in [small, coarse, fine].into_iter().zip(tables) {
            let root = Scalar::ROOT_OF_UNITY.pow_vartime([1 << (Scalar::S - log_order)]);
            queue.fill_powers(Unit::Ntt, Grid::covering(1 << log_len, 256), table, 1 << log_len, root.into())?;
        }
        queue.stream.synchronize()?;
        let eighths = [Scalar::ROOT_OF_UNITY, Scalar::ROOT_OF_UNITY_INV].map(eighths);
        Ok(Self { roots: Roots { small, coarse, fine }, eighths, _memory: memory })
    }

    /// Natural order to bit-reversed order. The inverse is not divided by the length.
    pub(crate) fn in_frequency(
        &self,
        queue: Queue<'_>,
        values: Ptr<Limbs>,
        log_size: u32,
        direction: Direction,
        fused: Fused,
    ) -> Result<()> {
        let kernel = Kernel::for_size(log_size);
        passes(log_size, direction).into_iter().rev().try_for_each(|pass| {
            let multiplier = if pass.low + pass.bits == log_size { fused.multiplier } else { Ptr::NULL };
            let epilogue = if pass.low == 0 { fused.epilogue } else { Epilogue::Nothing };
            let (other, constant) = (fused.other, fused.constant.into());
            queue.pass_in_frequency(
                kernel.unit,
                kernel.grid(log_size),
                values,
                self.roots,
                self.eighths[direction as usize],
                pass,
                multiplier,
                epilogue,
                other,
                constant,
            )
        })
    }

    /// Bit-reversed order to natural order. The inverse is not divided by the length.
    pub(crate) fn in_time(
        &self,
        queue: Queue<'_>,
        values: Ptr<Limbs>,
        log_size: u32,
        direction: Direction,
    ) -> Result<()> {
        let (kernel, eighths) = (Kernel::for_size(log_size), self.eighths[direction as usize]);
        let run = |pass| queue.pass_in_time(kernel.unit, kernel.grid(log_size), values, self.roots, eighths, pass);
        passes(log_size, direction).into_iter().try_for_each(run)
    }

    /// Natural order in and out.
    pub(crate) fn in_order(
        &self,
        queue: Queue<'_>,
        values: Ptr<Limbs>,
        log_size: u32,
        direction: Direction,
    ) -> Result<()> {
        self.in_frequency(queue, values, log_size, direction, Epilogue::Nothing.into())?;
        let halvings = if direction == Direction::Inverse { log_size } else { 0 };
        let factor = Scalar::TWO_INV.pow_vartime([halvings.into()]);
        queue.reverse_and_scale(Unit::Ntt, Grid::covering(1 << log_size, 256), values, log_size, factor.into())
    }
}

/// From a root of the field's greatest order.
fn eighths(root: Scalar) -> Eighths {
    let shifts = |power: u64| {
        // Montgomery form multiplies by 2²⁵⁶, which leaves 2⁶⁴.
        let first = root.pow_vartime([power << (Scalar::S - 3)]) * Scalar::TWO_INV.pow_vartime([192]);
        std::array::from_fn(|limb| (first * Scalar::from(2).pow_vartime([32 * limb as u64])).into())
    };
    Eighths { powers: [1, 2, 3].map(shifts) }
}

/// One of the two variants of the kernels.
struct Kernel {
    unit: Unit,
    tile_bits: u32,
    radix: usize,
}

impl Kernel {
    /// The small one serves as long as two of its passes do.
    fn for_size(log_size: u32) -> Self {
        match log_size {
            ..=18 => Self { unit: Unit::SmallNtt, tile_bits: 9, radix: 2 },
            _ => Self { unit: Unit::Ntt, tile_bits: 10, radix: 8 },
        }
    }

    fn grid(&self, log_size: u32) -> Grid {
        Grid::of(1 << log_size.saturating_sub(self.tile_bits), (1 << self.tile_bits) / self.radix)
    }
}

/// The fewest passes, lowest bits first. Nine levels are three whole radix-8 steps, so passes have
/// nine where they can. A strided pass needs at least three.
fn passes(log_size: u32, direction: Direction) -> Vec<Pass> {
    let sign = if direction == Direction::Forward { 1 } else { -1 };
    let (tile_bits, mut low) = (Kernel::for_size(log_size).tile_bits, 0);
    let pass = |above: u32| {
        let left = log_size - low;
        let bits = if above == 0 { left } else { 9.min(left - 3 * above).max(left.saturating_sub(tile_bits * above)) };
        low += bits;
        Pass { log_size, low: low - bits, bits, sign }
    };
    (0..log_size.div_ceil(tile_bits).max(1)).rev().map(pass).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shifts_of_the_eighth_roots_are_plain_integers() {
        let eighth = Scalar::ROOT_OF_UNITY.pow_vartime([1 << 29]);
        for (power, shifts) in (1..).zip(eighths(Scalar::ROOT_OF_UNITY).powers) {
            for (limb, Limbs(integer)) in shifts.into_iter().enumerate() {
                assert_eq!(Scalar::from_u64s_le(&integer).unwrap(), eighth.pow_vartime([power]).shl(32 * limb + 64));
            }
        }
    }

    #[test]
    fn passes_cover_every_level_and_fit_a_tile() {
        for log_size in 0..MAX_LOG_ORDER {
            let mut next = 0;
            for pass in passes(log_size, Direction::Forward) {
                assert_eq!(pass.low, next);
                assert!(
                    pass.bits <= Kernel::for_size(log_size).tile_bits && (pass.low == 0 || pass.bits >= 3),
                    "2^{log_size}"
                );
                next += pass.bits;
            }
            assert_eq!(next, log_size);
        }
    }
}
