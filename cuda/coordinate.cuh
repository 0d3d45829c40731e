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
INLINE u32 worker_lanes() { return (2 * LANES - 1) << LANES * worker_in_warp(); }

// Whether `condition` holds in all of the worker's lanes.
INLINE bool in_all_lanes(bool condition) {
  return LANES == 1 ? condition : __shfl_sync(worker_lanes(), u32(condition), threadIdx.x % 32 ^ 1) & condition;
}

// The other lane's value; with one lane, its own.
INLINE Fp partner(const Fp &value) {
  return LANES == 1 ? value : from_lane(value, threadIdx.x % 32 ^ 1, worker_lanes());
}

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

  INLINE Coordinate operator*(const Coordinate &y) const {
    if constexpr (LANES == 1) return {part * y.part};
    // x0 y0 - x1 y1 in lane 0, and x1 y0 + x0 y1 in lane 1.
    bool upper = lane_in_worker();
    Fp other_x = partner(Fp::select(upper, -part, part)), other_y = partner(y.part);
    return {Fp::sum_of_products(part, Fp::select(upper, other_y, y.part), other_x, Fp::select(upper, y.part, other_y))};
  }

  // A product that is only ever multiplied or squared. Fp2's negations need reduced parts.
  INLINE Coordinate times_lazily(const Coordinate &y) const {
    if constexpr (LANES == 1) return {part.times_unreduced(y.part)};
    else return *this * y;
  }

  INLINE Coordinate squared() const {
    if constexpr (LANES == 1) return {part.squared()};
    // (x0 + x1) (x0 - x1) in lane 0, and 2 x1 x0 in lane 1. The first factor is below 2p.
    bool upper = lane_in_worker();
    Fp other = partner(part);
    return {part.plus_unreduced(Fp::select(upper, part, other)) * Fp::select(upper, other, part - other)};
  }

  // a b - c d.
  INLINE static Coordinate cross(const Coordinate &a, const Coordinate &b, const Coordinate &c, const Coordinate &d) {
    if constexpr (LANES == 1) return {Fp::sum_of_products(a.part, b.part, -c.part, d.part)};
    else return a * b - c * d;
  }

  INLINE Coordinate inverted() const {
    if constexpr (LANES == 1) return {inverse(part)};
    Fp square = part.squared();
    return {Fp::select(lane_in_worker(), -part, part) * inverse(square + partner(square))};
  }
};

// For code that is seldom run, where one shared copy keeps the kernels small.
OUTLINE Coordinate times(Coordinate x, Coordinate y) { return x * y; }
