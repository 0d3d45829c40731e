// Derives a prepared key: transforms over points, and their combination by the columns of C.
#define SHARE_PRODUCTS
#include "encoding.cuh"
#include "glv.cuh"
#include "roots.cuh"

constexpr u32 THREADS = 128;

INLINE Xyzz point_at(const Fp *points, u32 index) { return Xyzz::from_affine(Affine::load(points, index)); }
INLINE Xyzz negated(const Xyzz &point) { return {point.x, -point.y, point.zz, point.zzz}; }

// points[j] *= j
KERNEL(THREADS, 3) ramp_points(Fp *points, u32 count, Endomorphism map) {
  u32 j = worker_in_grid();
  if (j < count) multiple(point_at(points, j), Fr::raw(j), map).to_affine().store(points, j);
}

// One level of an inverse transform in frequency, pairing points 2^level apart. `scale` joins the
// twiddles of the first block, whose upper half is all that has not been scaled yet.
KERNEL(THREADS, 3) butterfly_points(Fp *points, u32 log_size, u32 level, Roots roots, Fr scale, Endomorphism map) {
  // Neighbours share a twiddle where they can, so that whole warps skip the trivial one.
  u32 pair = worker_in_grid(), block_bits = log_size - 1 - level, block = pair % (1 << block_bits), j = pair >> block_bits;
  if (j >> level) return;
  u32 lower = (block << (level + 1)) + j, upper = lower + (1 << level);
  Xyzz a = point_at(points, lower), b = point_at(points, upper);
  Xyzz sum = plus(a, b), difference = plus(a, negated(b));
  if (pair == 0 && level == 0) sum = multiple(sum, scale.integer(), map);
  sum.to_affine().store(points, lower);
  if (j > 0 || block == 0) {
    Fr twiddle = roots.power(level + 1, 0 - j) * Fr::select(block == 0, scale, Fr::one());
    difference = multiple(difference, twiddle.integer(), map);
  }
  difference.to_affine().store(points, upper);
}

// Encodes `count` points of a transform's output, from natural position `first` on.
KERNEL(THREADS, 3) encode_transformed(const Fp *points, u32 log_size, u32 first, u32 count, Fp *encoded) {
  u32 index = worker_in_grid();
  if (index < count) encode(Affine::load(points, reversed(first + index, log_size))).store_in_order(encoded, index);
}

// Mirrors the PCE crate's type.
struct alignas(8) ColumnEntry {
  u32 row, coefficient;
};

struct Columns {
  const u64 *offsets;
  const ColumnEntry *entries;
  const Fr *coefficients;
};

// Adds to each of `sums` its column's combination of `transformed`, and encodes it in place.
KERNEL(THREADS, 2) fold_columns(const Fp *transformed, u32 log_size, Columns columns, u32 count, Fp *sums, Endomorphism map) {
  constexpr u32 LONGEST_SERIAL_COLUMN = 32, PLUS_ONE = 0, MINUS_ONE = 1;
  auto term = [&](u64 index) {
    ColumnEntry entry = columns.entries[index];
    Xyzz point = point_at(transformed, reversed(entry.row, log_size));
    if (entry.coefficient == PLUS_ONE) return point;
    if (entry.coefficient == MINUS_ONE) return negated(point);
    return multiple(point, load(columns.coefficients + entry.coefficient).integer(), map);
  };

  u32 column = worker_in_grid();
  u64 start = columns.offsets[min(column, count)];
  u32 length = columns.offsets[min(column + 1, count)] - start;
  bool is_long = length > LONGEST_SERIAL_COLUMN;
  Xyzz sum = column < count ? point_at(sums, column) : Xyzz::infinity();
  for (u32 index = 0; index < length && !is_long; index++) sum = plus(sum, term(start + index));
  for (u32 left = __ballot_sync(~0u, is_long); left; left &= left - 1) {
    u32 owner = __ffs(left) - 1;
    u64 first = __shfl_sync(~0u, start, owner);
    Xyzz total = warp_sum(__shfl_sync(~0u, length, owner), [&](u32 index) { return term(first + index); }).from_lane(0);
    if (worker_in_warp() == owner) sum = plus(sum, total);
  }
  if (column < count) encode(sum.to_affine()).store_in_order(sums, column);
}
