//! The kernels' sources, and the units that they are compiled in.

use crate::point::Group;

macro_rules! embed {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../cuda/", $name)))),*] };
}

pub(crate) const FILES: &[(&str, &str)] = &embed![
    "buckets.cuh" "carry.cuh" "coordinate.cuh" "curve.cuh" "digits.cuh" "encoding.cuh" "field.cuh" "glv.cuh"
    "inverse.cuh" "modulus.cuh" "montgomery.cuh" "packed.cuh" "roots.cuh" "summands.cuh" "table.cuh" "warp.cuh"
    "bits.cu" "generator.cu" "lines.cu" "ntt.cu" "pairs.cu" "pieces.cu" "points.cu" "prepare.cu" "runs.cu"
    "scalars.cu" "sort.cu" "spmv.cu"
];

/// What is compiled into one cubin. Units are compiled side by side, so a first start waits for the
/// largest: each inlines about one addition of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    Pairs(Group),
    Runs(Group),
    Pieces(Group),
    Lines(Group),
    Bits(Group),
    Points(Group),
    Generator(Group),
    Ntt,
    SmallNtt,
    Scalars,
    Sort,
    Spmv,
    Prepare,
}

impl Unit {
    /// The slowest to compile come first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let of_points = [Self::Pairs, Self::Generator, Self::Bits, Self::Lines, Self::Pieces, Self::Runs, Self::Points];
        let of_points = [Group::G2, Group::G1].into_iter().flat_map(move |group| of_points.map(|unit| unit(group)));
        let of_scalars = [Self::Ntt, Self::SmallNtt, Self::Spmv, Self::Sort, Self::Scalars];
        [Self::Prepare].into_iter().chain(of_points).chain(of_scalars)
    }

    /// Whether it is compiled when a device opens. The other is slow to compile, and seldom run.
    pub(crate) fn is_eager(self) -> bool {
        self != Self::Prepare
    }

    /// Its file, then any macro that selects a variant of it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pairs(group) => ["pairs-g1", "pairs-g2"][group as usize],
            Self::Runs(group) => ["runs-g1", "runs-g2"][group as usize],
            Self::Pieces(group) => ["pieces-g1", "pieces-g2"][group as usize],
            Self::Lines(group) => ["lines-g1", "lines-g2"][group as usize],
            Self::Bits(group) => ["bits-g1", "bits-g2"][group as usize],
            Self::Points(group) => ["points-g1", "points-g2"][group as usize],
            Self::Generator(group) => ["generator-g1", "generator-g2"][group as usize],
            Self::Ntt => "ntt",
            Self::SmallNtt => "ntt-small",
            Self::Scalars => "scalars",
            Self::Sort => "sort",
            Self::Spmv => "spmv",
            Self::Prepare => "prepare",
        }
    }

    pub(crate) fn source(self) -> String {
        match self.name().split_once('-') {
            Some((file, variant)) => format!("#define VARIANT_{}\n#include \"{file}.cu\"\n", variant.to_uppercase()),
            None => format!("#include \"{}.cu\"\n", self.name()),
        }
    }
}
