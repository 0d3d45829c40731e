//! Each variable's three polynomials, evaluated at τ.

use blstrs::Scalar;
use rayon::prelude::*;
use snarkmill_pce::{CompiledCircuit, Matrix};

use crate::Trapdoor;
use crate::domain::{Domain, in_pieces, zeroes};
use crate::trapdoor::inverse;

/// One scalar per variable, in a witness's order.
pub(crate) struct Polynomials {
    /// u(τ), from the matrix A.
    pub(crate) a: Vec<Scalar>,
    /// v(τ), from B.
    pub(crate) b: Vec<Scalar>,
    /// β·u(τ) + α·v(τ) + w(τ), over δ for a private variable and over γ for an input.
    pub(crate) combined: Vec<Scalar>,
}

impl Polynomials {
    pub(crate) fn evaluate(circuit: &CompiledCircuit, domain: &Domain, trapdoor: &Trapdoor) -> Self {
        let _span = tracing::info_span!("evaluate_polynomials").entered();
        let variables = circuit.dimensions().variables;
        let lagrange = in_pieces(circuit.dimensions().rows, |rows| domain.lagrange(rows));
        let [a, b, mut combined] = [Matrix::A, Matrix::B, Matrix::C].map(|matrix| {
            let mut sums = zeroes(variables.total());
            circuit.add_transposed_product(matrix, &lagrange, &mut sums);
            sums
        });
        let [over_delta, over_gamma] = [trapdoor.delta, trapdoor.gamma].map(inverse);
        combined.par_iter_mut().zip(&a).zip(&b).enumerate().for_each(|(position, ((w, u), v))| {
            let scale = if position < variables.aux { &over_delta } else { &over_gamma };
            *w = (trapdoor.beta * u + trapdoor.alpha * v + *w) * scale;
        });
        Self { a, b, combined }
    }
}
