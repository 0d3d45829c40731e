// A window's buckets as a table. Bucket b weighs b + 1, and each bit of b depends on its row or on
// its column alone. So the weighted sum follows from plain sums, which any number of SMs can share.
#pragma once
#include "carry.cuh"

struct Table {
  u32 column_bits, row_bits;

  INLINE u32 columns() const { return 1 << column_bits; }
  INLINE u32 rows() const { return 1 << row_bits; }
  INLINE u32 lines() const { return columns() + rows(); }
};
