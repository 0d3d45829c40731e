// Prefix sums over a warp or a block.
#pragma once
#include "carry.cuh"

// The sum of `value` over this lane and those below it.
INLINE u32 warp_prefix_sum(u32 value) {
  u32 lane = threadIdx.x % 32;
#pragma unroll
  for (u32 distance = 1; distance < 32; distance *= 2) {
    u32 below = __shfl_sync(~0u, value, (lane - distance) % 32);
    if (lane >= distance) value += below;
  }
  return value;
}

// The sum of `value` over the threads below this one, and in `total` over the whole block.
INLINE u32 block_offset(u32 value, u32 &total) {
  __shared__ u32 warp_totals[32];
  u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, in_warp = warp_prefix_sum(value);
  __syncthreads();  // An earlier call may still be reading.
  if (lane == 31) warp_totals[warp] = in_warp;
  __syncthreads();
  u32 through_warp = warp_prefix_sum(lane < blockDim.x / 32 ? warp_totals[lane] : 0);
  total = __shfl_sync(~0u, through_warp, 31);
  return __shfl_sync(~0u, through_warp, warp) - warp_totals[warp] + in_warp - value;
}

// Reserves `count` slots for each lane behind `cursor` with one atomic, and returns the lane's first.
INLINE u32 warp_reserve(u32 *cursor, u32 count) {
  u32 through = warp_prefix_sum(count), base = 0;
  if (threadIdx.x % 32 == 31 && through > 0) base = atomicAdd(cursor, through);
  return __shfl_sync(~0u, base, 31) + through - count;
}
