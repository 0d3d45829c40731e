//! What differs between G1 and G2.

use blst::{blst_fp, blst_fp2};
use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective};
use bytemuck::{Pod, Zeroable};
use snarkmill_key::KeyPoint;

/// An element of the base field, in Montgomery form: blst's layout and the kernels'.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Fp([u64; 6]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    G1,
    G2,
}

impl Group {
    /// The threads that share a point, and the [`Fp`]s in a coordinate.
    pub(crate) fn lanes(self) -> usize {
        self as usize + 1
    }

    /// The [`Fp`]s in `count` affine points.
    pub(crate) fn affine(self, count: usize) -> usize {
        2 * self.lanes() * count
    }

    pub(crate) fn jacobian(self, count: usize) -> usize {
        3 * self.lanes() * count
    }

    pub(crate) fn xyzz(self, count: usize) -> usize {
        4 * self.lanes() * count
    }
}

/// [`G1Affine`] or [`G2Affine`].
pub trait CudaPoint: Sealed {}

impl<P: Sealed> CudaPoint for P {}

pub trait Sealed: KeyPoint {
    const GROUP: Group;

    fn from_jacobian(coordinates: &[Fp]) -> Self::Curve;
}

impl Sealed for G1Affine {
    const GROUP: Group = Group::G1;

    fn from_jacobian(coordinates: &[Fp]) -> G1Projective {
        let [x, y, z] = [0, 1, 2].map(|i| blst_fp { l: coordinates[i].0 }.into());
        G1Projective::from_raw_unchecked(x, y, z)
    }
}

impl Sealed for G2Affine {
    const GROUP: Group = Group::G2;

    fn from_jacobian(coordinates: &[Fp]) -> G2Projective {
        let [x, y, z] = [0, 2, 4].map(|i| blst_fp2 { fp: [i, i + 1].map(|i| blst_fp { l: coordinates[i].0 }) }.into());
        G2Projective::from_raw_unchecked(x, y, z)
    }
}

/// Points as the kernels read them.
pub(crate) fn coordinates<P: CudaPoint>(points: &[P]) -> &[Fp] {
    const { assert!(size_of::<P>() == P::ENCODED_LEN && align_of::<P>() == align_of::<Fp>()) };
    // SAFETY: both point types are transparent wrappers of blst's, which are arrays of `blst_fp`.
    unsafe { std::slice::from_raw_parts(points.as_ptr().cast(), P::GROUP.affine(points.len())) }
}
