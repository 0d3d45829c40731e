//! From a witness to the scalars of the quotient's MSM, in two vectors.

use blstrs::Scalar;
use ff::{Field, PrimeField};
use snarkmill_backend::{CircuitKey, Direction, QuotientForm};
use snarkmill_witness::Limbs;

use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{Circuit, Epilogue, Output, Queue};
use crate::lane::DeviceTask;
use crate::msm::Vector;
use crate::ntt::{Fused, Ntt, log_size};
use crate::unit::Unit;

/// Queues the SpMVs and transforms. The result is in `kept`, and `spare` is then free again.
///
/// No transform divides by the length n: all such factors are left to the vector's own.
pub(crate) fn quotient(
    queue: Queue<'_>,
    ntt: &Ntt,
    key: &CircuitKey,
    circuit: Circuit,
    task: &DeviceTask,
    [kept, spare]: [Ptr<Limbs>; 2],
) -> Result<Vector> {
    let dimensions = key.dimensions();
    let log_size = log_size(dimensions.domain())?;
    let over_two = |exponent: u32| Scalar::TWO_INV.pow_vartime([exponent.into()]);
    let times_two = |exponent: u32| Scalar::from(2).pow_vartime([exponent.into()]);

    let (circuit, [a, b]) = task.rows.map_or((circuit, Default::default()), |rows| (Circuit::default(), rows));
    let [aux, rows, domain] =
        [dimensions.variables.aux, dimensions.rows, dimensions.domain()].map(|count| count as u32);
    let grid = Grid::covering(dimensions.domain(), 256);
    let evaluate = |output, x, y| {
        queue.evaluate_rows(Unit::Spmv, grid, circuit, task.witness, aux, a, b, rows, domain, output, x, y)
    };
    let interpolate = |values, fused| ntt.in_frequency(queue, values, log_size, Direction::Inverse, fused);
    let round_trips = |epilogue: Epilogue| {
        [kept, spare].into_iter().try_for_each(|values| {
            interpolate(values, epilogue.into())?;
            ntt.in_time(queue, values, log_size, Direction::Forward)
        })
    };

    evaluate(Output::Both, kept, spare)?;
    let len = key.h().len();
    match key.form() {
        // h = (coset-iNTT(A∘B on the coset) − iNTT(a∘b)) / (gⁿ − 1), and gⁿ = −1.
        QuotientForm::Coefficients => {
            round_trips(Epilogue::ToCoset)?;
            interpolate(spare, Fused { multiplier: kept, ..Epilogue::FromCoset.into() })?;
            evaluate(Output::Product, Ptr::NULL, kept)?;
            interpolate(kept, Fused { other: spare, constant: times_two(2 * log_size), ..Epilogue::Subtract.into() })?;
            Ok(Vector { values: kept, len, reversed_bits: log_size, factor: -over_two(3 * log_size + 1) })
        }
        // The ramp takes one step of Montgomery reduction, which divides by 2³².
        QuotientForm::Derivative => {
            round_trips(Epilogue::Ramp)?;
            evaluate(Output::Cross, kept, spare)?;
            Ok(Vector { values: kept, len, reversed_bits: 0, factor: times_two(32) * over_two(2 * log_size) })
        }
    }
}
