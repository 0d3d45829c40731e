// Prime fields in Montgomery form. Results are fully reduced unless a name says otherwise.
#pragma once
#include "montgomery.cuh"

// A factor w that is known ahead, as the integers w 2^(32 i + 64), reduced.
template <class M> struct alignas(16) Shifts {
  u32 at[M::N][M::N];
};

template <class M> struct alignas(16) Field {
  static constexpr int N = M::N;
  u32 limbs[N];

  INLINE static Field zero() { return {}; }

  // A plain integer. NVRTC 13.0 leaves the other limbs of `Field{{word}}` undefined inside a conditional.
  INLINE static Field raw(u32 word) {
    Field result = zero();
    result.limbs[0] = word;
    return result;
  }

  INLINE static Field one() { return raw_power_of_two<32 * N>(); }
  // Multiplying by it turns an integer into its Montgomery form.
  INLINE static Field montgomery_factor() { return raw_power_of_two<64 * N>(); }

  INLINE bool is_zero() const {
    u32 any = 0;
#pragma unroll
    for (int i = 0; i < N; i++) any |= limbs[i];
    return any == 0;
  }

  // Whether the limbs, which may hold any integer, are below the modulus.
  INLINE bool is_reduced() const {
    Field ignored;
    return minus_modulus(ignored);
  }

  INLINE static Field select(bool condition, const Field &x, const Field &y) {
    Field result;
#pragma unroll
    for (int i = 0; i < N; i++) result.limbs[i] = condition ? x.limbs[i] : y.limbs[i];
    return result;
  }

  INLINE Field operator+(const Field &y) const { return plus_unreduced(y).reduced(); }

  // The sum as integers, below 2^(32 N).
  INLINE Field plus_unreduced(const Field &y) const {
    Field sum;
    sum.limbs[0] = add_first(limbs[0], y.limbs[0]);
#pragma unroll
    for (int i = 1; i < N; i++) sum.limbs[i] = add_next(limbs[i], y.limbs[i]);
    return sum;
  }

  INLINE Field operator-(const Field &y) const {
    constexpr Words<N> modulus = M::value();
    Field difference, correction;
    u32 borrow = subtract(difference, limbs, y.limbs);
#pragma unroll
    for (int i = 0; i < N; i++) correction.limbs[i] = modulus.at[i] & borrow;
    return difference.plus_unreduced(correction);
  }

  // Below two moduli.
  INLINE Field minus_unreduced(const Field &y) const { return plus_unreduced(y.taken_from_modulus()); }

  INLINE Field operator-() const { return zero() - *this; }

  // -x if `negate`, more cheaply than by selecting.
  INLINE Field negated_if(bool negate) const {
    Field negated = taken_from_modulus();
    return select(negate && !is_zero(), negated, *this);
  }

  INLINE Field operator*(const Field &y) const { return times_unreduced(y).reduced(); }

  // Below two moduli. With two spare bits, the factors may be that large too.
  INLINE Field times_unreduced(const Field &y) const {
    ProductSum<M> sum;
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (i == 0) sum.start(limbs, y.limbs[0]);
      else sum.add_row(i, limbs, y.limbs[i]);
      sum.reduce(i);
    }
    Field product;
    sum.finish(product.limbs, N);
    return product;
  }

  // Each limb has its own shift of the factor, so two steps of reduction do for N. The limbs may hold any integer.
  INLINE Field operator*(const Shifts<M> &factor) const {
    ProductSum<M> sum;
    sum.start(factor.at[0], limbs[0]);
#pragma unroll
    for (int i = 1; i < N; i++) sum.template add_row<true>(0, factor.at[i], limbs[i]);
    sum.template reduce<true>(0);
    sum.reduce(1);
    return from_sum(sum, 2);
  }

  // x * word / 2^32.
  INLINE Field times_word(u32 word) const {
    ProductSum<M> sum;
    sum.start(limbs, word);
    sum.reduce(0);
    return from_sum(sum, 1);
  }

  // Computes each cross product once, against twice the value. The value may be below two moduli.
  INLINE Field squared() const {
    static_assert(M::value().at[N - 1] >> 30 == 0);
    Field doubled = plus_unreduced(*this);
    ProductSum<M> sum;
#pragma unroll
    for (int i = 0; i < N; i++) {
      Field row = doubled;
      row.limbs[i] = limbs[i];
      if (i + 1 < N) row.limbs[i + 1] &= ~1u;  // That bit came from limb i.
      if (i == 0) sum.start(row.limbs, limbs[0]);
      else sum.add_row(i, row.limbs, limbs[i], i);
      sum.reduce(i);
    }
    return from_sum(sum);
  }

  // a * b + c * d with one reduction. With two spare bits that is below 1.5 moduli.
  INLINE static Field sum_of_products(const Field &a, const Field &b, const Field &c, const Field &d) {
    static_assert(M::value().at[N - 1] >> 30 == 0);
    ProductSum<M> sum;
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (i == 0) sum.start(a.limbs, b.limbs[0]);
      else sum.add_row(i, a.limbs, b.limbs[i]);
      sum.add_row(i, c.limbs, d.limbs[i]);
      sum.reduce(i);
    }
    return from_sum(sum);
  }

  // Leaves Montgomery form: the limbs of the result are the value's own.
  INLINE Field integer() const {
    ProductSum<M> sum;
#pragma unroll
    for (int i = 0; i < N; i++) sum.sums[0][i] = limbs[i];
#pragma unroll
    for (int i = 0; i < N; i++) sum.reduce(i);
    return from_sum(sum);
  }

