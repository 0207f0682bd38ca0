//! From a file to a tensor.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use alongside::{Buffer, DType, Tensor};
use anyhow::{Context, Result, anyhow};

use super::header::Header;

const CHUNK_BYTES: usize = 256 << 10;

/// Reads the array in an `.npy` file or pipe. As in NumPy, what follows the array is ignored.
pub(crate) fn read(path: &Path) -> Result<Tensor> {
    let load = || {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        decode(file, metadata.is_file().then_some(metadata.len()))
    };
    load().with_context(|| format!("cannot read {}", path.display()))
}

/// Decodes what `source` gives, which is `source_bytes` long if that is known.
pub(super) fn decode(mut source: impl Read, source_bytes: Option<u64>) -> Result<Tensor> {
    let header = Header::read(&mut source)?;
    let available = source_bytes.map(|size| size.saturating_sub(header.size_bytes as u64));
    let mut data = read_data(source, &header, available)?;
    if header.big_endian {
        swap_bytes(&mut data, &header);
    }
    if header.fortran_order && !data.is_empty() {
        data = to_row_major(&data, &header)?;
    }

    let Header { dtype, shape, element_bytes, .. } = header;
    if dtype == DType::Bool {
        // To NumPy, any byte but zero is true.
        data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    let elements = data.chunks_exact(element_bytes);
    Ok(match dtype {
        DType::Bytes => Tensor::from_byte_strings(&shape, elements.map(|e| unpadded(e, &0)))?,
        DType::String => Tensor::from_strings(
            &shape,
            elements.enumerate().map(text).collect::<Result<Vec<_>>>()?,
        )?,
        _ => Tensor::from_bytes(dtype, shape, data.freeze())?,
    })
}

/// Allocates only for bytes that are known to be there: at once for a file, and as they arrive for
/// a pipe.
fn read_data(mut source: impl Read, header: &Header, available: Option<u64>) -> Result<Buffer> {
    let needed = header.data_bytes()?;
    let truncated = |found: u64| {
        let Header { dtype, shape, .. } = header;
        anyhow!(
            "the file is truncated: its header claims {dtype}{shape}, which takes {needed} bytes, \
             but only {found} follow"
        )
    };
    let mut data = match available {
        Some(found) if found < needed as u64 => return Err(truncated(found)),
        Some(_) => Buffer::with_capacity(needed)?,
        None => Buffer::default(),
    };
    let mut filled = 0;
    while filled < needed {
        if filled == data.len() {
            data.resize(needed.min(filled + CHUNK_BYTES))?;
        }
        match source.read(&mut data[filled..]) {
            Ok(0) => return Err(truncated(filled as u64)),
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(data)
}

fn swap_bytes(data: &mut [u8], header: &Header) {
    let word_bytes = match header.dtype {
        DType::Complex64 | DType::Complex128 => header.element_bytes / 2,
        DType::String => size_of::<u32>(),
        DType::Bytes => 1,
        _ => header.element_bytes,
    };
    data.chunks_exact_mut(word_bytes).for_each(<[u8]>::reverse);
}

/// Reorders data, not empty, in which the first axis varies fastest.
fn to_row_major(data: &[u8], header: &Header) -> Result<Buffer> {
    fn append(
        out: &mut Buffer,
        data: &[u8],
        lengths: &[usize],
        stride: usize,
        width: usize,
    ) -> Result<()> {
        match *lengths {
            [] => out.extend_from_slice(&data[..width])?,
            [length, ref inner @ ..] => {
                for index in 0..length {
                    append(out, &data[index * stride..], inner, stride * length, width)?;
                }
            }
        }
        Ok(())
    }

    let mut out = Buffer::with_capacity(data.len())?;
    append(&mut out, data, &header.shape, header.element_bytes, header.element_bytes)?;
    Ok(out)
}

/// Decodes an element of NumPy's `str` dtype, which is UTF-32.
fn text((index, element): (usize, &[u8])) -> Result<String> {
    let character = |&unit| {
        let code = u32::from_le_bytes(unit);
        char::from_u32(code).with_context(|| {
            format!("element {index} holds U+{code:04X}, which is not a character")
        })
    };
    unpadded(element.as_chunks().0, &[0; 4]).iter().map(character).collect()
}

fn unpadded<'a, T: PartialEq>(units: &'a [T], padding: &T) -> &'a [T] {
    &units[..units.iter().rposition(|unit| unit != padding).map_or(0, |last| last + 1)]
}
