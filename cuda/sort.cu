// A counting sort of a few windows' digits into buckets.
//
// A scattered store costs as much as a dozen coalesced ones, so both steps scatter in shared memory
// only. First each tile of digits is sorted by bin, the high bits of the bucket, and written back
// whole. Then a block per bin collects its part of every tile, and sorts that by bucket.
#include "digits.cuh"
#include "warp.cuh"

constexpr u32 THREADS = 1024, MAX_PER_THREAD = 16, LOW_BITS = 10, MAX_BINS = 2 * THREADS;

// The windows being sorted, one per row of the grid. A digit of magnitude m goes to bucket m - 1,
// whose `low_bits` low bits place it within its bin. A tile has `per_thread` digits per thread.
struct WindowGroup {
  Windows windows;
  u32 first, bin_bits, low_bits, per_thread;

  INLINE u32 tile_len() const { return per_thread * THREADS; }
  INLINE u32 bins() const { return 1 << bin_bits; }
};

struct Tiles {
  // The sign, then the digit's place in its tile, then LOW_BITS of its bucket.
  u32 *items;
  // Where each bin starts in each tile, and where the last one ends.
  u16 *bin_starts;
  u32 count;

  INLINE u32 *items_of(const WindowGroup &group, u32 tile) const {
    return items + u64(blockIdx.y * count + tile) * group.tile_len();
  }

  INLINE u16 *bin_starts_of(const WindowGroup &group, u32 tile) const {
    return bin_starts + u64(blockIdx.y * count + tile) * (group.bins() + 1);
  }
};

extern __shared__ u32 sorted[];

// Needs 4 bytes of dynamic shared memory per digit of a tile.
KERNEL(THREADS, 1) sort_tiles(Digits digits, WindowGroup group, Tiles tiles) {
  __shared__ u32 cursors[MAX_BINS];
  u32 window = group.first + blockIdx.y, offset = group.windows.offset(window), width = group.windows.width(window);
  i32 own[MAX_PER_THREAD];
#pragma unroll
  for (u32 k = 0; k < MAX_PER_THREAD; k++) {
    u32 index = blockIdx.x * group.tile_len() + k * THREADS + threadIdx.x;
    own[k] = k < group.per_thread && index < digits.count ? digits.load(index, offset, width) : 0;
  }
  u32 *pair = cursors + 2 * threadIdx.x, places[MAX_PER_THREAD];
  pair[0] = pair[1] = 0;
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < MAX_PER_THREAD; k++) {
    if (own[k]) places[k] = atomicAdd(cursors + ((abs(own[k]) - 1) >> group.low_bits), 1);
  }
  __syncthreads();
  u32 total, first_count = pair[0], start = block_offset(first_count + pair[1], total);
  pair[0] = start, pair[1] = start + first_count;
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < MAX_PER_THREAD; k++) {
    if (!own[k]) continue;
    u32 bucket = abs(own[k]) - 1, place_in_tile = k * THREADS + threadIdx.x;
    sorted[cursors[bucket >> group.low_bits] + places[k]] =
        (own[k] & NEGATED) | place_in_tile << LOW_BITS | bucket % (1 << group.low_bits);
  }
  __syncthreads();
  u32 *items = tiles.items_of(group, blockIdx.x);
  u16 *bin_starts = tiles.bin_starts_of(group, blockIdx.x);
  for (u32 index = threadIdx.x; index < total; index += THREADS) items[index] = sorted[index];
  for (u32 bin = threadIdx.x; bin <= group.bins(); bin += THREADS) bin_starts[bin] = bin < group.bins() ? cursors[bin] : total;
}

// A thread's share of a batch of one bin's items. Those from `count` on are not there.
struct Share {
  u32 entries[MAX_PER_THREAD], buckets[MAX_PER_THREAD], count;
};

// For THREADS tiles at a time: the bin's items before each, and where the first lies in it.
__shared__ u32 before[THREADS + 1];
__shared__ u16 starts[THREADS];

// Calls `visit(share)` in every thread, for each tile's worth of the block's bin.
template <class Visit> INLINE void for_each_batch(const WindowGroup &group, const Tiles &tiles, Visit visit) {
  for (u32 first_tile = 0; first_tile < tiles.count; first_tile += THREADS) {
    u32 start = 0, end = 0, total;
    if (first_tile + threadIdx.x < tiles.count) {
      const u16 *bounds = tiles.bin_starts_of(group, first_tile + threadIdx.x) + blockIdx.x;
      start = bounds[0], end = bounds[1];
    }
    before[threadIdx.x] = block_offset(end - start, total);
    starts[threadIdx.x] = start;
    if (threadIdx.x == 0) before[THREADS] = total;
    __syncthreads();
    for (u32 done = 0; done < total; done += group.tile_len()) {
      Share share;
      // A warp takes consecutive items, so a lane searches for its first tile and then walks on.
      u32 len = min(total - done, group.tile_len()), per_thread = (len + THREADS - 1) / THREADS;
      u32 first = threadIdx.x / 32 * 32 * per_thread + threadIdx.x % 32, tile = 0, tile_of[MAX_PER_THREAD];
      share.count = first < len ? min(per_thread, (len - first + 31) / 32) : 0;
#pragma unroll
      for (u32 step = THREADS / 2; step > 0; step /= 2) tile += before[tile + step] <= done + first ? step : 0;
#pragma unroll
      for (u32 k = 0; k < MAX_PER_THREAD; k++) {
        if (k >= share.count) continue;
        u32 index = done + first + 32 * k;
        while (before[tile + 1] <= index) tile++;
        tile_of[k] = first_tile + tile;
        share.entries[k] = tiles.items_of(group, first_tile + tile)[starts[tile] + index - before[tile]];
      }
#pragma unroll
      for (u32 k = 0; k < MAX_PER_THREAD; k++) {
        if (k >= share.count) continue;
        u32 item = share.entries[k];
        share.buckets[k] = item % (1 << LOW_BITS);
        share.entries[k] = (item & NEGATED) | (tile_of[k] * group.tile_len() + ((item & ~NEGATED) >> LOW_BITS));
      }
      visit(share);
    }
  }
}

