//! How elements lie in a tensor's bytes, as `wit/1.1.0/arrays.wit` defines it.

use crate::narrow::Format;
use crate::{DType, Error};

const END_BYTES: usize = size_of::<u64>();

/// `None` if it overflows.
pub(super) fn element_count(shape: &[usize]) -> Option<u64> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(1_u64, |count, &length| count.checked_mul(length as u64))
}

/// Checks that `bytes` are those of a tensor of this dtype and shape.
pub(super) fn check(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<(), Error> {
    let refuse = |why: String| Error(format!("not a {dtype} tensor of shape {shape:?}: {why}"));
    let count = element_count(shape)
        .and_then(|count| usize::try_from(count).ok())
        .ok_or_else(|| refuse("its size overflows".to_owned()))?;

    let Some(size) = dtype.size_bytes() else {
        let elements = split(count, bytes).map_err(|Error(why)| refuse(why))?;
        let is_invalid =
            |element: &&[u8]| dtype == DType::String && str::from_utf8(element).is_err();
        return match elements.iter().position(is_invalid) {
            Some(index) => Err(refuse(format!("element {index} is not UTF-8"))),
            None => Ok(()),
        };
    };
    if count.checked_mul(size) != Some(bytes.len()) {
        let length = bytes.len();
        return Err(refuse(format!("{length} bytes are not {count} elements of {size} bytes")));
    }
    if dtype == DType::Bool
        && let Some(index) = bytes.iter().position(|&byte| byte > 1)
    {
        return Err(refuse(format!("element {index} is neither 0 nor 1")));
    }
    if let Some(largest) = Format::of(dtype).map(Format::largest_byte)
        && largest < u8::MAX
        && let Some(index) = bytes.iter().position(|&byte| byte > largest)
    {
        return Err(refuse(format!("element {index} has more than 4 bits")));
    }
    Ok(())
}

/// The `count` elements of a tensor of strings or byte strings.
pub(super) fn split(count: usize, bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let (ends, contents) = count
        .checked_mul(END_BYTES)
        .and_then(|length| bytes.split_at_checked(length))
        .ok_or_else(|| Error(format!("{} bytes cannot hold {count} offsets", bytes.len())))?;

    let mut elements = Vec::with_capacity(count);
    let mut start = 0;
    for (index, end) in ends.as_chunks::<END_BYTES>().0.iter().enumerate() {
        let end = u64::from_le_bytes(*end);
        let element = usize::try_from(end).ok().and_then(|end| contents.get(start..end));
        let element = element.ok_or_else(|| {
            Error(format!("element {index} ends at {end}, outside {start}..={}", contents.len()))
        })?;
        start += element.len();
        elements.push(element);
    }
    match contents.len() - start {
        0 => Ok(elements),
        spare => Err(Error(format!("{spare} bytes follow the last element"))),
    }
}
