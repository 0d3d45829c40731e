//! The kernels' signatures and parameter types. They mirror `cuda/`, which documents them.

use std::ffi::{CStr, c_void};

use snarkmill_pce::{ColumnEntry, Shape, Term};
use snarkmill_witness::Limbs;

use crate::CudaDevice;
use crate::driver::{Grid, Ptr, Stream};
use crate::error::Result;
use crate::point::Fp;
use crate::unit::Unit;

macro_rules! parameters {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Default)]
        #[repr(C)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type),*
        }
    )*};
}

parameters! {
    Packed { is_one: Ptr<u64>, is_wide: Ptr<u64>, ranks: Ptr<u32>, wide: Ptr<Limbs> }
    Density { words: Ptr<u64>, ranks: Ptr<u32> }
    Circuit {
        coefficients: Ptr<Limbs>,
        terms: Ptr<Term>,
        shapes: Ptr<Shape>,
        narrow_order: Ptr<u16>,
        wide_order: Ptr<u32>,
        checkpoints: Ptr<u32>,
    }
    Roots { small: Ptr<Limbs>, coarse: Ptr<Limbs>, fine: Ptr<Limbs> }
    Eighths { powers: [[Limbs; 8]; 3] }
    Pass { log_size: u32, low: u32, bits: u32, sign: i32 }
    Digits { planes: Ptr<u32>, count: u32, stride: u32 }
    Windows { bits: u32, wider: u32 }
    WindowGroup { windows: Windows, first: u32, bin_bits: u32, low_bits: u32, per_thread: u32 }
    Tiles { items: Ptr<u32>, bin_starts: Ptr<u16>, count: u32 }
    RunLayout { rounds: u32, first_loose: u32, longest: u32, max_pieces: u32 }
    Run { start: u32, length: u32, first_loose: u32, loose: u32, slot: u32 }
    SplitBucket { first_piece: u32, pieces: u32, slot: u32 }
    Totals { entries: u32, pieces: u32, split_buckets: u32 }
    Gathered { points: Ptr<Fp>, entries: Ptr<u32> }
    Waves { blocks: u32, max_batch: u32 }
    Table { column_bits: u32, row_bits: u32 }
    Endomorphism { beta: [u64; 6], lambda: [u8; 32] }
    Fold {
        offsets: Ptr<u64>,
        entries: Ptr<ColumnEntry>,
        coefficients: Ptr<Limbs>,
        transformed: Ptr<Fp>,
        piece_sums: Ptr<Fp>,
        piece_len: u32,
        log_size: u32,
    }
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Epilogue {
    Nothing,
    ToCoset,
    FromCoset,
    Subtract,
    Ramp,
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Output {
    Both,
    Product,
    Cross,
}

/// Queues kernels on a stream.
///
/// Kernels do not check bounds: callers pass arrays that an [`Arena`](crate::arena::Arena) laid
/// out for the same counts. Kernels never write to host memory.
#[derive(Clone, Copy)]
pub(crate) struct Queue<'a> {
    pub(crate) device: &'a CudaDevice,
    pub(crate) stream: &'a Stream,
}

macro_rules! kernels {
    ($($name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        impl Queue<'_> {$(
            #[allow(clippy::too_many_arguments, reason = "the kernel's own parameters")]
            pub(crate) fn $name(&self, unit: Unit, grid: Grid, $(mut $parameter: $type),*) -> Result<()> {
                let name = const { kernel_name(concat!(stringify!($name), "\0")) };
                let mut arguments = [$((&raw mut $parameter).cast::<c_void>()),*];
                // SAFETY: the parameters are declared as the kernel declares them.
                unsafe { self.device.module(unit)?.launch(self.stream, name, grid, &mut arguments) }
            }
        )*}
    };
}

const fn kernel_name(terminated: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("identifiers hold no NUL"),
    }
}

kernels! {
    evaluate_rows(
        circuit: Circuit, witness: Packed, aux: u32, given_a: Packed, given_b: Packed, rows: u32, domain: u32,
        output: Output, x: Ptr<Limbs>, y: Ptr<Limbs>,
    );

    pass_in_frequency(
        values: Ptr<Limbs>, roots: Roots, eighths: Eighths, pass: Pass, multiplier: Ptr<Limbs>, epilogue: Epilogue,
        other: Ptr<Limbs>, constant: Limbs,
    );
    pass_in_time(values: Ptr<Limbs>, roots: Roots, eighths: Eighths, pass: Pass);
    reverse_and_scale(values: Ptr<Limbs>, log_size: u32, factor: Limbs);
    fill_powers(powers: Ptr<Limbs>, count: u32, base: Limbs);

    recode(values: Ptr<Limbs>, first: u32, reversed_bits: u32, factor: [u8; 32], bias: [u8; 32], digits: Digits);
    split_witness(
        witness: Packed, density: Density, first_word: u32, end_word: u32, bias: [u8; 32], cursors: Ptr<u32>,
        ones: Ptr<u32>, wide_points: Ptr<u32>, digits: Digits,
    );

    sort_tiles(digits: Digits, group: WindowGroup, tiles: Tiles);
    sort_bins(
        group: WindowGroup, tiles: Tiles, points: Ptr<u32>, layout: RunLayout, totals: Ptr<Totals>, entries: Ptr<u32>,
        runs: Ptr<Run>, split_buckets: Ptr<SplitBucket>,
    );

    add_gathered_pairs(list: Gathered, totals: Ptr<Totals>, waves: Waves, sums: Ptr<Fp>);
    add_level_pairs(list: Ptr<Fp>, totals: Ptr<Totals>, round: u32, waves: Waves, sums: Ptr<Fp>);
    sum_runs(
        gathered: Gathered, level: Ptr<Fp>, rounds: u32, totals: Ptr<Totals>, runs: Ptr<Run>, max_pieces: u32,
        slots: u32, sums: Ptr<Fp>,
    );
    join_pieces(totals: Ptr<Totals>, split_buckets: Ptr<SplitBucket>, sums: Ptr<Fp>);
    sum_lines(buckets: Ptr<Fp>, table: Table, lines: Ptr<Fp>);
    sum_bits(lines: Ptr<Fp>, table: Table, bit_sums: Ptr<Fp>);

    decode_points(points: Ptr<Fp>, count: u32, first: u32, check_curve: bool, first_bad: Ptr<u32>);
    arrange_points(points: Ptr<Fp>, count: u32);
    fill_multiples(base: Ptr<Fp>, bits: u32, count: u32, table: Ptr<Fp>);
    multiply_base(table: Ptr<Fp>, bits: u32, scalars: Ptr<Limbs>, count: u32, encoded: Ptr<Fp>);

    ramp_points(points: Ptr<Fp>, count: u32, map: Endomorphism);
    butterfly_points(points: Ptr<Fp>, log_size: u32, level: u32, roots: Roots, scale: Limbs, map: Endomorphism);
    encode_transformed(points: Ptr<Fp>, log_size: u32, first: u32, count: u32, encoded: Ptr<Fp>);
    sum_column_pieces(fold: Fold, columns: u32, map: Endomorphism);
    fold_columns(fold: Fold, first: u32, count: u32, sums: Ptr<Fp>, map: Endomorphism);
}
