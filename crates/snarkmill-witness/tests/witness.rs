//! The packed form against plain vectors, and capture against bellpepper's own test system.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bellpepper_core::test_cs::TestConstraintSystem;
use bellpepper_core::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use ff::Field;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use snarkmill_pinned::{Pool, PoolError};
use snarkmill_witness::{Capture, Packed, PackedSize, PackedWriter, VariableCounts, Witness, WitnessError};

/// Appends the same random values, in every way there is, to `writer` and to `plain`.
fn scribble(writer: &mut PackedWriter, plain: &mut Vec<Scalar>, steps: usize, rng: &mut ChaCha8Rng) {
    for _ in 0..steps {
        let value = [Scalar::ZERO, Scalar::ONE, -Scalar::ONE, Scalar::random(&mut *rng)][rng.gen_range(0..4)];
        match rng.gen_range(0..8) {
            0..3 => {
                writer.push(value);
                plain.push(value);
            }
            3 => {
                writer.push_wide(value);
                plain.push(value);
            }
            4..7 => {
                let (bits, count) = (rng.r#gen::<u64>(), rng.gen_range(0..=64));
                writer.push_bits(bits, count);
                plain.extend((0..count).map(|bit| Scalar::from(bits >> bit & 1)));
            }
            _ => {
                let mut pieces: [PackedWriter; 2] = Default::default();
                pieces.iter_mut().for_each(|piece| scribble(piece, plain, steps / 16, rng));
                writer.append(&pieces);
            }
        }
    }
}

fn assert_holds(packed: &Packed, plain: &[Scalar]) {
    assert!(packed.iter().eq(plain.iter().copied()));
    let mut rank = 0;
    for (index, (&ones, &wide)) in packed.is_one().iter().zip(packed.is_wide()).enumerate() {
        let in_use = (plain.len() - 64 * index).min(64);
        assert!(ones & wide == 0 && u128::from(ones | wide) >> in_use == 0 && packed.ranks()[index] == rank);
        rank += wide.count_ones();
    }
    assert_eq!(packed.wide().len(), rank as usize);
}

#[test]
fn any_mixture_of_appends_reads_back() {
    let pool = Pool::unpinned();
    for seed in 0..120 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let expected = PackedSize { len: rng.gen_range(0..500), wide: rng.gen_range(0..20) };
        let mut writer =
            if seed % 2 == 0 { PackedWriter::new() } else { PackedWriter::in_pool(&pool, expected).unwrap() };
        if seed % 3 == 0 {
            scribble(&mut writer, &mut Vec::new(), 50, &mut rng);
            writer.clear();
        }
        let mut plain = Vec::new();
        scribble(&mut writer, &mut plain, seed as usize, &mut rng);
        assert_holds(&writer.finish().unwrap(), &plain);
    }
    assert_eq!(pool.stats().lent, 0);
}

#[test]
fn pieces_long_enough_to_be_copied_in_parallel_stay_in_order() {
    let plain: Vec<Scalar> = (2..100_000).map(Scalar::from).collect();
    let mut pieces: [PackedWriter; 2] = Default::default();
    for (piece, values) in pieces.iter_mut().zip(plain.chunks(70_001)) {
        values.iter().for_each(|&value| piece.push(value));
    }
    let mut writer = PackedWriter::new();
    writer.append(&pieces);
    assert_holds(&writer.finish().unwrap(), &plain);
}

#[test]
fn a_writer_of_the_right_size_takes_exactly_its_stated_bytes() {
    let size = PackedSize { len: 64 * 600, wide: 300 };
    let pool = Pool::new(size.bytes(), None);
    let write = |extra_wide: usize| {
        let mut writer = PackedWriter::in_pool(&pool, size)?;
        (0..size.len).for_each(|index| writer.push(Scalar::from(1 + u64::from(index < size.wide + extra_wide))));
        writer.finish()
    };
    assert_eq!(write(0).map(|packed| (packed.size(), pool.stats().lent)).unwrap(), (size, size.bytes()));
    assert_eq!(pool.stats().allocations, 4, "nothing grew, so nothing was copied");
    assert_matches!(write(1), Err(WitnessError::Memory(PoolError::OverBudget { .. })));
    assert_eq!(pool.stats().lent, 0);
}

/// Allocates each value: multiples of three as inputs, and the rest privately.
struct Values(std::ops::Range<u64>);

impl Circuit<Scalar> for Values {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        for value in self.0 {
            let (name, scalar) = (|| format!("{value}"), || Ok(Scalar::from(value)));
            let variable = if value % 3 == 0 { cs.alloc_input(name, scalar) } else { cs.alloc(name, scalar) }?;
            let scaled = (Scalar::from(value), CS::one());
            cs.enforce(|| format!("is {value}"), |a| a + variable, |b| b + CS::one(), |c| c + scaled);
        }
        Ok(())
    }
}

#[test]
fn capture_agrees_with_bellpeppers_test_system() {
    let mut theirs = TestConstraintSystem::new();
    Values(0..200).synthesize(&mut theirs).unwrap();
    let ours = Witness::capture(Values(0..200), PackedWriter::new()).unwrap();
    assert!(theirs.is_satisfied() && theirs.verify(&ours.public_inputs()));
    assert_eq!(ours.counts(), VariableCounts { inputs: theirs.num_inputs(), aux: 133 });
    assert_holds(ours.values(), &[theirs.scalar_aux(), theirs.scalar_inputs()].concat());
}

#[test]
fn pieces_that_are_synthesized_apart_give_the_same_witness() {
    let mut whole = Capture::new();
    Values(0..70).synthesize(&mut whole).unwrap();
    for range in [70..71, 71..71, 71..200] {
        let mut piece = Capture::new();
        piece.alloc_input(|| "stands in for the constant", || Ok(Scalar::ONE)).unwrap();
        Values(range).synthesize(&mut piece).unwrap();
        whole.extend(&piece);
    }
    let capture = |end| Witness::capture(Values(0..end), PackedWriter::new()).unwrap();
    let whole = whole.finish().unwrap();
    assert_eq!(whole.first_difference(&capture(200)), None);
    assert_eq!(whole.first_difference(&capture(199)), Some(132));
}

#[test]
fn a_cancelled_capture_stops() {
    let flag = Arc::new(AtomicBool::new(false));
    let capture = |end| Witness::capture(Values(0..end), PackedWriter::new().cancelled_by(flag.clone()));
    assert!(capture(9).is_ok());
    flag.store(true, Ordering::Relaxed);
    assert_matches!(capture(u64::MAX), Err(WitnessError::Synthesis(_)));
}

#[test]
fn debug_output_holds_no_value() {
    let text = format!("{:?}", Witness::capture(Values(0xabcd..0xabce), PackedWriter::new()).unwrap());
    assert!(!text.contains("abcd") && !text.contains("43981"), "{text}");
}
