//! From a message to bytes that one peer will accept.

use std::fmt;

use alongside_protocol::{
    Admission, EncodeError, Encoded, ErrorKind, Fault, Hello, ToController, ToHost, Unsupported,
    Version, Wire, encode,
};
use bytes::Bytes;
use smallvec::SmallVec;

use crate::frame::{self, Kind, Lane, MAX_PAYLOAD_BYTES, PLACE_BYTES};
use crate::{Bounds, MessageTooLarge, Order, SharedHeap};

/// A larger message goes a chunk at a time, with the express lane's between any two.
const EXPRESS_BYTES: u64 = 512 << 10;

/// The most buffers in shared memory that one frame can name.
const MAX_PLACES: usize = MAX_PAYLOAD_BYTES / PLACE_BYTES;

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The end that connects, and makes requests.
    Controller,
    /// The end that listens, and answers them.
    Host,
}

/// A whole message, as opposed to a part of one.
pub trait Message: Wire {
    /// Who it is sent to.
    const RECIPIENT: Side;

    /// Which earlier messages it must not pass.
    fn order(&self) -> Order {
        Order::default()
    }
}

/// Encodes messages for one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageEncoder {
    /// The version that the handshake agreed on.
    pub version: Version,
    /// What the other side will take.
    pub bounds: Bounds,
}

/// A message that is ready to be sent.
#[derive(Debug)]
pub struct Outgoing {
    /// There until it has been sent. A message with only a small body needs none.
    pub(crate) head: Option<Head>,
    /// The body and the buffers that are still to be written, last first.
    pub(crate) parts: SmallVec<[Bytes; 1]>,
    pub(crate) size_bytes: u64,
    pub(crate) order: Order,
}

/// What goes before a message's chunks, as the payloads of its frames.
#[derive(Debug)]
pub(crate) struct Head {
    lengths: Vec<u8>,
    places: Option<Vec<u8>>,
}

/// Why a message is not sent. The connection is unharmed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The other side is too old for it.
    #[error("{cause}, but the {peer} speaks version {version}; upgrade the {peer}")]
    Unsupported {
        /// What it needs.
        cause: Unsupported,
        /// The other side.
        peer: Side,
        /// The version that the handshake agreed on.
        version: Version,
    },
    /// No version can hold it.
    #[error("the message cannot be sent: {0}")]
    Unencodable(EncodeError),
    /// The other side would close the connection on seeing its size.
    #[error("the message cannot be sent: {0}")]
    TooLarge(#[from] MessageTooLarge),
    /// The lengths of its parts, of which it has this many, do not fit one frame.
    #[error("the message cannot be sent: it holds {0} separate tensors and lists")]
    TooManyParts(usize),
}

impl MessageEncoder {
    /// Encodes a message, unless the other side would not take it.
    pub fn encode<M: Message>(&self, message: &M) -> Result<Outgoing, SendError> {
        let Self { version, bounds } = *self;
        let Encoded { body, bulk, .. } = encode(message, version).map_err(|error| match error {
            EncodeError::Unsupported(cause) => {
                SendError::Unsupported { cause, peer: M::RECIPIENT, version }
            }
            other => SendError::Unencodable(other),
        })?;
        let parts: SmallVec<[_; 1]> = bulk.into_iter().rev().chain([body]).collect();
        let lengths: SmallVec<[_; 8]> = parts.iter().rev().map(|part| part.len() as u64).collect();
        bounds.check(&lengths)?;
        let size_bytes = lengths.iter().sum();
        let needs_head = parts.len() > 1 || size_bytes > EXPRESS_BYTES;
        let head = needs_head.then(|| head(&lengths)).transpose()?;
        Ok(Outgoing { head, parts, size_bytes, order: message.order() })
    }
}

fn head(lengths: &[u64]) -> Result<Head, SendError> {
    match postcard::to_stdvec(lengths) {
        Ok(lengths) if lengths.len() <= MAX_PAYLOAD_BYTES => Ok(Head { lengths, places: None }),
        _ => Err(SendError::TooManyParts(lengths.len())),
    }
}

impl Head {
    pub(crate) fn frame_into(&self, frames: &mut Vec<u8>, lane: Lane) {
        frame::append(frames, Kind::Head(lane), &self.lengths);
        if let Some(places) = &self.places {
            frame::append(frames, Kind::Places(lane), places);
        }
    }
}

impl Outgoing {
    /// Appends all of its frames, on the express lane.
    pub fn frame_into(self, frames: &mut Vec<u8>) {
        let kind = match &self.head {
            Some(head) => {
                head.frame_into(frames, Lane::Express);
                Kind::Chunk(Lane::Express)
            }
            None => Kind::Whole,
        };
        for chunk in self.parts.iter().rev().flat_map(|part| part.chunks(MAX_PAYLOAD_BYTES)) {
            frame::append(frames, kind, chunk);
        }
    }

    /// Sends the places of the buffers that lie in `heap`, and not their bytes.
    pub(crate) fn name_shared_parts(&mut self, heap: &SharedHeap) {
        let Some(head) = &mut self.head else { return };
        let (mut places, mut index) = (Vec::new(), self.parts.len() - 1);
        self.parts.retain(|part| {
            // The body is last, and is never shared.
            let Some(buffer) = index.checked_sub(1) else { return true };
            index = buffer;
            let place = (places.len() < MAX_PLACES).then(|| heap.lend(part)).flatten();
            places.extend(place.map(|first| [buffer, first].map(frame::length)));
            place.is_none()
        });
        places.reverse();
        head.places = (!places.is_empty()).then(|| places.into_flattened().into_flattened());
        self.size_bytes = self.parts.iter().map(|part| part.len() as u64).sum();
    }

    pub(crate) fn shard_bytes(&self) -> u64 {
        if self.order.shards { self.size_bytes } else { 0 }
    }

    pub(crate) fn is_small(&self) -> bool {
        self.size_bytes <= EXPRESS_BYTES
    }
}

impl Message for Hello {
    const RECIPIENT: Side = Side::Host;
}

impl Message for Admission {
    const RECIPIENT: Side = Side::Controller;
}

impl Message for ToHost {
    const RECIPIENT: Side = Side::Host;

    fn order(&self) -> Order {
        self.into()
    }
}

impl Message for ToController {
    const RECIPIENT: Side = Side::Controller;

    fn order(&self) -> Order {
        self.into()
    }
}

impl Side {
    /// The opposite end.
    pub fn other(self) -> Self {
        match self {
            Self::Controller => Self::Host,
            Self::Host => Self::Controller,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Controller => "controller",
            Self::Host => "host",
        })
    }
}

impl From<SendError> for Fault {
    fn from(error: SendError) -> Self {
        let kind = match error {
            SendError::Unsupported { .. } => ErrorKind::Denied,
            _ => ErrorKind::Limit,
        };
        Self::new(kind, error.to_string())
    }
}
