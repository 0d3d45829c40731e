// A counting sort of a few windows' digits into buckets.
//
// Scattering straight to a million buckets would write a fraction of a memory sector at a time.
// So entries go to bins by their high bits first, and a block then sorts each bin on its own: in
// both steps the sectors being filled stay in the L2 cache.
#include "digits.cuh"
#include "warp.cuh"

constexpr u32 THREADS = 1024, DIGITS_PER_THREAD = 16, MAX_BINS_PER_WINDOW = 4096;

// The windows being sorted, one per row of the grid. A digit of magnitude m goes to bucket m - 1,
// whose `low_bits` low bits place it within its bin.
struct WindowGroup {
  Windows windows;
  u32 first, bin_bits, low_bits;
};

struct alignas(8) Staged {
  u32 entry, bucket;
};

INLINE u32 tile_index(u32 k) { return (blockIdx.x * DIGITS_PER_THREAD + k) * THREADS + threadIdx.x; }

// Reads the thread's digits, and counts the block's by bin.
INLINE void count_tile(const Digits &digits, const WindowGroup &group, bool with_sign,
                       u32 (&signed_magnitudes)[DIGITS_PER_THREAD], u32 *counts) {
  u32 window = group.first + blockIdx.y, offset = group.windows.offset(window), width = group.windows.width(window);
#pragma unroll
  for (u32 k = 0; k < DIGITS_PER_THREAD; k++) {
    Digit digit = tile_index(k) < digits.count ? digits.load(tile_index(k), offset, width, with_sign) : Digit{};
    signed_magnitudes[k] = digit.magnitude | digit.sign;
  }
  for (u32 bin = threadIdx.x; bin < 1 << group.bin_bits; bin += THREADS) counts[bin] = 0;
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < DIGITS_PER_THREAD; k++) {
    if (u32 magnitude = signed_magnitudes[k] & ~NEGATED) atomicAdd(counts + ((magnitude - 1) >> group.low_bits), 1);
  }
  __syncthreads();
}

KERNEL(THREADS, 1) count_bins(Digits digits, WindowGroup group, u32 *bin_sizes) {
  __shared__ u32 counts[MAX_BINS_PER_WINDOW];
  u32 signed_magnitudes[DIGITS_PER_THREAD];
  count_tile(digits, group, false, signed_magnitudes, counts);
  for (u32 bin = threadIdx.x; bin < 1 << group.bin_bits; bin += THREADS) {
    if (counts[bin]) atomicAdd(bin_sizes + (blockIdx.y << group.bin_bits) + bin, counts[bin]);
  }
}

// Turns sizes into starts, in one block.
KERNEL(THREADS, 1) place_bins(u32 *bins, u32 count) {
  for (u32 first = 0, before = 0, total; first < count; first += THREADS, before += total) {
    u32 bin = first + threadIdx.x, offset = block_offset(bin < count ? bins[bin] : 0, total);
    if (bin < count) bins[bin] = before + offset;
  }
}

// Moves each bin's cursor from its start to its end. Without `points`, digit i belongs to point i.
KERNEL(THREADS, 1) fill_bins(Digits digits, WindowGroup group, const u32 *points, u32 *bin_cursors, Staged *staged) {
  __shared__ u32 cursors[MAX_BINS_PER_WINDOW];
  u32 signed_magnitudes[DIGITS_PER_THREAD];
  count_tile(digits, group, true, signed_magnitudes, cursors);
  for (u32 bin = threadIdx.x; bin < 1 << group.bin_bits; bin += THREADS) {
    if (cursors[bin]) cursors[bin] = atomicAdd(bin_cursors + (blockIdx.y << group.bin_bits) + bin, cursors[bin]);
  }
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < DIGITS_PER_THREAD; k++) {
    if (u32 magnitude = signed_magnitudes[k] & ~NEGATED) {
      u32 point = points ? points[tile_index(k)] : tile_index(k), bucket = magnitude - 1;
      staged[atomicAdd(cursors + (bucket >> group.low_bits), 1)] = {point | (signed_magnitudes[k] & NEGATED),
                                                                    bucket & ((1 << group.low_bits) - 1)};
    }
  }
}

// Calls `visit` on each of a bin's entries, with several loads in flight.
template <class Visit> INLINE void for_each_staged(const Staged *staged, u32 start, u32 end, Visit visit) {
  constexpr u32 AHEAD = 4;
  for (u32 first = start + threadIdx.x; first < end; first += AHEAD * THREADS) {
    Staged items[AHEAD];
#pragma unroll
    for (u32 k = 0; k < AHEAD; k++) {
      if (first + k * THREADS < end) items[k] = staged[first + k * THREADS];
    }
#pragma unroll
    for (u32 k = 0; k < AHEAD; k++) {
      if (first + k * THREADS < end) visit(items[k]);
    }
  }
}

// How buckets become runs. Each bucket is padded to a multiple of 2^rounds entries, which that
// many rounds of pairwise addition turn into single summands. Runs count those summands, at most
// `longest` each. The first `max_pieces` runs and slots are for the pieces of longer buckets.
struct RunLayout {
  u32 rounds, longest, max_pieces;
};

// A block per bin, and a thread per bucket of it.
KERNEL(THREADS, 1)
sort_bins(const Staged *staged, const u32 *bin_ends, u32 low_bits, RunLayout layout, Totals *totals, u32 *entries,
          Run *runs, SplitBucket *split_buckets) {
  __shared__ u32 cursors[THREADS], by_length[THREADS], bin_start;
  u32 start = blockIdx.x ? bin_ends[blockIdx.x - 1] : 0, end = bin_ends[blockIdx.x];
  cursors[threadIdx.x] = by_length[threadIdx.x] = 0;
  __syncthreads();
  for_each_staged(staged, start, end, [&](Staged item) { atomicAdd(cursors + item.bucket, 1); });
  __syncthreads();

  u32 count = cursors[threadIdx.x], length = (count + (1 << layout.rounds) - 1) >> layout.rounds;
  u32 total, first = block_offset(length << layout.rounds, total);
  if (threadIdx.x == 0) bin_start = atomicAdd(&totals->entries, total);
  __syncthreads();
  cursors[threadIdx.x] = first += bin_start;
  __syncthreads();
  for_each_staged(staged, start, end, [&](Staged item) { entries[atomicAdd(cursors + item.bucket, 1)] = item.entry; });
  for (u32 pad = count; pad < length << layout.rounds; pad++) entries[first + pad] = NO_ENTRY;

  u32 first_slot = layout.max_pieces + (blockIdx.x << low_bits);
  Run run = {first >> layout.rounds, length, first_slot + threadIdx.x};
  if (length > layout.longest) {
    u32 pieces = (length + layout.longest - 1) / layout.longest, first_piece = atomicAdd(&totals->pieces, pieces);
    split_buckets[atomicAdd(&totals->split_buckets, 1)] = {first_piece, pieces, run.slot};
    for (u32 piece = 0, done = 0; piece < pieces; piece++, done += layout.longest) {
      runs[first_piece + piece] = {run.start + done, min(layout.longest, length - done), first_piece + piece};
    }
    run.length = 0;
  }

  // Longest first, so that the workers of a warp finish together.
  bool is_bucket = threadIdx.x < 1 << low_bits;
  u32 rank = THREADS - 1 - min(run.length, THREADS - 1), place = is_bucket ? atomicAdd(by_length + rank, 1) : 0;
  __syncthreads();
  by_length[threadIdx.x] = block_offset(by_length[threadIdx.x], total);
  __syncthreads();
  if (is_bucket) runs[first_slot + by_length[rank] + place] = run;
}
