//! Adds many pairs of affine points with one inversion: six multiplications each, against eleven
//! for a mixed Jacobian addition.

use group::prime::PrimeCurveAffine;
use snarkmill_key::KeyPoint;

use crate::field::Coordinate;
use crate::lanes::{Lanes, MAX_WIDTH, Mask, with_simd};

/// Enough pairs to make the inversion's share small, and few enough to stay in the second-level cache.
pub(crate) const BATCH: usize = 1024;

/// blstrs's projective type for the group.
pub(crate) type Projective<F> = <<F as Coordinate>::Point as PrimeCurveAffine>::Curve;

/// A point on the curve, or (0, 0), the default, for the point at infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Affine<F> {
    pub(crate) x: F,
    pub(crate) y: F,
}

impl<F: Coordinate> Affine<F> {
    #[inline(always)]
    pub(crate) fn is_infinity(&self) -> bool {
        self.x.sample() == 0 && *self == Self::default()
    }

    pub(crate) fn negated_if(&self, negate: bool) -> Self {
        if negate { Self { x: self.x, y: F::default().minus(&self.y) } } else { *self }
    }
}

/// Writes points as key files hold them.
pub(crate) fn encode<F: Coordinate>(points: &[Affine<F>], encoded: &mut [u8]) {
    for (point, bytes) in points.iter().zip(encoded.chunks_exact_mut(F::Point::ENCODED_LEN)) {
        F::export(point).encode(bytes);
    }
}

/// `sums[i] += addends[i]`, or `-=` where `subtract[i]`, for any points.
pub(crate) fn add_pairs<F: Coordinate>(sums: &mut [Affine<F>], addends: &[Affine<F>], subtract: &[bool]) {
    assert!(sums.len() == addends.len() && sums.len() == subtract.len());
    with_simd!(S => add_pairs_in::<F, F::Lanes<S>>(sums, addends, subtract));
}

/// The lanes of a group that are not a plain sum of two points with different x.
#[derive(Clone, Copy, Default)]
struct Cases {
    subtract: Mask,
    /// The line is a tangent.
    double: Mask,
    /// There is no line: an operand or the result is at infinity, or the lane is past the end.
    lineless: Mask,
}

#[inline(always)]
fn add_pairs_in<F: Coordinate, L: Lanes<Element = F>>(
    sums: &mut [Affine<F>],
    addends: &[Affine<F>],
    subtract: &[bool],
) {
    let len = sums.len();
    // Montgomery's trick, with a running product in each lane. It can start from any non-zero value.
    let filler = L::splat(&F::from_montgomery([1, 0, 0, 0, 0, 0]));
    let mut product = filler;
    let mut groups = Vec::with_capacity(len.div_ceil(L::WIDTH));
    for first in (0..len).step_by(L::WIDTH) {
        let at = L::indices(first, len);
        let cases = classify::<F, L>(first, sums, addends, subtract);
        let run = L::load(|lane| &addends[at(lane)].x).minus(&L::load(|lane| &sums[at(lane)].x));
        let run = mend_run(run, cases, &filler, |lane| &sums[at(lane)].y);
        groups.push((product, run, cases));
        product = product.times(&run);
    }

    let mut inverse = invert(&product);
    for (group, (product_before, run, cases)) in groups.iter().enumerate().rev() {
        let first = group * L::WIDTH;
        let at = L::indices(first, len);
        let inverse_run = inverse.times(product_before);
        inverse = inverse.times(run);
        let (x1, y1) = (L::load(|lane| &sums[at(lane)].x), L::load(|lane| &sums[at(lane)].y));
        let (x2, y2) = (L::load(|lane| &addends[at(lane)].x), L::load(|lane| &addends[at(lane)].y));
        let mut fall = match cases.subtract.count_ones() as usize {
            0 => y1.minus(&y2),
            all if all == L::WIDTH => y1.plus(&y2),
            _ => L::select(cases.subtract, &y1.plus(&y2), &y1.minus(&y2)),
        };
        if cases.double != 0 {
            let square = x1.squared();
            fall = L::select(cases.double, &square.plus(&square).plus(&square), &fall);
        }
        let negated_slope = fall.times(&inverse_run);
        let x3 = negated_slope.squared().minus(&x1).minus(&x2);
        let y3 = negated_slope.times(&x3.minus(&x1)).minus(&y1);
        let has_line = |lane: usize| cases.lineless >> lane & 1 == 0;
        x3.store(|lane, x| _ = has_line(lane).then(|| sums[first + lane].x = x));
        y3.store(|lane, y| _ = has_line(lane).then(|| sums[first + lane].y = y));
        if cases.lineless != 0 {
            for index in (first..len).take(L::WIDTH).filter(|index| !has_line(index - first)) {
                add_without_line(&mut sums[index], &addends[index], subtract[index]);
            }
        }
    }
}

#[inline(always)]
fn classify<F: Coordinate, L: Lanes>(
    first: usize,
    sums: &[Affine<F>],
    addends: &[Affine<F>],
    subtract: &[bool],
) -> Cases {
    let mut cases = Cases::default();
    for lane in 0..L::WIDTH {
        let Some(sum) = sums.get(first + lane) else {
            cases.lineless |= 1 << lane;
            continue;
        };
        let (addend, subtract) = (&addends[first + lane], subtract[first + lane]);
        cases.subtract |= Mask::from(subtract) << lane;
        if sum.is_infinity() || addend.is_infinity() {
            cases.lineless |= 1 << lane;
        } else if sum.x.sample() == addend.x.sample() && sum.x == addend.x {
            // The curves have odd order, so y is never zero and never its own negative.
            *(if (sum.y == addend.y) == subtract { &mut cases.lineless } else { &mut cases.double }) |= 1 << lane;
        }
    }
    cases
}

/// Replaces the differences in x that are zero or meaningless: by −2y for a tangent, else by `filler`.
#[inline(always)]
fn mend_run<'a, L: Lanes>(mut run: L, cases: Cases, filler: &L, y: impl Fn(usize) -> &'a L::Element) -> L {
    if cases.double != 0 {
        let y = L::load(y);
        run = L::select(cases.double, &run.minus(&y).minus(&y), &run);
    }
    if cases.lineless != 0 { L::select(cases.lineless, filler, &run) } else { run }
}

fn add_without_line<F: Coordinate>(sum: &mut Affine<F>, addend: &Affine<F>, subtract: bool) {
    if sum.is_infinity() {
        *sum = addend.negated_if(subtract);
    } else if !addend.is_infinity() {
        *sum = Affine::default();
    }
}

/// Inverts every lane, by Montgomery's trick again.
#[inline(always)]
fn invert<F: Coordinate, L: Lanes<Element = F>>(lanes: &L) -> L {
    let mut elements = [F::default(); MAX_WIDTH];
    lanes.store(|lane, element| elements[lane] = element);
    let mut products = elements;
    for lane in 1..L::WIDTH {
        products[lane] = products[lane - 1].times(&elements[lane]);
    }
    let mut inverse = products[L::WIDTH - 1].inverse();
    for lane in (1..L::WIDTH).rev() {
        (elements[lane], inverse) = (inverse.times(&products[lane - 1]), inverse.times(&elements[lane]));
    }
    elements[0] = inverse;
    L::load(|lane| &elements[lane])
}
