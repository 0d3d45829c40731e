//! A circuit's matrices and densities, on the device.

use bytemuck::Pod;
use snarkmill_backend::CircuitKey;
use snarkmill_pce::Order;

use crate::CudaDevice;
use crate::arena::Arena;
use crate::driver::{Ptr, Stream};
use crate::error::Result;
use crate::kernels::{Circuit, Density};
use crate::vram::{Account, Allocation};

pub(crate) struct Tables {
    /// All null if the key came without matrices.
    pub(crate) circuit: Circuit,
    /// Of L, A and B.
    pub(crate) densities: [Density; 3],
    pub(crate) memory: Allocation,
}

/// Gives each array its place, and remembers what is to be copied there.
struct Placer<'a, 'b> {
    arena: &'b mut Arena,
    copies: Vec<(Ptr<u8>, &'a [u8])>,
}

impl<'a> Placer<'a, '_> {
    fn place<T: Pod>(&mut self, array: &'a [T]) -> Ptr<T> {
        let target = self.arena.take::<T>(array.len());
        self.copies.push((target.cast(), bytemuck::cast_slice(array)));
        target
    }

    fn place_all(&mut self, key: &'a CircuitKey) -> (Circuit, [Density; 3]) {
        let circuit = key.circuit().map_or_else(Circuit::default, |circuit| {
            let (narrow_order, wide_order) = match circuit.order() {
                Order::Narrow(order) => (self.place(order), Ptr::NULL),
                Order::Wide(order) => (Ptr::NULL, self.place(order)),
            };
            Circuit {
                coefficients: self.place(circuit.coefficients()),
                terms: self.place(circuit.terms()),
                shapes: self.place(circuit.shapes()),
                checkpoints: self.place(circuit.checkpoints()),
                narrow_order,
                wide_order,
            }
        });
        let densities = [key.l().density, key.a().density, key.b_g2().density];
        (
            circuit,
            densities.map(|density| Density { words: self.place(density.words()), ranks: self.place(density.ranks()) }),
        )
    }
}

impl Tables {
    pub(crate) fn bytes(key: &CircuitKey) -> usize {
        Arena::measure(|arena| Placer { arena, copies: Vec::new() }.place_all(key))
    }

    pub(crate) fn upload(device: &CudaDevice, key: &CircuitKey, account: Account) -> Result<Self> {
        let memory = device.vram.allocate(Self::bytes(key), account)?;
        let mut placer = Placer { arena: &mut Arena::of(&memory), copies: Vec::new() };
        let (circuit, densities) = placer.place_all(key);
        let stream = Stream::new(&device.context, account == Account::Urgent)?;
        placer.copies.into_iter().try_for_each(|(target, source)| stream.upload(target, source))?;
        Ok(Self { circuit, densities, memory })
    }
}
