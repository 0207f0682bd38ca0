//! Tensors while a guest holds them.

use std::sync::Arc;

use alongside_arrays::{Buffer, DType, Shape, Tensor};
use alongside_protocol::{ErrorKind, Fault, Layout, Like};
use bytes::Bytes;

use crate::limits::{ArrayMemory, Charge, Shard};
use crate::runtime::capability::Duplicate;
use crate::runtime::sandbox::Limiter;

/// A tensor argument.
pub(crate) struct TensorArgument {
    pub(crate) shard: Shard,
    pub(crate) source: Source,
}

/// What a tensor is a part of.
#[derive(Clone)]
pub(crate) enum Source {
    /// Nothing: it is its own whole.
    Alone,
    /// A value that every device of the call got, as the device with this index sees it.
    Whole(usize),
    Array(Arc<Layout>),
}

/// A tensor that a guest holds, or has just returned.
pub(crate) struct GuestTensor {
    tensor: Tensor,
    like: Like,
    pub(super) source: Source,
    backing: Backing,
}

/// Whose memory a tensor counts as.
enum Backing {
    Arrays(Shard),
    Guest(Charge),
}

impl GuestTensor {
    pub(crate) fn from_argument(
        TensorArgument { shard, source }: TensorArgument,
    ) -> Result<Self, Fault> {
        let mut tensor = shard.tensor().clone();
        let like = match &source {
            Source::Alone => Like::Nothing,
            Source::Whole(_) => Like::Whole,
            Source::Array(layout) => {
                // Scalars that were stacked into an array are each a row of it now.
                if tensor.shape().is_empty() && !layout.shape.is_empty() {
                    tensor = tensor.reshape(Shape::new([1])?)?;
                }
                Like::Array { sharding: layout.sharding.clone(), weak_type: layout.weak_type }
            }
        };
        Ok(Self { tensor, like, source, backing: Backing::Arrays(shard) })
    }

    /// Bytes that a guest reads as a tensor, and that count as `charge` for as long as it holds them.
    pub(crate) fn of_bytes(bytes: Bytes, charge: Charge) -> Result<Self, Fault> {
        let tensor = Tensor::from_bytes(DType::UInt8, Shape::new([bytes.len()])?, bytes)?;
        let backing = Backing::Guest(charge);
        Ok(Self { tensor, like: Like::Nothing, source: Source::Alone, backing })
    }

    pub(crate) fn tensor(&self) -> &Tensor {
        &self.tensor
    }

    pub(crate) fn like(&self) -> &Like {
        &self.like
    }

    /// A fork shares the bytes, which never change, and is charged as this guest is.
    pub(super) fn duplicate(&self) -> Duplicate {
        let (tensor, like, source) = (self.tensor.clone(), self.like.clone(), self.source.clone());
        let (shard, bytes) = match &self.backing {
            Backing::Arrays(shard) => (Some(shard.clone()), 0),
            Backing::Guest(charge) => (None, charge.amount()),
        };
        Box::new(move |guest| {
            let charge = guest.limiter.budget.charge(bytes)?;
            let backing = shard.clone().map_or(Backing::Guest(charge), Backing::Arrays);
            let (tensor, like, source) = (tensor.clone(), like.clone(), source.clone());
            Ok(guest.hold(Self { tensor, like, source, backing })?.rep())
        })
    }

    /// Moves the tensor from the guest's account to the host's array memory.
    pub(crate) fn into_shard(self, memory: &Arc<ArrayMemory>) -> Result<Shard, Fault> {
        match self.backing {
            Backing::Arrays(shard) if shard.tensor().shape() == self.tensor.shape() => Ok(shard),
            _ => memory.admit(self.tensor),
        }
    }
}

/// A tensor that a guest is writing.
pub(super) struct Builder {
    dtype: DType,
    shape: Shape,
    like: Like,
    buffer: Buffer,
    /// The exact size, or for strings and bytes the least.
    expected_bytes: usize,
    charge: Charge,
}

impl Builder {
    pub(super) async fn new(
        limiter: &Limiter,
        dtype: DType,
        shape: Shape,
        model: Option<&GuestTensor>,
    ) -> Result<Self, Fault> {
        let expected_bytes = dtype.tensor_bytes(&shape).map_err(misuse)?;
        let charge = limiter.charge(expected_bytes).await?;
        let mut like = model.map_or(Like::Nothing, |model| model.like.clone());
        if let (Like::Array { weak_type, .. }, Some(model)) = (&mut like, model) {
            *weak_type &= model.tensor.dtype() == dtype;
        }
        let buffer = Buffer::with_capacity(expected_bytes).map_err(misuse)?;
        Ok(Self { dtype, shape, like, buffer, expected_bytes, charge })
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let (before, after) = (self.buffer.len(), self.buffer.len() + bytes.len());
        let Self { dtype, shape, expected_bytes, .. } = self;
        if after > *expected_bytes && dtype.size_bytes().is_some() {
            let message = format!(
                "the guest wrote {after} bytes to a {dtype}{shape} tensor, which holds {expected_bytes}"
            );
            return Err(Fault::new(ErrorKind::Trap, message));
        }
        self.charge.grow(after.saturating_sub(before.max(self.expected_bytes)))?;
        self.buffer.extend_from_slice(bytes).map_err(misuse)
    }

    pub(super) fn finish(self) -> Result<GuestTensor, Fault> {
        let tensor =
            Tensor::from_bytes(self.dtype, self.shape, self.buffer.freeze()).map_err(misuse)?;
        let backing = Backing::Guest(self.charge);
        Ok(GuestTensor { tensor, like: self.like, source: Source::Alone, backing })
    }
}

pub(super) fn misuse(error: alongside_arrays::Error) -> Fault {
    let kind = if error.is_out_of_memory() { ErrorKind::OutOfMemory } else { ErrorKind::Trap };
    Fault::new(kind, format!("the guest's tensor cannot be made: {error}"))
}
