//! The layouts of numbers, strings, buffers and the standard containers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::{DecodeError, Decoder, EncodeError, Encoder, Wire};
use crate::allocation;

/// The tag of a buffer, device list, mesh or sharding that follows in full.
pub(super) const INLINE: u32 = 0;

/// The tag of one that is elsewhere in the message. Its index follows.
pub(super) const INDEX: u32 = 1;

/// Below this size, a copy costs less than a buffer of its own.
const SMALLEST_BUFFER_BYTES: usize = 4 << 10;

macro_rules! primitives {
    ($($primitive:ty),*) => {$(
        impl Wire for $primitive {
            fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
                encoder.primitive(self)
            }

            fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                decoder.primitive()
            }
        }
    )*};
}

primitives!(bool, u32, u64, u128, usize, i64, f32, f64, char, Duration);

impl Wire for String {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.reserve(self.len())?;
        encoder.primitive(self)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(allocation::string(decoder.primitive()?)?)
    }
}

impl Wire for PathBuf {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        let text = self.to_str().ok_or_else(|| EncodeError::PathNotUtf8(self.clone().into()))?;
        encoder.primitive(text)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        String::decode(decoder).map(Self::from)
    }
}

/// Large bytes travel beside the body, uncopied.
impl Wire for Bytes {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        if self.len() < SMALLEST_BUFFER_BYTES {
            encoder.tag(INLINE)?;
            encoder.reserve(self.len())?;
            return encoder.primitive(self);
        }
        encoder.tag(INDEX)?;
        encoder.add_buffer(self.clone()).encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decode_bytes(decoder, false)
    }
}

/// With `may_change`, nothing depends on what the bytes are, so they can stay in shared memory.
pub(super) fn decode_bytes(
    decoder: &mut Decoder<'_>,
    may_change: bool,
) -> Result<Bytes, DecodeError> {
    match decoder.tag()? {
        // A copy, so that a small value does not keep the whole body alive.
        INLINE => {
            let bytes: &[u8] = decoder.primitive()?;
            let mut copy = allocation::vec(bytes.len())?;
            copy.extend_from_slice(bytes);
            Ok(copy.into())
        }
        INDEX => usize::decode(decoder).and_then(|index| decoder.take_buffer(index, may_change)),
        tag => Err(decoder.unknown_case("Bytes", tag)),
    }
}

impl<T: Wire> Wire for Option<T> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        self.is_some().encode(encoder)?;
        self.as_ref().map_or(Ok(()), |value| value.encode(encoder))
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        bool::decode(decoder)?.then(|| T::decode(decoder)).transpose()
    }
}

impl<T: Wire, E: Wire> Wire for Result<T, E> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.tag(self.is_err().into())?;
        match self {
            Ok(value) => value.encode(encoder),
            Err(error) => error.encode(encoder),
        }
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        match decoder.tag()? {
            0 => T::decode(decoder).map(Ok),
            1 => E::decode(decoder).map(Err),
            tag => Err(decoder.unknown_case("Result", tag)),
        }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        self.0.encode(encoder)?;
        self.1.encode(encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok((A::decode(decoder)?, B::decode(decoder)?))
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        T::encode(self, encoder)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        T::decode(decoder).map(Self::new)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.list(self)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.list()
    }
}

impl<T: Wire> Wire for Arc<[T]> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        encoder.list(self)
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.list().map(Self::from)
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn encode(&self, encoder: &mut Encoder) -> Result<(), EncodeError> {
        self.len().encode(encoder)?;
        self.iter().try_for_each(|(key, value)| {
            key.encode(encoder)?;
            value.encode(encoder)
        })
    }

    fn decode(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.list().map(Self::from_iter::<Vec<(K, V)>>)
    }
}
