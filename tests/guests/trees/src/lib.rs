//! Lets tests observe values whose type does not fix their structure, and types that look alike.

/// Takes and gives lists and maps of tensors.
#[alongside_guest::component]
mod trees {
    use alongside_guest::{DType, Error, Tensor, device};

    pub struct Trees;

    pub struct Layer {
        weights: Tensor,
        step_count: u32,
    }

    pub enum Operation {
        Keep,
        Add(f32),
    }

    pub struct Point {
        x: f32,
        y: f32,
    }

    pub struct Size {
        x: f32,
        y: f32,
    }

    pub struct Shapes {
        corner: Point,
        sizes: Vec<Option<Size>>,
    }

    impl Trees {
        pub fn new() -> Self {
            Self
        }

        /// Each float32 tensor times `by`, or 2, in the reverse of the order that they came in.
        pub fn scale(
            &self,
            tree: Vec<(String, Tensor)>,
            by: Option<f32>,
        ) -> Result<Vec<(String, Tensor)>, Error> {
            let scale = |(name, x): (String, Tensor)| {
                let scaled = x.as_slice::<f32>()?.iter().map(|value| value * by.unwrap_or(2.0));
                Ok((name, Tensor::like(&x).with_elements(x.shape(), scaled)))
            };
            tree.into_iter().rev().map(scale).collect()
        }

        pub fn layers(&self, layers: Vec<Layer>) -> Vec<Layer> {
            layers
        }

        /// The sum of each tensor.
        pub fn sums(&self, tree: Vec<(String, Tensor)>) -> Result<Vec<(String, f64)>, Error> {
            tree.into_iter().map(|(name, x)| Ok((name, x.to_f64()?.iter().sum()))).collect()
        }

        /// The length of `text`, after the operation.
        pub fn apply(&self, text: &str, operation: Operation) -> f32 {
            text.len() as f32 + if let Operation::Add(more) = operation { more } else { 0.0 }
        }

        /// The device's index, in each of `length` elements.
        pub fn index(&self, length: u32) -> Tensor {
            Tensor::from_vec(&[length as usize], vec![device::index(); length as usize])
        }

        /// The dtype's name, and the elements.
        pub fn values(&self, x: &Tensor) -> Result<(String, Vec<f64>), Error> {
            Ok((x.dtype().to_string(), x.to_f64()?))
        }

        /// A float8 tensor that no argument was the model for.
        pub fn quantized(&self, bytes: Vec<u8>) -> Result<Tensor, Error> {
            Tensor::from_bytes(DType::Float8E4M3Fn, &[bytes.len()], &bytes)
        }

        /// Shapes of this size, which it refuses if that is negative.
        pub fn shapes(&self, corner: Point, size: Size) -> Result<Shapes, Size> {
            if size.x < 0.0 {
                Err(size)
            } else {
                Ok(Shapes { corner, sizes: vec![None, Some(size)] })
            }
        }

        pub fn swap(&self, corner: Point, size: Size) -> (Size, Point) {
            (size, corner)
        }
    }
}
