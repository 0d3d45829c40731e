// Adds the pieces of each overfull bucket to it, a warp per bucket.
#define SHARE_PRODUCTS
#include "buckets.cuh"
#include "curve.cuh"

constexpr u32 THREADS = 128;

KERNEL(THREADS, 2) join_pieces(const Totals *totals, const SplitBucket *split_buckets, Fp *sums) {
  for (u32 index = warp_in_grid(); index < totals->split_buckets; index += gridDim.x * THREADS / 32) {
    SplitBucket bucket = split_buckets[index];
    Xyzz sum = warp_sum(bucket.pieces + 1, [&](u32 piece) {
      return Xyzz::load(sums, piece < bucket.pieces ? bucket.first_piece + piece : bucket.slot);
    });
    if (worker_in_warp() == 0) sum.store(sums, bucket.slot);
  }
}
