// Points as key files hold them: big-endian x then y, the u coefficient first, flags in the top bits.
#pragma once
#include "curve.cuh"

constexpr u32 INFINITY_FLAG = 1u << 30;

// Converts between the file's order and the device's, either way.
INLINE Fp swap_order(const Fp &part) {
  Fp swapped;
#pragma unroll
  for (int i = 0; i < Fp::N; i++) swapped.limbs[i] = __byte_perm(part.limbs[Fp::N - 1 - i], 0, 0x0123);
  return partner(swapped);
}

// The flags are in x's first byte, which belongs to the worker's last lane.
INLINE u32 infinity_flag() { return lane_in_worker() == LANES - 1 ? INFINITY_FLAG : 0; }

// Returns whether the encoding is canonical and, if that is asked, the point is on the curve.
INLINE bool decode(Affine &point, bool check_curve) {
  Fp x = swap_order(point.x.part), y = swap_order(point.y.part), unflagged = x;
  unflagged.limbs[Fp::N - 1] ^= infinity_flag();
  if (in_all_lanes(unflagged.is_zero() && y.is_zero())) {
    point = {};
    return true;
  }
  if (!in_all_lanes(x.is_reduced() && y.is_reduced())) return false;
  point = {{x * Fp::montgomery_factor()}, {y * Fp::montgomery_factor()}};
  if (!check_curve) return true;
  Coordinate excess = point.y.squared() - point.x.squared() * point.x - Coordinate::curve_constant();
  return excess.is_zero() && !point.is_infinity();
}

INLINE Affine encode(const Affine &point) {
  Fp x = point.x.part.integer(), y = point.y.part.integer();
  if (point.is_infinity()) x.limbs[Fp::N - 1] = infinity_flag(), y = Fp::zero();
  return {{swap_order(x)}, {swap_order(y)}};
}
