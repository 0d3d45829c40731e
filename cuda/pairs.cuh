// Batched affine addition: adds each pair of neighbours in a list, which halves it.
//
// An affine sum costs one inversion, and a worker shares one among all its pairs (Montgomery's
// trick): six multiplications a sum, against ten in XYZZ form. Buckets are padded to even lengths,
// so no pair straddles two of them and this code need not know where they end.
#pragma once
#include "summands.cuh"

#ifndef PREFETCH
#define PREFETCH 0
#endif
#ifndef STAGGER_FROM
#define STAGGER_FROM 64
#endif

// The slope's denominator, or one where the sum needs no slope.
template <class List>
INLINE Coordinate denominator(const List &list, u32 first, u32 second, const Coordinate &x1, const Coordinate &x2) {
  Coordinate dx = x2 - x1;
  if (x1.is_zero() | x2.is_zero()) return Coordinate::one();
  if (!dx.is_zero()) return dx;
  Coordinate y_sum = list.y(first) + list.y(second);
  return y_sum.is_zero() ? Coordinate::one() : y_sum;
}

// The blocks that the device runs at once, and the most pairs that one worker may take.
struct Waves {
  u32 blocks, max_batch;
};

// A block's share of the work, in steps of one pair per worker.
struct Batch {
  u32 first_step, steps;
};

// Going up is bound by memory and going down by arithmetic, so blocks must not move in step. Those
// of the first wave take a quarter to four quarters of a batch, and those of the last make up for it.
INLINE Batch staggered_batch(u32 steps, const Waves &waves) {
  u32 crew = waves.blocks / 4, per_block = (steps + 4 * crew - 1) / (4 * crew);
  u32 wave_count = max(1u, (per_block + waves.max_batch - 1) / waves.max_batch);
  if (per_block < STAGGER_FROM) return {blockIdx.x * per_block, per_block};
  u32 quarter = (per_block + 4 * wave_count - 1) / (4 * wave_count), block = blockIdx.x, first_step = 0;
  for (u32 part = 0; part < 7; part++) {
    u32 blocks = part == 3 ? (4 * wave_count - 3) * crew : crew, length = quarter * (part < 4 ? part + 1 : 7 - part);
    if (block < blocks) return {first_step + block * length, length};
    block -= blocks, first_step += blocks * length;
  }
  return {0, 0};
}

template <class List> INLINE void add_pairs(const List &list, u32 pairs, Waves waves, const Level &sums) {
  u32 stride = blockDim.x / LANES;
  Batch batch = staggered_batch((pairs + stride - 1) / stride, waves);
  u32 first_pair = batch.first_step * stride + threadIdx.x / LANES;
  if (batch.steps == 0 || first_pair >= pairs) return;
  u32 last_pair = first_pair + min(batch.steps - 1, (pairs - 1 - first_pair) / stride) * stride;

  // Going up, each pair's slot keeps the product of the denominators before it.
  Coordinate product = Coordinate::one();
  u32 first = list.handle(2 * first_pair), second = list.handle(2 * first_pair + 1);
#pragma unroll 1
  for (u32 pair = first_pair; pair <= last_pair; pair += stride) {
    u32 next = min(pair + stride, last_pair), next_first = list.handle(2 * next), next_second = list.handle(2 * next + 1);
    Coordinate factor = denominator(list, first, second, list.x(first), list.x(second));
    first = next_first, second = next_second;
    if (PREFETCH & 1) list.prefetch_point(first, false), list.prefetch_point(second, false);
    sums.set_x(pair, product);
    product = product * factor;
  }

  // Going down, `remaining` is the inverse of the denominators up to this pair's.
  Coordinate remaining = product.inverted();
#pragma unroll 1
  for (u32 pair = last_pair;; pair -= stride) {
    u32 next = pair == first_pair ? pair : pair - stride;
    u32 next_first = list.handle(2 * next), next_second = list.handle(2 * next + 1);
    Coordinate x1 = list.x(first), x2 = list.x(second), y1 = list.y(first), y2 = list.y(second), before = sums.x(pair);
    Coordinate factor = denominator(list, first, second, x1, x2), rise = y2 - y1;
    bool only_second = x1.is_zero(), only_first = x2.is_zero(), cancels = false;
    if (!only_first && !only_second && (x2 - x1).is_zero()) {
      cancels = (y1 + y2).is_zero();
      Coordinate xx = times(x1, x1);
      rise = xx.doubled() + xx;
    }
    if (only_second) y1 = y2;
    first = next_first, second = next_second;
    if (PREFETCH & 2) list.prefetch_point(first, true), list.prefetch_point(second, true);

    Coordinate x_sum = x1 + x2, slope = remaining * before;
    remaining = remaining * factor;
    slope = slope * rise;
    Coordinate x = slope.squared() - x_sum, y = slope * (x1 - x) - y1;
    bool copies = only_first || only_second;
    sums.set_x(pair, {Fp::select(cancels, Fp::zero(), Fp::select(copies, x_sum.part, x.part))});
    sums.set_y(pair, {Fp::select(copies, y1.part, y.part)});
    if (pair == first_pair) return;
  }
}
