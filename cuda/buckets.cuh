// What the sort hands to the kernels that add points.
#pragma once
#include "carry.cuh"

// An entry is a point's index, with this bit set if the point is to be negated.
constexpr u32 NEGATED = 1u << 31;
// Pads a bucket's entries. It counts as the point at infinity.
constexpr u32 NO_ENTRY = ~0u;

// Consecutive summands that one worker adds up, and the slot for their sum.
struct Run {
  u32 start, length, slot;
};

// A bucket that was too long for one worker: the sums of its pieces still have to be added.
struct SplitBucket {
  u32 first_piece, pieces, slot;
};

// Known only on the device, so the host launches for upper bounds and never waits.
struct Totals {
  u32 entries, pieces, split_buckets;
};
