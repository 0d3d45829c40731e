// A packed vector of scalars, as the witness crate lays it out.
#pragma once
#include "field.cuh"

// The number of set bits of `word` below bit `bit`.
INLINE u32 bits_below(u64 word, u32 bit) { return __popcll(word & ((1ull << bit) - 1)); }

struct Packed {
  const u64 *is_one, *is_wide;
  const u32 *ranks;
  const Fr *wide;

  INLINE bool one_at(u32 index) const { return is_one[index / 64] >> index % 64 & 1; }
  INLINE bool wide_at(u32 index) const { return is_wide[index / 64] >> index % 64 & 1; }

  // For an index that is wide.
  INLINE Fr wide_value(u32 index) const { return load(wide + ranks[index / 64] + bits_below(is_wide[index / 64], index % 64)); }

  INLINE Fr value(u32 index) const {
    return wide_at(index) ? wide_value(index) : Fr::select(one_at(index), Fr::one(), Fr::zero());
  }
};
