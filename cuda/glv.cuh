// A multiple of a G1 point, in half the doublings (Gallant, Lambert and Vanstone).
#pragma once
#include "curve.cuh"

// (x, y) -> (beta x, y) multiplies by lambda, and lambda^2 + lambda + 1 = r.
struct Endomorphism {
  Fp beta;
  Fr lambda;  // A plain integer of 128 bits.
};

// Four doublings, through Jacobian form, where each takes two multiplications fewer.
INLINE Xyzz times_16(const Xyzz &point) {
  Coordinate x = point.x * point.zz, y = point.y * point.zzz, z = point.zz;
#pragma unroll 1
  for (int step = 0; step < 4; step++) {
    Coordinate xx = x.squared(), slope = xx.doubled() + xx, yy2 = y.squared().doubled(), q = (x * yy2).doubled();
    z = (y * z).doubled();
    x = slope.squared() - q.doubled();
    y = slope * (q - x) - yy2.squared().doubled();
  }
  Coordinate zz = z.squared();
  return {x, y, zz, zz * z};
}

// `scalar` is a plain integer.
OUTLINE Xyzz multiple(Affine point, Fr scalar, const Endomorphism &map) {
  // scalar = halves[0] + halves[1] lambda, by long division.
  Fr halves[2] = {};
#pragma unroll 1
  for (int bit = 255; bit >= 0; bit--) {
    halves[0] = halves[0].plus_unreduced(halves[0]), halves[1] = halves[1].plus_unreduced(halves[1]);
    halves[0].limbs[0] |= scalar.limbs[7] >> 31;
    scalar = scalar.plus_unreduced(scalar);
    Fr less = halves[0] - map.lambda;
    if (less.limbs[7] == 0) halves[0] = less, halves[1].limbs[0] |= 1;
  }
  // Adding 8 to each of 33 windows makes their digits signed.
  for (Fr &half : halves) half = half.plus_unreduced({{0x88888888, 0x88888888, 0x88888888, 0x88888888, 8, 0, 0, 0}});

  Affine table[8];
  table[0] = point;
  Xyzz sum = Xyzz::from_affine(point);
  // The first seven steps fill the table, so that the addition is compiled once.
#pragma unroll 1
  for (int step = -7; step < 2 * 33; step++) {
    Affine term = point;
    if (step >= 0) {
      u32 half = step % 2, window = 32 - step / 2;
      if (step == 0) sum = Xyzz::infinity();
      if (half == 0 && !sum.is_infinity()) sum = times_16(sum);
      i32 digit = i32(halves[half].limbs[window / 8] >> window % 8 * 4 & 15) - 8;
      if (digit == 0) continue;
      term = table[abs(digit) - 1];
      if (digit < 0) term.y = -term.y;
      if (half) term.x = times(term.x, {map.beta});
    }
    sum.add(term);
    if (step < 0) table[step + 8] = sum.to_affine();
  }
  return sum;
}
