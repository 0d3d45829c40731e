//! MSMs and transforms on data that stays on the device.

use std::marker::PhantomData;

use blstrs::Scalar;
use ff::Field;
use snarkmill_backend::Direction;
use snarkmill_witness::Limbs;

use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::{Epilogue, Queue};
use crate::msm::{Msm, Scalars, Source, Vector};
use crate::ntt::log_size;
use crate::point::coordinates;
use crate::shelf::Room;
use crate::unit::Unit;
use crate::vram::{Account, Allocation};
use crate::{CudaBackend, CudaError, CudaPoint};

/// Points in a GPU's memory.
pub struct ResidentPoints<P> {
    array: Array,
    point: PhantomData<P>,
}

/// Scalars in a GPU's memory.
pub struct ResidentScalars(Array);

struct Array {
    memory: Allocation,
    len: usize,
}

impl Array {
    fn on<T>(&self, backend: &CudaBackend) -> Result<Ptr<T>> {
        let refusal = || CudaError::BadInput("the data was uploaded through another back end".into());
        self.memory.is_in(&backend.device.context).then(|| self.memory.start()).ok_or_else(refusal)
    }
}

/// Scalars as the kernels read them.
pub(crate) fn limbs(scalars: &[Scalar]) -> &[Limbs] {
    const { assert!(size_of::<Scalar>() == size_of::<Limbs>() && align_of::<Scalar>() == align_of::<Limbs>()) };
    // SAFETY: a scalar is a transparent wrapper of blst's four limbs.
    unsafe { std::slice::from_raw_parts(scalars.as_ptr().cast(), scalars.len()) }
}

impl CudaBackend {
    /// Copies points to the device. They must be in the prime-order subgroup.
    pub fn upload_points<P: CudaPoint>(&self, points: &[P]) -> Result<ResidentPoints<P>, CudaError> {
        let memory = self.upload(bytemuck::cast_slice(coordinates(points)))?;
        let (lane, grid) = (self.ordinary.lane(), Grid::covering(points.len() * P::GROUP.lanes(), 128));
        let queue = Queue { device: &self.device, stream: &lane.stream };
        queue
            .arrange_points(Unit::Points(P::GROUP), grid, memory.start(), points.len() as u32)
            .and(lane.stream.synchronize())?;
        Ok(ResidentPoints { array: Array { memory, len: points.len() }, point: PhantomData })
    }

    /// Copies scalars to the device.
    pub fn upload_scalars(&self, scalars: &[Scalar]) -> Result<ResidentScalars, CudaError> {
        Ok(ResidentScalars(Array { memory: self.upload(bytemuck::cast_slice(limbs(scalars)))?, len: scalars.len() }))
    }

    /// Allocates, and evicts keys if it must.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Allocation> {
        self.shelf.make_room(&self.device, &self.ordinary.plannable, bytes)?;
        self.device.vram.allocate(bytes, Account::Keys)
    }

    pub(crate) fn upload(&self, bytes: &[u8]) -> Result<Allocation> {
        let (memory, lane) = (self.allocate(bytes.len())?, self.ordinary.lane());
        self.ordinary
            .uploader
            .send(&lane.stream, memory.start(), [bytes].into_iter())
            .and(lane.stream.synchronize())?;
        Ok(memory)
    }

    /// Copies scalars back.
    pub fn download_scalars(&self, scalars: &ResidentScalars) -> Result<Vec<Scalar>, CudaError> {
        let mut limbs = vec![Limbs::default(); scalars.0.len];
        self.ordinary.lane().stream.download(&mut limbs, scalars.0.on(self)?)?;
        Ok(limbs.into_iter().map(Scalar::from).collect())
    }

    /// `Σ scalars[i] · points[i]`.
    pub fn msm_resident<P: CudaPoint>(
        &self,
        points: &ResidentPoints<P>,
        scalars: &ResidentScalars,
    ) -> Result<P::Curve, CudaError> {
        let len = points.array.len;
        if scalars.0.len != len {
            return Err(CudaError::BadInput(format!("an MSM of {len} points has {} scalars", scalars.0.len)));
        }
        let (source, adder) = (Source::Resident(points.array.on(self)?), self.adders[P::GROUP as usize]);
        let vector = Vector { values: scalars.0.on(self)?, len, reversed_bits: 0, factor: Scalar::ONE };
        let lane = self.ordinary.lane();
        let room = Room { least: Msm::LEAST_ROOM, best: Msm::best_room(adder, len).max(Msm::LEAST_ROOM) };
        self.shelf.reserve(&self.device, &self.ordinary.plannable, room)?;
        let (pending, _) = lane.run(&self.ordinary.plannable.workspace, room.least, |turn, arena| {
            lane.clear_results(&turn.compute, 1)?;
            let queue = Queue { device: &self.device, stream: &turn.compute };
            Msm::queue(queue, adder, source, &[Scalars::Vector(vector)], &[lane.result(0)], arena)
        })?;
        Ok(pending.finish::<P>(&lane.download_results(1)?))
    }

    /// Transforms in place, natural order in and out. The length is a power of two.
    pub fn ntt_resident(&self, values: &mut ResidentScalars, direction: Direction) -> Result<(), CudaError> {
        self.transform(values, |queue, values, log_size| self.ntt.in_order(queue, values, log_size, direction))
    }

    /// Transforms forward `repeats` times over, as the prover does: from natural to bit-reversed
    /// order, which saves a pass. Repeats are queued together, for timing small sizes.
    pub fn ntt_resident_to_bit_reversed(&self, values: &mut ResidentScalars, repeats: usize) -> Result<(), CudaError> {
        self.transform(values, |queue, values, log_size| {
            (0..repeats).try_for_each(|_| {
                self.ntt.in_frequency(queue, values, log_size, Direction::Forward, Epilogue::Nothing.into())
            })
        })
    }

    fn transform(
        &self,
        values: &mut ResidentScalars,
        run: impl FnOnce(Queue<'_>, Ptr<Limbs>, u32) -> Result<()>,
    ) -> Result<()> {
        let lane = self.ordinary.lane();
        let queue = Queue { device: &self.device, stream: &lane.stream };
        run(queue, values.0.on(self)?, log_size(values.0.len)?).and(lane.stream.synchronize())
    }
}
