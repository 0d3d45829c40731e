// The two primes of BLS12-381, and the Montgomery constants derived from them.
#pragma once
#include "carry.cuh"

template <int N> struct Words {
  u32 at[N];
};

struct BaseModulus {
  static constexpr int N = 12;
  __device__ static constexpr Words<N> value() {
    return {{0xffffaaab, 0xb9feffff, 0xb153ffff, 0x1eabfffe, 0xf6b0f624, 0x6730d2a0, 0xf38512bf, 0x64774b84,
             0x434bacd7, 0x4b1ba7b6, 0x397fe69a, 0x1a0111ea}};
  }
};

struct ScalarModulus {
  static constexpr int N = 8;
  __device__ static constexpr Words<N> value() {
    return {{0x00000001, 0xffffffff, 0xfffe5bfe, 0x53bda402, 0x09a1d805, 0x3339d808, 0x299d7d48, 0x73eda753}};
  }
};

// 2^exponent modulo M.
template <class M> __device__ constexpr Words<M::N> power_of_two(int exponent) {
  Words<M::N> modulus = M::value(), x = {{1}};
  for (int step = 0; step < exponent; step++) {
    Words<M::N> reduced = {};
    u32 carry = 0, borrow = 0;
    for (int i = 0; i < M::N; i++) {
      u32 doubled = x.at[i] << 1 | carry;
      carry = x.at[i] >> 31;
      u64 difference = u64(doubled) - modulus.at[i] - borrow;
      borrow = u32(difference >> 63);
      x.at[i] = doubled;
      reduced.at[i] = u32(difference);
    }
    if (!borrow) x = reduced;
  }
  return x;
}

// -1/M modulo 2^32, by Newton's iteration.
template <class M> __device__ constexpr u32 negated_inverse() {
  u32 inverse = 1;
  for (int step = 0; step < 5; step++) inverse *= 2 - M::value().at[0] * inverse;
  return 0 - inverse;
}
