//! Derives a prepared key: two inverse transforms over the points of H, and a product with Cᵀ.

use std::ops::Range;

use blstrs::{G1Affine, Scalar};
use parking_lot::Mutex;
use rayon::prelude::*;
use snarkmill_backend::{BackendError, CircuitKey, Direction, Progress, Section};
use snarkmill_key::{KeyPoint, Points};
use snarkmill_pce::{CompiledCircuit, Matrix};

use crate::affine::{Affine, add_pairs, encode};
use crate::buckets::Buckets;
use crate::decode::{BadPoint, Decoder};
use crate::digits::Integer;
use crate::field::Fp;
use crate::ntt::{Twiddles, reciprocal};
use crate::precedence::Pause;
use crate::sums::in_section;
use crate::vectors::reversed;

type Point = Affine<Fp>;

/// The points that are multiplied together. Their tables fill the second-level cache.
const TASK_LEN: usize = 512;
const TASK_BYTES: usize = TASK_LEN * G1Affine::ENCODED_LEN;

/// Writes `G = iNTT(H)` and `L − Cᵀ · iNTT(j · Hⱼ) / n`, on the current rayon pool.
pub(crate) fn prepare(
    key: &CircuitKey,
    g: &mut [u8],
    l: &mut [u8],
    progress: Progress<'_>,
    pause: Pause<'_>,
) -> Result<(), BackendError> {
    let circuit = key.check_preparation(g, l)?;
    let (n, variables) = (key.dimensions().domain(), key.dimensions().variables.total());
    // Counted in multiplications of a point.
    let total = (2 * (n + n / 2 * n.ilog2() as usize) + variables) as u64;
    let done = Mutex::new(0);
    let advance = |work: usize| {
        pause();
        let mut done = done.lock();
        *done += work as u64;
        progress(*done, total);
    };
    let transform = |weight: &(dyn Fn(usize) -> Scalar + Sync)| {
        let weighted = weighted(key.h(), n, weight, &advance).map_err(in_section(Section::H))?;
        Ok(inverse_transform(weighted, &advance))
    };

    let over_n = reciprocal(n);
    let points = transform(&|_| over_n)?;
    g.par_chunks_mut(TASK_BYTES).zip(points.par_chunks(TASK_LEN)).for_each(|(bytes, points)| encode(points, bytes));
    drop(points);
    let step = -(over_n * over_n);
    let points = transform(&|power| Scalar::from(power as u64) * step)?;
    fold_into_l(circuit, key.l().points, &points, l, &advance).map_err(in_section(Section::L))
}

/// The points in `range`, with infinity for those past the end.
fn padded(points: Points<'_, G1Affine>, range: Range<usize>) -> Result<Vec<Point>, BadPoint> {
    let mut decoded = Vec::new();
    Decoder::new(points).decode(&Vec::from_iter(range.start..range.end.min(points.len())), &mut decoded)?;
    decoded.resize(range.len(), Point::default());
    Ok(decoded)
}

