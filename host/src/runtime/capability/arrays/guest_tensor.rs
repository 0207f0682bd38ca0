//! Tensors while a guest holds them.

use std::sync::Arc;

use alongside_arrays::{DType, Shape, Tensor};
use alongside_protocol::{Fault, Layout, Like};
use bytes::Bytes;

use crate::limits::{ArrayMemory, Charge, Shard};
use crate::runtime::capability::Duplicate;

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
        Ok(Self::of_guest(tensor, Like::Nothing, charge))
    }

    pub(super) fn of_guest(tensor: Tensor, like: Like, charge: Charge) -> Self {
        Self { tensor, like, source: Source::Alone, backing: Backing::Guest(charge) }
    }

    /// Copies an argument that is only borrowed from its caller, so that it can outlive the call.
    pub(crate) fn make_owned(&mut self) -> Result<(), Fault> {
        if self.tensor.is_borrowed()
            && let Backing::Arrays(shard) = &mut self.backing
        {
            *shard = shard.to_owned_shard()?;
            self.tensor = shard.tensor().reshape(self.tensor.shape().clone())?;
        }
        Ok(())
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
