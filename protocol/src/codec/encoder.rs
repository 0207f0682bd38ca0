//! The state of one message while it is written.

use std::collections::HashMap;

use alongside_arrays::{DeviceList, Mesh, Sharding};
use bytes::Bytes;
use postcard::ser_flavors::Flavor;
use serde::Serialize;

use super::{EncodeError, Encoded, Unsupported, Wire};
use crate::{Version, allocation};

/// Room for most calls and answers.
const USUAL_BYTES: usize = 128;

/// The longest number, or length before a string.
const PRIMITIVE_BYTES: usize = 20;

/// Writes one message.
#[derive(Debug)]
pub struct Encoder {
    pub(super) version: Version,
    body: Vec<u8>,
    bulk: Vec<Bytes>,
    // The index of each value that the message has given in full.
    pub(super) device_lists: HashMap<DeviceList, usize>,
    pub(super) meshes: HashMap<Mesh, usize>,
    pub(super) shardings: HashMap<Sharding, usize>,
}

impl Encoder {
    pub(super) fn new(version: Version) -> Self {
        Self {
            version,
            body: Vec::with_capacity(USUAL_BYTES),
            bulk: Vec::new(),
            device_lists: HashMap::new(),
            meshes: HashMap::new(),
            shardings: HashMap::new(),
        }
    }

    pub(super) fn finish(self) -> Encoded {
        Encoded::new(self.body, self.bulk)
    }

    /// Fails unless the version in use has `feature`, which came with `needed`.
    pub(super) fn require(
        &self,
        needed: Version,
        feature: &'static str,
    ) -> Result<(), EncodeError> {
        if self.version >= needed { Ok(()) } else { Err(Unsupported { feature, needed }.into()) }
    }

    /// Writes a number, a string or another of the standard library's types, as postcard does.
    #[inline]
    pub(super) fn primitive<T: Serialize + ?Sized>(
        &mut self,
        value: &T,
    ) -> Result<(), EncodeError> {
        self.reserve(0)?;
        Ok(postcard::serialize_with_flavor(value, Append(&mut self.body))?)
    }

    /// Makes room for a primitive that holds this many bytes beside its length.
    #[inline]
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<(), EncodeError> {
        Ok(allocation::reserve(&mut self.body, bytes + PRIMITIVE_BYTES)?)
    }

    /// Writes the number of an enum's case.
    #[inline]
    pub(super) fn tag(&mut self, tag: u32) -> Result<(), EncodeError> {
        self.primitive(&tag)
    }

    /// Writes a count, and then each item.
    pub(super) fn list<T: Wire>(&mut self, items: &[T]) -> Result<(), EncodeError> {
        self.primitive(&items.len())?;
        items.iter().try_for_each(|item| item.encode(self))
    }

    /// Sets a buffer aside, to travel beside the body, and gives its index.
    pub(super) fn add_buffer(&mut self, buffer: Bytes) -> usize {
        self.bulk.push(buffer);
        self.bulk.len() - 1
    }
}

/// Has postcard write to the end of a borrowed vector. Its own flavors move the vector each time.
struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes {
            [byte] => self.0.push(*byte), // Most numbers take one, and a copy would be a call.
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline]
    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