/// `weight(j) · h[j]` for each j below `n`.
fn weighted(
    h: Points<'_, G1Affine>,
    n: usize,
    weight: &(dyn Fn(usize) -> Scalar + Sync),
    advance: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Point>, BadPoint> {
    let mut points = vec![Point::default(); n];
    points.par_chunks_mut(TASK_LEN).enumerate().try_for_each(|(task, points)| {
        let range = task * TASK_LEN..task * TASK_LEN + points.len();
        let weights: Vec<_> = range.clone().map(|power| Integer::from(&weight(power))).collect();
        points.copy_from_slice(&products(&padded(h, range)?, &weights));
        advance(points.len());
        Ok(())
    })?;
    Ok(points)
}

/// `Σⱼ ω⁻ⁱʲ · points[j]` for each i. Every level pairs the two halves and interleaves its results,
/// so that a pair's low bits number its block.
fn inverse_transform(mut points: Vec<Point>, advance: &(dyn Fn(usize) + Sync)) -> Vec<Point> {
    let (n, twiddles) = (points.len(), Twiddles::of(Direction::Inverse));
    let mut next = points.clone();
    for level in 0..n.ilog2() {
        let (upper, lower) = points.split_at(n / 2);
        let tasks = next.par_chunks_mut(2 * TASK_LEN).zip(upper.par_chunks(TASK_LEN).zip(lower.par_chunks(TASK_LEN)));
        tasks.enumerate().for_each(|(task, (results, (upper, lower)))| {
            let blocks = (task * TASK_LEN..).take(lower.len()).map(|pair| pair % (1 << level));
            let twiddled = products(lower, &Vec::from_iter(blocks.map(|block| Integer::from(&twiddles.at(block)))));
            let twice = |points: &[Point]| Vec::from_iter(points.iter().flat_map(|&point| [point; 2]));
            results.copy_from_slice(&twice(upper));
            add_pairs(results, &twice(&twiddled), &[false, true].repeat(lower.len()));
            advance(lower.len());
        });
        std::mem::swap(&mut points, &mut next);
    }
    next.par_iter_mut().enumerate().for_each(|(index, point)| *point = points[reversed(index, n)]);
    next
}

/// Encodes `plain + Cᵀ · k`.
fn fold_into_l(
    circuit: &CompiledCircuit,
    plain: Points<'_, G1Affine>,
    k: &[Point],
    l: &mut [u8],
    advance: &(dyn Fn(usize) + Sync),
) -> Result<(), BadPoint> {
    let columns = circuit.columns(Matrix::C);
    // Most coefficients are short, or the negative of something short.
    let shorter = |value: Scalar| {
        let signs = [(Integer::from(&value), false), (Integer::from(&-value), true)];
        std::cmp::min_by_key(signs[0], signs[1], |(size, _)| size.bit_len())
    };
    let coefficients: Vec<_> = circuit.coefficients().iter().map(|&limbs| shorter(limbs.into())).collect();
    l.par_chunks_mut(TASK_BYTES).enumerate().try_for_each(|(task, bytes)| {
        let positions = task * TASK_LEN..task * TASK_LEN + bytes.len() / G1Affine::ENCODED_LEN;
        let mut sums = Buckets::new(positions.len());
        let mut terms = Vec::new();
        for (bucket, (position, point)) in positions.clone().zip(padded(plain, positions.clone())?).enumerate() {
            sums.add(bucket, &point, false);
            terms.extend(columns.column(position).iter().map(|&entry| (bucket, entry)));
        }
        let bit_len = |coefficient: u32| coefficients[coefficient as usize].0.bit_len();
        terms.sort_by_key(|(_, entry)| bit_len(entry.coefficient));
        let alike = terms.chunk_by(|(_, x), (_, y)| {
            bit_len(x.coefficient).checked_ilog2() == bit_len(y.coefficient).checked_ilog2()
        });
        for terms in alike.flat_map(|terms| terms.chunks(TASK_LEN)) {
            let factors =
                terms.iter().map(|(_, entry)| (k[entry.row as usize], coefficients[entry.coefficient as usize].0));
            let (points, sizes): (Vec<_>, Vec<_>) = factors.unzip();
            for (product, (bucket, entry)) in products(&points, &sizes).iter().zip(terms) {
                sums.add(*bucket, product, coefficients[entry.coefficient as usize].1);
            }
        }
        encode(&sums.finish(), bytes);
        advance(positions.len());
        Ok(())
    })
}

/// `factors[i] · points[i]`, all in step so that they share their inversions.
fn products(points: &[Point], factors: &[Integer]) -> Vec<Point> {
    let bit_len = factors.iter().map(Integer::bit_len).max().unwrap_or(0);
    let width = (bit_len + 1).min(4);
    let add = vec![false; points.len()];
    let mut multiples = vec![vec![Point::default(); points.len()]];
    for size in 0..1 << (width - 1) {
        multiples.push(multiples[size].clone());
        add_pairs(&mut multiples[size + 1], points, &add);
    }
    let (mut sums, mut addends, mut subtract) = (multiples[0].clone(), multiples[0].clone(), add.clone());
    for window in (0..Integer::windows(bit_len, width)).rev() {
        for (index, factor) in factors.iter().enumerate() {
            let digit = factor.digit(window, width);
            (addends[index], subtract[index]) = (multiples[digit.unsigned_abs() as usize][index], digit < 0);
        }
        add_pairs(&mut sums, &addends, &subtract);
        for _ in 0..if window > 0 { width } else { 0 } {
            addends.copy_from_slice(&sums);
            add_pairs(&mut sums, &addends, &add);
        }
    }
    sums
}
