//! Lets tests observe methods that return iterators.

/// Gives items one at a time.
#[alongside_guest::component]
mod feed {
    use std::cell::Cell;
    use std::num::ParseIntError;
    use std::rc::Rc;

    use alongside_guest::{Tensor, device};

    #[derive(Default)]
    pub struct Feed {
        /// Each open iterator that counts its items has a clone.
        made: Rc<Cell<u64>>,
    }

    pub struct Batch {
        step: u32,
        rows: Tensor,
    }

    impl Feed {
        pub fn new() -> Self {
            Self::default()
        }

        /// The numbers from 0 up to, but without, `count`.
        pub fn numbers(&self, count: u64) -> impl Iterator<Item = u64> + 'static {
            let made = self.made.clone();
            (0..count).inspect(move |_| made.set(made.get() + 1))
        }

        /// `count` batches. Each has one row on each device: the step, and the device's index.
        pub fn batches(&mut self, count: u32) -> impl Iterator<Item = Batch> + use<> {
            (0..count).map(|step| Batch {
                step,
                rows: Tensor::from_slice(&[1, 2], &[step, device::index()]),
            })
        }

        /// The numbers in `text`. It fails at once if there are no words, and later at a word that
        /// is no number.
        pub fn parse(
            &self,
            text: &str,
        ) -> Result<Box<dyn Iterator<Item = Result<i32, ParseIntError>>>, String> {
            let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
            if words.is_empty() {
                return Err("there are no words".into());
            }
            let made = self.made.clone();
            Ok(Box::new(words.into_iter().map(move |word| {
                made.set(made.get() + 1);
                word.parse()
            })))
        }

        /// How many items `numbers` and `parse` have made.
        pub fn made(&self) -> u64 {
            self.made.get()
        }

        /// How many of their iterators have not been dropped.
        pub fn open(&self) -> u64 {
            Rc::strong_count(&self.made) as u64 - 1
        }
    }
}
