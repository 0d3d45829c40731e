//! The sections of a key that proving reads, seen alike whatever their group.

use std::ops::Range;

use snarkmill_backend::{CircuitKey, Section};
use snarkmill_key::slice_runs;

use crate::CudaError;
use crate::driver::{Grid, Ptr};
use crate::error::Result;
use crate::kernels::Queue;
use crate::point::{Fp, Group};
use crate::unit::Unit;
use crate::upload::Uploader;

/// Those that gain most from being resident come first: H is read once per partition, and one
/// pass over the others can serve several.
pub(crate) const SECTIONS: [Section; 4] = [Section::H, Section::L, Section::A, Section::BG2];

/// A section's encoded points.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    pub(crate) section: Section,
    pub(crate) group: Group,
    runs: [&'a [u8]; 2],
}

impl<'a> Encoded<'a> {
    /// In the order of [`SECTIONS`], B in G2 only if it is asked for.
    pub(crate) fn all(key: &'a CircuitKey, b_g2: bool) -> Vec<Self> {
        let runs = [key.h().runs(), key.l().points.runs(), key.a().points.runs(), key.b_g2().points.runs()];
        let encoded = |(section, runs)| Self {
            section,
            group: if section == Section::BG2 { Group::G2 } else { Group::G1 },
            runs,
        };
        SECTIONS.into_iter().zip(runs).map(encoded).filter(|encoded| b_g2 || encoded.group == Group::G1).collect()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.runs[0].len() + self.runs[1].len()
    }

    /// The bytes of one point, encoded or decoded.
    pub(crate) fn point_bytes(&self) -> usize {
        self.group.affine(size_of::<Fp>())
    }

    /// A range of the section's bytes, as one or two pieces.
    pub(crate) fn pieces(&self, bytes: Range<usize>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        slice_runs(self.runs, bytes).into_iter()
    }

    /// Queues the decoding, in place, of `points`, which are in `buffer`.
    pub(crate) fn decode(
        &self,
        queue: Queue<'_>,
        buffer: Ptr<Fp>,
        points: Range<usize>,
        check_curve: bool,
        first_bad: Ptr<u32>,
    ) -> Result<()> {
        let (unit, grid) = (Unit::Points(self.group), Grid::covering(points.len() * self.group.lanes(), 128));
        queue.decode_points(unit, grid, buffer, points.len() as u32, points.start as u32, check_curve, first_bad)
    }

    /// Brings `points` from the file to `target`, decodes them, and waits to hear whether all are good.
    pub(crate) fn upload(
        &self,
        queue: Queue<'_>,
        uploader: &Uploader,
        points: Range<usize>,
        target: Ptr<Fp>,
        first_bad: Ptr<u32>,
    ) -> Result<()> {
        let (stream, mut found) = (queue.stream, [0]);
        let bytes = points.start * self.point_bytes()..points.end * self.point_bytes();
        let queued = (stream.fill(first_bad, u32::MAX, 1))
            .and_then(|()| uploader.send(stream, target.cast(), self.pieces(bytes)))
            .and_then(|()| self.decode(queue, target, points, true, first_bad));
        queued.and(stream.download(&mut found, first_bad))?;
        self.check(found[0])
    }

    /// Reads the word that decoding leaves.
    pub(crate) fn check(&self, first_bad: u32) -> Result<()> {
        if first_bad == u32::MAX {
            Ok(())
        } else {
            Err(CudaError::BadKeyPoint { section: self.section, index: first_bad as usize })
        }
    }
}
