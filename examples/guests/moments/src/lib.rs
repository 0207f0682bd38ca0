//! A class with real state: the mean and variance of each column of all the rows that a device has
//! seen. Try it with:
//!
//! ```sh
//! alongside run example:moments --devices 4 --new 'moments()' \
//!     --call 'update("rows.npy")' --call 'mean()' --call 'variance()'
//! ```

mod statistics;
#[cfg(test)]
mod tests;

/// Running statistics of each column of a table.
#[alongside_guest::component]
mod moments {
    use alongside_guest::{DType, Element, Reshard, Tensor, device};
    use serde::{Deserialize, Serialize};

    use crate::statistics::Statistics;

    /// Rows are read about this many elements at a time, which stay in the cache as `f64`.
    const BLOCK_ELEMENTS: usize = 16 << 10;

    /// The mean and variance of each column, over all the rows that this device has seen.
    #[derive(Debug, Serialize, Deserialize)]
    pub struct Moments {
        /// `None` until the first update says how many columns there are.
        statistics: Option<Statistics>,
    }

    impl Moments {
        /// Starts with no rows.
        pub fn new() -> Self {
            Self { statistics: None }
        }

        /// Takes in more rows, of any real dtype. A tensor of rank 1 is one column.
        ///
        /// Traps on another rank or dtype, or if the number of columns changes.
        pub fn update(&mut self, rows: &Tensor) {
            let columns = self.columns_of(rows);
            let statistics = self.statistics.get_or_insert_with(|| Statistics::new(columns));
            for (count, block) in blocks(rows, columns) {
                statistics.add(count, &block);
            }
        }

        /// How many rows there have been.
        pub fn count(&self) -> u64 {
            self.statistics.as_ref().map_or(0, Statistics::count)
        }

        /// The mean of each column. It is NaN if the updates held no rows.
        pub fn mean(&self) -> Vec<f64> {
            self.statistics.as_ref().map_or_else(Vec::new, Statistics::mean)
        }

        /// The population variance of each column, as NumPy's `var` gives it by default.
        pub fn variance(&self) -> Vec<f64> {
            self.statistics.as_ref().map_or_else(Vec::new, Statistics::variance)
        }

        /// Subtracts each column's mean from `rows`, and divides by its standard deviation unless
        /// that is 0. The result is like `rows`: float32 for floats of up to 32 bits, else float64.
        ///
        /// Traps where `update` would, and if there are no statistics yet to apply.
        pub fn normalize(&self, rows: &Tensor) -> Tensor {
            match rows.dtype() {
                #[expect(clippy::cast_possible_truncation, reason = "as precise as the input")]
                dtype if dtype.is_float() && dtype != DType::Float64 => {
                    self.normalize_to(rows, |value| value as f32)
                }
                _ => self.normalize_to(rows, |value| value),
            }
        }

        fn normalize_to<T: Element>(&self, rows: &Tensor, narrow: impl Fn(f64) -> T) -> Tensor {
            let columns = self.columns_of(rows);
            assert!(
                self.count() > 0 || rows.is_empty(),
                "this device has seen no rows to normalize by: call `update` first"
            );
            let mean = self.mean();
            let divisor = |variance: f64| {
                if variance == 0.0 { 1.0 } else { variance.sqrt() }
            };
            let divisors: Vec<_> = self.variance().into_iter().map(divisor).collect();

            let mut normalized = Vec::with_capacity(rows.len());
            for (_, block) in blocks(rows, columns) {
                for row in block.chunks_exact(columns.max(1)) {
                    let cells = row.iter().zip(&mean).zip(&divisors);
                    normalized.extend(cells.map(|((x, mean), by)| narrow((x - mean) / by)));
                }
            }
            Tensor::like(rows).with_vec(rows.shape(), normalized)
        }

        /// The number of columns, once `rows` is known to be a table that fits the earlier ones.
        fn columns_of(&self, rows: &Tensor) -> usize {
            // Reading nothing checks the dtype even of an empty shard, so all devices agree.
            if let Err(error) = rows.read_f64(0..0) {
                panic!("`rows` has no statistics: {error}");
            }
            let columns = match *rows.shape() {
                [_] => 1,
                [_, columns] => columns,
                ref shape => panic!("`rows` must have rank 1 or 2, but its shape is {shape:?}"),
            };
            if let Some(earlier) = self.statistics.as_ref().map(Statistics::columns) {
                assert!(
                    columns == earlier,
                    "`rows` has {columns} columns, but the earlier rows had {earlier}"
                );
            }
            columns
        }
    }

    /// The saved statistics are dealt out in turn and merged, so every row is still counted once.
    impl Reshard for Moments {
        fn reshard(saved: Vec<Self>) -> Result<Self, String> {
            let own =
                saved.into_iter().skip(device::index() as usize).step_by(device::count() as usize);
            let mut own = own.filter_map(|moments| moments.statistics);
            let statistics = own.next().map(|first| own.try_fold(first, Statistics::merged));
            Ok(Self { statistics: statistics.transpose()? })
        }
    }

    /// The table a few rows at a time: how many, and their elements.
    fn blocks(rows: &Tensor, columns: usize) -> impl Iterator<Item = (usize, Vec<f64>)> {
        let total = rows.shape()[0];
        let step = (BLOCK_ELEMENTS / columns.max(1)).max(1);
        (0..total).step_by(step).map(move |first| {
            let count = step.min(total - first);
            let block = rows.read_f64(first * columns..(first + count) * columns);
            (count, block.expect("the dtype is real, and the block is inside the tensor"))
        })
    }
}
