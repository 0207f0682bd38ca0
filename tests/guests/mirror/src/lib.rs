//! Lets tests observe jitted calls, which reach only methods, and hold only numbers and tensors.

/// Gives back what it is given.
#[alongside_guest::component]
mod mirror {
    use std::iter;

    use alongside_guest::{Tensor, device};

    pub struct Mirror;

    pub struct Scalars {
        flag: bool,
        unsigned: (u8, u16, u32, u64),
        signed: (i8, i16, i32, i64),
        single: f32,
        double: f64,
    }

    pub struct Batch {
        rows: Tensor,
        step_count: u32,
        labels: Tensor,
    }

    impl Mirror {
        pub fn new() -> Self {
            Self
        }

        pub fn scalars(&self, value: Scalars) -> Scalars {
            value
        }

        pub fn batch(&self, value: Batch) -> Batch {
            value
        }

        pub fn tensor(&self, x: Tensor) -> Tensor {
            x
        }

        pub fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
            bytes
        }

        pub fn product(&self, a: f32, b: f32) -> f32 {
            a * b
        }

        pub fn power(&self, base: f64, exponent: i32) -> f64 {
            base.powi(exponent)
        }

        pub fn shifted(&self, value: u64, bits: u32) -> u64 {
            value << bits
        }

        /// The whole array's shape, the shard's offset in it, and which replica the shard is.
        pub fn place(&self, x: &Tensor) -> (Vec<u64>, Vec<u64>, u32) {
            let place = x.place();
            (place.whole_shape().to_vec(), place.offset().to_vec(), place.replica_id())
        }

        /// The device's id, in a float32 tensor like `x`.
        pub fn stamp(&self, x: &Tensor) -> Tensor {
            Tensor::like(x).with_elements(x.shape(), iter::repeat_n(device::id() as f32, x.len()))
        }
    }
}
