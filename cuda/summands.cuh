// The two kinds of list that points are summed from.
#pragma once
#include "buckets.cuh"
#include "curve.cuh"

// Points of a key, through a list of entries. A handle is an entry.
struct Gathered {
  const Fp *points;
  const u32 *entries;

  INLINE u32 handle(u32 index) const { return entries[index]; }

  INLINE Coordinate x(u32 entry) const {
    return entry == NO_ENTRY ? Coordinate::zero() : Coordinate::load(points, 2ull * (entry & ~NEGATED));
  }

  INLINE Coordinate y(u32 entry) const {
    Coordinate y = entry == NO_ENTRY ? Coordinate::zero() : Coordinate::load(points, 2ull * (entry & ~NEGATED) + 1);
    return {Fp::select(entry & NEGATED, -y.part, y.part)};
  }

  INLINE void prefetch_point(u32 entry, bool with_y) const {
    if (entry == NO_ENTRY) return;
    const Fp *x = points + 2ull * LANES * (entry & ~NEGATED) + lane_in_worker();
    prefetch(x), prefetch(x[with_y ? LANES : 0].limbs + Fp::N - 1);
  }
};

// The results of a round of pairwise additions. The quads of 32 neighbouring lanes are
// interleaved, so a warp's accesses coalesce and x can be read without y. A handle is an index.
struct Level {
  uint4 *quads;

  INLINE u32 handle(u32 index) const { return index; }
  INLINE Coordinate x(u32 index) const { return {load_quads<Fp>(address(index, 0), 32)}; }
  INLINE Coordinate y(u32 index) const { return {load_quads<Fp>(address(index, 1), 32)}; }
  INLINE void set_x(u32 index, const Coordinate &x) const { store_quads(address(index, 0), x.part, 32); }
  INLINE void set_y(u32 index, const Coordinate &y) const { store_quads(address(index, 1), y.part, 32); }

  INLINE void prefetch_point(u32 index, bool with_y) const {
    for (u32 quad = 0; quad < (with_y ? 2 : 1) * QUADS; quad++) prefetch(address(index, 0) + 32 * quad);
  }

private:
  static constexpr u32 QUADS = Fp::N / 4;

  INLINE uint4 *address(u32 index, u32 coordinate) const {
    u64 lane = u64(index) * LANES + lane_in_worker();
    return quads + (lane / 32 * 2 + coordinate) * QUADS * 32 + lane % 32;
  }
};
