// Roots of unity, from three small tables.
#pragma once
#include "field.cuh"

constexpr u32 MAX_LOG_SIZE = 30, COARSE_BITS = 18, FINE_BITS = MAX_LOG_SIZE - COARSE_BITS, SMALL_BITS = 10;

struct Roots {
  // The first powers of the roots of order 2^SMALL_BITS, 2^COARSE_BITS and 2^MAX_LOG_SIZE.
  const Fr *small, *coarse, *fine;

  // The root of order 2^log_order, to the power `exponent`, which wraps around.
  INLINE Fr small_power(u32 log_order, u32 exponent) const {
    return load(small + (exponent << (SMALL_BITS - log_order)) % (1 << SMALL_BITS));
  }

  // The same for any order. Orders above the coarse table's cost a multiplication.
  INLINE Fr power(u32 log_order, u32 exponent) const {
    exponent = (exponent << (MAX_LOG_SIZE - log_order)) % (1 << MAX_LOG_SIZE);
    Fr root = load(coarse + (exponent >> FINE_BITS));
    return log_order <= COARSE_BITS ? root : root * load(fine + exponent % (1 << FINE_BITS));
  }
};

// The low `bits` bits of `index`, reversed.
INLINE u32 reversed(u32 index, u32 bits) { return bits ? __brev(index) >> (32 - bits) : 0; }
