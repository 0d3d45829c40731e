//! A compiled circuit as bytes: its counts, then its arrays as they lie in memory, which blstrs
//! already requires to be little-endian.

use std::io::{self, Read, Write};

use bytemuck::{Pod, Zeroable, cast_slice};
use snarkmill_witness::VariableCounts;

use crate::error::LIMIT;
use crate::parts::Parts;
use crate::{CompiledCircuit, Density, Dimensions, Order};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Counts {
    inputs: u64,
    aux: u64,
    rows: u64,
    coefficients: u64,
    terms: u64,
    /// The sentinel included.
    shapes: u64,
}

impl CompiledCircuit {
    /// The bytes that it takes in memory.
    pub fn memory(&self) -> usize {
        let Dimensions { a, b, .. } = &self.dimensions;
        let derived = [&self.checkpoints, a.ranks(), b.ranks()].map(size_of_val);
        self.arrays().map(<[u8]>::len).iter().chain(&derived).sum()
    }

    fn arrays(&self) -> [&[u8]; 6] {
        let order = match &self.order {
            Order::Narrow(ids) => cast_slice(ids),
            Order::Wide(ids) => cast_slice(ids),
        };
        let [a, b] = [&self.dimensions.a, &self.dimensions.b].map(|density| cast_slice(density.words()));
        [a, b, cast_slice(&self.coefficients), cast_slice(&self.terms), cast_slice(&self.shapes), order]
    }

    pub(crate) fn write_contents(&self, writer: &mut impl Write) -> io::Result<()> {
        let counts = Counts {
            inputs: self.dimensions.variables.inputs as u64,
            aux: self.dimensions.variables.aux as u64,
            rows: self.dimensions.rows as u64,
            coefficients: self.coefficients.len() as u64,
            terms: self.terms.len() as u64,
            shapes: self.shapes.len() as u64,
        };
        writer.write_all(bytemuck::bytes_of(&counts))?;
        self.arrays().into_iter().try_for_each(|array| writer.write_all(array))
    }

    pub(crate) fn hash_contents(&self) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new();
        self.write_contents(&mut hasher).expect("a hasher takes all bytes");
        hasher.finalize().into()
    }
}

impl Parts {
    pub(crate) fn read(reader: &mut impl Read) -> io::Result<Self> {
        let counts: Counts = read_array(reader, 1)?[0];
        let variables = VariableCounts { inputs: counts.inputs as usize, aux: counts.aux as usize };
        let words = counts.inputs.saturating_add(counts.aux).div_ceil(64);
        let a = Density::from_words(read_array(reader, words)?);
        let b = Density::from_words(read_array(reader, words)?);
        Ok(Self {
            dimensions: Dimensions { variables, rows: counts.rows as usize, a, b },
            coefficients: read_array(reader, counts.coefficients)?,
            terms: read_array(reader, counts.terms)?,
            shapes: read_array(reader, counts.shapes)?,
            order: match counts.shapes {
                ..=0x1_0001 => Order::Narrow(read_array(reader, counts.rows)?),
                _ => Order::Wide(read_array(reader, counts.rows)?),
            },
        })
    }
}

fn read_array<T: Pod>(reader: &mut impl Read, len: u64) -> io::Result<Vec<T>> {
    // Zeroed pages cost nothing until they are written, so a false length wastes no memory.
    let room = (len <= LIMIT as u64 + 2).then(|| bytemuck::try_zeroed_vec(len as usize).ok());
    let mut array: Vec<T> = room.flatten().ok_or(io::ErrorKind::OutOfMemory)?;
    reader.read_exact(bytemuck::cast_slice_mut(&mut array))?;
    Ok(array)
}
