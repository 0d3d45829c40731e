//! Each writer against its gadget, value for value.

mod merkle;
mod poseidon;
mod sha256;

use bellperson::gadgets::num::AllocatedNum;
use blstrs::Scalar;
use ff::Field;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snarkmill_witness::{Capture, Limbs, PackedWriter};

fn seeded(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Random scalars, a quarter of them at the edges of the field or of its Montgomery form.
fn scalars(count: usize, rng: &mut impl Rng) -> Vec<Scalar> {
    let smallest_limbs = Scalar::from(Limbs([1, 0, 0, 0]));
    let edges = [Scalar::ZERO, Scalar::ONE, -Scalar::ONE, smallest_limbs, -smallest_limbs];
    (0..count).map(|_| edges.get(rng.gen_range(0..20)).copied().unwrap_or_else(|| Scalar::random(&mut *rng))).collect()
}

/// Allocates `values` in the gadget's constraint system and in the writer.
fn allocate(values: &[Scalar], cs: &mut Capture, out: &mut PackedWriter) -> Vec<AllocatedNum<Scalar>> {
    values.iter().for_each(|&value| out.push(value));
    values.iter().map(|&value| AllocatedNum::alloc(&mut *cs, || Ok(value)).unwrap()).collect()
}

/// Asserts that `out` holds the gadget's private variables.
#[track_caller]
fn assert_same(cs: Capture, out: PackedWriter, case: &str) {
    let expected = cs.finish().unwrap();
    let written = snarkmill_witness::Witness::new(out, &expected.public_inputs()).unwrap();
    assert_eq!(written.first_difference(&expected), None, "{case}");
}
