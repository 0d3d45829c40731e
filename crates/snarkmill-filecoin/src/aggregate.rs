//! SnarkPack aggregation of a non-interactive PoRep's partitions.
//!
//! This calls bellperson as `aggregate_seal_commit_proofs` does, but with keys from a directory of
//! the caller's choice: that function reads them from a process-wide one.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use bellperson::groth16::aggregate::{
    AggregateProof, AggregateVersion, GenericSRS, aggregate_proofs, verify_aggregate_proof,
};
use bellperson::groth16::{PreparedVerifyingKey, Proof};
use blstrs::{Bls12, G1Affine, G2Affine, Scalar};
use rand_core::OsRng;
use sha2::{Digest, Sha256};

use crate::verify::accepted;
use crate::{Error, Header, KeyDirectory};

pub(crate) struct Keys {
    srs: GenericSRS<Bls12>,
    circuit: PreparedVerifyingKey<Bls12>,
    /// The partitions, padded to a power of two.
    proofs: usize,
}

impl Keys {
    pub(crate) fn load(keys: &KeyDirectory, header: Header) -> Result<Self, Error> {
        let (path, proofs) = (keys.aggregation_key()?, header.partitions.next_power_of_two());
        let srs = read_powers(&path, 2 * proofs)
            .map_err(|cause| Error::Key { path, cause: format!("it is not a key for {proofs} proofs: {cause}") })?;
        Ok(Self { srs, circuit: keys.load_verifying_key(header.circuit)?, proofs })
    }

    pub(crate) fn aggregate(&self, joined: &[u8], inputs: &[Vec<Scalar>]) -> Result<Vec<u8>, Error> {
        let proofs = Proof::read_many(joined, inputs.len()).map_err(|cause| Error::InvalidProof(cause.to_string()))?;
        let srs = self.srs.specialize_prover(self.proofs);
        let aggregate = aggregate_proofs(&srs, &transcript(inputs), &self.padded(&proofs), AggregateVersion::V2);
        let mut bytes = Vec::new();
        aggregate.map_err(Error::upstream)?.write(&mut bytes).map_err(Error::upstream)?;
        Ok(bytes)
    }

    pub(crate) fn verify(&self, aggregate: &[u8], inputs: &[Vec<Scalar>]) -> Result<(), Error> {
        let aggregate = AggregateProof::read(aggregate).map_err(|cause| Error::InvalidProof(cause.to_string()))?;
        let (srs, transcript, inputs) = (self.srs.specialize_vk(self.proofs), transcript(inputs), self.padded(inputs));
        let version = AggregateVersion::V2;
        accepted(verify_aggregate_proof(&srs, &self.circuit, OsRng, &inputs, &aggregate, &transcript, version))
    }

    /// Repeats the last partition.
    fn padded<T: Clone>(&self, partitions: &[T]) -> Vec<T> {
        (0..self.proofs).map(|index| partitions[index.min(partitions.len() - 1)].clone()).collect()
    }
}

/// The length of the aggregate of this many partitions: a fixed part, and a round per halving.
pub(crate) fn len(partitions: usize) -> usize {
    2260 + 2976 * partitions.next_power_of_two().ilog2() as usize
}

/// What the aggregate is bound to: the hash of `comm_r`, which is every partition's third input.
fn transcript(inputs: &[Vec<Scalar>]) -> [u8; 32] {
    Sha256::digest(inputs[0][2].to_bytes_le()).into()
}

/// Reads the first `powers` points of each of the key's four lists. Filecoin's has a million each.
fn read_powers(path: &Path, powers: usize) -> io::Result<GenericSRS<Bls12>> {
    let (mut file, mut shortened) = (File::open(path)?, Vec::new());
    let (g1, g2) = (G1Affine::compressed_size(), G2Affine::compressed_size());
    for point_len in [g1, g1, g2, g2] {
        let mut count = [0; 4];
        file.read_exact(&mut count)?;
        let unused = (u32::from_be_bytes(count) as usize).checked_sub(powers);
        let unused = unused.ok_or_else(|| io::Error::other("it has too few points"))?;
        shortened.extend((powers as u32).to_be_bytes());
        file.by_ref().take((powers * point_len) as u64).read_to_end(&mut shortened)?;
        file.seek_relative((unused * point_len) as i64)?;
    }
    GenericSRS::read(&mut &shortened[..])
}
