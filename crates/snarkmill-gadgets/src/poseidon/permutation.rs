//! The Poseidon permutation, in neptune's optimized form, with each value that its gadget allocates.

use std::{iter, mem, slice};

use blstrs::Scalar;
use ff::Field;
use neptune::Arity;
use neptune::poseidon::PoseidonConstants;
use snarkmill_witness::PackedWriter;

use super::lanes::Lanes;

/// A round that has an S-box for every element.
struct FullRound<L: Lanes> {
    /// Added after the S-boxes.
    keys: Vec<L::Key>,
    /// The factors of each element of the next state.
    columns: Vec<Vec<L::Factor>>,
}

/// A round that has an S-box for the first element alone, and a sparse matrix.
struct PartialRound<L: Lanes> {
    key: L::Key,
    first_column: Vec<L::Factor>,
    /// How much of the first element goes into each of the others.
    first_row: Vec<L::Factor>,
}

/// The constants of one hash, in the form that `L` computes with.
pub(super) struct Permutation<L: Lanes> {
    lanes: L,
    domain_tag: Scalar,
    initial_keys: Vec<L::Key>,
    first_half: Vec<FullRound<L>>,
    partial_rounds: Vec<PartialRound<L>>,
    /// Its last round has one column, which gives the hash.
    second_half: Vec<FullRound<L>>,
}

impl<L: Lanes> Permutation<L> {
    pub(super) fn new<A: Arity<Scalar>>(lanes: L, constants: &PoseidonConstants<Scalar, A>) -> Self {
        let (width, half) = (constants.width(), constants.half_full_rounds);
        // The last round has no keys.
        let keys = constants.compressed_round_constants.iter().copied().chain(iter::repeat(Scalar::ZERO));
        let keys = &mut keys.map(|key| lanes.key(key));
        let factors = |values: &[Scalar]| values.iter().map(|&value| lanes.factor(value)).collect();
        let full_round = |keys, matrix: &[Vec<Scalar>], columns: std::ops::Range<usize>| {
            let column = |index| matrix.iter().map(|row| lanes.factor(row[index])).collect();
            FullRound { keys, columns: columns.map(column).collect() }
        };
        let mds = &constants.mds_matrices.m;

        let initial_keys = keys.take(width).collect();
        let matrices = iter::repeat_n(mds, half - 1).chain([&constants.pre_sparse_matrix]);
        let first_half = matrices.map(|matrix| full_round(keys.take(width).collect(), matrix, 0..width)).collect();
        let partial_rounds = (constants.sparse_matrixes.iter().zip(&mut *keys))
            .map(|(matrix, key)| PartialRound {
                key,
                first_column: factors(&matrix.w_hat),
                first_row: factors(&matrix.v_rest),
            })
            .collect();
        let columns = iter::repeat_n(0..width, half - 1).chain(iter::once(1..2));
        let second_half = columns.map(|columns| full_round(keys.take(width).collect(), mds, columns)).collect();
        Self { lanes, domain_tag: constants.domain_tag, initial_keys, first_half, partial_rounds, second_half }
    }

    /// Hashes at most one preimage for each lane, and writes the witnesses of those that have a writer.
    ///
    /// This and what it calls are inlined so that they take on the caller's processor features.
    #[inline(always)]
    pub(super) fn run(&self, preimages: &[Scalar], outs: &mut [PackedWriter]) -> Vec<Scalar> {
        let lanes = &self.lanes;
        let arity = self.initial_keys.len() - 1;
        let mut state = Vec::with_capacity(arity + 1);
        let mut scratch = Vec::with_capacity(arity + 1);

        // The first round's inputs are allocated already, and the tag is a constant, as is its S-box.
        let first_round = &self.first_half[0];
        let tag = lanes.add_key(&lanes.load(iter::repeat(self.domain_tag)), &self.initial_keys[0]);
        state.push(self.s_box(&tag, &first_round.keys[0], &mut []));
        for index in 1..=arity {
            let input = lanes.load(preimages.iter().skip(index - 1).step_by(arity).copied());
            state.push(self.s_box(&lanes.add_key(&input, &self.initial_keys[index]), &first_round.keys[index], outs));
        }
        self.mix(first_round, &mut state, &mut scratch);

        for round in &self.first_half[1..] {
            self.full_round(round, &mut state, &mut scratch, outs);
        }
        for round in &self.partial_rounds {
            self.record(&state[0], outs);
            let boxed = self.s_box(&state[0], &round.key, outs);
            state[0] = boxed;
            state[0] = lanes.dot(&state, &round.first_column);
            for (element, factor) in state[1..].iter_mut().zip(&round.first_row) {
                *element = lanes.add(element, &lanes.dot(slice::from_ref(&boxed), slice::from_ref(factor)));
            }
        }
        for round in &self.second_half {
            self.full_round(round, &mut state, &mut scratch, outs);
        }

        self.record(&state[0], outs);
        lanes.store(&state[0]).into_iter().take(preimages.len() / arity).collect()
    }

    #[inline(always)]
    fn full_round(
        &self,
        round: &FullRound<L>,
        state: &mut Vec<L::Vector>,
        scratch: &mut Vec<L::Vector>,
        outs: &mut [PackedWriter],
    ) {
        for (element, key) in state.iter_mut().zip(&round.keys) {
            self.record(element, outs);
            *element = self.s_box(element, key, outs);
        }
        self.mix(round, state, scratch);
    }

    #[inline(always)]
    fn mix(&self, round: &FullRound<L>, state: &mut Vec<L::Vector>, scratch: &mut Vec<L::Vector>) {
        scratch.clear();
        for column in &round.columns {
            scratch.push(self.lanes.dot(state, column));
        }
        mem::swap(state, scratch);
    }

    /// `input⁵ + key`.
    #[inline(always)]
    fn s_box(&self, input: &L::Vector, key: &L::Key, outs: &mut [PackedWriter]) -> L::Vector {
        let square = self.lanes.mul(input, input);
        self.record(&square, outs);
        let fourth = self.lanes.mul(&square, &square);
        self.record(&fourth, outs);
        let output = self.lanes.add_key(&self.lanes.mul(&fourth, input), key);
        self.record(&output, outs);
        output
    }

    #[inline(always)]
    fn record(&self, vector: &L::Vector, outs: &mut [PackedWriter]) {
        if !outs.is_empty() {
            for (out, value) in outs.iter_mut().zip(self.lanes.store(vector)) {
                out.push_wide(value);
            }
        }
    }
}
