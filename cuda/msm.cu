// Sums points into buckets, and buckets into one sum for each bit. Compiled once per group.
#include "pairs.cuh"

// As many blocks as the registers allow without spilling in the loops.
constexpr u32 THREADS = 128, PAIR_BLOCKS = LANES == 1 ? 4 : 3, RUN_BLOCKS = LANES == 1 ? 3 : 2;

KERNEL(THREADS, PAIR_BLOCKS) add_gathered_pairs(Gathered list, const Totals *totals, Waves waves, Level sums) {
  add_pairs(list, totals->entries / 2, waves, sums);
}

// `round` counts from 0 for the gathered one.
KERNEL(THREADS, PAIR_BLOCKS) add_level_pairs(Level list, const Totals *totals, u32 round, Waves waves, Level sums) {
  add_pairs(list, totals->entries >> (round + 1), waves, sums);
}

// A worker per slot. Summands are in `level` if there were rounds of pairs, and else are entries.
// Without `runs`, all entries are in one bucket, and the slots share them evenly.
KERNEL(THREADS, RUN_BLOCKS)
sum_runs(Gathered gathered, Level level, u32 rounds, const Totals *totals, const Run *runs, u32 max_pieces, u32 slots,
         Fp *sums) {
  u32 worker = worker_in_grid();
  if (worker >= slots || (worker >= totals->pieces && worker < max_pieces)) return;
  u32 summands = totals->entries >> rounds, step = runs ? 1 : slots, own_loose = (summands << rounds) + worker;
  Run run = {worker, (summands + slots - 1 - worker) / slots, own_loose, own_loose < totals->entries, worker};
  if (runs) run = runs[worker];

  auto is_in_level = [&](u32 i) { return rounds > 0 && i < run.length; };
  auto handle = [&](u32 i) {
    u32 index = i < run.length ? run.start + i * step : run.first_loose + (i - run.length);
    return is_in_level(i) || i == run.length + run.loose ? index : gathered.handle(index);
  };
  Xyzz sum = Xyzz::infinity();
#pragma unroll 1
  for (u32 i = 0, own = handle(0), next; i < run.length + run.loose; i++, own = next) {
    Affine point = is_in_level(i) ? Affine{level.x(own), level.y(own)} : Affine{gathered.x(own), gathered.y(own)};
    next = handle(i + 1);
    // An index into a level never has the sign bit.
    sum.add(Affine{point.x, gathered.signed_y(own, point.y)});
  }
  sum.store(sums, run.slot);
}

INLINE u32 warp_in_grid() { return worker_in_grid() / WORKERS_PER_WARP; }

KERNEL(THREADS, 2) join_pieces(const Totals *totals, const SplitBucket *split_buckets, Fp *sums) {
  for (u32 index = warp_in_grid(); index < totals->split_buckets; index += gridDim.x * THREADS / 32) {
    SplitBucket bucket = split_buckets[index];
    Xyzz sum = warp_sum(bucket.pieces + 1, [&](u32 piece) {
      return Xyzz::load(sums, piece < bucket.pieces ? bucket.first_piece + piece : bucket.slot);
    });
    if (worker_in_warp() == 0) sum.store(sums, bucket.slot);
  }
}

// A window's buckets as a table. Bucket b weighs b + 1, and each bit of b depends on its row or on
// its column alone. So the weighted sum follows from plain sums, which any number of SMs can share.
struct Table {
  u32 column_bits, row_bits;

  INLINE u32 columns() const { return 1 << column_bits; }
  INLINE u32 rows() const { return 1 << row_bits; }
  INLINE u32 lines() const { return columns() + rows(); }
};

// A warp per line, columns first, and a row of the grid per window.
KERNEL(THREADS, 2) sum_lines(const Fp *buckets, Table table, Fp *lines) {
  u32 line = warp_in_grid();
  if (line >= table.lines()) return;
  bool is_column = line < table.columns();
  u64 first = u64(blockIdx.y) * table.columns() * table.rows();
  first += is_column ? line : (line - table.columns()) * table.columns();
  u32 step = is_column ? table.columns() : 1;
  Xyzz sum = warp_sum(is_column ? table.rows() : table.columns(), [&](u32 i) { return Xyzz::load(buckets, first + i * step); });
  if (worker_in_warp() == 0) sum.store(lines, blockIdx.y * table.lines() + line);
}

// For each window: the sum of all buckets, then for each bit the sum of the buckets whose number
// has it. A block of one warp adds each to `bit_sums`, in Jacobian form, for the host to weigh.
KERNEL(32, 8) sum_bits(const Fp *lines, Table table, Fp *bit_sums) {
  u32 output = blockIdx.x;
  u64 index = 3 * (blockIdx.y * gridDim.x + output);
  bool of_rows = output > table.column_bits;
  u32 first = blockIdx.y * table.lines() + (of_rows ? table.columns() : 0);
  u32 count = (of_rows ? table.rows() : table.columns()) >> (output > 0);
  u32 bit = output == 0 ? 0 : 1 << (output - 1 - (of_rows ? table.column_bits : 0));
  Xyzz sum = warp_sum(1 + count, [&](u32 term) {
    if (u32 i = term - 1; term > 0) return Xyzz::load(lines, first + i + (i & (0 - bit)) + bit);
    Coordinate z = Coordinate::load(bit_sums, index + 2), zz = times(z, z);
    return Xyzz{Coordinate::load(bit_sums, index), Coordinate::load(bit_sums, index + 1), zz, times(z, zz)};
  });
  if (worker_in_warp() > 0) return;
  times(sum.x, sum.zz).store(bit_sums, index);
  times(sum.y, sum.zzz).store(bit_sums, index + 1);
  sum.zz.store(bit_sums, index + 2);
}
