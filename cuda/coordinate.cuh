// The field that a curve's coordinates are in: Fp, or Fp2 when compiled with VARIANT_G2.
//
// An Fp2 element lives in two neighbouring lanes, one coefficient each, so G2 needs few more
// registers than G1. The lanes of one element, a "worker", always take the same branches.
#pragma once
#include "inverse.cuh"

#ifndef VARIANT_G2
constexpr u32 LANES = 1;
#else
constexpr u32 LANES = 2;
#endif

constexpr u32 WORKERS_PER_WARP = 32 / LANES;

INLINE u32 lane_in_worker() { return threadIdx.x % LANES; }
INLINE u32 worker_in_warp() { return threadIdx.x % 32 / LANES; }
INLINE u32 worker_in_grid() { return blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES; }
INLINE u32 warp_in_grid() { return worker_in_grid() / WORKERS_PER_WARP; }
INLINE u32 worker_lanes() { return (2 * LANES - 1) << LANES * worker_in_warp(); }

// Whether `condition` holds in all of the worker's lanes.
INLINE bool in_all_lanes(bool condition) {
  return LANES == 1 ? condition : __shfl_sync(worker_lanes(), u32(condition), threadIdx.x % 32 ^ 1) & condition;
}

// The other lane's value; with one lane, its own.
INLINE Fp partner(const Fp &value) {
  return LANES == 1 ? value : from_lane(value, threadIdx.x % 32 ^ 1, worker_lanes());
}

// This lane's part of a product.
INLINE Fp product(const Fp &x, const Fp &y) {
  if constexpr (LANES == 1) return x * y;
  // x0 y0 - x1 y1 in lane 0, and x1 y0 + x0 y1 in lane 1.
  bool upper = lane_in_worker();
  Fp other_x = partner(Fp::select(upper, -x, x)), other_y = partner(y);
  return Fp::sum_of_products(x, Fp::select(upper, other_y, y), other_x, Fp::select(upper, y, other_y));
}

INLINE Fp square(const Fp &x) {
  if constexpr (LANES == 1) return x.squared();
  // (x0 + x1) (x0 - x1) in lane 0, and 2 x1 x0 in lane 1. The first factor is below 2p.
  bool upper = lane_in_worker();
  Fp other = partner(x);
  return x.plus_unreduced(Fp::select(upper, x, other)) * Fp::select(upper, other, x - other);
}

// A call costs a tenth of a product, but a loop of many inlined ones overflows the instruction cache
// and is slow to compile. A unit that defines SHARE_PRODUCTS calls these for all of them.
OUTLINE Fp shared_product(Fp x, Fp y) { return product(x, y); }
OUTLINE Fp shared_square(Fp x) { return square(x); }

struct Coordinate {
  Fp part;

  INLINE static Coordinate zero() { return {Fp::zero()}; }
  INLINE static Coordinate one() { return {Fp::select(lane_in_worker(), Fp::zero(), Fp::one())}; }

  // b in y^2 = x^3 + b: 4, or 4 + 4u.
  INLINE static Coordinate curve_constant() { return Coordinate{Fp::one()}.doubled().doubled(); }

  INLINE static Coordinate load(const Fp *array, u64 index) { return {::load(array + index * LANES + lane_in_worker())}; }
  INLINE void store(Fp *array, u64 index) const { ::store(array + index * LANES + lane_in_worker(), part); }

  INLINE bool is_zero() const { return in_all_lanes(part.is_zero()); }
  INLINE Coordinate operator+(const Coordinate &y) const { return {part + y.part}; }
  INLINE Coordinate operator-(const Coordinate &y) const { return {part - y.part}; }
  INLINE Coordinate operator-() const { return {-part}; }
  INLINE Coordinate doubled() const { return {part + part}; }

#ifdef SHARE_PRODUCTS
  INLINE Coordinate operator*(const Coordinate &y) const { return {shared_product(part, y.part)}; }
  INLINE Coordinate squared() const { return {shared_square(part)}; }
#else
  INLINE Coordinate operator*(const Coordinate &y) const { return {product(part, y.part)}; }
  INLINE Coordinate squared() const { return {square(part)}; }
#endif

  // A product that is only ever multiplied or squared. Fp2's negations need reduced parts.
  INLINE Coordinate times_lazily(const Coordinate &y) const {
    if constexpr (LANES == 1) return {part.times_unreduced(y.part)};
    else return *this * y;
  }

  // a b - c d.
  INLINE static Coordinate cross(const Coordinate &a, const Coordinate &b, const Coordinate &c, const Coordinate &d) {
    if constexpr (LANES == 1) return {Fp::sum_of_products(a.part, b.part, -c.part, d.part)};
    else return a * b - c * d;
  }

  INLINE Coordinate inverted() const {
    if constexpr (LANES == 1) return {inverse(part)};
    Fp own = part.squared();
    return {Fp::select(lane_in_worker(), -part, part) * inverse(own + partner(own))};
  }
};

// For code that is seldom run, where one shared copy keeps the kernels small.
INLINE Coordinate times(const Coordinate &x, const Coordinate &y) { return {shared_product(x.part, y.part)}; }
