//! Which variables have a point in each part of a key.

use snarkmill_witness::{VariableCounts, Witness};

use crate::PceError;
use crate::error::{require, within_limit};

/// A set of variables, one bit each, in a [`Witness`]'s order: private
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
        let totals = words.iter().scan(0, |rank: &mut u32, word| {
            *rank = rank.saturating_add(word.count_ones());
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

    /// Whether the variable at `position` is a member.
    #[inline]
    pub fn contains(&self, position: usize) -> bool {
        self.words.get(position / 64).is_some_and(|word| word >> (position % 64) & 1 == 1)
    }

    /// The number of members before `position`.
    #[inline]
    pub fn rank(&self, position: usize) -> usize {
        match self.words.get(position / 64) {
            Some(word) => (self.ranks[position / 64] + (word & ((1 << (position % 64)) - 1)).count_ones()) as usize,
            None => self.count(),
        }
    }
}

impl FromIterator<bool> for Density {
    /// Collects one flag for each variable.
    fn from_iter<I: IntoIterator<Item = bool>>(flags: I) -> Self {
        let mut words = Vec::new();
        for (position, flag) in flags.into_iter().enumerate() {
            words.resize(position / 64 + 1, 0);
            words[position / 64] |= u64::from(flag) << (position % 64);
        }
        Self::from_words(words)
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

    /// Checks that the counts are within the limits, and that the densities fit them.
    pub fn validate(&self) -> Result<(), PceError> {
        let Self { variables, rows, a, b } = self;
        within_limit(variables.inputs.saturating_add(variables.aux), "variables")?;
        within_limit(*rows, "constraints")?;
        require((1..=*rows).contains(&variables.inputs), "each input, the constant one included, needs a row")?;
        let total = variables.total();
        let fits =
            |density: &Density| density.words.len() == total.div_ceil(64) && density.rank(total) == density.count();
        require(fits(a) && fits(b), "a density does not have one bit for each variable")?;
        require(a.count() - a.rank(variables.aux) == variables.inputs, "A must be dense in every input")
    }

    /// Fails unless `witness` has these counts of variables.
    pub fn check_witness(&self, witness: &Witness) -> Result<(), PceError> {
        let (witness, circuit) = (witness.counts(), self.variables);
        if witness == circuit { Ok(()) } else { Err(PceError::WrongWitness { witness, circuit }) }
    }
}
