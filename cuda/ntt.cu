// Number-theoretic transforms, as passes of up to ten levels over tiles in shared memory.
//
// Decimation in frequency takes natural order to bit-reversed order, and decimation in time takes
// it back, so a round trip never permutes. Each is the other's transpose, and they share their code.
#include "roots.cuh"

#ifndef VARIANT_SMALL
constexpr u32 TILE_BITS = 10, RADIX_BITS = 3;
#else
// A short transform fills the device only if each thread does little.
constexpr u32 TILE_BITS = 9, RADIX_BITS = 1;
#endif
constexpr u32 TILE = 1 << TILE_BITS, RADIX = 1 << RADIX_BITS, THREADS = TILE / RADIX;

// The levels that act on bits [low, low + bits) of an element's index.
struct Pass {
  u32 log_size, low, bits;
  // 1, or -1 for the inverse root.
  u32 sign;
};

// Powers 1 to 3 of the root of order 8, in the pass's direction. They are five of a step's twelve factors.
struct Eighths {
  Shifts<ScalarModulus> powers[3];
};

// What a pass in frequency does to coefficient j before it stores it. g is the root of order 2n.
enum Epilogue : u32 {
  NOTHING,
  // x * g^j
  TO_COSET,
  // x * g^-j
  FROM_COSET,
  // other[j] - constant * x
  SUBTRACT,
  // x * j / 2^32
  RAMP,
};

// A tile's index has neighbouring columns in its low bits, so that strided passes coalesce; then
// the bits that the pass transforms; then, if any are left, bits of separate transforms.
struct Tile {
  uint4 *quads;
  Pass pass;

  INLINE u32 column_bits() const { return min(pass.low, TILE_BITS - pass.bits); }

  INLINE u32 global_index(u32 index) const {
    u32 inside = column_bits(), outside = pass.low - inside;
    u32 column = (blockIdx.x % (1 << outside)) << inside | index % (1 << inside);
    return ((blockIdx.x >> outside) << (TILE_BITS - inside) | index >> inside) << pass.low | column;
  }

  // The swizzle keeps eight neighbouring lanes in separate banks at every stride.
  INLINE Fr get(u32 index) const { return load_quads<Fr>(quads + (index ^ (index >> 3 & 7)), TILE); }
  INLINE void set(u32 index, const Fr &value) const { store_quads(quads + (index ^ (index >> 3 & 7)), value, TILE); }

  // Calls `visit(tile index, global index)` for the elements that this thread moves.
  template <int UNROLL, class Visit> INLINE void for_each(Visit visit) const {
#pragma unroll UNROLL
    for (u32 k = 0; k < RADIX; k++) {
      u32 index = k * THREADS + threadIdx.x, global = global_index(index);
      if (global >> pass.log_size == 0) visit(index, global);
    }
  }

  // The exponent that joins this pass to those below it, for the root of order 2^(low + bits).
  INLINE u32 joining_exponent(u32 global) const {
    return pass.sign * (global % (1 << pass.low)) * reversed(global >> pass.low, pass.bits);
  }
};

template <bool IN_TIME, u32 HALF> INLINE void butterflies(Fr (&x)[RADIX], const Eighths &eighths) {
#pragma unroll
  for (u32 j = 0; j + HALF < RADIX; j++) {
    if (j & HALF) continue;
    u32 power = j % HALF * (4 / HALF);
    Fr lower = x[j], upper = x[j + HALF];
    if (IN_TIME && power) upper = upper * eighths.powers[power - 1];
    x[j] = lower + upper;
    x[j + HALF] = !IN_TIME && power ? lower.minus_unreduced(upper) * eighths.powers[power - 1] : lower - upper;
  }
}

// Up to RADIX_BITS levels in registers. `left` levels, these among them, lie at or below them in the pass.
template <bool IN_TIME> INLINE void step(const Tile &tile, const Roots &roots, const Eighths &eighths, u32 left) {
  u32 levels = min(left, RADIX_BITS), at = tile.column_bits() + left - levels, sign = tile.pass.sign;
  u32 below = threadIdx.x % (1 << at), first = (threadIdx.x - below) << RADIX_BITS | below;
  Fr x[RADIX];
  auto twiddle = [&] {
    if (left <= RADIX_BITS) return;
#pragma unroll
    for (u32 j = 1; j < RADIX; j++) {
      x[j] = x[j] * roots.small_power(left, sign * (below >> tile.column_bits()) * reversed(j, RADIX_BITS));
    }
  };
#pragma unroll
  for (u32 j = 0; j < RADIX; j++) x[j] = tile.get(first + (j << at));
  if (IN_TIME) twiddle(), butterflies<true, 1>(x, eighths);
  if (!IN_TIME && levels > 2) butterflies<false, 4>(x, eighths);
  if (levels > 1) butterflies<IN_TIME, 2>(x, eighths);
  if (IN_TIME && levels > 2) butterflies<true, 4>(x, eighths);
  if (!IN_TIME) butterflies<false, 1>(x, eighths), twiddle();
#pragma unroll
  for (u32 j = 0; j < RADIX; j++) tile.set(first + (j << at), x[j]);
  __syncthreads();
}

