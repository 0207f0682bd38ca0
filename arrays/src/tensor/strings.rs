//! Tensors whose elements vary in length.

use bytes::Bytes;

use super::{Tensor, shape_holding};
use crate::dtype::OFFSET_BYTES;
use crate::region::Runs;
use crate::{Buffer, DType, Error, Result, Shape};

impl Tensor {
    /// Copies `values`, which are in row-major order, into a tensor of [`DType::String`].
    pub fn from_strings(
        shape: &[usize],
        values: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        Self::from_varying(DType::String, shape, values, |value| value.as_ref().as_bytes())
    }

    /// Copies `values`, which are in row-major order, into a tensor of [`DType::Bytes`].
    pub fn from_byte_strings(
        shape: &[usize],
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Self> {
        Self::from_varying(DType::Bytes, shape, values, |value| value.as_ref())
    }

    fn from_varying<T>(
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = T>,
        contents: impl Fn(&T) -> &[u8],
    ) -> Result<Self> {
        // Counted before anything is allocated for the shape, which may claim far too many.
        let size = Shape::new(shape.iter().copied())?.size();
        let mut rest = values.into_iter();
        let values: Vec<T> = rest.by_ref().take(size + 1).collect();
        let beyond = if values.len() > size { rest.size_hint().0 } else { 0 };
        let shape = shape_holding(shape, values.len().saturating_add(beyond))?;
        Ok(Self::of_valid(dtype, shape, pack(values.iter().map(&contents))?))
    }

    /// The elements of a tensor of [`DType::String`], in row-major order.
    pub fn strings(&self) -> Result<Vec<&str>> {
        self.check_dtype(DType::String)?;
        Strings::of(self).iter().enumerate().map(|(index, bytes)| text(index, bytes)).collect()
    }

    /// The elements of a tensor of [`DType::Bytes`], or the UTF-8 of one of [`DType::String`], in
    /// row-major order.
    pub fn byte_strings(&self) -> Result<Vec<&[u8]>> {
        if self.dtype != DType::String {
            self.check_dtype(DType::Bytes)?;
        }
        Ok(Strings::of(self).iter().collect())
    }
}

/// The two halves of the bytes of a tensor of strings or bytes.
#[derive(Clone, Copy)]
pub(super) struct Strings<'a> {
    ends: &'a [[u8; OFFSET_BYTES]],
    contents: &'a [u8],
}

impl<'a> Strings<'a> {
    pub(super) fn of(tensor: &'a Tensor) -> Self {
        Self::split(&tensor.shape, &tensor.bytes)
    }

    fn split(shape: &Shape, bytes: &'a [u8]) -> Self {
        let (ends, contents) = bytes.split_at(shape.size() * OFFSET_BYTES);
        Self { ends: ends.as_chunks().0, contents }
    }

    pub(super) fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.ends.len()).map(move |index| self.get(index))
    }

    /// The bytes of a tensor of the `count` elements in `runs`.
    pub(super) fn gather(self, runs: Runs, count: usize) -> Result<Bytes> {
        let mut elements = with_room_for(count)?;
        elements.extend(runs.flatten().map(|index| self.get(index)));
        pack(elements.iter().copied())
    }

    #[expect(clippy::cast_possible_truncation, reason = "offsets were checked against a length")]
    fn get(self, index: usize) -> &'a [u8] {
        let end_of = |index: usize| u64::from_le_bytes(self.ends[index]) as usize;
        &self.contents[index.checked_sub(1).map_or(0, end_of)..end_of(index)]
    }
}

/// Checks the offsets and contents in `bytes`, which is long enough for the offsets.
pub(super) fn check(dtype: DType, shape: &Shape, bytes: &[u8]) -> Result<()> {
    let Strings { ends, contents } = Strings::split(shape, bytes);
    let mut start = 0;
    for (index, &end) in ends.iter().enumerate() {
        let end = u64::from_le_bytes(end);
        let element = usize::try_from(end)
            .ok()
            .and_then(|end| contents.get(start..end))
            .ok_or(Error::InvalidOffset { index, start, end, limit: contents.len() })?;
        if dtype == DType::String {
            text(index, element)?;
        }
        start += element.len();
    }
    if start != contents.len() {
        let expected = size_of_val(ends) + start;
        return Err(Error::ByteCount { dtype, shape: shape.clone(), expected, found: bytes.len() });
    }
    Ok(())
}

/// Lays out `elements` as a tensor's bytes.
pub(super) fn pack<'a>(elements: impl Iterator<Item = &'a [u8]> + Clone) -> Result<Bytes> {
    let sizes = elements.clone().map(|element| OFFSET_BYTES + element.len());
    let mut buffer = Buffer::with_capacity(sizes.fold(0, usize::saturating_add))?;
    let mut end = 0_u64;
    for element in elements.clone() {
        end += element.len() as u64;
        buffer.extend_from_slice(&end.to_le_bytes())?;
    }
    for element in elements {
        buffer.extend_from_slice(element)?;
    }
    Ok(buffer.freeze())
}

/// An empty list that can hold `count` elements.
pub(super) fn with_room_for<'a>(count: usize) -> Result<Vec<&'a [u8]>> {
    let mut elements = Vec::new();
    let size_bytes = count.saturating_mul(size_of::<&[u8]>());
    elements.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { size_bytes })?;
    Ok(elements)
}

fn text(index: usize, bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::InvalidUtf8 { index })
}
