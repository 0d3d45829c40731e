//! Derives a prepared key: G = iNTT(H), and L − Cᵀ·iNTT(j·Hⱼ)/n.

use std::ops::Range;
use std::thread;

use blst::blst_fp;
use blstrs::{G1Affine, Scalar};
use bytemuck::Pod;
use ff::{Field, PrimeField};
use group::Curve;
use group::prime::PrimeCurveAffine;
use snarkmill_backend::{CircuitKey, Progress};
use snarkmill_key::KeyPoint;
use snarkmill_pce::{Columns, CompiledCircuit, Matrix};

use crate::CudaBackend;
use crate::driver::{Grid, Ptr, Stream};
use crate::error::Result;
use crate::kernels::{Endomorphism, Fold, Queue};
use crate::ntt::log_size;
use crate::point::{Fp, Group};
use crate::section::Encoded;
use crate::unit::Unit;
use crate::vram::Allocation;

const THREADS: usize = 128;
/// The points that are encoded and brought back at once.
const CHUNK_LEN: usize = 1 << 21;
/// The entries of a long column that one warp sums.
const PIECE_LEN: usize = 256;

struct Preparation<'a> {
    backend: &'a CudaBackend,
    queue: Queue<'a>,
    log_size: u32,
    /// A transform's points.
    points: Allocation,
    chunk: Allocation,
    first_bad: Allocation,
    map: Endomorphism,
}

