//! For `#[serde(with = "alongside_arrays::message::bulk")]` on a field of type `Bytes`.

use bytes::Bytes;
use serde::{Deserializer, Serialize, Serializer};

use super::{Entry, READER, WRITER, reject, with};

/// Below this size, a copy costs less than a buffer of its own.
const SMALLEST_BYTES: usize = 4 << 10;

/// Sets large `bytes` aside, uncopied, if there is a scope.
pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    let entry = with(&WRITER, |writer| {
        if bytes.len() < SMALLEST_BYTES {
            return Entry::Inline(bytes);
        }
        writer.bulk.push(bytes.clone());
        Entry::Index(writer.bulk.len() - 1)
    });
    match entry {
        Some(entry) => entry.serialize(serializer),
        None => bytes.serialize(serializer),
    }
}

/// Takes back what [`serialize`] wrote or set aside.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    match Entry::read(deserializer)? {
        Entry::Inline(bytes) => Ok(bytes),
        Entry::Index(index) => {
            let bytes = with(&READER, |reader| reader.bulk.get_mut(index)?.take()).flatten();
            bytes.ok_or_else(|| {
                reject(format_args!("the message's buffer {index} is missing or is used twice"))
            })
        }
    }
}
