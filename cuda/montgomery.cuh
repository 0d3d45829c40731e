// A running sum of limb products, with Montgomery reduction interleaved.
#pragma once
#include "modulus.cuh"

// Subtracting from this hides the negation from ptxas, which would otherwise fold it into the
// multiplications that follow and split each in two.
__constant__ u32 OPAQUE_ZERO = 0;

// A product fills two limbs, so products at even and at odd positions go to separate sums: each
// row is then two unbroken carry chains. Every index is a constant once loops are unrolled, so
// only the limbs of the current step take registers.
template <class M> struct ProductSum {
  static constexpr int N = M::N;
  u32 sums[2][2 * N] = {};

  // Sets the sum to x * y. It must be the first call.
  INLINE void start(const u32 (&x)[N], u32 y) {
#pragma unroll
    for (int j = 0; j < N; j++) mul_wide(sums[j & 1][j], sums[j & 1][j + 1], x[j], y);
  }

  // Adds x * y * 2^(32 step), leaving out the limbs of x below `from`. The caller keeps the sum
  // below 2^(32 (step + N + 1)), so nothing carries out of the upper chain. A LARGE sum may take
  // one limb more, if all calls of its step say so.
  template <bool LARGE = false> INLINE void add_row(int step, const u32 (&x)[N], u32 y, int from = 0) {
#pragma unroll
    for (int odd = 1; odd >= 0; odd--) {
      u32 *sum = sums[(step + odd) & 1] + step;
#pragma unroll
      for (int j = odd; j < N; j += 2) {
        if (j >= from + 2) mad_next(sum[j], sum[j + 1], x[j], y);
        else if (j >= from) mad_first(sum[j], sum[j + 1], x[j], y);
      }
      if (LARGE) count_carry(step, odd);
    }
    if (!LARGE && from < N - 1) catch_carry(step);
  }

  // Adds the multiple of the modulus that clears limb `step`.
  template <bool LARGE = false> INLINE void reduce(int step) {
    constexpr Words<N> modulus = M::value();
    constexpr u32 factor = negated_inverse<M>();
    // The scalar modulus ends in 2^64 - 2^32 + 1, whose multiples need no multiplier.
    constexpr bool sparse = modulus.at[0] == 1 && modulus.at[1] == ~0u;
    u32 *lower = sums[step & 1] + step, *upper = sums[~step & 1] + step;

    lower[0] = add_first(lower[0], upper[0]);
    u32 m = sparse ? OPAQUE_ZERO - lower[0] : lower[0] * factor, cleared_carry = min(lower[0], 1u);
    if (sparse) {
      // m (2^32 - 1), whose low limb is the one being cleared.
      upper[1] = add_next(upper[1], lower[0]);
      upper[2] = add_next(upper[2], m - cleared_carry);
    }
#pragma unroll
    for (int j = sparse ? 3 : 1; j < N; j += 2) mad_next(upper[j], upper[j + 1], modulus.at[j], m);
    if (LARGE) count_carry(step, 1);
    if (sparse) lower[1] = add_first(lower[1], cleared_carry);
    else mad_first(lower[0], lower[1], modulus.at[0], m);
#pragma unroll
    for (int j = 2; j < N; j += 2) mad_next(lower[j], lower[j + 1], modulus.at[j], m);
    if (LARGE) count_carry(step, 0);
    else catch_carry(step);
  }

  // The sum divided by 2^(32 steps), after that many reductions.
  INLINE void finish(u32 (&result)[N], int steps) {
    result[0] = add_first(sums[0][steps], sums[1][steps]);
#pragma unroll
    for (int j = 1; j < N; j++) result[j] = add_next(sums[0][steps + j], sums[1][steps + j]);
  }

private:
  // The lower chain ends one limb short of the upper one, which takes its carry.
  INLINE void catch_carry(int step) {
    u32 &top = sums[~step & 1][step + N];
    top = add_last(top, 0);
  }

  // Both chains' carries go to the two free limbs above the lower one, where they cannot overflow.
  INLINE void count_carry(int step, int odd) {
    u32 &count = sums[step & 1][step + N + odd];
    count = add_last(count, 0);
  }
};
