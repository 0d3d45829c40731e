// Multiples of one point, for development keys.
#define SHARE_PRODUCTS
#include "encoding.cuh"

constexpr u32 THREADS = 128;

// Entry (w << bits) + d of the table is d * 2^(w bits) times `base`.
KERNEL(THREADS, 2) fill_multiples(const Fp *base, u32 bits, u32 count, Fp *table) {
  u32 index = worker_in_grid();
  if (index >= count) return;
  u32 shift = (index >> bits) * bits;
  Xyzz multiple = Xyzz::infinity();
#pragma unroll 1
  for (i32 bit = shift + bits - 1; bit >= 0; bit--) {
    multiple = multiple.doubled();
    if (bit >= i32(shift) && index >> (bit - shift) & 1) multiple.add(Affine::load_in_order(base, 0));
  }
  multiple.to_affine().store(table, index);
}

// Encodes each scalar's multiple of the table's base. `bits` divides 32.
KERNEL(THREADS, 2) multiply_base(const Fp *table, u32 bits, const Fr *scalars, u32 count, Fp *encoded) {
  u32 index = worker_in_grid();
  if (index >= count) return;
  Fr scalar = load(scalars + index).integer();
  Xyzz multiple = Xyzz::infinity();
#pragma unroll 1
  for (u32 window = 0; window * bits < 256; window++) {
    u32 digit = scalar.limbs[window * bits / 32] >> window * bits % 32 & ((1 << bits) - 1);
    multiple.add(Affine::load(table, (window << bits) + digit));
  }
  encode(multiple.to_affine()).store_in_order(encoded, index);
}
