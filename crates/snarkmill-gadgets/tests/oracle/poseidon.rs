use blstrs::Scalar;
use generic_array::typenum::{U2, U4, U8, U11};
use neptune::hash_type::{CType, HashType};
use neptune::poseidon::PoseidonConstants;
use neptune::{Arity, Strength};
use snarkmill_gadgets::Poseidon;
use snarkmill_witness::{Capture, PackedWriter};

use crate::{allocate, assert_same, scalars, seeded};

fn check<A: Arity<Scalar>>(poseidon: &Poseidon, constants: &PoseidonConstants<Scalar, A>) {
    let arity = constants.arity();
    // A lone hash takes the portable arithmetic, and several the processor's widest.
    for count in [1, 2, 8, 9, 19] {
        let preimages = scalars(count * arity, &mut seeded(count as u64));
        let mut outs: Vec<_> = (0..count).map(|_| PackedWriter::new()).collect();
        let (mut systems, mut expected) = (Vec::new(), Vec::new());
        for (preimage, out) in preimages.chunks(arity).zip(&mut outs) {
            let mut cs = Capture::default();
            let preimage = allocate(preimage, &mut cs, out);
            expected.extend(neptune::circuit::poseidon_hash(&mut cs, preimage, constants).unwrap().get_value());
            systems.push(cs);
        }
        assert_eq!(poseidon.write_each(&preimages, &mut outs), expected);
        assert_eq!(poseidon.hash_each(&preimages), expected);
        for (index, (cs, out)) in systems.into_iter().zip(outs).enumerate() {
            assert_same(cs, out, &format!("arity {arity}, hash {index} of {count}"));
        }
    }
}

#[test]
fn merkle_arities() {
    check(Poseidon::merkle(2), &PoseidonConstants::<_, U2>::new());
    check(Poseidon::merkle(4), &PoseidonConstants::<_, U4>::new());
    check(Poseidon::merkle(8), &PoseidonConstants::<_, U8>::new());
    check(Poseidon::merkle(11), &PoseidonConstants::<_, U11>::new());
}

#[test]
fn another_domain_and_strength() {
    let domain = HashType::Custom(CType::Arbitrary(1));
    let constants = PoseidonConstants::<_, U2>::new_with_strength_and_type(Strength::Strengthened, domain);
    check(&Poseidon::new(&constants), &constants);
}

#[test]
fn batches_agree_with_single_hashes() {
    let poseidon = Poseidon::merkle(8);
    let preimages = scalars(8 * 2000, &mut seeded(4));
    let singles: Vec<_> = preimages.chunks(8).map(|preimage| poseidon.hash(preimage)).collect();
    assert_eq!(poseidon.hash_each(&preimages), singles);
}
