// Sums the rows and columns of each window's table of buckets.
#define SHARE_PRODUCTS
#include "curve.cuh"
#include "table.cuh"

constexpr u32 THREADS = 128;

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
