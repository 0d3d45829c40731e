//! Sums of points, kept affine, for additions that arrive in any order.

use group::Group;

use crate::affine::{Affine, BATCH, Projective, add_pairs};
use crate::field::Coordinate;
use crate::prefetch::prefetch;

/// Each bucket holds at most one point. A second one takes it out, the two wait in a queue for a
/// batched addition, and their sum arrives like any other point. So additions never conflict, and
/// it costs nothing if all points go to one bucket.
pub(crate) struct Buckets<F> {
    points: Vec<Affine<F>>,
    /// For a bucket that holds a point, whether it counts negatively.
    negated: Vec<Option<bool>>,
    queue: Queue<F>,
    spare: Queue<F>,
}

#[derive(Default)]
struct Queue<F> {
    sums: Vec<Affine<F>>,
    addends: Vec<Affine<F>>,
    subtract: Vec<bool>,
    /// Each sum's bucket, and whether it counts negatively.
    targets: Vec<(u32, bool)>,
}

impl<F: Coordinate> Buckets<F> {
    pub(crate) fn new(count: usize) -> Self {
        let (queue, spare) = Default::default();
        Self { points: vec![Affine::default(); count], negated: vec![None; count], queue, spare }
    }

    /// Adds `point`, or its negative, to a bucket.
    #[inline(always)]
    pub(crate) fn add(&mut self, bucket: usize, point: &Affine<F>, negated: bool) {
        self.place(bucket, point, negated);
        while self.queue.sums.len() >= BATCH {
            self.flush();
        }
    }

    /// Asks the cache for a bucket that will be added to soon.
    #[inline(always)]
    pub(crate) fn prefetch(&self, bucket: usize) {
        prefetch(&self.points[bucket]);
    }

    #[inline(always)]
    fn place(&mut self, bucket: usize, point: &Affine<F>, negated: bool) {
        match self.negated[bucket].take() {
            None => (self.points[bucket], self.negated[bucket]) = (*point, Some(negated)),
            Some(held_negated) => {
                self.queue.sums.push(self.points[bucket]);
                self.queue.addends.push(*point);
                self.queue.subtract.push(held_negated != negated);
                self.queue.targets.push((bucket as u32, held_negated));
            }
        }
    }

    fn flush(&mut self) {
        let mut batch = std::mem::replace(&mut self.queue, std::mem::take(&mut self.spare));
        add_pairs(&mut batch.sums, &batch.addends, &batch.subtract);
        for (sum, &(bucket, negated)) in batch.sums.iter().zip(&batch.targets) {
            self.place(bucket as usize, sum, negated);
        }
        batch.sums.clear();
        batch.addends.clear();
        batch.subtract.clear();
        batch.targets.clear();
        self.spare = batch;
    }

    /// Each bucket's sum.
    pub(crate) fn finish(mut self) -> Vec<Affine<F>> {
        while !self.queue.sums.is_empty() {
            self.flush();
        }
        for (point, negated) in self.points.iter_mut().zip(self.negated) {
            *point = negated.map_or_else(Affine::default, |negated| point.negated_if(negated));
        }
        self.points
    }
}

/// `Σ (i + 1) · points[i]`, for a power of two of them.
pub(crate) fn weighted_sum<F: Coordinate>(points: &[Affine<F>]) -> Projective<F> {
    if points.len() <= 16 {
        return running_sum(points);
    }
    // With i = row · width + column, batched additions leave only one short list of each to weigh.
    let width_bits = points.len().ilog2() / 2;
    let width = 1 << width_bits;
    let mut lines = Buckets::new(width + points.len() / width);
    for (index, point) in points.iter().enumerate().filter(|(_, point)| !point.is_infinity()) {
        lines.add(index % width, point, false);
        lines.add(width + (index >> width_bits), point, false);
    }
    let lines = lines.finish();
    doubled(running_sum(&lines[width + 1..]), width_bits) + running_sum(&lines[..width])
}

fn running_sum<F: Coordinate>(points: &[Affine<F>]) -> Projective<F> {
    let (mut tail, mut total) = (Projective::<F>::identity(), Projective::<F>::identity());
    for point in points.iter().rev().skip_while(|point| point.is_infinity()) {
        tail += F::export(point);
        total += tail;
    }
    total
}

/// `2^times · point`.
pub(crate) fn doubled<G: Group>(point: G, times: u32) -> G {
    (0..times).fold(point, |point, _| point.double())
}
