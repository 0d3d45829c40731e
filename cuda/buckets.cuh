// What the sort hands to the kernels that add points.
#pragma once
#include "carry.cuh"

// An entry is a point's index, with this bit set if the point is to be negated.
constexpr u32 NEGATED = 1u << 31;

// What one worker adds up, and the slot for the sum: summands that the rounds of pairs have left,
// and loose entries, too few to fill another summand.
struct Run {
  u32 start, length, first_loose, loose, slot;
};

// A bucket that was too long for one worker: its slot still lacks the sums of its pieces.
struct SplitBucket {
  u32 first_piece, pieces, slot;
};

// Known only on the device, so the host launches for upper bounds and never waits.
struct Totals {
  // Loose entries are not counted.
  u32 entries, pieces, split_buckets;
};
