//! Messages as bytes, in each version of the protocol.
//!
//! The bytes do not follow from how a type is declared. Each type has a layout, in `messages`,
//! `signatures` or `arrays`, which lists its fields or cases and says which version added each. So a
//! type can change while the bytes stay as they are. `layout` explains how to write one.
//!
//! ```
//! use alongside_protocol::{Request, ToHost, Version, decode, encode};
//!
//! let message = ToHost::Request(7, Request::Census);
//! let encoded = encode(&message, Version::V1)?;
//! assert_eq!(encoded.body[..], [1, 7, 5]);
//! assert_eq!(decode::<ToHost>(encoded, Version::V1, u64::MAX)?, message);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrays;
mod containers;
mod decoder;
mod encoder;
mod error;
mod layout;
mod messages;
mod signatures;

use bytes::Bytes;

use self::decoder::Decoder;
pub(crate) use self::decoder::MAX_DEPTH;
use self::encoder::Encoder;
pub use self::error::{DecodeError, EncodeError, Unsupported};
use crate::Version;
use crate::allocation::OutOfMemory;

/// A message, or a part of one. Only this crate implements it.
pub trait Wire: Sized {
    #[doc(hidden)]
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError>;

    #[doc(hidden)]
    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError>;
}

/// An encoded message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encoded {
    /// The message, but for its large buffers.
    pub body: Bytes,
    /// Its large buffers, neither copied nor encoded.
    pub bulk: Vec<Bytes>,
    /// The indices, ascending, of the buffers that lie in memory which the sender can still change.
    pub shared: Vec<usize>,
    /// Set if there was no memory for it as it arrived. Only the start of its body is here then.
    pub dropped: Option<OutOfMemory>,
}

impl Encoded {
    /// A whole message.
    pub fn new(body: impl Into<Bytes>, bulk: Vec<Bytes>) -> Self {
        Self { body: body.into(), bulk, shared: Vec::new(), dropped: None }
    }

    /// The size of the body and the buffers together.
    pub fn size_bytes(&self) -> usize {
        self.body.len() + self.bulk.iter().map(Bytes::len).sum::<usize>()
    }
}

/// Encodes one message, unless it holds something that `version` lacks.
pub fn encode(message: &impl Wire, version: Version) -> Result<Encoded, EncodeError> {
    let mut encoder = Encoder::new(version);
    message.encode(&mut encoder)?;
    Ok(encoder.finish())
}

/// Decodes one message, unless its lists have more than `max_items` together.
///
/// An item of one byte can take a hundred in memory, so the size of a message is not enough to
/// bound what it costs.
pub fn decode<M: Wire>(
    encoded: Encoded,
    version: Version,
    max_items: u64,
) -> Result<M, DecodeError> {
    let Encoded { body, bulk, shared, dropped } = encoded;
    dropped.map_or(Ok(()), Err)?;
    let mut decoder = Decoder::new(&body, bulk, &shared, version, max_items);
    let message = M::decode(&mut decoder)?;
    decoder.finish()?;
    Ok(message)
}
