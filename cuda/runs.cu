// Sums runs of points in XYZZ form: a whole bucket, or a piece of an overfull one.
#define SHARE_PRODUCTS
#include "summands.cuh"

// As many blocks as the registers allow without spilling in the loop.
constexpr u32 THREADS = 128, BLOCKS = LANES == 1 ? 3 : 2;

// A worker per slot. Summands are in `level` if there were rounds of pairs, and else are entries.
// Without `runs`, all entries are in one bucket, and the slots share them evenly.
KERNEL(THREADS, BLOCKS)
sum_runs(Gathered gathered, Level level, u32 rounds, const Totals *totals, const Run *runs, u32 max_pieces, u32 slots,
         Fp *sums) {
  u32 worker = worker_in_grid();
  if (worker >= slots || (worker >= totals->pieces && worker < max_pieces)) return;
  u32 summands = totals->entries >> rounds, step = runs ? 1 : slots, own_loose = (summands << rounds) + worker;
  Run run = {worker, (summands + slots - 1 - worker) / slots, own_loose, own_loose < totals->entries, worker};
  if (runs) run = runs[worker];

  auto is_in_level = [&](u32 i) { return rounds > 0 && i < run.length; };
  auto handle = [&](u32 i) {
    u32 index = i < run.length ? run.start + i * step : run.first_loose + (i - run.length);
    return is_in_level(i) || i == run.length + run.loose ? index : gathered.handle(index);
  };
  Xyzz sum = Xyzz::infinity();
#pragma unroll 1
  for (u32 i = 0, own = handle(0), next; i < run.length + run.loose; i++, own = next) {
    Affine point = is_in_level(i) ? Affine{level.x(own), level.y(own)} : Affine{gathered.x(own), gathered.y(own)};
    next = handle(i + 1);
    // An index into a level never has the sign bit.
    sum.add(Affine{point.x, gathered.signed_y(own, point.y)});
  }
  sum.store(sums, run.slot);
}
