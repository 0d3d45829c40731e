//! A request that has been parsed and checked.

use std::fmt;
use std::sync::Arc;

use blstrs::Scalar;
use rayon::prelude::*;
use snarkmill_witness::{PackedSize, PackedWriter, Witness};

use crate::vanilla::{PorepPartition, PostPartition, SnapPartition};
use crate::{CircuitId, Error, FilecoinCircuit, Header, KeyDirectory, ProofKind, Request};
use crate::{aggregate, direct, porep, post, snap};

/// The bytes of one partition's Groth16 proof.
pub const PARTITION_PROOF_LEN: usize = 192;

/// One kind's partitions, and the public inputs of each.
pub(crate) struct Checked<P> {
    pub(crate) partitions: Vec<P>,
    pub(crate) inputs: Vec<Vec<Scalar>>,
}

/// One partition of any kind.
#[derive(Clone)]
pub(crate) enum Partition {
    PoRep(Arc<PorepPartition>),
    Snap(Arc<SnapPartition>),
    Post(Arc<PostPartition>),
}

/// What is to be proved, as partitions that each have a circuit, a witness and public inputs.
///
/// It borrows nothing from its request, and clones share their data. All work is done on the
/// current rayon pool. Methods that take a partition's index panic if there is no such partition.
#[derive(Clone)]
pub struct Statement {
    header: Header,
    partitions: Arc<[Partition]>,
    inputs: Arc<[Vec<Scalar>]>,
    paths_deferred: bool,
}

impl Statement {
    /// Parses a request and checks all of it, so that its witnesses satisfy the circuit.
    pub fn new(request: &Request) -> Result<Self, Error> {
        Self::check(request, false)
    }

    /// As [`new`](Self::new), but leaves a PoSt's Merkle paths to be checked by
    /// [`write_witness`](Self::write_witness), which hashes them anyway, or by [`circuit`](Self::circuit).
    pub fn deferring_paths(request: &Request) -> Result<Self, Error> {
        Self::check(request, true)
    }

    fn check(request: &Request, paths_deferred: bool) -> Result<Self, Error> {
        fn erase<P>(checked: Checked<P>, kind: fn(Arc<P>) -> Partition) -> (Arc<[Partition]>, Arc<[Vec<Scalar>]>) {
            (checked.partitions.into_iter().map(Arc::new).map(kind).collect(), checked.inputs.into())
        }
        let header = request.header()?;
        let _span = tracing::info_span!("check", circuit = %header.circuit).entered();
        let (partitions, inputs) = match header.circuit.kind {
            ProofKind::PoRep => erase(porep::check(request, header)?, Partition::PoRep),
            ProofKind::Snap => erase(snap::check(request, header)?, Partition::Snap),
            ProofKind::WindowPost | ProofKind::WinningPost => {
                erase(post::check(request, header.circuit, paths_deferred)?, Partition::Post)
            }
        };
        Ok(Self { header, partitions, inputs, paths_deferred })
    }

    /// What the request asked for.
    pub fn header(&self) -> Header {
        self.header
    }

    /// The circuit that every partition is an instance of.
    pub fn circuit_id(&self) -> CircuitId {
        self.header.circuit
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    /// A partition's public inputs, without the constant one, as upstream derives them.
    pub fn public_inputs(&self, partition: usize) -> &[Scalar] {
        &self.inputs[partition]
    }

    /// Upstream's circuit for a partition, with its values.
    pub fn circuit(&self, partition: usize) -> Result<FilecoinCircuit, Error> {
        let (partition, circuit) = (&self.partitions[partition], self.header.circuit);
        if let (Partition::Post(post), true) = (partition, self.paths_deferred) {
            post.check_roots(&post.hash_paths(circuit), circuit)?;
        }
        Ok(FilecoinCircuit::assigned(circuit, partition.clone()))
    }

    /// The room that one partition's witness needs.
    pub fn witness_size(&self) -> PackedSize {
        let (aux, inputs) = (direct::size(self.header.circuit), 1 + self.inputs[0].len());
        PackedSize { len: aux.len + inputs, wide: aux.wide + inputs }
    }

    /// Writes a partition's witness into the empty `writer`.
    pub fn write_witness(&self, partition: usize, mut writer: PackedWriter) -> Result<Witness, Error> {
        let circuit = self.header.circuit;
        let _span = tracing::info_span!("write_witness", %circuit, partition).entered();
        match &self.partitions[partition] {
            Partition::PoRep(values) => direct::porep(values, &mut writer),
            Partition::Snap(values) => direct::snap(values, &mut writer),
            Partition::Post(values) => values.check_roots(&direct::post(values, &mut writer), circuit)?,
        }
        Ok(Witness::new(writer, &self.inputs[partition])?)
    }

    /// Checks that `keys` has what [`finish`](Self::finish) will need, so that no work is wasted.
    pub fn check_finish(&self, keys: &KeyDirectory) -> Result<(), Error> {
        if self.header.aggregated {
            aggregate::Keys::load(keys, self.header)?;
        }
        Ok(())
    }

    /// Turns the partitions' proofs, joined in order, into the answer.
    ///
    /// That is the same bytes, except for a non-interactive PoRep: its proofs are aggregated with
    /// SnarkPack, and the aggregate is verified.
    pub fn finish(&self, joined: Vec<u8>, keys: &KeyDirectory) -> Result<Vec<u8>, Error> {
        crate::verify::check_len(&joined, self.partitions() * PARTITION_PROOF_LEN)?;
        if !self.header.aggregated {
            return Ok(joined);
        }
        let _span = tracing::info_span!("aggregate").entered();
        let keys = aggregate::Keys::load(keys, self.header)?;
        let aggregate = keys.aggregate(&joined, &self.inputs)?;
        keys.verify(&aggregate, &self.inputs)?;
        Ok(aggregate)
    }
}

impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Statement").field(&self.header).finish()
    }
}

/// Collects results, and of several errors returns the first, whichever thread met it.
pub(crate) fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T, Error>>) -> Result<Vec<T>, Error> {
    results.collect::<Vec<_>>().into_iter().collect()
}
