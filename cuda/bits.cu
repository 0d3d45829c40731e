// Takes the sums of rows and columns to one sum for each bit of a window.
#define SHARE_PRODUCTS
#include "curve.cuh"
#include "table.cuh"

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