impl CudaBackend {
    pub(crate) fn prepare_key(
        &self,
        key: &CircuitKey,
        circuit: &CompiledCircuit,
        g: &mut [u8],
        l: &mut [u8],
        progress: Progress<'_>,
    ) -> Result<()> {
        let (sections, dimensions) = (Encoded::all(key, false), key.dimensions());
        let log_size = log_size(dimensions.domain())?;
        let chunk_len = CHUNK_LEN.min(dimensions.rows.max(dimensions.variables.total()));
        let preparation = Preparation {
            backend: self,
            queue: Queue { device: &self.device, stream: &Stream::new(&self.device.context, false)? },
            log_size,
            points: self.allocate(dimensions.domain() * G1Affine::ENCODED_LEN)?,
            chunk: self.allocate(chunk_len * G1Affine::ENCODED_LEN)?,
            first_bad: self.allocate(size_of::<u32>())?,
            map: endomorphism(),
        };
        let (mut done, total) = (0, 2 * u64::from(log_size) + 1);
        let mut advance = || {
            done += 1;
            tracing::info!(done, total, "a step of the preparation has ended");
            progress(done, total);
        };

        let over_n = Scalar::TWO_INV.pow_vartime([log_size.into()]);
        let columns = thread::scope(|scope| {
            let columns = scope.spawn(|| circuit.columns(Matrix::C));
            preparation.transform(&sections[0], false, over_n, &mut advance)?;
            preparation.encode(g)?;
            preparation.transform(&sections[0], true, -over_n.square(), &mut advance)?;
            Result::<_>::Ok(columns.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        preparation.fold(circuit, &columns, &sections[1], l).inspect(|()| advance())
    }
}

impl Preparation<'_> {
    /// Decodes a range of a section into `target`, with infinity for points past the section's end.
    fn load(&self, encoded: &Encoded<'_>, range: Range<usize>, target: Ptr<Fp>) -> Result<()> {
        let (stream, size) = (self.queue.stream, G1Affine::ENCODED_LEN);
        let count = encoded.bytes() / size;
        let present = range.start.min(count)..range.end.min(count);
        stream.fill(target.add(Group::G1.affine(present.len())).cast(), 0, (range.len() - present.len()) * size / 4)?;
        encoded.upload(self.queue, &self.backend.ordinary.uploader, present, target, self.first_bad.start())
    }

    /// Leaves `scale · Σⱼ ω⁻ⁱʲ · Hⱼ`, each term times j if `ramp` says so, in bit-reversed order.
    fn transform(&self, h: &Encoded<'_>, ramp: bool, scale: Scalar, advance: &mut dyn FnMut()) -> Result<()> {
        let (&Self { queue, log_size, map, .. }, points) = (self, self.points.start());
        self.load(h, 0..1 << log_size, points)?;
        if ramp {
            queue.ramp_points(Unit::Prepare, Grid::covering(1 << log_size, THREADS), points, 1 << log_size, map)?;
        }
        for level in (0..log_size).rev() {
            let (grid, roots) = (Grid::covering(1 << (log_size - 1), THREADS), self.backend.ntt.roots);
            queue.butterfly_points(Unit::Prepare, grid, points, log_size, level, roots, scale.into(), map)?;
            queue.stream.synchronize()?;
            advance();
        }
        Ok(())
    }

    fn encode(&self, encoded: &mut [u8]) -> Result<()> {
        for (range, encoded) in chunks(encoded) {
            let (grid, first, count) = (Grid::covering(range.len(), THREADS), range.start as u32, range.len() as u32);
            self.queue.encode_transformed(
                Unit::Prepare,
                grid,
                self.points.start(),
                self.log_size,
                first,
                count,
                self.chunk.start(),
            )?;
            self.queue.stream.download(encoded, self.chunk.start())?;
        }
        Ok(())
    }

    fn fold(&self, circuit: &CompiledCircuit, columns: &Columns, l: &Encoded<'_>, encoded: &mut [u8]) -> Result<()> {
        let arrays =
            [self.upload(&columns.offsets)?, self.upload(&columns.entries)?, self.upload(circuit.coefficients())?];
        let pieces = columns.entries.len() / PIECE_LEN;
        let piece_sums = self.backend.allocate(Group::G1.xyzz(pieces) * size_of::<Fp>())?;
        let fold = Fold {
            offsets: arrays[0].start(),
            entries: arrays[1].start(),
            coefficients: arrays[2].start(),
            transformed: self.points.start(),
            piece_sums: piece_sums.start(),
            piece_len: PIECE_LEN as u32,
            log_size: self.log_size,
        };
        let (warps, count) = (Grid::covering(32 * pieces, THREADS), columns.offsets.len() as u32 - 1);
        self.queue.sum_column_pieces(Unit::Prepare, warps, fold, count, self.map)?;
        let sums = self.chunk.start();
        for (range, encoded) in chunks(encoded) {
            let (grid, first, count) = (Grid::covering(range.len(), THREADS), range.start as u32, range.len() as u32);
            self.load(l, range, sums)?;
            self.queue.fold_columns(Unit::Prepare, grid, fold, first, count, sums, self.map)?;
            self.queue.stream.download(encoded, sums.cast())?;
        }
        Ok(())
    }

    fn upload<T: Pod>(&self, array: &[T]) -> Result<Allocation> {
        self.backend.upload(bytemuck::cast_slice(array))
    }
}

/// Each chunk of encoded points, with their numbers.
fn chunks(encoded: &mut [u8]) -> impl Iterator<Item = (Range<usize>, &mut [u8])> {
    let chunks = encoded.chunks_mut(CHUNK_LEN * G1Affine::ENCODED_LEN).zip((0..).step_by(CHUNK_LEN));
    chunks.map(|(bytes, first)| (first..first + bytes.len() / G1Affine::ENCODED_LEN, bytes))
}

/// λ = z² − 1 for the curve's parameter z, and the β that multiplies by it.
fn endomorphism() -> Endomorphism {
    const MINUS_Z: u64 = 0xd201_0000_0001_0000;
    let (lambda, generator) = (Scalar::from(MINUS_Z).square() - Scalar::ONE, G1Affine::generator());
    let beta = (generator * lambda).to_affine().x() * generator.x().invert().expect("the generator's x is not zero");
    Endomorphism { beta: blst_fp::from(beta).l, lambda: lambda.to_bytes_le() }
}
