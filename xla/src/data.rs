//! The contents of one buffer, once they are out of XLA's memory.

use std::ops::Deref;

use alongside::{Buffer, Bytes, Error, ErrorKind, Result};
use smallvec::SmallVec;

use crate::frame::Span;

/// Up to this many bytes need no allocation.
const INLINE_BYTES: usize = 32;

pub(crate) type Packed = SmallVec<[u8; INLINE_BYTES]>;

/// One XLA device's operands, or its results.
pub(crate) type Payload = SmallVec<[Data; 2]>;

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Packed(Packed),
    Shared(Bytes),
}

impl Data {
    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self> {
        Ok(match bytes.len() {
            0..=INLINE_BYTES => Self::Packed(Packed::from_slice(bytes)),
            _ => Self::Shared(Buffer::copy_of(bytes)?),
        })
    }

    pub(crate) fn to_bytes(&self) -> Result<Bytes> {
        match self {
            Self::Packed(bytes) => Ok(Buffer::copy_of(bytes)?),
            Self::Shared(bytes) => Ok(bytes.clone()),
        }
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Packed(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }
}

/// Fails unless each result fills its buffer exactly. No write to XLA's memory is made without it.
pub(crate) fn check_fit(results: &[Data], buffers: &[Span]) -> Result<()> {
    let (made, room) = (results.iter().map(|part| part.len()), buffers.iter().map(|part| part.len));
    if made.clone().eq(room.clone()) {
        return Ok(());
    }
    let (made, room): (Vec<_>, Vec<_>) = (made.collect(), room.collect());
    let message = format!("the results have {made:?} bytes, but XLA's buffers have {room:?}");
    Err(Error::new(ErrorKind::InvalidResult, message))
}
