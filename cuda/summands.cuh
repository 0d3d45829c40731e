// The two kinds of list that points are summed from.
//
// Reading takes three steps, so that each one's loads can be in flight together: an index gives a
// handle, a handle gives the stored coordinates, and `signed_y` applies the sign.
#pragma once
#include "buckets.cuh"
#include "curve.cuh"

// Points of a key, through a list of entries. A handle is an entry.
struct Gathered {
  const Fp *points;
  const u32 *entries;

  INLINE u32 handle(u32 index) const { return entries[index]; }
  INLINE Coordinate x(u32 entry) const { return Affine::load_x(points, entry & ~NEGATED); }
  INLINE Coordinate y(u32 entry) const { return Affine::load_y(points, entry & ~NEGATED); }
  INLINE Coordinate signed_y(u32 entry, const Coordinate &y) const { return {y.part.negated_if(entry & NEGATED)}; }
};

// The results of a round of pairwise additions. The quads of 32 neighbouring lanes are
// interleaved, so a warp's accesses coalesce and x can be read without y. A handle is an index.
struct Level {
  uint4 *quads;

  INLINE u32 handle(u32 index) const { return index; }
  INLINE Coordinate x(u32 index) const { return {load_quads<Fp>(address(index, 0), 32)}; }
  INLINE Coordinate y(u32 index) const { return {load_quads<Fp>(address(index, 1), 32)}; }
  INLINE Coordinate signed_y(u32, const Coordinate &y) const { return y; }
  INLINE void set_x(u32 index, const Coordinate &x) const { store_quads(address(index, 0), x.part, 32); }
  INLINE void set_y(u32 index, const Coordinate &y) const { store_quads(address(index, 1), y.part, 32); }

private:
  INLINE uint4 *address(u32 index, u32 coordinate) const {
    u64 lane = u64(index) * LANES + lane_in_worker();
    return quads + (lane / 32 * 2 + coordinate) * (Fp::N / 4) * 32 + lane % 32;
  }
};
