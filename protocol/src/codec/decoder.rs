//! The state of one message while it is read, with the bounds that keep bad input cheap.

use alongside_arrays::{Buffer, DeviceList, Mesh, Sharding};
use bytes::Bytes;
use serde::Deserialize;

use super::{DecodeError, Wire};
use crate::{Limits, Version, allocation};

/// How deeply lists and boxes may lie inside one another. The deepest value or type lies inside a
/// few lists of its message, and may end in a case's empty payload.
pub(crate) const MAX_DEPTH: u32 = Limits::MAX_NESTING + 4;

/// The most items that a list has room for before any of them has been read.
const MAX_RESERVED_ITEMS: usize = 1024;

/// Reads one message.
#[derive(Debug)]
pub struct Decoder<'a> {
    pub(super) version: Version,
    rest: &'a [u8],
    bulk: Vec<Option<Bytes>>,
    /// See [`Encoded::shared`](super::Encoded::shared).
    shared: &'a [usize],
    depth: u32,
    items_left: u64,
    // The values that the message has given in full, in order.
    pub(super) device_lists: Vec<DeviceList>,
    pub(super) meshes: Vec<Mesh>,
    pub(super) shardings: Vec<Sharding>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(
        body: &'a [u8],
        bulk: Vec<Bytes>,
        shared: &'a [usize],
        version: Version,
        max_items: u64,
    ) -> Self {
        Self {
            version,
            rest: body,
            bulk: bulk.into_iter().map(Some).collect(),
            shared,
            depth: 0,
            items_left: max_items,
            device_lists: Vec::new(),
            meshes: Vec::new(),
            shardings: Vec::new(),
        }
    }

    pub(super) fn finish(self) -> Result<(), DecodeError> {
        match self.rest.len() {
            0 => Ok(()),
            count => Err(DecodeError::TrailingBytes(count)),
        }
    }

    /// Reads a number, a string or another of the standard library's types, as postcard does.
    #[inline]
    pub(super) fn primitive<T: Deserialize<'a>>(&mut self) -> Result<T, DecodeError> {
        let (value, rest) = postcard::take_from_bytes(self.rest)?;
        self.rest = rest;
        Ok(value)
    }

    /// Reads the number of an enum's case.
    #[inline]
    pub(super) fn tag(&mut self) -> Result<u32, DecodeError> {
        self.primitive()
    }

    pub(super) fn unknown_case(&self, name: &'static str, tag: u32) -> DecodeError {
        DecodeError::UnknownCase { name, tag, version: self.version }
    }

    /// Reads how many items follow. Each of them takes at least a byte.
    pub(super) fn count(&mut self) -> Result<usize, DecodeError> {
        match self.primitive()? {
            count if count <= self.rest.len() => Ok(count),
            _ => Err(postcard::Error::DeserializeUnexpectedEnd.into()),
        }
    }

    /// Reads a count, and then each item.
    pub(super) fn list<T: Wire>(&mut self) -> Result<Vec<T>, DecodeError> {
        let count = self.count()?;
        // A list of plain numbers is at most eight times its size on the wire.
        if size_of::<T>() > size_of::<u64>() || std::mem::needs_drop::<T>() {
            self.charge(count)?;
        }
        self.nested(|decoder| {
            let mut items = allocation::vec(count.min(MAX_RESERVED_ITEMS))?;
            for _ in 0..count {
                allocation::reserve(&mut items, 1)?;
                items.push(T::decode(decoder)?);
            }
            Ok(items)
        })
    }

    /// Reads a value that is to be kept in a box.
    pub(super) fn boxed<T: Wire>(&mut self) -> Result<Box<T>, DecodeError> {
        self.nested(T::decode).map(Box::new)
    }

    /// Counts items against the message's limit.
    pub(super) fn charge(&mut self, items: usize) -> Result<(), DecodeError> {
        self.items_left =
            self.items_left.checked_sub(items as u64).ok_or(DecodeError::TooManyItems)?;
        Ok(())
    }

    /// Takes one of the buffers that came beside the body. One that the sender could still change
    /// is copied, unless that `may_change`.
    pub(super) fn take_buffer(
        &mut self,
        index: usize,
        may_change: bool,
    ) -> Result<Bytes, DecodeError> {
        let buffer = self.bulk.get_mut(index).and_then(Option::take);
        let buffer = buffer.ok_or(DecodeError::MissingBuffer(index))?;
        if may_change || self.shared.binary_search(&index).is_err() {
            return Ok(buffer);
        }
        Ok(Buffer::copy_of(&buffer).map_err(|_| allocation::OutOfMemory(buffer.len()))?)
    }

    /// Types lead back to themselves only through lists and boxes, so this bounds the stack.
    fn nested<T>(
        &mut self,
        decode: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        if self.depth == MAX_DEPTH {
            return Err(DecodeError::TooDeep);
        }
        self.depth += 1;
        let value = decode(self);
        self.depth -= 1;
        value
    }
}
