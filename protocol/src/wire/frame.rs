//! Frames: a 4-byte length, a byte for the kind, and the payload.

use std::{fmt, io};

pub(super) const HEADER_BYTES: usize = 5;

/// No frame's payload is longer.
pub(super) const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// Messages on one lane arrive in order. The express lane's may pass those on the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    Express,
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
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
}

/// Each kind, at the position of its byte.
const KINDS: [Kind; 7] = [
    Kind::Heartbeat,
    Kind::Whole,
    Kind::Head(Lane::Express),
    Kind::Chunk(Lane::Express),
    Kind::Head(Lane::Background),
    Kind::Chunk(Lane::Background),
    Kind::Slot,
];

/// The header of a payload of at most [`MAX_PAYLOAD_BYTES`].
pub(super) fn header(kind: Kind, payload_bytes: usize) -> [u8; HEADER_BYTES] {
    let [a, b, c, d] = length(payload_bytes);
    let byte = (0..).zip(KINDS).find_map(|(byte, known)| (known == kind).then_some(byte));
    [a, b, c, d, byte.unwrap_or(u8::MAX)]
}

/// A length of at most [`MAX_PAYLOAD_BYTES`], as it is written.
pub(super) fn length(count: usize) -> [u8; 4] {
    u32::try_from(count).unwrap_or(u32::MAX).to_le_bytes()
}

pub(super) fn append(frames: &mut Vec<u8>, kind: Kind, payload: &[u8]) {
    frames.extend(header(kind, payload.len()));
    frames.extend(payload);
}

pub(super) fn parse([length @ .., kind]: [u8; HEADER_BYTES]) -> Result<(Kind, usize), FrameError> {
    let known = KINDS
        .get(usize::from(kind))
        .ok_or_else(|| FrameError(format!("a frame is of the unknown kind {kind}")))?;
    Ok((*known, u32::from_le_bytes(length) as usize))
}

/// Bytes that are not this protocol, or that ask for more than is allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameError(pub(super) String);

impl fmt::Display for FrameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for FrameError {}

impl From<FrameError> for io::Error {
    fn from(error: FrameError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
