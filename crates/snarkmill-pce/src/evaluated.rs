//! A·w and B·w, evaluated on the host.

use snarkmill_witness::Packed;

/// A·w and B·w, one element per row of [`Dimensions::rows`](crate::Dimensions::rows).
///
/// C·w is left out: for a satisfied witness it is their product.
#[derive(Debug)]
pub struct EvaluatedRows {
    /// A·w.
    pub a: Packed,
    /// B·w.
    pub b: Packed,
}
