//! Tensors whose bytes still belong to the caller.
//!
//! A caller that blocks for a call leaves its argument alone until the call has ended, so the guest
//! can read it where it is. Whatever outlives the call must take [`Tensor::into_owned`] first.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::Tensor;
use crate::{Buffer, DType, Result, Shape};

/// If a tensor is borrowed, the place for its copy, once one of its clones has needed that.
#[derive(Clone)]
pub(super) struct Loan(Option<Arc<Mutex<Option<Bytes>>>>);

impl Loan {
    pub(super) const NONE: Self = Self(None);

    pub(super) fn new() -> Self {
        Self(Some(Arc::default()))
    }
}

/// Whose bytes they are has no bearing on whether tensors are equal.
impl PartialEq for Loan {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Tensor {
    /// A tensor of bytes that their owner may change once the call that is given it has ended. They
    /// are copied at once if a change could make them invalid.
    #[doc(hidden)]
    pub fn borrowing(dtype: DType, shape: Shape, bytes: Bytes) -> Result<Self> {
        if !dtype.takes_any_bytes() {
            return Self::from_bytes(dtype, shape, Buffer::copy_of(&bytes)?);
        }
        Ok(Self { loan: Loan::new(), ..Self::from_bytes(dtype, shape, bytes)? })
    }

    /// Whether it came from [`borrowing`](Self::borrowing).
    #[doc(hidden)]
    pub fn is_borrowed(&self) -> bool {
        self.loan.0.is_some()
    }

    /// An equal tensor that is not borrowed. All clones of a borrowed one share a single copy.
    #[doc(hidden)]
    pub fn into_owned(self) -> Result<Self> {
        let Loan(Some(copy)) = &self.loan else { return Ok(self) };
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
