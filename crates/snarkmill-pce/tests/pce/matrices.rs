use std::assert_matches;

use bellpepper_core::Index;
use blstrs::Scalar;
use ff::Field;
use snarkmill_pce::{Builder, ColumnEntry, CompiledCircuit, Density, Dimensions, Matrix, Order, PceError, synthesize};
use snarkmill_witness::{PackedWriter, VariableCounts, Witness};

use crate::reference::{Reference, Sample};

const MATRICES: [Matrix; 3] = [Matrix::A, Matrix::B, Matrix::C];

fn samples() -> impl Iterator<Item = Sample> {
    let sizes = [0, 1, 2, 5, 28, 29, 30, 31, 32, 33, 200, 3000].into_iter().zip(0..);
    sizes.map(|(rows, seed)| Sample::Noise { rows, seed }).chain([Sample::Sha256(3)])
}

/// Checks every way to read `circuit` against the plain matrices.
fn assert_equals_reference(circuit: &CompiledCircuit, reference: &Reference, witness: &Witness) {
    let Dimensions { rows, variables, a, b } = circuit.dimensions();
    assert_eq!(*variables, VariableCounts { inputs: reference.inputs.len(), aux: reference.aux.len() });
    let evaluated = circuit.evaluate(witness).unwrap();
    let weights: Vec<Scalar> = (0..*rows as u64).map(|row| Scalar::from(row + 2).cube()).collect();
    let (mut non_zeros, mut products) = (0, Vec::new());
    for matrix in MATRICES {
        let side = reference.side(matrix as usize);
        let expected: Vec<_> = side.iter().map(|lc| lc.eval(&reference.inputs, &reference.aux)).collect();
        let mut product = vec![Scalar::ONE; rows + 1];
        circuit.multiply(matrix, witness, &mut product).unwrap();
        assert!(product == [&expected[..], &[Scalar::ZERO]].concat());

        let mut columns = vec![Vec::new(); variables.total()];
        for (row, combination) in side.iter().enumerate() {
            reference.entries(combination).into_iter().for_each(|(position, by)| columns[position].push((row, by)));
        }
        let (transposed, mut sums) = (circuit.columns(matrix), vec![Scalar::ONE; variables.total()]);
        circuit.add_transposed_product(matrix, &weights, &mut sums);
        let plain =
            |entry: &ColumnEntry| (entry.row as usize, circuit.coefficients()[entry.coefficient as usize].into());
        for (position, column) in columns.iter().enumerate() {
            assert_eq!(&Vec::from_iter(transposed.column(position).iter().map(plain)), column);
            assert_eq!(sums[position], column.iter().fold(Scalar::ONE, |sum, &(row, by)| sum + weights[row] * by));
            non_zeros += column.len() as u64;
        }
        if let Some((density, packed)) = [(a, &evaluated.a), (b, &evaluated.b)].get(matrix as usize) {
            assert!(**density == columns.iter().map(|column| !column.is_empty()).collect());
            assert!(packed.iter().eq(expected.iter().copied()));
        }
        products.push(expected);
    }
    assert_eq!(circuit.non_zeros(), non_zeros);
    let failing = (0..*rows).find(|&row| products[0][row] * products[1][row] != products[2][row]);
    assert_eq!(circuit.first_unsatisfied(witness).unwrap(), failing);
}

#[test]
fn recording_and_plain_synthesis_give_the_plain_matrices() {
    for sample in samples() {
        let (circuit, witness) = CompiledCircuit::record_with_witness(sample, PackedWriter::new()).unwrap();
        assert_equals_reference(&circuit, &Reference::of(sample), &witness);
        assert!(CompiledCircuit::record(sample).unwrap() == circuit);
        assert_eq!(Witness::capture(sample, PackedWriter::new()).unwrap().first_difference(&witness), None);

        let plain = synthesize(sample, PackedWriter::new(), Default::default()).unwrap();
        let evaluated = circuit.evaluate(&witness).unwrap();
        assert_eq!(plain.witness.first_difference(&witness), None);
        assert!(plain.rows.a.iter().eq(evaluated.a.iter()) && plain.rows.b.iter().eq(evaluated.b.iter()));
        assert!(plain.dimensions == *circuit.dimensions());
        assert_eq!(plain.first_unsatisfied, circuit.first_unsatisfied(&witness).unwrap());
    }
}

