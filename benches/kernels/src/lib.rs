//! Hashing, parsing and a matrix product, written with no thought of the sandbox.

/// Work on an input that is given once.
#[alongside_guest::component]
mod kernels {
    use std::iter::zip;

    use serde::Deserialize;
    use sha2::{Digest, Sha256};

    #[derive(Deserialize)]
    struct Record {
        id: u64,
        name: String,
        tags: Vec<String>,
        score: f64,
    }

    /// Some bytes, which each method reads in its own way.
    pub struct Kernels {
        input: Vec<u8>,
    }

    impl Kernels {
        /// Keeps the input.
        pub fn new(input: Vec<u8>) -> Self {
            Self { input }
        }

        /// The first 6 bytes of its SHA-256, as a number.
        pub fn hashing(&self) -> f64 {
            let digest = Sha256::digest(&self.input);
            digest[..6].iter().fold(0.0, |number, &byte| number * 256.0 + f64::from(byte))
        }

        /// The sum of all numbers and lengths in a JSON array of records.
        pub fn parsing(&self) -> f64 {
            let records: Vec<Record> = serde_json::from_slice(&self.input).expect("it is JSON");
            let total = |record: &Record| {
                let length = record.name.len() + record.tags.iter().map(String::len).sum::<usize>();
                record.id as f64 + length as f64 + record.score
            };
            records.iter().map(total).sum()
        }

        /// The sum of the elements of the square of a square `f32` matrix.
        pub fn matmul(&self) -> f64 {
            let (elements, _) = self.input.as_chunks();
            let matrix: Vec<_> = elements.iter().copied().map(f32::from_le_bytes).collect();
            let size = matrix.len().isqrt();
            let mut product = vec![0.0; matrix.len()];
            for (sums, factors) in zip(product.chunks_mut(size), matrix.chunks(size)) {
                for (factor, row) in zip(factors, matrix.chunks(size)) {
                    for (sum, element) in zip(&mut *sums, row) {
                        *sum += factor * element;
                    }
                }
            }
            product.into_iter().map(f64::from).sum()
        }
    }
}
