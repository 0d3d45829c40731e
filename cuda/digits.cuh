// Scalars as signed digits.
//
// A scalar above r / 2 is negated, which leaves 254 bits. Adding half of each window's range then
// lets every digit be read on its own, with no carry from below. The result is stored limb by limb
// in eight planes, so that a window reads only its own bits. The top bit holds the negation.
#pragma once
#include "buckets.cuh"
#include "field.cuh"

// 255 bits, cut into windows of `bits` bits. The first `wider` of them have one more.
struct Windows {
  u32 bits, wider;

  INLINE u32 width(u32 window) const { return bits + (window < wider); }
  INLINE u32 offset(u32 window) const { return window * bits + min(window, wider); }
};

struct Digit {
  u32 magnitude, sign;
};

struct Digits {
  u32 *planes;
  u32 count, stride;

  // `bias` has the top bit of each window set.
  INLINE void store(u32 index, const Fr &integer, const Fr &bias) const {
    Fr negated = -integer;
    // The top limb alone decides: near r / 2 either choice is small enough.
    bool flip = negated.limbs[7] < integer.limbs[7];
    Fr biased = Fr::select(flip, negated, integer).plus_unreduced(bias);
    biased.limbs[7] |= flip ? NEGATED : 0;
#pragma unroll
    for (int limb = 0; limb < 8; limb++) planes[u64(limb) * stride + index] = biased.limbs[limb];
  }

  INLINE Digit load(u32 index, u32 offset, u32 width, bool with_sign) const {
    const u32 *limbs = planes + index;
    u64 bits = limbs[u64(offset / 32) * stride];
    if (offset % 32 + width > 32) bits |= u64(limbs[u64(offset / 32 + 1) * stride]) << 32;
    i32 digit = i32(bits >> offset % 32 & ((1u << width) - 1)) - (1 << (width - 1));
    u32 flipped = with_sign ? limbs[7ull * stride] : 0;
    return {u32(digit < 0 ? -digit : digit), (u32(digit) ^ flipped) & NEGATED};
  }
};
