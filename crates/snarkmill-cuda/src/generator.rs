//! Multiples of a generator, for development keys.

use std::collections::HashMap;

use blstrs::Scalar;
use parking_lot::Mutex;
use snarkmill_witness::Limbs;

use crate::arena::Arena;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::Queue;
use crate::point::{Fp, Group, coordinates};
use crate::resident::limbs;
use crate::unit::Unit;
use crate::vram::{Account, Allocation, Purpose};
use crate::{CudaBackend, CudaError, CudaPoint};

/// Each group's table for each window width, kept because a key is made in many calls.
#[derive(Default)]
pub(crate) struct GeneratorTables(Mutex<HashMap<(Group, u32), Allocation>>);

impl GeneratorTables {
    fn get<P: CudaPoint>(&self, queue: Queue<'_>, bits: u32) -> Result<Ptr<Fp>> {
        let mut tables = self.0.lock();
        if let Some(table) = tables.get(&(P::GROUP, bits)) {
            return Ok(table.start());
        }
        let (group, count) = (P::GROUP, (256 / bits as usize) << bits);
        let memory = queue.device.vram.allocate(group.affine(count + 1) * size_of::<Fp>(), Account::Keys)?;
        let (table, base) = (memory.start(), memory.start().add(group.affine(count)));
        queue.stream.upload(base, coordinates(&[P::generator()]))?;
        queue.fill_multiples(
            Unit::Generator(group),
            Grid::covering(count * group.lanes(), 128),
            base,
            bits,
            count as u32,
            table,
        )?;
        queue.stream.synchronize()?;
        tables.insert((group, bits), memory);
        Ok(table)
    }
}

impl CudaBackend {
    pub(crate) fn generator_multiples<P: CudaPoint>(&self, scalars: &[Scalar], encoded: &mut [u8]) -> Result<()> {
        if encoded.len() != scalars.len() * P::ENCODED_LEN {
            return Err(CudaError::BadInput(format!("{} points do not fill {} bytes", scalars.len(), encoded.len())));
        }
        // A table of 16-bit windows takes up to 200 MB, and as long to fill as 100,000 multiples.
        let is_large = scalars.len() >= 1 << 16 && self.device.vram.available(Purpose::Optional)? >= 1 << 30;
        let (bits, chunk_len) = if is_large { (16, 1 << 20) } else { (4, 1 << 13) };
        let lay_out =
            |arena: &mut Arena| (arena.take::<Limbs>(chunk_len), arena.take::<Fp>(P::GROUP.affine(chunk_len)));

        let mut lane = self.ordinary.lane();
        let bytes = Arena::measure(lay_out);
        self.shelf.make_room(&self.device, &self.ordinary.plannable, bytes)?;
        let Some(mut arena) = lane.witness_room(&self.device, bytes, bytes)? else {
            let available = self.device.vram.available(Purpose::Required)?;
            return Err(CudaError::OutOfMemory { needed: bytes as u64, available });
        };
        let (on_device, multiples) = lay_out(&mut arena);
        let queue = Queue { device: &self.device, stream: &lane.stream };
        let table = self.generator_tables.get::<P>(queue, bits)?;
        for (scalars, encoded) in scalars.chunks(chunk_len).zip(encoded.chunks_mut(chunk_len * P::ENCODED_LEN)) {
            queue.stream.upload(on_device, limbs(scalars))?;
            let (unit, grid) = (Unit::Generator(P::GROUP), Grid::covering(scalars.len() * P::GROUP.lanes(), 128));
            queue.multiply_base(unit, grid, table, bits, on_device, scalars.len() as u32, multiples)?;
            queue.stream.download(encoded, multiples.cast())?;
        }
        Ok(())
    }
}
