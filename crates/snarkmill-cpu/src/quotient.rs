//! The scalars that go with a key's H, in either form.

use blstrs::Scalar;
use ff::{Field, PrimeField};
use rayon::prelude::*;
use snarkmill_backend::{BackendError, CircuitKey, Direction, QuotientForm, Task};
use snarkmill_pce::Matrix;
use snarkmill_witness::Packed;

use crate::ntt::{Transform, reciprocal};
use crate::precedence::Pause;
use crate::vectors::{self, TASK_LEN};

/// One scalar for each point of `key.h()`, and perhaps more. The task has been checked against the key.
pub(crate) fn quotient(key: &CircuitKey, task: &Task<'_>, pause: Pause<'_>) -> Result<Vec<Scalar>, BackendError> {
    let [mut a, mut b, mut scratch] = [(); 3].map(|()| vectors::zeroes(key.dimensions().domain()));
    for (matrix, reversed) in [(Matrix::A, &mut a), (Matrix::B, &mut b)] {
        let _span = tracing::debug_span!("spmv").entered();
        match (task.rows, key.circuit()) {
            (Some(rows), _) => unpack(if matrix == Matrix::A { &rows.a } else { &rows.b }, &mut scratch),
            (None, circuit) => (circuit.expect("the task was checked").multiply(matrix, task.witness, &mut scratch))
                .map_err(|error| BackendError::BadInput(error.to_string()))?,
        }
        vectors::copy_reversed(reversed, &scratch);
    }
    let _span = tracing::debug_span!("ntt").entered();
    match key.form() {
        QuotientForm::Coefficients => coefficients(&mut a, &mut b, &mut scratch, pause),
        QuotientForm::Derivative => derivative(&mut a, &mut b, &mut scratch, pause),
    }
    Ok(a)
}

fn unpack(packed: &Packed, values: &mut [Scalar]) {
    let slots = values[..packed.len()].par_iter_mut().enumerate().with_min_len(TASK_LEN);
    slots.for_each(|(index, value)| *value = packed.get(index).into());
}

/// With c = a∘b, A·B = C + H·(xⁿ − 1). On the coset of g that wraps around to C + H·(gⁿ − 1).
fn coefficients(a: &mut [Scalar], b: &mut [Scalar], c: &mut [Scalar], pause: Pause<'_>) {
    let (n, shift) = (a.len(), Scalar::MULTIPLICATIVE_GENERATOR);
    let interpolate = Transform::new(Direction::Inverse, Scalar::ONE, pause);
    let evaluate_on_coset = Transform::new(Direction::Forward, shift, pause);
    vectors::copy(c, a);
    vectors::multiply(c, b);
    let onto_coset = |values: &mut [Scalar]| {
        interpolate.apply(values);
        evaluate_on_coset.apply(values);
    };
    rayon::join(|| rayon::join(|| onto_coset(a), || onto_coset(b)), || interpolate.apply(c));
    vectors::multiply(a, b);
    Transform::new(Direction::Inverse, shift, pause).apply(a);

    // Each interpolation left a factor of n: three of them in a, and one in c.
    let wrap = (shift.pow_vartime([n as u64]) - Scalar::ONE).invert().expect("the generator is no root of unity");
    vectors::scale(a, wrap * reciprocal(n).cube());
    vectors::scale(c, -wrap * reciprocal(n));
    vectors::add(a, c);
}

/// `(D(a)∘b + a∘D(b)) / n`, in natural order.
fn derivative(a: &mut [Scalar], b: &mut [Scalar], sum: &mut [Scalar], pause: Pause<'_>) {
    let differentiate = |values: &mut [Scalar]| {
        Transform::new(Direction::Inverse, Scalar::ONE, pause).apply(values);
        vectors::ramp(values, reciprocal(values.len()).square());
        Transform::new(Direction::Forward, Scalar::ONE, pause).apply(values);
    };
    vectors::copy(sum, a);
    differentiate(sum);
    vectors::multiply(sum, b);
    differentiate(b);
    vectors::multiply(b, a);
    vectors::add(sum, b);
    vectors::copy_reversed(a, sum);
}
