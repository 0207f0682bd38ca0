//! Bytes that can be viewed as elements of any dtype.

use std::ops::Deref;

use crate::Element;

const ALIGNMENT: usize = align_of::<f64>();

pub(super) struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    /// Keeps `bytes` where they are if that is aligned. The usual allocators see to it, but a
    /// `Vec<u8>` promises nothing.
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        if bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            Self { bytes, start: 0 }
        } else {
            Self::copy_of(&bytes)
        }
    }

    fn copy_of(source: &[u8]) -> Self {
        let mut bytes = Vec::<u8>::with_capacity(source.len() + ALIGNMENT);
        let start = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        bytes.resize(start, 0);
        bytes.extend_from_slice(source);
        Self { bytes, start }
    }

    /// The caller has checked that the bytes belong to a tensor of `T`.
    pub(super) fn elements<T: Element>(&self) -> &[T] {
        bytemuck::checked::cast_slice(self)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligned_bytes_are_not_copied() {
        let bytes = vec![7; 64];
        let address = bytes.as_ptr();
        let kept = Buffer::new(bytes).as_ptr() == address;
        assert_eq!(kept, address.addr().is_multiple_of(ALIGNMENT));
    }

    #[test]
    fn a_copy_can_be_viewed_as_the_widest_elements() {
        assert_eq!(Buffer::copy_of(&1.5_f64.to_le_bytes()).elements::<f64>(), [1.5]);
        assert_eq!(Buffer::new(Vec::new()).elements::<f64>(), []);
    }
}