private:
  template <int EXPONENT> INLINE static Field raw_power_of_two() {
    constexpr Words<N> power = power_of_two<M>(EXPONENT);
    Field result;
#pragma unroll
    for (int i = 0; i < N; i++) result.limbs[i] = power.at[i];
    return result;
  }

  // Returns all ones if it borrowed, else zero.
  INLINE static u32 subtract(Field &difference, const u32 (&x)[N], const u32 (&y)[N]) {
    difference.limbs[0] = sub_first(x[0], y[0]);
#pragma unroll
    for (int i = 1; i < N; i++) difference.limbs[i] = sub_next(x[i], y[i]);
    return sub_last(0, 0);
  }

  INLINE u32 minus_modulus(Field &difference) const {
    constexpr Words<N> modulus = M::value();
    return subtract(difference, limbs, modulus.at);
  }

  // The modulus minus the value, so not zero for zero.
  INLINE Field taken_from_modulus() const {
    constexpr Words<N> modulus = M::value();
    Field difference;
    subtract(difference, modulus.at, limbs);
    return difference;
  }

  // For a value below two moduli.
  INLINE Field reduced() const {
    Field difference;
    u32 borrow = minus_modulus(difference);
    return select(borrow, *this, difference);
  }

  INLINE static Field from_sum(ProductSum<M> &sum, int steps = N) {
    Field result;
    sum.finish(result.limbs, steps);
    return result.reduced();
  }
};

using Fp = Field<BaseModulus>;
using Fr = Field<ScalarModulus>;

// A value's limbs move as 16-byte quads, `stride` quads apart.
template <class F> INLINE F load_quads(const uint4 *source, u32 stride = 1) {
  F value;
#pragma unroll
  for (int i = 0; i < F::N / 4; i++) {
    uint4 quad = source[i * stride];
    value.limbs[4 * i] = quad.x, value.limbs[4 * i + 1] = quad.y;
    value.limbs[4 * i + 2] = quad.z, value.limbs[4 * i + 3] = quad.w;
  }
  return value;
}

template <class F> INLINE void store_quads(uint4 *target, const F &value, u32 stride = 1) {
#pragma unroll
  for (int i = 0; i < F::N / 4; i++) {
    const u32 *limbs = value.limbs + 4 * i;
    target[i * stride] = make_uint4(limbs[0], limbs[1], limbs[2], limbs[3]);
  }
}

template <class M> INLINE Field<M> load(const Field<M> *source) {
  return load_quads<Field<M>>(reinterpret_cast<const uint4 *>(source));
}

template <class M> INLINE void store(Field<M> *target, const Field<M> &value) {
  store_quads(reinterpret_cast<uint4 *>(target), value);
}

// The value that lane `source` holds. Every lane in `lanes` must make the call.
template <class M> INLINE Field<M> from_lane(const Field<M> &value, u32 source, u32 lanes = ~0u) {
  Field<M> result;
#pragma unroll
  for (int i = 0; i < M::N; i++) result.limbs[i] = __shfl_sync(lanes, value.limbs[i], source);
  return result;
}
