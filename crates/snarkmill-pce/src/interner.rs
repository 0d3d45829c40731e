//! Gives equal coefficients, and equal rows, one number.

use std::hash::BuildHasher;

use blstrs::Scalar;
use ff::Field;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use snarkmill_witness::Limbs;

use crate::tracker::is_same;
use crate::{Shape, Term};

/// The distinct coefficients, in order of first use after 1 and −1.
pub(crate) struct Coefficients {
    pub(crate) values: Vec<Limbs>,
    table: HashTable<u32>,
    hasher: RandomState,
}

impl Default for Coefficients {
    fn default() -> Self {
        Self { values: Self::units().into(), table: HashTable::new(), hasher: RandomState::default() }
    }
}

impl Coefficients {
    pub(crate) fn units() -> [Limbs; 2] {
        [Scalar::ONE.into(), (-Scalar::ONE).into()]
    }

    #[inline(always)]
    pub(crate) fn intern(&mut self, value: Limbs) -> u32 {
        match self.values[..2].iter().position(|&unit| is_same(unit, value)) {
            Some(id) => id as u32,
            None => self.look_up(value),
        }
    }

    fn look_up(&mut self, value: Limbs) -> u32 {
        let Self { values, table, hasher } = self;
        let hash = |Limbs(limbs): Limbs| hasher.hash_one((limbs[0], limbs[1], limbs[2], limbs[3]));
        if let Some(&id) = table.find(hash(value), |&id| is_same(values[id as usize], value)) {
            return id;
        }
        let id = values.len() as u32;
        values.push(value);
        table.insert_unique(hash(value), id, |&id| hash(values[id as usize]));
        id
    }
}

/// The distinct rows, in order of first use.
pub(crate) struct Shapes {
    /// The terms of all shapes, then those of the row that is being written.
    pub(crate) terms: Vec<Term>,
    /// The last is the row that is being written, and in the end the sentinel.
    pub(crate) shapes: Vec<Shape>,
    table: HashTable<u32>,
    /// Kept so that growing the table reads no terms.
    hashes: Vec<u64>,
    hasher: RandomState,
}

impl Default for Shapes {
    fn default() -> Self {
        let (shapes, hasher) = (vec![Shape { starts: [0; 3], allocates: 0 }], RandomState::default());
        Self { terms: Vec::new(), shapes, table: HashTable::new(), hashes: Vec::new(), hasher }
    }
}

impl Shapes {
    /// Numbers the row at the end of `terms`, which has `lens` terms in A and B, and takes those
    /// terms back if the row is known.
    pub(crate) fn intern(&mut self, lens: [u32; 2], allocates: u32) -> u32 {
        let Self { terms, shapes, table, hashes, hasher } = self;
        let fresh = shapes.len() - 1;
        let start = shapes[fresh].starts[0];
        let row: &[u8] = bytemuck::cast_slice(&terms[start as usize..]);
        let shape_at = |start: u32| Shape { starts: [start, start + lens[0], start + lens[0] + lens[1]], allocates };
        let hash = hasher.hash_one((lens[0], lens[1], allocates, row));
        let is_row = |&id: &u32| {
            let (shape, end) = (shapes[id as usize], shapes[id as usize + 1].starts[0]);
            shape == shape_at(shape.starts[0])
                && row == bytemuck::cast_slice::<_, u8>(&terms[shape.starts[0] as usize..end as usize])
        };
        if let Some(&id) = table.find(hash, is_row) {
            terms.truncate(start as usize);
            return id;
        }
        shapes[fresh] = shape_at(start);
        shapes.push(Shape { starts: [terms.len() as u32; 3], allocates: 0 });
        hashes.push(hash);
        table.insert_unique(hash, fresh as u32, |&id| hashes[id as usize]);
        fresh as u32
    }
}
