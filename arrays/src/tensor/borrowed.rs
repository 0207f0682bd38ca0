//! Tensors whose bytes still belong to the caller.
//!
//! A caller that blocks for a call leaves its argument alone until the call has ended, so the guest
//! can read it where it is. Whatever outlives the call must take [`Tensor::into_owned`] first.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::Tensor;
use crate::{Buffer, DType, Result, Shape};

/// The copy of a borrowed tensor, once one of its clones has needed it.
#[derive(Clone, Default)]
pub(super) struct Loan(Arc<Mutex<Option<Bytes>>>);

impl Tensor {
    /// A tensor of bytes that their owner may change once the call that is given it has ended. They
    /// are copied at once if a change could make them invalid.
    #[doc(hidden)]
    pub fn borrowing(dtype: DType, shape: Shape, bytes: Bytes) -> Result<Self> {
        if !dtype.takes_any_bytes() {
            return Self::from_bytes(dtype, shape, Buffer::copy_of(&bytes)?);
        }
        Ok(Self { loan: Some(Loan::default()), ..Self::from_bytes(dtype, shape, bytes)? })
    }

    /// Whether it came from [`borrowing`](Self::borrowing).
    #[doc(hidden)]
    pub fn is_borrowed(&self) -> bool {
        self.loan.is_some()
    }

    /// An equal tensor that is not borrowed. All clones of a borrowed one share a single copy.
    #[doc(hidden)]
    pub fn into_owned(self) -> Result<Self> {
        let Some(Loan(copy)) = &self.loan else { return Ok(self) };
        let bytes = match &mut *copy.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(bytes) => bytes.clone(),
            none => none.insert(Buffer::copy_of(&self.bytes)?).clone(),
        };
        Ok(Self::of_valid(self.dtype, self.shape, bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn borrow(dtype: DType, bytes: &Bytes) -> Tensor {
        Tensor::borrowing(dtype, Shape::new([bytes.len()]).unwrap(), bytes.clone()).unwrap()
    }

    #[test]
    fn the_clones_of_a_borrowed_tensor_share_one_copy() {
        let bytes = Bytes::from(vec![1, 0, 1, 1]);
        let borrowed = borrow(DType::UInt8, &bytes);
        assert_eq!(borrowed.bytes().as_ptr(), bytes.as_ptr());

        let square = borrowed.reshape(Shape::new([2, 2]).unwrap()).unwrap();
        let [one, other] = [borrowed, square].map(|tensor| tensor.into_owned().unwrap());
        assert!(!one.is_borrowed() && *one.bytes() == bytes);
        assert_ne!(one.bytes().as_ptr(), bytes.as_ptr());
        assert_eq!(one.bytes().as_ptr(), other.bytes().as_ptr());
    }

    #[test]
    fn bytes_that_must_be_checked_are_never_borrowed() {
        let bytes = Bytes::from(vec![1, 0, 1, 1]);
        let bools = borrow(DType::Bool, &bytes);
        assert!(!bools.is_borrowed());
        assert_ne!(bools.bytes().as_ptr(), bytes.as_ptr());
    }
}
