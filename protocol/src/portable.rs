//! Users' own serde values as bytes, for `Cluster::encode` and `Cluster::decode`.
//!
//! No message is encoded this way, and the format has no versions, because users store it. It is a
//! postcard pair of the value, in which each equal mesh or sharding appears once, and the large
//! buffers that the value refers to.

use alongside_arrays::message;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why a value cannot be written or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The value's own `Serialize` or `Deserialize` failed, with this message.
    #[error("{0}")]
    Value(String),
    /// The bytes are not a pair of a value and its buffers.
    #[error(transparent)]
    Format(#[from] postcard::Error),
    /// This many bytes are left after the value.
    #[error("{0} bytes follow the end of the message")]
    TrailingBytes(usize),
}

/// Writes a value.
pub fn to_bytes(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    let (body, bulk) = message::try_write(|| postcard::to_stdvec(value)).map_err(Error::Value)?;
    Ok(postcard::to_stdvec(&(Bytes::from(body), bulk))?)
}

/// Reads a value. Given a `device_count`, a device at or beyond it is an error.
pub fn from_bytes<T: DeserializeOwned>(
    bytes: &[u8],
    device_count: Option<u32>,
) -> Result<T, Error> {
    let (body, bulk): (&[u8], Vec<Bytes>) = postcard::from_bytes(bytes)?;
    let read = message::read(device_count, bulk, || postcard::take_from_bytes(body));
    match read.map_err(Error::Value)? {
        (value, []) => Ok(value),
        (_, rest) => Err(Error::TrailingBytes(rest.len())),
    }
}
