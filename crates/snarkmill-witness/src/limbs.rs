//! Scalars as plain old data.

use blst::blst_fr;
use blstrs::Scalar;
use bytemuck::{Pod, Zeroable};

/// A scalar in Montgomery form (`x · 2²⁵⁶ mod r`), least significant limb first.
///
/// It is the form that both blst and the kernels compute in, so converting costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Limbs(pub [u64; 4]);

impl From<Scalar> for Limbs {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        Self(blst_fr::from(scalar).l)
    }
}

impl From<Limbs> for Scalar {
    #[inline]
    fn from(limbs: Limbs) -> Self {
        blst_fr { l: limbs.0 }.into()
    }
}
