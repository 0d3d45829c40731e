// Scalars as signed digits.
//
// A scalar is taken between -r/2 and r/2. Adding half of each window's range makes it positive, and
// lets every digit be read on its own, with no carry from below. The result is stored limb by limb
// in eight planes, so that a window reads only its own bits.
#pragma once
#include "buckets.cuh"
#include "field.cuh"

// 255 bits, cut into windows of `bits` bits. The first `wider` of them have one more.
struct Windows {
  u32 bits, wider;

  INLINE u32 width(u32 window) const { return bits + (window < wider); }
  INLINE u32 offset(u32 window) const { return window * bits + min(window, wider); }
};

struct Digits {
  u32 *planes;
  u32 count, stride;

  // `bias` has the top bit of each window set.
  INLINE void store(u32 index, const Fr &integer, const Fr &bias) const {
    // The top limb alone decides: near r/2 either choice is small enough.
    Fr negated = -integer;
    Fr biased = Fr::select(negated.limbs[7] < integer.limbs[7], bias - negated, bias.plus_unreduced(integer));
#pragma unroll
    for (int limb = 0; limb < 8; limb++) planes[u64(limb) * stride + index] = biased.limbs[limb];
  }

  INLINE i32 load(u32 index, u32 offset, u32 width) const {
    const u32 *limb = planes + u64(offset / 32) * stride + index;
    u32 bits = __funnelshift_r(limb[0], offset % 32 + width > 32 ? limb[stride] : 0, offset);
    return i32(bits % (1u << width)) - (1 << (width - 1));
  }
};
