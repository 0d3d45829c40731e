// A multiple of a G1 point, in half the doublings (Gallant, Lambert and Vanstone).
#pragma once
#include "curve.cuh"

// (x, y) -> (beta x, y) multiplies by lambda, and lambda^2 + lambda + 1 = r.
struct Endomorphism {
  Fp beta;
  Fr lambda;  // A plain integer of 128 bits.
};

// One shared copy, for additions outside the loop over windows.
OUTLINE Xyzz plus(Xyzz sum, Xyzz term) {
  sum.add(term);
  return sum;
}

// A scalar as halves[0] + halves[1] lambda, each in signed digits of four bits.
struct SplitScalar {
  static constexpr i32 WINDOWS = 33, LARGEST_DIGIT = 8;
  Fr halves[2] = {};

  // By long division. `scalar` is a plain integer.
  INLINE SplitScalar(Fr scalar, const Fr &lambda) {
#pragma unroll 1
    for (int bit = 255; bit >= 0; bit--) {
      halves[0] = halves[0].plus_unreduced(halves[0]), halves[1] = halves[1].plus_unreduced(halves[1]);
      halves[0].limbs[0] |= scalar.limbs[7] >> 31;
      scalar = scalar.plus_unreduced(scalar);
      Fr less = halves[0] - lambda;
      if (less.limbs[7] == 0) halves[0] = less, halves[1].limbs[0] |= 1;
    }
    // Adding 8 to each window makes its digit signed.
    for (Fr &half : halves) half = half.plus_unreduced({{0x88888888, 0x88888888, 0x88888888, 0x88888888, 8, 0, 0, 0}});
  }

  INLINE i32 digit(u32 half, u32 window) const { return i32(halves[half].limbs[window / 8] >> window % 8 * 4 & 15) - 8; }
};

// A point's first multiples, over the same denominators. No sum depends on the curve's constant, so
// the numerators add like affine points, and the table needs no inversion.
struct Multiples {
  Affine numerators[1 + SplitScalar::LARGEST_DIGIT];
  Coordinate zz, zzz;

  INLINE explicit Multiples(const Xyzz &point) : zz(point.zz), zzz(point.zzz) {
    numerators[0] = {}, numerators[1] = {point.x, point.y};
#pragma unroll 1
    for (int last = 1; last < SplitScalar::LARGEST_DIGIT; last++) {
      Xyzz next = plus(Xyzz::from_affine(numerators[last]), Xyzz::from_affine(numerators[1]));
#pragma unroll 1
      for (int i = 1; i <= last; i++) numerators[i] = {numerators[i].x * next.zz, numerators[i].y * next.zzz};
      numerators[last + 1] = {next.x, next.y};
      zz = zz * next.zz, zzz = zzz * next.zzz;
    }
  }
};

// Four doublings, through Jacobian form, where each takes two multiplications fewer.
INLINE Xyzz times_16(const Xyzz &point) {
  Coordinate x = point.x * point.zz, y = point.y * point.zzz, z = point.zz;
#pragma unroll 1
  for (int step = 0; step < 4; step++) {
    z = (y * z).doubled();
    Coordinate xx = x.squared(), slope = xx.doubled() + xx, yy2 = y.squared().doubled(), q = (x * yy2).doubled();
    x = slope.squared() - q.doubled();
    y = Coordinate::cross(slope, q - x, yy2.doubled(), yy2);
  }
  Coordinate zz = z * z;
  return {x, y, zz, zz * z};
}

// `scalar` is a plain integer.
OUTLINE Xyzz multiple(Xyzz point, Fr scalar, const Endomorphism &map) {
  SplitScalar split(scalar, map.lambda);
  Multiples multiples(point);
  Xyzz sum = Xyzz::infinity();
  // A zero digit adds infinity. Skipping ahead instead would leave a warp's lanes in different steps.
#pragma unroll 1
  for (i32 window = SplitScalar::WINDOWS - 1; window >= 0; window--) {
    if (!sum.is_infinity()) sum = times_16(sum);
#pragma unroll 1
    for (u32 half = 0; half < 2; half++) {
      i32 digit = split.digit(half, window);
      Affine term = multiples.numerators[abs(digit)];
      sum.add(Affine{half ? term.x * Coordinate{map.beta} : term.x, {term.y.part.negated_if(digit < 0)}});
    }
  }
  return {sum.x, sum.y, sum.zz * multiples.zz, sum.zzz * multiples.zzz};
}
