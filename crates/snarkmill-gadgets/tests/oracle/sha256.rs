use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
use bellperson::gadgets::multipack::pack_bits;
use bellperson::gadgets::sha256::sha256;
use rand::Rng;
use snarkmill_gadgets::bits::{self, Byte};
use snarkmill_witness::{Capture, PackedWriter};

use crate::{allocate, assert_same, scalars, seeded};

/// Hashes a random message twice over. `constants` gives each byte's mask of constant bits.
fn check(length: usize, rng: &mut impl Rng, mut constants: impl FnMut(usize) -> u8, case: &str) {
    let (mut cs, mut out) = (Capture::default(), PackedWriter::new());
    let (mut booleans, mut bytes) = (Vec::new(), Vec::new());
    for index in 0..length {
        let (value, negated, constant): (u8, u8, u8) = (rng.r#gen(), rng.r#gen(), constants(index));
        bytes.push(Byte::variable(value).with_constants(constant).negate(negated));
        for bit in (0..8).rev() {
            let [value, negated, constant] = [value, negated, constant].map(|byte| byte >> bit & 1 == 1);
            let boolean = if constant {
                Boolean::Constant(value)
            } else {
                out.push_bits(value.into(), 1);
                AllocatedBit::alloc(&mut cs, Some(value)).unwrap().into()
            };
            booleans.push(if negated { boolean.not() } else { boolean });
        }
    }
    for _ in 0..2 {
        booleans = sha256(&mut cs, &booleans).unwrap();
        bytes = snarkmill_gadgets::sha256::write(&bytes, &mut out).to_vec();
    }
    let byte = |bits: &[Boolean]| bits.iter().fold(0, |byte, bit| byte << 1 | u8::from(bit.get_value().unwrap()));
    assert!(booleans.chunks(8).map(byte).eq(bytes.iter().map(|byte| byte.value())), "{case}: digest");
    assert_eq!(out.size().wide, 0, "{case}: bits go as bits");
    assert_same(cs, out, case);
}

#[test]
fn lengths_around_the_padding_boundaries() {
    for length in [0, 1, 3, 4, 54, 55, 56, 63, 64, 65, 119, 120, 128] {
        check(length, &mut seeded(1), |_| 0, &format!("{length} bytes"));
    }
}

#[test]
fn constants_scattered_over_the_message() {
    for seed in 0..12 {
        let (mut rng, mut masks) = (seeded(seed), seeded(100 + seed));
        let length = rng.gen_range(1..140);
        let mask = |_| (0..seed % 4).fold(masks.r#gen::<u8>(), |mask, _| mask | masks.r#gen::<u8>());
        check(length, &mut rng, mask, &format!("seed {seed}"));
    }
}

#[test]
fn one_variable_bit_after_constant_words_and_blocks() {
    for first in [0, 5, 30, 56, 63, 64, 100, 127, usize::MAX] {
        let mask = |index: usize| if index == first { !(1u8 << (index % 8)) } else { u8::MAX };
        check(128, &mut seeded(2), mask, &format!("variable in byte {first}"));
    }
}

#[test]
fn decomposition_and_packing() {
    for value in scalars(60, &mut seeded(3)) {
        let (mut cs, mut out) = (Capture::default(), PackedWriter::new());
        let booleans = allocate(&[value], &mut cs, &mut out)[0].to_bits_le(&mut cs).unwrap();
        let expected = pack_bits(&mut cs, &booleans).unwrap().get_value();
        let bytes = bits::write_decomposition(value, &mut out);
        assert_eq!(Some(bits::write_packed(&bytes, &mut out)), expected);
        assert_same(cs, out, &format!("{value:?}"));
    }
}
