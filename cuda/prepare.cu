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

// The columns of C, and the points that they combine.
struct Fold {
  const u64 *offsets;
  const ColumnEntry *entries;
  const Fr *coefficients;
  const Fp *transformed;
  // The entries are cut into pieces of `piece_len`. Each piece that lies in one column has its sum here.
  Fp *piece_sums;
  u32 piece_len, log_size;

  INLINE Xyzz term(u64 index, const Endomorphism &map) const {
    constexpr u32 PLUS_ONE = 0, MINUS_ONE = 1;
    ColumnEntry entry = entries[index];
    Xyzz point = point_at(transformed, reversed(entry.row, log_size));
    if (entry.coefficient == PLUS_ONE) return point;
    if (entry.coefficient == MINUS_ONE) return negated(point);
    return multiple(point, load(coefficients + entry.coefficient).integer(), map);
  }

  // In every lane. The whole warp calls it.
  INLINE Xyzz long_column(u64 first, u32 length, const Endomorphism &map) const {
    u32 before = min(length, u32(piece_len - 1 - (first + piece_len - 1) % piece_len));
    u32 pieces = (length - before) / piece_len, loose = length - pieces * piece_len;
    auto summand = [&](u32 i) {
      if (i >= loose) return Xyzz::load(piece_sums, (first + before) / piece_len + (i - loose));
      return term(first + i + (i < before ? 0 : pieces * piece_len), map);
    };
    return warp_sum(loose + pieces, summand).from_lane(0);
  }
};

// A warp per piece. The constant's column can hold a fifth of all entries, far too many for one.
KERNEL(THREADS, 2) sum_column_pieces(Fold fold, u32 columns, Endomorphism map) {
  u64 first = u64(warp_in_grid()) * fold.piece_len;
  u32 next_column = 0;
  for (u32 end = columns; next_column < end;) {
    u32 middle = next_column + (end - next_column) / 2;
    if (fold.offsets[middle] > first) end = middle;
    else next_column = middle + 1;
  }
  if (fold.offsets[next_column] < first + fold.piece_len) return;
  Xyzz sum = warp_sum(fold.piece_len, [&](u32 i) { return fold.term(first + i, map); });
  if (worker_in_warp() == 0) sum.store(fold.piece_sums, warp_in_grid());
}

// Adds to each of `sums` its column's combination, from column `first` on, and encodes it in place.
KERNEL(THREADS, 2) fold_columns(Fold fold, u32 first, u32 count, Fp *sums, Endomorphism map) {
  constexpr u32 LONGEST_SERIAL_COLUMN = 32;
  u32 column = worker_in_grid();
  u64 start = fold.offsets[first + min(column, count)];
  u32 length = fold.offsets[first + min(column + 1, count)] - start;
  bool is_long = length > LONGEST_SERIAL_COLUMN;
  Xyzz sum = column < count ? point_at(sums, column) : Xyzz::infinity();
  for (u32 index = 0; index < length && !is_long; index++) sum = plus(sum, fold.term(start + index, map));
  for (u32 left = __ballot_sync(~0u, is_long); left; left &= left - 1) {
    u32 owner = __ffs(left) - 1;
    Xyzz total = fold.long_column(__shfl_sync(~0u, start, owner), __shfl_sync(~0u, length, owner), map);
    if (worker_in_warp() == owner) sum = plus(sum, total);
  }
  if (column < count) encode(sum.to_affine()).store_in_order(sums, column);
}