// How buckets become runs. Rounds of pairwise addition turn each 2^rounds entries of a bucket into
// one summand. The rest stay loose, in room for 2^rounds that each bucket has from `first_loose` on.
// A run has at most `longest` summands: the first `max_pieces` runs and slots are for the pieces of
// longer buckets.
struct RunLayout {
  u32 rounds, first_loose, longest, max_pieces;
};

// Lists the thread's bucket, or its pieces. `counters` is free for the block's use.
INLINE void list_runs(Run run, bool is_bucket, u32 first_slot, const RunLayout &layout, u32 *counters, Totals *totals,
                      Run *runs, SplitBucket *split_buckets) {
  if (run.length > layout.longest) {
    u32 pieces = (run.length + layout.longest - 1) / layout.longest, first_piece = atomicAdd(&totals->pieces, pieces);
    split_buckets[atomicAdd(&totals->split_buckets, 1)] = {first_piece, pieces, run.slot};
    for (u32 piece = 0, done = 0; piece < pieces; piece++, done += layout.longest) {
      runs[first_piece + piece] = {run.start + done, min(layout.longest, run.length - done), 0, 0, first_piece + piece};
    }
    run.length = 0;
  }

  // Longest first, so that the workers of a warp finish together.
  counters[threadIdx.x] = 0;
  __syncthreads();
  u32 rank = THREADS - 1 - min(run.length + run.loose, THREADS - 1), place = is_bucket ? atomicAdd(counters + rank, 1) : 0, total;
  __syncthreads();
  counters[threadIdx.x] = block_offset(counters[threadIdx.x], total);
  __syncthreads();
  if (is_bucket) runs[first_slot + counters[rank] + place] = run;
}

// A block per bin, and a thread per bucket of it. Digit i belongs to point `points[i]`, or without
// them to point i. Needs 6 bytes of dynamic shared memory per digit of a tile.
KERNEL(THREADS, 1)
sort_bins(WindowGroup group, Tiles tiles, const u32 *points, RunLayout layout, Totals *totals, u32 *entries, Run *runs,
          SplitBucket *split_buckets) {
  __shared__ u32 counters[THREADS], shifts[THREADS], ends[THREADS], bin_start;
  counters[threadIdx.x] = 0;
  for_each_batch(group, tiles, [&](const Share &share) {
#pragma unroll
    for (u32 k = 0; k < MAX_PER_THREAD; k++) {
      if (k < share.count) atomicAdd(counters + share.buckets[k], 1);
    }
  });
  __syncthreads();

  u32 count = counters[threadIdx.x], length = count >> layout.rounds;
  u32 total, cursor = block_offset(length << layout.rounds, total);
  if (threadIdx.x == 0) bin_start = atomicAdd(&totals->entries, total);
  __syncthreads();
  cursor += bin_start;
  ends[threadIdx.x] = cursor + (length << layout.rounds);
  u32 first_bucket = (blockIdx.y * gridDim.x + blockIdx.x) << group.low_bits, first_slot = layout.max_pieces + first_bucket;
  auto first_loose = [&](u32 bucket) { return layout.first_loose + ((first_bucket + bucket) << layout.rounds); };
  Run run = {cursor >> layout.rounds, length, first_loose(threadIdx.x), count % (1 << layout.rounds), first_slot + threadIdx.x};
  list_runs(run, threadIdx.x < 1 << group.low_bits, first_slot, layout, counters, totals, runs, split_buckets);

  u16 *sorted_buckets = reinterpret_cast<u16 *>(sorted + group.tile_len());
  for_each_batch(group, tiles, [&](Share &share) {
    counters[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < MAX_PER_THREAD; k++) {
      if (k < share.count) share.buckets[k] |= atomicAdd(counters + share.buckets[k], 1) << LOW_BITS;
    }
    __syncthreads();
    u32 own = counters[threadIdx.x], len, start = block_offset(own, len);
    counters[threadIdx.x] = start, shifts[threadIdx.x] = cursor - start, cursor += own;
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < MAX_PER_THREAD; k++) {
      if (k >= share.count) continue;
      u32 bucket = share.buckets[k] % (1 << LOW_BITS), place = counters[bucket] + (share.buckets[k] >> LOW_BITS);
      sorted[place] = share.entries[k], sorted_buckets[place] = bucket;
    }
    __syncthreads();
#pragma unroll 4
    for (u32 place = threadIdx.x; place < len; place += THREADS) {
      u32 entry = sorted[place], bucket = sorted_buckets[place], index = shifts[bucket] + place;
      if (index >= ends[bucket]) index += first_loose(bucket) - ends[bucket];
      entries[index] = points ? (entry & NEGATED) | points[entry & ~NEGATED] : entry;
    }
  });
}
