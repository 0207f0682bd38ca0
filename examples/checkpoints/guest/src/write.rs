//! Writing a safetensors file a chunk at a time. The crate's own writer wants each tensor whole.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use alongside_guest::Tensor;
use anyhow::{Context, Result};
use safetensors::tensor::{Metadata, TensorInfo};

use crate::checkpoints::Excerpt;
use crate::dtype::{self, Storable};

const CHUNK_BYTES: usize = 1 << 20;

struct Source<'a> {
    key: &'a str,
    shard: &'a Tensor,
    dtype: Storable,
    shape: Vec<usize>,
    elements: Range<usize>,
}

/// Writes a new file, and waits until it is on the disk.
pub fn file(path: &Path, shards: &[Tensor], excerpts: &[Excerpt]) -> Result<()> {
    let sources = excerpts.iter().map(|it| source(shards, it)).collect::<Result<_>>()?;
    stream(path, sources).with_context(|| format!("cannot write {}", path.display()))
}

fn source<'a>(shards: &'a [Tensor], excerpt: &'a Excerpt) -> Result<Source<'a>> {
    let Excerpt { key, shard, first, shape } = excerpt;
    let shard = shards.get(*shard as usize).with_context(|| format!("{key:?} has no shard"))?;
    let end = first + shape.iter().product::<u64>();
    Ok(Source {
        key,
        shard,
        dtype: dtype::named(&shard.dtype().to_string())?,
        shape: shape.iter().map(|&length| length.try_into()).collect::<Result<_, _>>()?,
        elements: (*first).try_into()?..end.try_into()?,
    })
}

fn stream(path: &Path, mut sources: Vec<Source>) -> Result<()> {
    // The widest first, so that every tensor is aligned for readers that map the file.
    sources.sort_by_key(|it| Reverse(it.dtype.size_bytes));
    let header = header(&sources)?;
    let mut out = BufWriter::with_capacity(CHUNK_BYTES / 4, File::create_new(path)?);
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    for Source { shard, dtype, elements, .. } in sources {
        let step = CHUNK_BYTES / dtype.size_bytes;
        for start in elements.clone().step_by(step) {
            (dtype.copy)(shard, start..elements.end.min(start.saturating_add(step)), &mut out)?;
        }
    }
    out.flush()?;
    Ok(out.get_ref().sync_all()?)
}

fn header(sources: &[Source]) -> Result<Vec<u8>> {
    let mut end = 0;
    let tensors = sources.iter().map(|Source { key, dtype, shape, elements, .. }| {
        let start = end;
        end += elements.len() * dtype.size_bytes;
        let info =
            TensorInfo { dtype: dtype.on_disk, shape: shape.clone(), data_offsets: (start, end) };
        (key.to_string(), info)
    });
    let mut header = serde_json::to_vec(&Metadata::new(None, tensors.collect())?)?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');
    Ok(header)
}
