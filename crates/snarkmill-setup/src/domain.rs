//! Closed forms for the scalars that depend only on τ and the evaluation domain.

use std::ops::Range;

use blstrs::Scalar;
use ff::{BatchInvert, Field, PrimeField};
use rayon::prelude::*;

use crate::Trapdoor;
use crate::trapdoor::inverse;

/// The n-th roots of unity ωⁱ, seen from τ. Each sum over them is geometric in xᵢ = τ·ω⁻ⁱ.
pub(crate) struct Domain {
    n: u64,
    tau: Scalar,
    omega: Scalar,
    /// (τⁿ − 1) / n.
    lagrange_scale: Scalar,
    /// (τⁿ − 1) / δ: the scalar of H₀.
    h_scale: Scalar,
}

impl Domain {
    pub(crate) fn new(n: usize, trapdoor: &Trapdoor) -> Self {
        let (n, tau) = (n as u64, trapdoor.tau);
        let omega = Scalar::ROOT_OF_UNITY.pow_vartime([1 << (Scalar::S - n.ilog2())]);
        let vanishing = tau.pow_vartime([n]) - Scalar::ONE;
        let (lagrange_scale, h_scale) = (vanishing * inverse(n.into()), vanishing * inverse(trapdoor.delta));
        Self { n, tau, omega, lagrange_scale, h_scale }
    }

    /// The scalars of H: τʲ · (τⁿ − 1) / δ.
    pub(crate) fn h(&self, powers: Range<usize>) -> Vec<Scalar> {
        geometric(self.h_scale, self.tau, powers).collect()
    }

    /// The Lagrange basis at τ: (τⁿ − 1) / (n · (xᵢ − 1)).
    pub(crate) fn lagrange(&self, rows: Range<usize>) -> Vec<Scalar> {
        self.poles(rows).into_iter().map(|pole| pole * self.lagrange_scale).collect()
    }

    /// The scalars of G = iNTT(H), from Σ xʲ = (xⁿ⁻¹ − 1) / (x − 1) over j < n − 1.
    pub(crate) fn g(&self, rows: Range<usize>) -> Vec<Scalar> {
        let scale = self.h_scale * inverse(self.n.into());
        let terms = self.poles(rows.clone()).into_iter().zip(self.last_powers(scale, rows));
        terms.map(|(pole, power)| (power - scale) * pole).collect()
    }

    /// The scalars of −iNTT(j · Hⱼ) / n, from Σ j·xʲ = ((n − 1)·xⁿ⁻¹ − x·Σ xʲ) / (x − 1).
    pub(crate) fn folded_k(&self, rows: Range<usize>) -> Vec<Scalar> {
        let (scale, last) = (-self.h_scale * inverse(self.n.into()).square(), Scalar::from(self.n - 1));
        let terms = self.poles(rows.clone()).into_iter().zip(self.last_powers(scale, rows));
        // x / (x − 1) is one more than the pole.
        terms.map(|(pole, power)| (last * power - (power - scale) * (pole + Scalar::ONE)) * pole).collect()
    }

    /// 1 / (xᵢ − 1).
    fn poles(&self, rows: Range<usize>) -> Vec<Scalar> {
        let mut poles: Vec<_> = geometric(self.tau, inverse(self.omega), rows).map(|x| x - Scalar::ONE).collect();
        poles.iter_mut().batch_invert();
        poles
    }

    /// `scale` · xᵢⁿ⁻¹.
    fn last_powers(&self, scale: Scalar, rows: Range<usize>) -> impl Iterator<Item = Scalar> {
        geometric(scale * self.tau.pow_vartime([self.n - 1]), self.omega, rows)
    }
}

/// `scale · ratioⁱ` for each i in `range`.
fn geometric(scale: Scalar, ratio: Scalar, range: Range<usize>) -> impl Iterator<Item = Scalar> {
    let first = scale * ratio.pow_vartime([range.start as u64]);
    std::iter::successors(Some(first), move |term| Some(term * ratio)).take(range.len())
}

/// Zeroes, whose pages are first touched by all threads of the current rayon pool.
pub(crate) fn zeroes(len: usize) -> Vec<Scalar> {
    rayon::iter::repeat_n(Scalar::ZERO, len).collect()
}

/// Joins what `piece` gives for ranges that cover `0..len`, on the current rayon pool.
pub(crate) fn in_pieces(len: usize, piece: impl Fn(Range<usize>) -> Vec<Scalar> + Sync) -> Vec<Scalar> {
    const PIECE_LEN: usize = 1 << 11;
    let mut all = zeroes(len);
    all.par_chunks_mut(PIECE_LEN).enumerate().for_each(|(index, room)| {
        room.copy_from_slice(&piece(index * PIECE_LEN..index * PIECE_LEN + room.len()));
    });
    all
}
