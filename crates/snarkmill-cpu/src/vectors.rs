//! Element-wise work on vectors of scalars, on the current rayon pool.

use blstrs::Scalar;
use ff::Field;
use rayon::prelude::*;

use crate::lanes::{Lanes, Simd, with_simd};

pub(crate) const TASK_LEN: usize = 1 << 12;

/// Zeroes, whose pages are first touched by all threads.
pub(crate) fn zeroes(len: usize) -> Vec<Scalar> {
    rayon::iter::repeat_n(Scalar::ZERO, len).with_min_len(TASK_LEN).collect()
}

/// `target[i] *= factor(i)`, on this thread.
#[inline(always)]
pub(crate) fn multiply_in<'a, L: Lanes<Element = Scalar>>(target: &mut [Scalar], factor: impl Fn(usize) -> &'a Scalar) {
    for first in (0..target.len()).step_by(L::WIDTH) {
        let at = L::indices(first, target.len());
        let product = L::load(|lane| &target[at(lane)]).times(&L::load(|lane| factor(at(lane))));
        product.store(|lane, value| target[at(lane)] = value);
    }
}

/// `target[i] *= factors[i]`.
pub(crate) fn multiply(target: &mut [Scalar], factors: &[Scalar]) {
    target.par_chunks_mut(TASK_LEN).zip(factors.par_chunks(TASK_LEN)).for_each(|(target, factors)| {
        with_simd!(S => multiply_in::<<S as Simd>::Fr>(target, |index| &factors[index]));
    });
}

/// `target[i] *= factor`.
pub(crate) fn scale(target: &mut [Scalar], factor: Scalar) {
    target
        .par_chunks_mut(TASK_LEN)
        .for_each(|target| with_simd!(S => multiply_in::<<S as Simd>::Fr>(target, |_| &factor)));
}

/// `target[i] *= i · step`.
pub(crate) fn ramp(target: &mut [Scalar], step: Scalar) {
    target.par_chunks_mut(TASK_LEN).enumerate().for_each(|(task, target)| {
        let first = Scalar::from((task * TASK_LEN) as u64) * step;
        let factors = std::iter::successors(Some(first), |factor| Some(factor + step));
        multiply(target, &factors.take(target.len()).collect::<Vec<_>>());
    });
}

/// `target[i] += addends[i]`.
pub(crate) fn add(target: &mut [Scalar], addends: &[Scalar]) {
    target.par_iter_mut().zip(addends).with_min_len(TASK_LEN).for_each(|(sum, addend)| *sum += addend);
}

/// `target[i] = source[i]`.
pub(crate) fn copy(target: &mut [Scalar], source: &[Scalar]) {
    let tasks = target.par_chunks_mut(TASK_LEN).zip(source.par_chunks(TASK_LEN));
    tasks.for_each(|(target, source)| target.copy_from_slice(source));
}

/// `index` with its bits reversed, in a vector whose length is the power of two `len`.
#[inline]
pub(crate) fn reversed(index: usize, len: usize) -> usize {
    index.reverse_bits().unbounded_shr(usize::BITS - len.ilog2())
}

/// `target[i] = source[reversed(i)]`.
pub(crate) fn copy_reversed(target: &mut [Scalar], source: &[Scalar]) {
    let slots = target.par_iter_mut().enumerate().with_min_len(TASK_LEN);
    slots.for_each(|(index, slot)| *slot = source[reversed(index, source.len())]);
}
