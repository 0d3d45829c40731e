// A·w and B·w, from a compiled circuit. C·w is their product, for a satisfied witness.
#include "packed.cuh"
#include "warp.cuh"

// These three mirror the PCE crate's types.
struct alignas(8) Term {
  u32 coefficient, column;
};

struct alignas(16) Shape {
  u32 starts[3], allocates;
};

struct Circuit {
  const Fr *coefficients;
  const Term *terms;
  const Shape *shapes;
  // One of the two is null.
  const u16 *narrow_order;
  const u32 *wide_order;
  const u32 *checkpoints;
};

constexpr u32 INPUT_COLUMN = 1u << 31, PLUS_ONE = 0, MINUS_ONE = 1;
// A longer row would hold up its warp, so the whole warp takes it.
constexpr u32 LONGEST_SERIAL_ROW = 24;

struct Evaluator {
  const Circuit &circuit;
  const Packed &witness;
  u32 aux;

  // A bit selects its coefficient, so only wide values are multiplied.
  INLINE Fr sum_terms(u32 start, u32 end, u32 step, u32 allocated) const {
    Fr sum = Fr::zero();
#pragma unroll 1
    for (u32 index = start; index < end; index += step) {
      Term term = circuit.terms[index];
      u32 variable = term.column >= INPUT_COLUMN ? aux + (term.column - INPUT_COLUMN) : allocated - term.column;
      bool is_one = witness.one_at(variable), is_wide = witness.wide_at(variable);
      if (!is_one && !is_wide) continue;
      Fr product = load(circuit.coefficients + term.coefficient);
      if (is_wide) {
        Fr value = witness.wide_value(variable);
        product = term.coefficient == PLUS_ONE ? value : term.coefficient == MINUS_ONE ? -value : product * value;
      }
      sum = sum + product;
    }
    return sum;
  }

  // Each lane's own row. The whole warp calls it.
  INLINE Fr row(u32 start, u32 end, u32 allocated) const {
    u32 lane = threadIdx.x % 32;
    bool is_long = end - start > LONGEST_SERIAL_ROW;
    Fr own = sum_terms(start, is_long ? start : end, 1, allocated);
    for (u32 left = __ballot_sync(~0u, is_long); left; left &= left - 1) {
      u32 owner = __ffs(left) - 1;
      Fr sum = sum_terms(__shfl_sync(~0u, start, owner) + lane, __shfl_sync(~0u, end, owner), 32,
                         __shfl_sync(~0u, allocated, owner));
#pragma unroll 1
      for (u32 distance = 16; distance > 0; distance /= 2) sum = sum + from_lane(sum, lane ^ distance);
      if (lane == owner) own = sum;
    }
    return own;
  }
};

// What becomes of each row's a and b.
enum Output : u32 {
  // x = a, y = b
  BOTH,
  // y = a b
  PRODUCT,
  // x = x b + a y
  CROSS,
};

// A thread per element of the domain. Without a circuit, a and b are read from `given_a` and `given_b`.
KERNEL(256, 3)
evaluate_rows(Circuit circuit, Packed witness, u32 aux, Packed given_a, Packed given_b, u32 rows, u32 domain,
              Output output, Fr *x, Fr *y) {
  u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  Fr a = Fr::zero(), b = Fr::zero();
  if (!circuit.shapes) {
    if (row < rows) a = given_a.value(row), b = given_b.value(row);
  } else if (row - row % 32 < rows) {
    Shape shape = {};
    if (row < rows) shape = circuit.shapes[circuit.narrow_order ? circuit.narrow_order[row] : circuit.wide_order[row]];
    u32 allocated = circuit.checkpoints[row / 32] + warp_prefix_sum(shape.allocates);
    Evaluator evaluator = {circuit, witness, aux};
    a = evaluator.row(shape.starts[0], shape.starts[1], allocated);
    b = evaluator.row(shape.starts[1], shape.starts[2], allocated);
  }
  if (row >= domain) return;
  if (output == BOTH) store(x + row, a), store(y + row, b);
  else if (output == PRODUCT) store(y + row, a * b);
  else store(x + row, load(x + row) * b + a * load(y + row));
}
