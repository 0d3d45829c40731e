//! The arithmetic that the permutation needs, on one or several hashes at once.

use blstrs::Scalar;

/// Field arithmetic on vectors with a lane for each hash.
pub(super) trait Lanes {
    type Vector: Copy;
    /// A constant to add to every lane.
    type Key;
    /// A constant to multiply every lane by.
    type Factor;

    fn key(&self, value: Scalar) -> Self::Key;
    fn factor(&self, value: Scalar) -> Self::Factor;

    /// Fills the lanes from the first. Those left over hold zero.
    fn load(&self, values: impl Iterator<Item = Scalar>) -> Self::Vector;
    fn store(&self, vector: &Self::Vector) -> impl IntoIterator<Item = Scalar>;

    fn add_key(&self, vector: &Self::Vector, key: &Self::Key) -> Self::Vector;
    fn add(&self, left: &Self::Vector, right: &Self::Vector) -> Self::Vector;
    fn mul(&self, left: &Self::Vector, right: &Self::Vector) -> Self::Vector;
    /// The sum of `vectors[i] · factors[i]`. There is at least one term.
    fn dot(&self, vectors: &[Self::Vector], factors: &[Self::Factor]) -> Self::Vector;
}

/// blst's arithmetic, which runs anywhere.
pub(super) struct OneLane;

impl Lanes for OneLane {
    type Vector = Scalar;
    type Key = Scalar;
    type Factor = Scalar;

    fn key(&self, value: Scalar) -> Scalar {
        value
    }

    fn factor(&self, value: Scalar) -> Scalar {
        value
    }

    fn load(&self, mut values: impl Iterator<Item = Scalar>) -> Scalar {
        values.next().unwrap_or_default()
    }

    #[inline]
    fn store(&self, vector: &Scalar) -> impl IntoIterator<Item = Scalar> {
        [*vector]
    }

    #[inline]
    fn add_key(&self, vector: &Scalar, key: &Scalar) -> Scalar {
        vector + key
    }

    #[inline]
    fn add(&self, left: &Scalar, right: &Scalar) -> Scalar {
        left + right
    }

    #[inline]
    fn mul(&self, left: &Scalar, right: &Scalar) -> Scalar {
        left * right
    }

    #[inline]
    fn dot(&self, vectors: &[Scalar], factors: &[Scalar]) -> Scalar {
        let mut sum = vectors[0] * factors[0];
        for (vector, factor) in vectors.iter().zip(factors).skip(1) {
            sum += &(vector * factor);
        }
        sum
    }
}
