// A full product from three half-size ones. It trades a quarter of the multiplications, which are
// the bottleneck, for additions, which run on a pipe of their own.
#pragma once
#include "carry.cuh"

// product = x * y, for H limbs each.
template <int H> INLINE void schoolbook(u32 *product, const u32 *x, const u32 *y) {
  u32 sums[2][2 * H + 1] = {};
#pragma unroll
  for (int j = 0; j < H; j++) mul_wide(sums[j & 1][j], sums[j & 1][j + 1], x[j], y[0]);
#pragma unroll
  for (int i = 1; i < H; i++) {
#pragma unroll
    for (int odd = 1; odd >= 0; odd--) {
      u32 *sum = sums[(i + odd) & 1] + i;
      mad_first(sum[odd], sum[odd + 1], x[odd], y[i]);
#pragma unroll
      for (int j = odd + 2; j < H; j += 2) mad_next(sum[j], sum[j + 1], x[j], y[i]);
    }
    sums[~i & 1][i + H] = add_last(sums[~i & 1][i + H], 0);
  }
  product[0] = sums[0][0];
  product[1] = add_first(sums[0][1], sums[1][1]);
#pragma unroll
  for (int j = 2; j < 2 * H; j++) product[j] = add_next(sums[0][j], sums[1][j]);
}

// |x - y|, and all ones if x < y.
template <int H> INLINE u32 distance(u32 (&result)[H], const u32 *x, const u32 *y) {
  result[0] = sub_first(x[0], y[0]);
#pragma unroll
  for (int j = 1; j < H; j++) result[j] = sub_next(x[j], y[j]);
  u32 sign = sub_last(0, 0);
  result[0] = sub_first(result[0] ^ sign, sign);
#pragma unroll
  for (int j = 1; j < H; j++) result[j] = sub_next(result[j] ^ sign, sign);
  return sign;
}

template <int N> INLINE void karatsuba(u32 (&product)[2 * N], const u32 (&x)[N], const u32 (&y)[N]) {
  constexpr int H = N / 2;
  u32 dx[H], dy[H], middle[N + 1];
  u32 sign = distance(dx, x, x + H) ^ distance(dy, y + H, y);
  schoolbook<H>(middle, dx, dy);
  schoolbook<H>(product, x, y);
  schoolbook<H>(product + N, x + H, y + H);

  // x0 y1 + x1 y0 = (x0 - x1)(y1 - y0) + x0 y0 + x1 y1
  add_first(sign, sign);
#pragma unroll
  for (int j = 0; j < N; j++) middle[j] = add_next(middle[j] ^ sign, product[j]);
  middle[N] = add_last(sign, 0);
  middle[0] = add_first(middle[0], product[N]);
#pragma unroll
  for (int j = 1; j <= N; j++) middle[j] = add_next(middle[j], j < N ? product[N + j] : 0);
  product[H] = add_first(product[H], middle[0]);
#pragma unroll
  for (int j = 1; j < N + H; j++) product[H + j] = add_next(product[H + j], j <= N ? middle[j] : 0);
}
