//! Groth16's setup, for a compiled circuit.

use std::sync::mpsc;
use std::thread;

use bellperson::groth16::VerifyingKey;
use blstrs::{Bls12, G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use ff::Field;
use group::Group as _;
use rayon::prelude::*;
use snarkmill_backend::{Backend, Progress, key_lengths};
use snarkmill_key::{Binding, Destination, Key, PreparedKey};
use snarkmill_pce::{CompiledCircuit, Dimensions, Matrix};

use crate::domain::{Domain, in_pieces};
use crate::emitter::{Emitter, Group, joined};
use crate::polynomials::Polynomials;
use crate::{SetupError, Trapdoor};

/// Makes keys whose trapdoor anyone can compute from the circuit and the seed.
///
/// Scalars are computed on the current rayon pool, in 128 bytes of memory per variable, and points
/// on a back end. Progress is reported in bytes.
pub struct Setup<'a> {
    circuit: &'a CompiledCircuit,
    trapdoor: Trapdoor,
    domain: Domain,
}

impl<'a> Setup<'a> {
    /// The setup of `circuit` for `seed`. The same two always give the same bytes.
    pub fn new(circuit: &'a CompiledCircuit, seed: u64) -> Self {
        let trapdoor = Trapdoor::new(circuit.digest(), seed);
        Self { circuit, domain: Domain::new(circuit.dimensions().domain(), &trapdoor), trapdoor }
    }

    /// The trapdoor. The generators are the curve's standard ones.
    pub fn trapdoor(&self) -> &Trapdoor {
        &self.trapdoor
    }

    /// Makes the key, in bellperson's format. An existing file is never replaced.
    pub fn key(
        &self,
        backend: &dyn Backend,
        destination: Destination<'_>,
        progress: Progress<'_>,
    ) -> Result<Key, SetupError> {
        let _span = tracing::info_span!("setup_key").entered();
        let dimensions = self.circuit.dimensions();
        let (lengths, aux) = (key_lengths(dimensions), dimensions.variables.aux);
        let bytes =
            (lengths.h + lengths.l + lengths.a + lengths.b) * Group::G1 as usize + lengths.b * Group::G2 as usize;
        let emitter = Emitter::new(backend, bytes, progress);
        let scalars = || {
            let polynomials = Polynomials::evaluate(self.circuit, &self.domain, &self.trapdoor);
            let (private, inputs) = polynomials.combined.split_at(aux);
            match private.par_iter().position_first(Scalar::is_zero_vartime) {
                Some(variable) => Err(SetupError::Unconstrained(variable)),
                None => Ok((self.verifying_key(inputs), polynomials)),
            }
        };
        overlap(scalars, |scalars| {
            Key::create(destination, lengths, |sections| {
                emitter.dense(sections.h, |powers| self.domain.h(powers))?;
                let (verifying_key, Polynomials { a, b, combined }) = scalars()?;
                emitter.dense(sections.l, |variables| combined[variables].to_vec())?;
                emitter.sparse(Group::G1, sections.a, (&dimensions.a, aux), &a)?;
                emitter.sparse(Group::G1, sections.b_g1, (&dimensions.b, aux), &b)?;
                emitter.sparse(Group::G2, sections.b_g2, (&dimensions.b, aux), &b)?;
                Ok(verifying_key)
            })
        })
    }

    /// Makes the prepared key for this setup's `key`: the same bytes as
    /// [`prepare`](snarkmill_backend::prepare) derives, hundreds of times sooner.
    pub fn prepared_key(
        &self,
        backend: &dyn Backend,
        key: &Key,
        destination: Destination<'_>,
        progress: Progress<'_>,
    ) -> Result<PreparedKey, SetupError> {
        let _span = tracing::info_span!("setup_prepared_key").entered();
        if key.verifying_key().delta_g1 != in_g1(&self.trapdoor.delta) {
            return Err(SetupError::OtherKey);
        }
        let Dimensions { rows, variables, .. } = *self.circuit.dimensions();
        let binding = Binding { key: key.digest(), circuit: self.circuit.digest(), rows, variables: variables.total() };
        let emitter = Emitter::new(backend, (rows + variables.total()) * Group::G1 as usize, progress);
        let scalars = || {
            let mut l = Polynomials::evaluate(self.circuit, &self.domain, &self.trapdoor).combined;
            l[variables.aux..].fill(Scalar::ZERO);
            self.circuit.add_transposed_product(Matrix::C, &in_pieces(rows, |rows| self.domain.folded_k(rows)), &mut l);
            l
        };
        overlap(scalars, |scalars| {
            PreparedKey::create(destination, binding, |g, l| {
                emitter.dense(g, |rows| self.domain.g(rows))?;
                let scalars = scalars();
                Ok(emitter.dense(l, |variables| scalars[variables].to_vec())?)
            })
        })
    }

    fn verifying_key(&self, inputs: &[Scalar]) -> VerifyingKey<Bls12> {
        let Trapdoor { alpha, beta, gamma, delta, .. } = &self.trapdoor;
        let in_g2 = |scalar| G2Affine::from(G2Projective::generator() * scalar);
        VerifyingKey {
            alpha_g1: in_g1(alpha),
            beta_g1: in_g1(beta),
            beta_g2: in_g2(beta),
            gamma_g2: in_g2(gamma),
            delta_g1: in_g1(delta),
            delta_g2: in_g2(delta),
            ic: inputs.par_iter().map(in_g1).collect(),
        }
    }
}

fn in_g1(scalar: &Scalar) -> G1Affine {
    (G1Projective::generator() * scalar).into()
}

/// Runs `compute` here and `write` on another thread, which can wait for `compute`'s result. So the
/// file's space is reserved, and its first section written, while the scalars for the rest are found.
fn overlap<S: Send, T: Send>(compute: impl FnOnce() -> S, write: impl FnOnce(&dyn Fn() -> S) -> T + Send) -> T {
    let span = tracing::Span::current();
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        let writer = scope.spawn(move || span.in_scope(|| write(&|| receiver.recv().expect("computing panicked"))));
        // A writer that has failed takes nothing, and its error is the one to report.
        let _ = sender.send(compute());
        joined(writer)
    })
}
