// Points of G1 or G2, and their sums.
#pragma once
#include "coordinate.cuh"

// x = 0 stands for infinity: no point of the prime-order subgroup has it.
struct Affine {
  Coordinate x, y;

  INLINE bool is_infinity() const { return x.is_zero(); }

  // As the host lays points out: x, then y.
  INLINE static Affine load_in_order(const Fp *points, u64 index) {
    return {Coordinate::load(points, 2 * index), Coordinate::load(points, 2 * index + 1)};
  }

  INLINE void store_in_order(Fp *points, u64 index) const { x.store(points, 2 * index), y.store(points, 2 * index + 1); }

  // On the device, every other G1 point has y first. Memory is read in units of 64 bytes, and that
  // keeps each x, which batched addition reads alone, within one of them.
  INLINE static u64 x_at(const Fp *points, u64 index) { return 2 * index + (u64(points + 2 * LANES * index) % 64 != 0); }
  INLINE static Coordinate load_x(const Fp *points, u64 index) { return Coordinate::load(points, x_at(points, index)); }
  INLINE static Coordinate load_y(const Fp *points, u64 index) { return Coordinate::load(points, x_at(points, index) ^ 1); }
  INLINE static Affine load(const Fp *points, u64 index) { return {load_x(points, index), load_y(points, index)}; }
  INLINE void store(Fp *points, u64 index) const { x.store(points, x_at(points, index)), y.store(points, x_at(points, index) ^ 1); }
};

// The point (x / zz, y / zzz), with zz^3 = zzz^2. zz = 0 stands for infinity.
struct Xyzz {
  Coordinate x, y, zz, zzz;

  INLINE static Xyzz infinity() { return {}; }
  INLINE bool is_infinity() const { return zz.is_zero(); }

  INLINE static Xyzz from_affine(const Affine &point) {
    return point.is_infinity() ? infinity() : Xyzz{point.x, point.y, Coordinate::one(), Coordinate::one()};
  }

  INLINE static Xyzz load(const Fp *points, u64 index) {
    Affine front = Affine::load_in_order(points, 2 * index), back = Affine::load_in_order(points, 2 * index + 1);
    return {front.x, front.y, back.x, back.y};
  }

  INLINE void store(Fp *points, u64 index) const {
    Affine{x, y}.store_in_order(points, 2 * index), Affine{zz, zzz}.store_in_order(points, 2 * index + 1);
  }

  // The whole warp calls it.
  INLINE Xyzz from_lane(u32 source) const {
    return {{::from_lane(x.part, source)}, {::from_lane(y.part, source)}, {::from_lane(zz.part, source)},
            {::from_lane(zzz.part, source)}};
  }

  INLINE Affine to_affine() const {
    Coordinate over_zzz = zzz.inverted(), over_z = times(zz, over_zzz);
    return {times(x, times(over_z, over_z)), times(y, over_zzz)};
  }

  INLINE Xyzz doubled() const {
    Coordinate u = y.doubled(), uu = times(u, u), uuu = times(u, uu), q = times(x, uu);
    Coordinate xx = times(x, x), slope = xx.doubled() + xx;
    Coordinate new_x = times(slope, slope) - q.doubled();
    return {new_x, times(slope, q - new_x) - times(uuu, y), times(zz, uu), times(zzz, uuu)};
  }

  INLINE void add(const Affine &point) {
    if (point.is_infinity()) return;
    if (is_infinity()) *this = {point.x, point.y, Coordinate::one(), Coordinate::one()};
    else add_at_offset(point.x * zz - x, point.y * zzz - y);
  }

  INLINE void add(const Xyzz &point) {
    if (point.is_infinity()) return;
    if (is_infinity()) {
      *this = point;
      return;
    }
    Coordinate other_x = point.x * zz, other_y = point.y * zzz;
    *this = {x * point.zz, y * point.zzz, zz * point.zz, zzz * point.zzz};
    add_at_offset(other_x - x, other_y - y);
  }

private:
  // Adds the point (x + dx, y + dy), which is over the same denominators.
  INLINE void add_at_offset(const Coordinate &dx, const Coordinate &dy) {
    if (dx.is_zero()) {
      *this = dy.is_zero() ? doubled() : infinity();
      return;
    }
    Coordinate dx2 = dx.squared(), dx3 = dx * dx2, q = x * dx2;
    zz = zz * dx2, zzz = zzz * dx3;
    x = dy.squared() - dx3 - q.doubled();
    y = Coordinate::cross(dy, q - x, y, dx3);
  }
};

// The sum of `term(i)` for i below `count`, in the warp's first worker. The whole warp calls it.
template <class Term> INLINE Xyzz warp_sum(u32 count, Term term) {
  u32 serial_steps = (count + WORKERS_PER_WARP - 1) / WORKERS_PER_WARP, holders = min(count, WORKERS_PER_WARP);
  Xyzz sum = Xyzz::infinity();
  // One loop for both the serial part and the tree, so that the addition is compiled once.
#pragma unroll 1
  for (u32 step = 0; step < serial_steps || holders > 1; step++) {
    Xyzz next = Xyzz::infinity();
    if (step < serial_steps) {
      u32 index = step * WORKERS_PER_WARP + worker_in_warp();
      if (index < count) next = term(index);
    } else {
      u32 kept = (holders + 1) / 2, source = (threadIdx.x + kept * LANES) % 32;
      next = sum.from_lane(source);
      if (worker_in_warp() + kept >= holders) next.zz = Coordinate::zero();
      holders = kept;
    }
    sum.add(next);
  }
  return sum;
}
