// Integer types, and the PTX instructions that chain through the carry flag.
//
// The statements are volatile so that the compiler keeps their order, which is all that ties a
// carry to its use. ptxas fuses each low and high multiply-add into one wide instruction.
#ifndef SNARKMILL_CARRY_CUH
#define SNARKMILL_CARRY_CUH

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;

#define INLINE __device__ __forceinline__
#define OUTLINE __device__ __noinline__
#define KERNEL(threads, blocks_per_sm) extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)

#define CARRY_OP(name, instruction)                                                \
  INLINE u32 name(u32 x, u32 y) {                                                  \
    u32 result;                                                                    \
    asm volatile(instruction " %0, %1, %2;" : "=r"(result) : "r"(x), "r"(y));      \
    return result;                                                                 \
  }

CARRY_OP(add_first, "add.cc.u32")
CARRY_OP(add_next, "addc.cc.u32")
CARRY_OP(add_last, "addc.u32")
CARRY_OP(sub_first, "sub.cc.u32")
CARRY_OP(sub_next, "subc.cc.u32")
CARRY_OP(sub_last, "subc.u32")

// (low, high) += x * y, starting a chain.
INLINE void mad_first(u32 &low, u32 &high, u32 x, u32 y) {
  asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;" : "+r"(low), "+r"(high) : "r"(x), "r"(y));
}

// (low, high) += x * y + carry.
INLINE void mad_next(u32 &low, u32 &high, u32 x, u32 y) {
  asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;" : "+r"(low), "+r"(high) : "r"(x), "r"(y));
}

// (low, high) = x * y.
INLINE void mul_wide(u32 &low, u32 &high, u32 x, u32 y) {
  asm("{ .reg .u64 t; mul.wide.u32 t, %2, %3; mov.b64 {%0, %1}, t; }" : "=r"(low), "=r"(high) : "r"(x), "r"(y));
}

// sum + x * y. Left to itself, the compiler widens the factors first and multiplies three times.
INLINE i64 mad_signed(i32 x, i32 y, i64 sum) {
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(sum) : "r"(x), "r"(y));
  return sum;
}

#endif
