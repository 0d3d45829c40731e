//! Which variables have a point in each part of a key.

use snarkmill_witness::VariableCounts;

/// A set of variables, one bit each, in a [`Witness`](snarkmill_witness::Witness)'s order: private
/// variables, then inputs. A member's point is found by the number of members before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Density {
    words: Vec<u64>,
    /// The members before each word, then the total.
    ranks: Vec<u32>,
}

impl Density {
    /// The set whose member `i` is bit `i % 64` of word `i / 64`.
    pub fn from_words(words: Vec<u64>) -> Self {
        let totals = words.iter().scan(0, |rank, word| {
            *rank += word.count_ones();
            Some(*rank)
        });
        Self { ranks: std::iter::once(0).chain(totals).collect(), words }
    }

    /// The first `members` of `variables` variables.
    pub fn leading(members: usize, variables: usize) -> Self {
        let word = |index: usize| ((1u128 << members.saturating_sub(64 * index).min(64)) - 1) as u64;
        Self::from_words((0..variables.div_ceil(64)).map(word).collect())
    }

    /// One bit per variable.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// For each word, the members before it; then the total.
    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        self.ranks[self.words.len()] as usize
    }

    /// The number of members before `position`.
    pub fn rank(&self, position: usize) -> usize {
        match self.words.get(position / 64) {
            Some(word) => (self.ranks[position / 64] + (word & ((1 << (position % 64)) - 1)).count_ones()) as usize,
            None => self.count(),
        }
    }
}

/// All that a key must agree with a circuit on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimensions {
    /// The variables.
    pub variables: VariableCounts,
    /// The constraints, and one more row for each input.
    pub rows: usize,
    /// The variables with a non-zero coefficient in A: every input, through its extra row.
    pub a: Density,
    /// The variables with a non-zero coefficient in B.
    pub b: Density,
}

impl Dimensions {
    /// The size of the evaluation domain.
    pub fn domain(&self) -> usize {
        self.rows.next_power_of_two()
    }
}