// A pass with one level more than whole steps has its top level done alone: that takes half a
// multiplication per element, where a last, short step would leave a whole step's twiddles above it.
INLINE u32 levels_in_steps(const Pass &pass) { return pass.bits - (RADIX_BITS > 1 && pass.bits % RADIX_BITS == 1); }

template <bool IN_TIME> INLINE void top_level(const Tile &tile, const Roots &roots) {
  if (levels_in_steps(tile.pass) == tile.pass.bits) return;
  u32 half = 1 << (tile.column_bits() + tile.pass.bits - 1);
#pragma unroll 1
  for (u32 pair = threadIdx.x; pair < TILE / 2; pair += THREADS) {
    u32 below = pair % half, lower = 2 * pair - below;
    Fr twiddle = roots.small_power(tile.pass.bits, tile.pass.sign * (below >> tile.column_bits()));
    Fr x = tile.get(lower), y = IN_TIME ? tile.get(lower + half) * twiddle : tile.get(lower + half);
    tile.set(lower, x + y), tile.set(lower + half, IN_TIME ? x - y : (x - y) * twiddle);
  }
  __syncthreads();
}

// With `multiplier`, the input is its pointwise product with `values`.
KERNEL(THREADS, 4)
pass_in_frequency(Fr *values, Roots roots, Eighths eighths, Pass pass, const Fr *multiplier, Epilogue epilogue,
                  const Fr *other, Fr constant) {
  __shared__ uint4 quads[2 * TILE];
  Tile tile = {quads, pass};
  tile.for_each<RADIX>([&](u32 index, u32 global) { tile.set(index, load(values + global)); });
  if (multiplier) tile.for_each<1>([&](u32 index, u32 global) { tile.set(index, tile.get(index) * load(multiplier + global)); });
  __syncthreads();
  top_level<false>(tile, roots);
#pragma unroll 1
  for (i32 left = levels_in_steps(pass); left > 0; left -= RADIX_BITS) step<false>(tile, roots, eighths, left);

  tile.for_each<1>([&](u32 index, u32 global) {
    Fr x = tile.get(index);
    u32 j = reversed(global, pass.log_size);
    if (epilogue == RAMP) {
      x = x.times_word(j);
    } else if (pass.low > 0 || epilogue != NOTHING) {
      u32 log_order = pass.low > 0 ? pass.low + pass.bits : pass.log_size + 1;
      u32 exponent = pass.low > 0 ? tile.joining_exponent(global) : epilogue == TO_COSET ? j : 0 - j;
      x = x * (epilogue == SUBTRACT ? constant : roots.power(log_order, exponent));
    }
    if (epilogue == SUBTRACT) x = load(other + global) - x;
    store(values + global, x);
  });
}

KERNEL(THREADS, 4) pass_in_time(Fr *values, Roots roots, Eighths eighths, Pass pass) {
  __shared__ uint4 quads[2 * TILE];
  Tile tile = {quads, pass};
  tile.for_each<RADIX>([&](u32 index, u32 global) { tile.set(index, load(values + global)); });
  if (pass.low > 0) {
    tile.for_each<2>([&](u32 index, u32 global) {
      tile.set(index, tile.get(index) * roots.power(pass.low + pass.bits, tile.joining_exponent(global)));
    });
  }
  __syncthreads();
  u32 levels = levels_in_steps(pass);
#pragma unroll 1
  for (u32 left = (levels + RADIX_BITS - 1) % RADIX_BITS + 1; left <= levels; left += RADIX_BITS) {
    step<true>(tile, roots, eighths, left);
  }
  top_level<true>(tile, roots);
  tile.for_each<RADIX>([&](u32 index, u32 global) { store(values + global, tile.get(index)); });
}

// Undoes the bit reversal in place and scales, for callers that want natural order.
KERNEL(256, 2) reverse_and_scale(Fr *values, u32 log_size, Fr factor) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x, mirror = reversed(index, log_size);
  if (index >> log_size || mirror < index) return;
  Fr own = load(values + index) * factor, other = load(values + mirror) * factor;
  store(values + mirror, own), store(values + index, other);
}

KERNEL(256, 2) fill_powers(Fr *powers, u32 count, Fr base) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  Fr power = Fr::one();
  for (u32 bits = index; bits; bits >>= 1, base = base * base) {
    if (bits & 1) power = power * base;
  }
  store(powers + index, power);
}
