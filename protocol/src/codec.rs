//! Messages as bytes: postcard, with large buffers beside it and each equal mesh or sharding once.

use alongside_arrays::message;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Room for most calls and answers.
const USUAL_BYTES: usize = 128;

/// An encoded message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encoded {
    /// The message, but for its large buffers.
    pub body: Bytes,
    /// Its large buffers, neither copied nor encoded.
    pub bulk: Vec<Bytes>,
}

impl Encoded {
    /// The size of the body and the buffers together.
    pub fn size_bytes(&self) -> usize {
        self.body.len() + self.bulk.iter().map(Bytes::len).sum::<usize>()
    }

    /// The body and the buffers in one piece.
    pub fn to_vec(&self) -> Result<Vec<u8>, String> {
        postcard::to_stdvec(&(&self.body, &self.bulk)).map_err(|error| error.to_string())
    }

    /// Reads what [`to_vec`](Self::to_vec) wrote.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, String> {
        let (body, bulk) = postcard::from_bytes(bytes).map_err(|error| error.to_string())?;
        Ok(Self { body, bulk })
    }
}

/// Encodes one message.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Encoded, String> {
    let (body, bulk) =
        message::try_write(|| postcard::to_extend(value, Vec::with_capacity(USUAL_BYTES)))?;
    Ok(Encoded { body: body.into(), bulk })
}

/// Decodes one message. Given a `device_count`, a device at or beyond it is an error.
pub fn decode<T: DeserializeOwned>(
    encoded: Encoded,
    device_count: Option<u32>,
) -> Result<T, String> {
    let Encoded { body, bulk } = encoded;
    crate::bounded::reset();
    match message::read(device_count, bulk, || postcard::take_from_bytes(&body))? {
        (value, []) => Ok(value),
        (_, rest) => Err(format!("{} bytes follow the end of the message", rest.len())),
    }
}
