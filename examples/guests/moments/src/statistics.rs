//! The arithmetic: two passes over each block of rows, then Chan's formula to merge it in.
//!
//! Squares are only ever taken of distances from a mean, so a small spread on a large offset keeps
//! its digits. The inner loops run across columns with no dependency between them, and vectorize.

use std::iter::zip;

use serde::{Deserialize, Serialize};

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
        let rows = block.chunks_exact(columns.max(1));
        if self.count == 0 {
            for (origin, &x) in zip(&mut self.origin, block) {
                *origin = if x.is_finite() { x } else { 0.0 };
            }
        }

        let mut mean = vec![0.0; columns];
        for row in rows.clone() {
            for (sum, (x, origin)) in zip(&mut mean, zip(row, &self.origin)) {
                *sum += x - origin;
            }
        }
        for sum in &mut mean {
            *sum /= count as f64;
        }

        let mut squares = vec![0.0; columns];
        for row in rows {
            for ((sum, mean), (x, origin)) in zip(zip(&mut squares, &mean), zip(row, &self.origin))
            {
                let distance = x - origin - mean;
                *sum += distance * distance;
            }
        }
        self.absorb(count as u64, mean, squares);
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
