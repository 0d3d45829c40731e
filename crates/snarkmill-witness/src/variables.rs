//! How variables are numbered, for everything that synthesizes a circuit.

use bellpepper_core::{Index, Variable};

/// How many variables a circuit has allocated.
///
/// The default counts one input: the constant one is input 0, and is already allocated when
/// synthesis starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableCounts {
    /// Inputs, the constant one included.
    pub inputs: usize,
    /// Private variables.
    pub aux: usize,
}

impl Default for VariableCounts {
    fn default() -> Self {
        Self { inputs: 1, aux: 0 }
    }
}

impl VariableCounts {
    /// Numbers the next input.
    #[inline]
    pub fn allocate_input(&mut self) -> Variable {
        self.inputs += 1;
        Variable::new_unchecked(Index::Input(self.inputs - 1))
    }

    /// Numbers the next private variable.
    #[inline]
    pub fn allocate_aux(&mut self) -> Variable {
        self.aux += 1;
        Variable::new_unchecked(Index::Aux(self.aux - 1))
    }

    /// Inputs and private variables together.
    pub fn total(&self) -> usize {
        self.inputs + self.aux
    }
}
