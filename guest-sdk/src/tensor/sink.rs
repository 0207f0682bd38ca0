//! Where a new tensor's bytes go: straight to the host, or natively into a `Vec`.

use super::{Place, Tensor};
use crate::DType;
use crate::bindings::arrays::TensorBuilder;

/// The most that the host takes in one call.
pub(super) const CHUNK_BYTES: usize = 32 << 20;

pub(super) enum Sink {
    Host(TensorBuilder),
    Local { dtype: DType, shape: Vec<usize>, bytes: Vec<u8> },
}

impl Sink {
    pub(super) fn new(dtype: DType, shape: &[usize], like: Option<&Tensor>) -> Self {
        if cfg!(target_arch = "wasm32") {
            let like = like.and_then(Tensor::handle);
            Self::Host(TensorBuilder::new(dtype.lower(), &widen(shape), like))
        } else {
            Self::Local { dtype, shape: shape.to_vec(), bytes: Vec::new() }
        }
    }

    pub(super) fn append(&mut self, more: &[u8]) {
        match self {
            Self::Host(builder) => more.chunks(CHUNK_BYTES).for_each(|chunk| builder.append(chunk)),
            Self::Local { bytes, .. } => bytes.extend_from_slice(more),
        }
    }

    /// The caller has appended bytes that fit the dtype and shape.
    pub(super) fn finish(self) -> Tensor {
        match self {
            Self::Host(builder) => Tensor::from_handle(TensorBuilder::finish(builder)),
            Self::Local { dtype, shape, bytes } => {
                let offset = vec![0; shape.len()];
                let place = Place { whole_shape: widen(&shape), offset, replica: 0 };
                Tensor::local(dtype, &shape, bytes, place)
            }
        }
    }
}

fn widen(shape: &[usize]) -> Vec<u64> {
    shape.iter().map(|&length| length as u64).collect()
}
