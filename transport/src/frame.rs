//! Frames: a 4-byte length, a byte for the kind, and the payload.

use std::io;

use crate::MessageTooLarge;

pub(crate) const HEADER_BYTES: usize = 5;

/// No frame's payload is longer.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// A buffer's index in its message, and the first unit of its block, as two `u32`.
pub(crate) const PLACE_BYTES: usize = 8;

/// Messages on one lane arrive in order. The express lane's may pass those on the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lane {
    Express,
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Nothing but a sign of life.
    Heartbeat,
    /// A whole message that has no buffers beside it.
    Whole,
    /// The lengths of a message's body and buffers, which follow as chunks.
    Head(Lane),
    /// The next bytes of one of those.
    Chunk(Lane),
    /// The length of a chunk of the background lane, which lies in the next slot of the ring.
    Slot,
    /// Follows a head, and names those of its buffers that lie in the sender's heap.
    Places(Lane),
}

/// Each kind, at the position of its byte.
const KINDS: [Kind; 9] = [
    Kind::Heartbeat,
    Kind::Whole,
    Kind::Head(Lane::Express),
    Kind::Chunk(Lane::Express),
    Kind::Head(Lane::Background),
    Kind::Chunk(Lane::Background),
    Kind::Slot,
    Kind::Places(Lane::Express),
    Kind::Places(Lane::Background),
];

/// The header of a payload of at most [`MAX_PAYLOAD_BYTES`].
pub(crate) fn header(kind: Kind, payload_bytes: usize) -> [u8; HEADER_BYTES] {
    let [a, b, c, d] = length(payload_bytes);
    let byte = (0..).zip(KINDS).find_map(|(byte, known)| (known == kind).then_some(byte));
    [a, b, c, d, byte.unwrap_or(u8::MAX)]
}

/// A length of at most [`MAX_PAYLOAD_BYTES`], as it is written.
pub(crate) fn length(count: usize) -> [u8; 4] {
    u32::try_from(count).unwrap_or(u32::MAX).to_le_bytes()
}

pub(crate) fn append(frames: &mut Vec<u8>, kind: Kind, payload: &[u8]) {
    frames.extend(header(kind, payload.len()));
    frames.extend(payload);
}

pub(crate) fn parse([length @ .., kind]: [u8; HEADER_BYTES]) -> Result<(Kind, usize), FrameError> {
    let known = KINDS.get(usize::from(kind)).ok_or(FrameError::UnknownKind(kind))?;
    Ok((*known, u32::from_le_bytes(length) as usize))
}

/// Bytes that are not this protocol, or that ask for more than is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each case's message says what it is")]
pub enum FrameError {
    #[error("a frame is of the unknown kind {0}")]
    UnknownKind(u8),
    #[error("a frame of {size_bytes} bytes is over the limit of {limit_bytes}")]
    FrameTooLarge { size_bytes: usize, limit_bytes: usize },
    #[error(transparent)]
    MessageTooLarge(#[from] MessageTooLarge),
    #[error("a message's head is malformed")]
    MalformedHead,
    #[error("a message began before the last had ended")]
    EarlyHead,
    #[error("a chunk belongs to no message")]
    StrayChunk,
    #[error("a chunk is said to be in shared memory, but there is none")]
    NoSharedMemory,
    #[error("a chunk in shared memory must have 1 to {limit_bytes} bytes")]
    BadSlotLength { limit_bytes: usize },
    #[error("the places of a message's buffers in shared memory are malformed")]
    MalformedPlaces,
}

impl From<FrameError> for io::Error {
    fn from(error: FrameError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
