//! A tensor that a guest is writing.

use alongside_arrays::{Buffer, DType, Shape, Tensor};
use alongside_protocol::{ErrorKind, Fault, Like};
use alongside_transport::{SharedBuffer, SharedHeap};

use super::GuestTensor;
use crate::limits::Charge;
use crate::runtime::sandbox::Limiter;

pub(super) struct Builder {
    dtype: DType,
    shape: Shape,
    like: Like,
    buffer: Destination,
    /// The exact size, or for strings and bytes the least.
    expected_bytes: usize,
    charge: Charge,
}

enum Destination {
    Private(Buffer),
    /// The controller reads it in place.
    Shared(SharedBuffer),
}

impl Builder {
    pub(super) async fn new(
        limiter: &Limiter,
        heap: Option<&SharedHeap>,
        dtype: DType,
        shape: Shape,
        model: Option<&GuestTensor>,
    ) -> Result<Self, Fault> {
        let expected_bytes = dtype.tensor_bytes(&shape).map_err(misuse)?;
        let charge = limiter.charge(expected_bytes).await?;
        let mut like = model.map_or(Like::Nothing, |model| model.like().clone());
        if let (Like::Array { weak_type, .. }, Some(model)) = (&mut like, model) {
            *weak_type &= model.tensor().dtype() == dtype;
        }
        let buffer = match heap.and_then(|heap| heap.allocate(dtype, expected_bytes)) {
            Some(shared) => Destination::Shared(shared),
            None => Destination::Private(Buffer::with_capacity(expected_bytes).map_err(misuse)?),
        };
        Ok(Self { dtype, shape, like, buffer, expected_bytes, charge })
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let before = match &self.buffer {
            Destination::Private(buffer) => buffer.len(),
            Destination::Shared(buffer) => buffer.as_ref().len(),
        };
        let after = before + bytes.len();
        let Self { dtype, shape, expected_bytes, .. } = self;
        if after > *expected_bytes && dtype.size_bytes().is_some() {
            let message = format!(
                "the guest wrote {after} bytes to a {dtype}{shape} tensor, which holds {expected_bytes}"
            );
            return Err(Fault::new(ErrorKind::Trap, message));
        }
        self.charge.grow(after.saturating_sub(before.max(self.expected_bytes)))?;
        match &mut self.buffer {
            Destination::Private(buffer) => buffer.extend_from_slice(bytes).map_err(misuse)?,
            Destination::Shared(buffer) => buffer.append(bytes),
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<GuestTensor, Fault> {
        let bytes = match self.buffer {
            Destination::Private(buffer) => buffer.freeze(),
            Destination::Shared(buffer) => buffer.freeze(),
        };
        let tensor = Tensor::from_bytes(self.dtype, self.shape, bytes).map_err(misuse)?;
        Ok(GuestTensor::of_guest(tensor, self.like, self.charge))
    }
}

pub(super) fn misuse(error: alongside_arrays::Error) -> Fault {
    let kind = if error.is_out_of_memory() { ErrorKind::OutOfMemory } else { ErrorKind::Trap };
    Fault::new(kind, format!("the guest's tensor cannot be made: {error}"))
}
