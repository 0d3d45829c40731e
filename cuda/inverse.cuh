// Inversion in Fp by Bernstein and Yang's division steps.
//
// It takes about as many wide multiplications as 13 field products, against 450 products for
// Fermat's method. That is cheap enough for each thread to invert its own batch.
#pragma once
#include "field.cuh"

// A signed integer in 30-bit limbs. The top limb holds the sign.
struct Signed {
  static constexpr int N = 13, BITS = 30;
  static constexpr i32 MASK = (1 << BITS) - 1;
  i32 limbs[N];

  __device__ static constexpr Signed from_words(const u32 (&words)[Fp::N]) {
    Signed result = {};
#pragma unroll
    for (int i = 0; i < N; i++) {
      int word = BITS * i / 32;
      u64 pair = words[word] | (word + 1 < Fp::N ? u64(words[word + 1]) << 32 : 0);
      result.limbs[i] = i32(pair >> BITS * i % 32) & MASK;
    }
    return result;
  }

  // For a value in [0, p).
  INLINE Fp to_field() const {
    Fp result;
#pragma unroll
    for (int i = 0; i < Fp::N; i++) {
      int limb = 32 * i / BITS;
      result.limbs[i] = u32((limbs[limb] | u64(limbs[limb + 1]) << BITS) >> 32 * i % BITS);
    }
    return result;
  }

  INLINE bool is_negative() const { return limbs[N - 1] < 0; }

  INLINE bool is_zero() const {
    i32 any = 0;
#pragma unroll
    for (int i = 0; i < N; i++) any |= limbs[i];
    return any == 0;
  }
};

// The linear map that 30 steps apply to (f, g), times 2^30.
struct StepMatrix {
  i32 ff, fg, gf, gg;
};

// The steps depend only on the low bits. `delta` is twice the paper's, in its half-integer variant.
INLINE StepMatrix division_steps(i32 &delta, u32 f, u32 g) {
  StepMatrix m = {1, 0, 0, 1};
#pragma unroll 10
  for (int step = 0; step < Signed::BITS; step++) {
    i32 odd = g & 1;
    bool swap = odd && delta > 0;
    i32 sign = swap ? -1 : odd;
    u32 next_f = swap ? g : f;
    i32 next_ff = swap ? m.gf : m.ff, next_fg = swap ? m.gg : m.fg;
    g = (g + sign * f) >> 1;
    m = {2 * next_ff, 2 * next_fg, m.gf + sign * m.ff, m.gg + sign * m.fg};
    f = next_f;
    delta = 2 + (swap ? -delta : delta);
  }
  return m;
}

// (s x + t y + k p) / 2^30, for factors that make the division exact.
INLINE Signed combine(i32 s, const Signed &x, i32 t, const Signed &y, i32 k = 0) {
  constexpr Signed modulus = Signed::from_words(BaseModulus::value().at);
  Signed result;
  i64 carry = 0;
#pragma unroll
  for (int i = 0; i < Signed::N; i++) {
    carry = mad_signed(s, x.limbs[i], mad_signed(t, y.limbs[i], carry));
    carry += i64(k) * modulus.limbs[i];
    if (i > 0) result.limbs[i - 1] = i32(carry) & Signed::MASK;
    carry >>= Signed::BITS;
  }
  result.limbs[Signed::N - 1] = i32(carry);
  return result;
}

// (s x + t y) / 2^30 modulo p. It exceeds the larger of x and y by at most p / 2, and there are
// at most 30 rounds, so the 390 bits suffice.
INLINE Signed combine_modulo(i32 s, const Signed &x, i32 t, const Signed &y) {
  constexpr u32 factor = negated_inverse<BaseModulus>();
  u32 clears_low_limb = (u32(s) * x.limbs[0] + u32(t) * y.limbs[0]) * factor;
  return combine(s, x, t, y, i32(clears_low_limb << 2) >> 2);
}

// 1 / x, or zero for zero. x may be below two moduli.
OUTLINE Fp inverse(Fp x) {
  constexpr Signed modulus = Signed::from_words(BaseModulus::value().at);
  constexpr i32 UNIT = 1 << Signed::BITS;
  // Throughout, d x = f R^2 and e x = g R^2, so that d ends in Montgomery form.
  Signed f = modulus, g = Signed::from_words(x.limbs);
  Signed d = {}, e = Signed::from_words(Fp::montgomery_factor().limbs);
  for (i32 delta = 1; !g.is_zero();) {
    StepMatrix m = division_steps(delta, f.limbs[0], g.limbs[0]);
    Signed next = combine(m.ff, f, m.fg, g);
    g = combine(m.gf, f, m.gg, g), f = next;
    next = combine_modulo(m.ff, d, m.fg, e);
    e = combine_modulo(m.gf, d, m.gg, e), d = next;
  }
  while (!d.is_negative()) d = combine(UNIT, d, 0, d, -UNIT);
  while (d.is_negative()) d = combine(UNIT, d, 0, d, UNIT);
  Fp result = d.to_field();
  return f.is_negative() ? -result : result;
}
