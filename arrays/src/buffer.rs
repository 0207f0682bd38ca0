//! Growable bytes that become a tensor's.

use std::ops::{Deref, DerefMut};
use std::{fmt, mem};

use bytes::buf::Limit;
use bytes::{Buf, BufMut, Bytes};

use crate::{Error, Result, copy, pool};

/// Enough for every dtype, and for XLA to use the bytes where they are.
const ALIGNMENT: usize = 64;

/// A growable byte buffer, aligned for every dtype, that reports a failed allocation as an error.
///
/// Large buffers are recycled through a process-wide pool of at most 512 MiB, because filling
/// fresh pages is several times slower than filling used ones. Old contents are never visible.
#[derive(Default)]
pub struct Buffer {
    /// Padding, then the contents. It is replaced, never reallocated, which would lose alignment.
    block: Vec<u8>,
    padding: usize,
}

impl Buffer {
    /// An empty buffer with room for `capacity` bytes.
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        if capacity == 0 {
            return Ok(Self::default());
        }
        let mut block = pool::allocate(capacity.saturating_add(ALIGNMENT - 1))
            .map_err(|_| Error::OutOfMemory { size_bytes: capacity })?;
        let padding = block.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        block.resize(padding, 0);
        Ok(Self { block, padding })
    }

    /// An aligned copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Result<Bytes> {
        let mut buffer = Self::with_capacity(bytes.len())?;
        buffer.extend_from_slice(bytes)?;
        Ok(buffer.freeze())
    }

    /// Appends `bytes`, growing if there is no room. Up to four threads share a copy of 4 MiB or more.
    #[inline]
    pub fn extend_from_slice(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > self.block.capacity() - self.block.len() {
            self.grow(self.len().saturating_add(bytes.len()))?;
        }
        match bytes.len() {
            copy::SMALLEST_BYTES.. => copy::append(&mut self.block, bytes),
            _ => self.block.extend_from_slice(bytes),
        }
        Ok(())
    }

    /// Room to append `most` bytes to, or fewer if there would otherwise be no room.
    #[doc(hidden)]
    pub fn room(&mut self, most: usize) -> Limit<&mut Vec<u8>> {
        let spare = self.block.capacity() - self.block.len();
        (&mut self.block).limit(most.min(spare))
    }

    /// Truncates the contents to `len` bytes, or extends them with zeros.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len > self.capacity() {
            self.grow(len)?;
        }
        self.block.resize(self.padding + len, 0);
        Ok(())
    }

    /// Makes the contents immutable and shareable, without copying them.
    pub fn freeze(mut self) -> Bytes {
        if self.block.capacity() >= pool::SMALLEST_BYTES {
            return Bytes::from_owner(self);
        }
        let mut bytes = Bytes::from(mem::take(&mut self.block));
        bytes.advance(self.padding);
        bytes
    }

    fn capacity(&self) -> usize {
        self.block.capacity() - self.padding
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> Result<()> {
        let doubled = self.capacity().saturating_mul(2).max(needed);
        let mut grown = Self::with_capacity(doubled).or_else(|_| Self::with_capacity(needed))?;
        grown.block.extend_from_slice(self);
        *self = grown;
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        pool::release(mem::take(&mut self.block));
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.block[self.padding..]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.padding..]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} of {} bytes)", self.len(), self.capacity())
    }
}
