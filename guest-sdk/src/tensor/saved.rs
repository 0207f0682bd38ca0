//! A tensor in a snapshot: its dtype, shape and bytes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Tensor;
use crate::DType;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor")]
struct Saved<'a> {
    dtype: String,
    shape: Vec<usize>,
    #[serde(borrow)]
    bytes: Bytes<'a>,
}

/// Bytes in one piece, where serde would treat a slice as a list of numbers.
struct Bytes<'a>(Cow<'a, [u8]>);

/// Writes the dtype, shape and bytes, but not the tensor's place in an array.
impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // `as_bytes` would keep its copy, so a snapshot would leave the guest larger for good.
        let bytes = Bytes(match self.0.bytes.get() {
            Some(bytes) => Cow::Borrowed(bytes),
            None => Cow::Owned(self.host().read(0, self.host().size_bytes())),
        });
        Saved { dtype: self.dtype().to_string(), shape: self.shape().to_vec(), bytes }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved { dtype, shape, bytes } = Saved::deserialize(deserializer)?;
        let dtype = DType::named(&dtype)
            .ok_or_else(|| de::Error::custom(format_args!("there is no dtype {dtype:?}")))?;
        Self::from_bytes(dtype, &shape, &bytes.0).map_err(de::Error::custom)
    }
}

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Bytes<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(BytesVisitor).map(Self)
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = Cow<'de, [u8]>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a tensor's bytes")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(bytes.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(bytes.to_vec().into())
    }

    /// For formats that have no bytes of their own, such as JSON.
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Cow::Owned)
    }
}
