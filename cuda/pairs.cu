// Batched affine addition: adds each pair of neighbours in a list, which halves it.
//
// An affine sum costs one inversion, and a worker shares one among all its pairs (Montgomery's
// trick): six multiplications a sum, against ten in XYZZ form. Each bucket puts an even number of
// points in the list, so no pair straddles two of them and this code need not know where they end.
#include "summands.cuh"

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
  // Staggering costs one more inversion, which a short batch does not repay.
  if (per_block < 64) return {blockIdx.x * per_block, per_block};
  u32 quarter = (per_block + 4 * wave_count - 1) / (4 * wave_count), block = blockIdx.x, first_step = 0;
  for (u32 part = 0; part < 7; part++) {
    u32 blocks = part == 3 ? (4 * wave_count - 3) * crew : crew, length = quarter * (part < 4 ? part + 1 : 7 - part);
    if (block < blocks) return {first_step + block * length, length};
    block -= blocks, first_step += blocks * length;
  }
  return {0, 0};
}

// A worker's pairs are `stride` apart.
struct Pairs {
  u32 first, last, stride;
};

struct Handles {
  u32 left, right;

  template <class List> INLINE static Handles of(const List &list, u32 pair) {
    return {list.handle(2 * pair), list.handle(2 * pair + 1)};
  }
};

// Going up: leaves in each pair's slot the product of the denominators before it, and returns that
// of all. A sum with infinity, or of opposite points, has no denominator.
template <class List> INLINE Coordinate multiply_denominators(const List &list, const Pairs &pairs, const Level &sums) {
  auto after = [&](u32 pair) { return min(pair + pairs.stride, pairs.last); };
  Handles own = Handles::of(list, pairs.first), next = Handles::of(list, after(pairs.first));
  Coordinate product = Coordinate::one(), x1 = list.x(own.left), x2 = list.x(own.right);
#pragma unroll 1
  for (u32 pair = pairs.first; pair <= pairs.last; pair += pairs.stride) {
    Coordinate denominator = x2 - x1;
    bool has_slope = !(x1.is_zero() | x2.is_zero());
    if (denominator.is_zero() && has_slope) {
      denominator = list.signed_y(own.left, list.y(own.left)) + list.signed_y(own.right, list.y(own.right));
      has_slope = !denominator.is_zero();
    }
    // One product is too short to hide a load, so the next pair's are under way during it.
    own = next, x1 = list.x(own.left), x2 = list.x(own.right);
    next = Handles::of(list, after(after(pair)));
    sums.set_x(pair, product);
    if (has_slope) product = product.times_lazily(denominator);
  }
  return product;
}

// Going down: `inverse` is that of the denominators up to the pair's own.
template <class List> INLINE void finish_sums(const List &list, const Pairs &pairs, const Level &sums, Coordinate inverse) {
  Handles own = Handles::of(list, pairs.last);
#pragma unroll 1
  for (i32 pair = pairs.last; pair >= i32(pairs.first); pair -= pairs.stride) {
    Coordinate x1 = list.x(own.left), x2 = list.x(own.right), y1 = list.y(own.left), y2 = list.y(own.right);
    Coordinate before = sums.x(pair);
    Handles next = Handles::of(list, u32(pair) == pairs.first ? pair : pair - pairs.stride);
    y1 = list.signed_y(own.left, y1), y2 = list.signed_y(own.right, y2), own = next;

    Coordinate denominator = x2 - x1, rise = y2 - y1, x = x1 + x2;
    bool has_slope = !(x1.is_zero() | x2.is_zero());
    if (!has_slope) {
      y1 = {Fp::select(x1.is_zero(), y2.part, y1.part)};
    } else if (denominator.is_zero()) {
      Coordinate xx = times(x1, x1);
      denominator = y1 + y2, rise = xx.doubled() + xx;
      has_slope = !denominator.is_zero();
      if (!has_slope) x = Coordinate::zero();
    }
    if (has_slope) {
      Coordinate slope = inverse.times_lazily(before);
      inverse = inverse.times_lazily(denominator);
      slope = slope.times_lazily(rise);
      x = slope.squared() - x;
      y1 = slope * (x1 - x) - y1;
    }
    sums.set_x(pair, x), sums.set_y(pair, y1);
  }
}

template <class List> INLINE void add_pairs(const List &list, u32 count, Waves waves, const Level &sums) {
  u32 stride = blockDim.x / LANES;
  Batch batch = staggered_batch((count + stride - 1) / stride, waves);
  u32 first = batch.first_step * stride + threadIdx.x / LANES;
  if (batch.steps == 0 || first >= count) return;
  Pairs pairs = {first, first + min(batch.steps - 1, (count - 1 - first) / stride) * stride, stride};
  finish_sums(list, pairs, sums, multiply_denominators(list, pairs, sums).inverted());
}

// As many blocks as the registers allow without spilling in the loops.
constexpr u32 THREADS = 128, BLOCKS = LANES == 1 ? 4 : 3;

KERNEL(THREADS, BLOCKS) add_gathered_pairs(Gathered list, const Totals *totals, Waves waves, Level sums) {
  add_pairs(list, totals->entries / 2, waves, sums);
}

// `round` counts from 0 for the gathered one.
KERNEL(THREADS, BLOCKS) add_level_pairs(Level list, const Totals *totals, u32 round, Waves waves, Level sums) {
  add_pairs(list, totals->entries >> (round + 1), waves, sums);
}
