//! The arithmetic: two passes over each block of rows, then Chan's formula to merge it in.
//!
//! Squares are only ever taken of distances from a mean, so a small spread on a large offset keeps
//! its digits. The inner loops run across columns with no dependency between them, and vectorize.

use std::array;
use std::iter::zip;

use serde::{Deserialize, Serialize};

/// How many columns are summed together. Their sums stay in registers.
const STRIP: usize = 8;

/// How many rows a turn of the loop takes. Each turn checks the guest's deadline, and to do so
/// sets its registers aside.
const ROWS: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Statistics {
    count: u64,
    /// The first row. Everything is measured from it, so a constant column has a variance of
    /// exactly 0, where rounding in its mean would leave a tiny one.
    origin: Vec<f64>,
    /// Each column's mean, less its origin.
    mean: Vec<f64>,
    /// Each column's sum of squared distances from its mean.
    squares: Vec<f64>,
}

impl Statistics {
    pub(crate) fn new(columns: usize) -> Self {
        let zeros = vec![0.0; columns];
        Self { count: 0, origin: zeros.clone(), mean: zeros.clone(), squares: zeros }
    }

    pub(crate) fn columns(&self) -> usize {
        self.origin.len()
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    pub(crate) fn mean(&self) -> Vec<f64> {
        if self.count == 0 {
            return vec![f64::NAN; self.columns()];
        }
        zip(&self.origin, &self.mean).map(|(origin, mean)| origin + mean).collect()
    }

    pub(crate) fn variance(&self) -> Vec<f64> {
        self.squares.iter().map(|squares| squares / self.count as f64).collect()
    }

    /// Takes in `count` rows, at least one, which lie end to end in `block`.
    pub(crate) fn add(&mut self, count: usize, block: &[f64]) {
        let columns = self.columns();
        if self.count == 0 {
            for (origin, &x) in zip(&mut self.origin, block) {
                *origin = if x.is_finite() { x } else { 0.0 };
            }
        }

        let (mut mean, mut squares) = (Vec::with_capacity(columns), Vec::with_capacity(columns));
        let mut keep = |means: &[f64], sums: &[f64]| {
            mean.extend_from_slice(means);
            squares.extend_from_slice(sums);
        };
        let in_strips = columns - columns % STRIP;
        for first in (0..in_strips).step_by(STRIP) {
            let (means, sums) = self.strip::<STRIP>(block, first);
            keep(&means, &sums);
        }
        for column in in_strips..columns {
            let (means, sums) = self.strip::<1>(block, column);
            keep(&means, &sums);
        }
        self.absorb(count as u64, mean, squares);
    }

    /// The means and sums of squares, within `block`, of `N` columns from the `first`.
    fn strip<const N: usize>(&self, block: &[f64], first: usize) -> ([f64; N], [f64; N]) {
        let (columns, origin) = (self.columns(), strip_of::<N>(&self.origin, first));
        let count = (block.len() / columns) as f64;
        let mean = total(block, columns, first, |at, x| x - origin[at]).map(|sum| sum / count);
        (mean, total(block, columns, first, |at, x| (x - origin[at] - mean[at]).powi(2)))
    }

    /// The statistics of both's rows together.
    pub(crate) fn merged(mut self, other: Self) -> Result<Self, String> {
        let (ours, theirs) = (self.columns(), other.columns());
        if ours != theirs {
            return Err(format!("one device saw {ours} columns, and another {theirs}"));
        }
        if self.count == 0 {
            return Ok(other);
        }
        if other.count > 0 {
            let shifts = zip(&other.origin, &self.origin).map(|(theirs, ours)| theirs - ours);
            let mean = zip(other.mean, shifts).map(|(mean, shift)| mean + shift).collect();
            self.absorb(other.count, mean, other.squares);
        }
        Ok(self)
    }

    /// Takes in `count` rows, at least one, by their mean less our origin, and their squares.
    fn absorb(&mut self, count: u64, mean: Vec<f64>, squares: Vec<f64>) {
        let (old, new) = (self.count as f64, count as f64);
        self.count += count;
        let (old_share, new_share) = (old / (old + new), new / (old + new));
        let totals = zip(&mut self.mean, &mut self.squares);
        for ((total_mean, total_squares), (mean, squares)) in zip(totals, zip(mean, squares)) {
            let gap = mean - *total_mean;
            *total_mean = *total_mean * old_share + mean * new_share;
            *total_squares += squares + old * new_share * gap * gap;
        }
    }
}

/// Sums `term` down each of `N` columns from the `first`. It is given the column's place among those.
fn total<const N: usize>(
    block: &[f64],
    columns: usize,
    first: usize,
    term: impl Fn(usize, f64) -> f64,
) -> [f64; N] {
    let add = |sums: [f64; N], row: &[f64]| {
        let row = strip_of::<N>(row, first);
        array::from_fn(|at| sums[at] + term(at, row[at]))
    };
    let turns = block.chunks_exact(ROWS * columns);
    let rest = turns.remainder().chunks_exact(columns).fold([0.0; N], add);
    turns.fold(rest, |sums, rows| (0..ROWS).map(|nth| &rows[nth * columns..]).fold(sums, add))
}

fn strip_of<const N: usize>(row: &[f64], first: usize) -> [f64; N] {
    *row[first..].first_chunk().expect("the row has those columns")
}
