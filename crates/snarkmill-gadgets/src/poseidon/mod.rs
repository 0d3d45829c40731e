//! Poseidon, and the witness of neptune's original gadget for it.

#[cfg(target_arch = "x86_64")]
mod ifma;
mod lanes;
mod permutation;

use std::slice;
use std::sync::OnceLock;

use blstrs::Scalar;
use generic_array::typenum::{U2, U4, U8, U11};
use neptune::Arity;
use neptune::poseidon::PoseidonConstants;
use snarkmill_witness::PackedWriter;

use self::lanes::OneLane;
use self::permutation::Permutation;

/// A Poseidon hash of one arity and domain.
pub struct Poseidon {
    arity: usize,
    single: Permutation<OneLane>,
    #[cfg(target_arch = "x86_64")]
    batched: Option<Permutation<ifma::EightLanes>>,
}

impl Poseidon {
    /// Batches of this size, or a multiple, are the fastest.
    pub const BATCH: usize = 8;

    /// The hash that neptune's `constants` define.
    pub fn new<A: Arity<Scalar>>(constants: &PoseidonConstants<Scalar, A>) -> Self {
        Self {
            arity: constants.arity(),
            single: Permutation::new(OneLane, constants),
            #[cfg(target_arch = "x86_64")]
            batched: ifma::EightLanes::detect().map(|lanes| Permutation::new(lanes, constants)),
        }
    }

    /// neptune's default hash, which Filecoin's trees and columns use. Panics unless `arity` is 2, 4, 8 or 11.
    pub fn merkle(arity: usize) -> &'static Self {
        static HASHES: [OnceLock<Poseidon>; 4] = [const { OnceLock::new() }; 4];
        fn build<A: Arity<Scalar>>() -> Poseidon {
            Poseidon::new(&PoseidonConstants::<Scalar, A>::new())
        }
        match arity {
            2 => HASHES[0].get_or_init(build::<U2>),
            4 => HASHES[1].get_or_init(build::<U4>),
            8 => HASHES[2].get_or_init(build::<U8>),
            11 => HASHES[3].get_or_init(build::<U11>),
            _ => panic!("no Poseidon of arity {arity} is built in"),
        }
    }

    /// The hash of `preimage`, whose length is the arity.
    pub fn hash(&self, preimage: &[Scalar]) -> Scalar {
        assert_eq!(preimage.len(), self.arity, "a preimage's length is the arity");
        self.hash_each(preimage)[0]
    }

    /// The hashes of `preimages`, which lie one after another.
    pub fn hash_each(&self, preimages: &[Scalar]) -> Vec<Scalar> {
        assert_eq!(preimages.len() % self.arity, 0, "each preimage's length is the arity");
        preimages.chunks(Self::BATCH * self.arity).flat_map(|batch| self.run_batch(batch, &mut [])).collect()
    }

    /// Writes what `neptune::circuit::poseidon_hash` allocates, and returns the hash.
    ///
    /// The preimage's own variables are the caller's to write.
    pub fn write(&self, preimage: &[Scalar], out: &mut PackedWriter) -> Scalar {
        self.write_each(preimage, slice::from_mut(out))[0]
    }

    /// Does [`write`](Self::write) for `preimages`, which lie one after another, each to its own writer.
    pub fn write_each(&self, preimages: &[Scalar], outs: &mut [PackedWriter]) -> Vec<Scalar> {
        assert_eq!(preimages.len(), outs.len() * self.arity, "each writer has one preimage");
        let batches = preimages.chunks(Self::BATCH * self.arity).zip(outs.chunks_mut(Self::BATCH));
        batches.flat_map(|(batch, outs)| self.run_batch(batch, outs)).collect()
    }

    /// Hashes at most a batch. `outs` is empty if no witness is wanted.
    fn run_batch(&self, preimages: &[Scalar], outs: &mut [PackedWriter]) -> Vec<Scalar> {
        #[cfg(target_arch = "x86_64")]
        if let Some(batched) = &self.batched
            && preimages.len() > self.arity
        {
            return ifma::run(batched, preimages, outs);
        }
        let mut outs = outs.chunks_mut(1);
        let run = |preimage| self.single.run(preimage, outs.next().unwrap_or_default());
        preimages.chunks(self.arity).flat_map(run).collect()
    }
}
