// Brings key points into the form and order that sums read.
#include "encoding.cuh"

constexpr u32 THREADS = 128;

// Decodes in place. `first_bad` ends as the least number of a bad point, counted from `first`.
KERNEL(THREADS, 4) decode_points(Fp *points, u32 count, u32 first, bool check_curve, u32 *first_bad) {
  u32 index = worker_in_grid();
  if (index >= count) return;
  Affine point = Affine::load_in_order(points, index);
  if (!decode(point, check_curve)) atomicMin(first_bad, first + index), point = {};
  point.store(points, index);
}

// For points that the host has decoded.
KERNEL(THREADS, 4) arrange_points(Fp *points, u32 count) {
  u32 index = worker_in_grid();
  if (index < count) Affine::load_in_order(points, index).store(points, index);
}
