//! Compiles a circuit once, then finds the constraint that a wrong witness fails.

use bellpepper_core::num::AllocatedNum;
use bellpepper_core::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use snarkmill_pce::CompiledCircuit;
use snarkmill_witness::{PackedWriter, Witness};

/// Squares `start` ten times, and claims that the result is `end`.
#[derive(Default)]
struct Squares {
    start: Scalar,
    end: Scalar,
}

impl Circuit<Scalar> for Squares {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut x = AllocatedNum::alloc(cs.namespace(|| "start"), || Ok(self.start))?;
        for step in 0..10 {
            x = x.square(cs.namespace(|| format!("square {step}")))?;
        }
        let end = cs.alloc_input(|| "end", || Ok(self.end))?;
        cs.enforce(|| "result", |lc| lc + x.get_variable(), |lc| lc + CS::one(), |lc| lc + end);
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let circuit = CompiledCircuit::record(Squares::default())?;
    println!("{} rows, {} non-zeros", circuit.dimensions().rows, circuit.non_zeros());

    for (start, end, expected) in [(1, 1, None), (2, 1024, Some(10))] {
        let witness = Witness::capture(Squares { start: start.into(), end: end.into() }, PackedWriter::new())?;
        let unsatisfied = circuit.first_unsatisfied(&witness)?;
        println!("from {start} to {end}: the first unsatisfied constraint is {unsatisfied:?}");
        assert_eq!(unsatisfied, expected);
    }
    Ok(())
}
