//! From a tensor to a file.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use alongside::{DType, Tensor};
use anyhow::{Context, Result, bail};
use npyz::{WriteOptions, WriterBuilder};

use super::header::NUMERIC;

/// Writes `tensor` as `numpy.load` reads it. A file is replaced whole or not at all; a pipe or a
/// device is written in place.
///
/// The format has no bfloat16, so that is written as float32, which holds every value exactly.
/// Strings and bytes are padded to one length with NULs, so one that ends in a NUL is refused.
pub(crate) fn write(path: &Path, tensor: &Tensor) -> Result<()> {
    let save = || match fs::metadata(path) {
        Ok(existing) if existing.is_file() => {
            replace(&path.canonicalize()?, existing.permissions(), tensor)
        }
        Ok(_) => encode(File::create(path)?, tensor),
        // Narrowed by the umask, as for any new file.
        Err(_) => replace(path, Permissions::from_mode(0o666), tensor),
    };
    save().with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, permissions: Permissions, tensor: &Tensor) -> Result<()> {
    let folder = path.parent().context("the path has no file name")?;
    let file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    encode(file.as_file(), tensor)?;
    file.as_file().sync_data()?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

fn encode(sink: impl Write, tensor: &Tensor) -> Result<()> {
    let mut sink = BufWriter::new(sink);
    match tensor.dtype() {
        DType::BFloat16 => {
            write_header(&mut sink, "<f4", tensor)?;
            for &[low, high] in tensor.bytes().as_chunks().0 {
                sink.write_all(&[0, 0, low, high])?;
            }
        }
        DType::String => {
            let strings = tensor.strings()?;
            let width = padded_width(tensor, strings.iter().map(|text| text.chars().count()))?;
            write_header(&mut sink, &format!("<U{width}"), tensor)?;
            for text in strings {
                for character in text.chars().chain(std::iter::repeat('\0')).take(width) {
                    sink.write_all(&u32::from(character).to_le_bytes())?;
                }
            }
        }
        DType::Bytes => {
            let strings = tensor.byte_strings()?;
            let width = padded_width(tensor, strings.iter().map(|bytes| bytes.len()))?;
            write_header(&mut sink, &format!("|S{width}"), tensor)?;
            for bytes in strings {
                io::copy(&mut bytes.chain(io::repeat(0)).take(width as u64), &mut sink)?;
            }
        }
        dtype => {
            let kind = NUMERIC.iter().find(|(numeric, _)| *numeric == dtype);
            let (Some((_, kind)), Some(size)) = (kind, dtype.size_bytes()) else {
                bail!("the .npy format has no {dtype}");
            };
            let order = if size == 1 { '|' } else { '<' };
            write_header(&mut sink, &format!("{order}{kind}{size}"), tensor)?;
            sink.write_all(tensor.bytes())?;
        }
    }
    Ok(sink.flush()?)
}

fn write_header(sink: impl Write, element: &str, tensor: &Tensor) -> Result<()> {
    let shape: Vec<_> = tensor.shape().iter().map(|&length| length as u64).collect();
    WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(element.parse()?))
        .shape(&shape)
        .writer(sink)
        .write_header_only()?;
    Ok(())
}

/// The length to pad every element to, if padding loses nothing.
fn padded_width(tensor: &Tensor, lengths: impl Iterator<Item = usize>) -> Result<usize> {
    if let Some(index) = tensor.byte_strings()?.iter().position(|bytes| bytes.ends_with(&[0])) {
        bail!("element {index} ends in a NUL, which NumPy would drop; return it as uint8 instead");
    }
    Ok(lengths.fold(1, usize::max))
}
