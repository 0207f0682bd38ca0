//! The smallest class. Try it with:
//!
//! ```sh
//! alongside run example:counter --devices 4 --new 'counter(5)' --call 'add(1)' --call 'add(1)'
//! ```

/// A running total on each device.
#[alongside_guest::component]
mod counter {
    /// A total that lasts from call to call. Each device has its own.
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Counter {
        total: i32,
    }

    impl Counter {
        /// Starts the total at `start`.
        pub fn new(start: i32) -> Self {
            Self { total: start }
        }

        /// Adds `amount`, and returns the new total. Traps if that does not fit 32 bits.
        pub fn add(&mut self, amount: i32) -> i32 {
            let Some(total) = self.total.checked_add(amount) else {
                panic!("the counter overflowed: {} + {amount} does not fit 32 bits", self.total);
            };
            self.total = total;
            total
        }
    }
}

#[cfg(test)]
mod tests {
    use super::counter::Counter;

    #[test]
    fn the_total_lasts_from_call_to_call() {
        let mut counter = Counter::new(5);
        assert_eq!([counter.add(1), counter.add(1), counter.add(-10)], [6, 7, -3]);
    }

    #[test]
    #[should_panic(expected = "the counter overflowed: 2147483647 + 1")]
    fn the_total_never_wraps() {
        Counter::new(i32::MAX).add(1);
    }
}