#[test]
fn the_builder_takes_terms_in_any_order_and_adds_repeats() {
    for sample in samples() {
        let (reference, witness) = (Reference::of(sample), Witness::capture(sample, PackedWriter::new()).unwrap());
        let counts = witness.counts();
        let mut builder = Builder::new(counts).unwrap();
        for row in &reference.constraints {
            let split = |(position, by): (usize, Scalar)| {
                let column = (position + counts.inputs) % counts.total();
                [(by.double(), column), (Scalar::ONE, 0), (-by, column), (-Scalar::ONE, 0)]
            };
            let [a, b, c] =
                row.each_ref().map(|lc| Vec::from_iter(reference.entries(lc).into_iter().rev().flat_map(split)));
            assert_matches!(
                builder.push_row(&a, &b, &[(Scalar::ONE, counts.total())]),
                Err(PceError::Unallocated { .. })
            );
            builder.push_row(&a, &b, &c).unwrap();
        }
        assert_equals_reference(&builder.finish().unwrap(), &reference, &witness);
    }
}

#[test]
fn more_than_65536_distinct_rows_widen_the_order() {
    let sample = Sample::Noise { rows: 90_000, seed: 0 };
    let (circuit, witness) = CompiledCircuit::record_with_witness(sample, PackedWriter::new()).unwrap();
    assert_matches!(circuit.order(), Order::Wide(_));
    assert_equals_reference(&circuit, &Reference::of(sample), &witness);
    let compressed_sparse_rows = 36 * circuit.non_zeros() as usize + 3 * 4 * circuit.dimensions().rows;
    assert!(circuit.memory() < compressed_sparse_rows);
}

#[test]
fn repeated_gadgets_share_their_rows() {
    let [short, long] = [3, 6].map(|blocks| CompiledCircuit::record(Sample::Sha256(64 * blocks)).unwrap());
    let added_rows = long.dimensions().rows - short.dimensions().rows;
    assert!(long.shapes().len() - short.shapes().len() < added_rows / 10);
}

#[test]
fn recording_needs_no_values() {
    assert_eq!(CompiledCircuit::record(Sample::Blank).unwrap().dimensions().variables.aux, 1);
    let error = CompiledCircuit::record_with_witness(Sample::Blank, PackedWriter::new()).unwrap_err();
    assert!(error.to_string().contains("could not be computed"), "{error}");
}

#[test]
fn a_variable_that_does_not_exist_yet_is_an_error() {
    for sample in [Index::Aux(0), Index::Input(1), Index::Aux(usize::MAX)].map(Sample::Dangling) {
        let plain = synthesize(sample, PackedWriter::new(), Default::default());
        for error in [CompiledCircuit::record(sample).unwrap_err(), plain.unwrap_err()] {
            assert_matches!(error, PceError::Unallocated { constraint: 1 });
        }
    }
}

#[test]
fn counts_that_do_not_fit_are_errors() {
    let circuit = CompiledCircuit::record(Sample::Noise { rows: 9, seed: 1 }).unwrap();
    let other = Witness::new(PackedWriter::new(), &[]).unwrap();
    assert_matches!(circuit.first_unsatisfied(&other), Err(PceError::WrongWitness { .. }));
    assert_matches!(circuit.evaluate(&other), Err(PceError::WrongWitness { .. }));
    assert_matches!(Builder::new(VariableCounts { inputs: 1, aux: usize::MAX }).err(), Some(PceError::TooLarge(_)));
    assert_matches!(Builder::new(VariableCounts { inputs: 0, aux: 1 }).err(), Some(PceError::Inconsistent(_)));

    let good = || circuit.dimensions().clone();
    let total = good().variables.total();
    for bad in [
        Dimensions { rows: 0, ..good() },
        Dimensions { a: Density::leading(good().variables.aux, total), ..good() },
        Dimensions { b: Density::leading(total + 1, total), ..good() },
        Dimensions { b: Density::leading(0, total + 64), ..good() },
    ] {
        assert_matches!(bad.validate(), Err(PceError::Inconsistent(_)));
    }
}
