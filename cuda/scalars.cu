// Turns vectors and witnesses into the digits and point lists that an MSM starts from.
#include "digits.cuh"
#include "packed.cuh"
#include "warp.cuh"

// Recodes `factor * values[first + i]`. `factor` is a plain integer, so the product leaves
// Montgomery form. If `reversed_bits` is not zero, the values are in bit-reversed order.
KERNEL(256, 2) recode(const Fr *values, u32 first, u32 reversed_bits, Fr factor, Fr bias, Digits digits) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= digits.count) return;
  u32 position = reversed_bits ? __brev(first + index) >> (32 - reversed_bits) : first + index;
  digits.store(index, load(values + position) * factor, bias);
}

// The variables that have a point, and for each word of them the number before it.
struct Density {
  const u64 *words;
  const u32 *ranks;
};

// Lists the points of the words in [first_word, end_word) whose scalar is one, and those whose
// scalar is wide, with its digits. Points are numbered from the range's first. A warp takes 32
// words, and then a lane per variable, so that reads and writes coalesce. Without `wide_points`,
// for a dense witness, every point gets digits in its own place, zero unless its scalar is wide.
KERNEL(256, 2)
split_witness(Packed witness, Density density, u32 first_word, u32 end_word, Fr bias, u32 *cursors, u32 *ones,
              u32 *wide_points, Digits digits) {
  u32 lane = threadIdx.x % 32, own_word = first_word + blockIdx.x * blockDim.x + threadIdx.x;
  u64 own_ones = 0, own_wide = 0;
  if (own_word < end_word) {
    own_ones = witness.is_one[own_word] & density.words[own_word];
    own_wide = (wide_points ? witness.is_wide[own_word] : ~0ull) & density.words[own_word];
  }
  u32 own_one_slot = warp_reserve(cursors, __popcll(own_ones));
  u32 own_wide_slot = warp_reserve(cursors + 1, __popcll(own_wide));

  for (u32 left = __ballot_sync(~0u, own_ones | own_wide ? 1 : 0); left; left &= left - 1) {
    u32 owner = __ffs(left) - 1, word = own_word - lane + owner;
    u64 is_one = __shfl_sync(~0u, own_ones, owner), is_wide = __shfl_sync(~0u, own_wide, owner);
    u32 one_slot = __shfl_sync(~0u, own_one_slot, owner), wide_slot = __shfl_sync(~0u, own_wide_slot, owner);
#pragma unroll 1
    for (u32 bit = lane; bit < 64; bit += 32) {
      u32 point = density.ranks[word] - density.ranks[first_word] + bits_below(density.words[word], bit);
      if (is_one >> bit & 1) ones[one_slot + bits_below(is_one, bit)] = point;
      if (is_wide >> bit & 1) {
        u32 slot = wide_points ? wide_slot + bits_below(is_wide, bit) : point, variable = 64 * word + bit;
        if (wide_points) wide_points[slot] = point;
        digits.store(slot, witness.wide_at(variable) ? witness.wide_value(variable).integer() : Fr::zero(), bias);
      }
    }
  }
}
