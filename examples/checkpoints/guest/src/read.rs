//! Reading parts of safetensors files. The crate's own reader wants the whole file in memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use alongside_guest::Tensor;
use anyhow::{Context, Result, ensure};
use safetensors::tensor::Metadata;

use crate::checkpoints::{Block, Piece};
use crate::dtype::Storable;
use crate::runs::{self, Run};

/// A gap shorter than a page saves the disk nothing, and skipping it would cost another read.
const PAGE_BYTES: u64 = 4096;
const WINDOW_BYTES: u64 = 256 << 10;

/// What a file says of itself.
pub struct Header {
    tensors: Metadata,
    data_start: u64,
}

impl Header {
    /// Fails unless the file is as long as its header says.
    pub fn of(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut length = [0; 8];
        ensure!(size >= 8, "it is truncated: it has only {size} bytes");
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        ensure!(
            length <= size - 8,
            "it is truncated or damaged: its {size} bytes end in its header"
        );
        let tensors: Metadata = serde_json::from_reader(BufReader::new(file.take(length)))
            .context("its header is damaged")?;
        let expected = 8 + length + tensors.data_len() as u64;
        let fault = if size < expected { "truncated" } else { "too long" };
        ensure!(size == expected, "it is {fault}: it has {size} bytes, and should have {expected}");
        Ok(Self { tensors, data_start: 8 + length })
    }

    /// Where a piece's bytes start in the file.
    fn locate(&self, Piece { key, block, .. }: &Piece, dtype: Storable) -> Result<u64> {
        let info = self.tensors.info(key).with_context(|| format!("it has no tensor {key:?}"))?;
        let (dtype, shape) = (dtype.on_disk, block.shape());
        ensure!(
            info.dtype == dtype && info.shape.iter().map(|&it| it as u64).eq(shape.iter().copied()),
            "its tensor {key:?} is {}{:?}, where the manifest has {dtype}{shape:?}",
            info.dtype,
            info.shape,
        );
        Ok(self.data_start + info.data_offsets.0 as u64)
    }
}

/// The files of one checkpoint.
pub struct Files {
    folder: PathBuf,
    headers: HashMap<PathBuf, Header>,
}

impl Files {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, headers: HashMap::new() }
    }

    pub fn read(&mut self, dtype: Storable, block: &Block, pieces: &[Piece]) -> Result<Tensor> {
        let shape: Vec<usize> =
            block.shape().into_iter().map(usize::try_from).collect::<Result<_, _>>()?;
        let mut bytes = vec![0; shape.iter().product::<usize>() * dtype.size_bytes];
        for piece in pieces {
            let path = self.folder.join(&piece.file);
            self.fill(&mut bytes, block, &path, piece, dtype)
                .with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(Tensor::from_bytes(dtype.in_memory, &shape, &bytes)?)
    }

    fn fill(
        &mut self,
        bytes: &mut [u8],
        block: &Block,
        path: &Path,
        piece: &Piece,
        dtype: Storable,
    ) -> Result<()> {
        let header = match self.headers.entry(path.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(Header::of(path)?),
        };
        let (start, size) = (header.locate(piece, dtype)?, dtype.size_bytes as u64);
        let runs = runs::between(&piece.block, block).map(|Run { from, to, length }| Run {
            from: start + from * size,
            to: to * size,
            length: length * size,
        });
        gather(File::open(path)?, runs, bytes)
    }
}

/// Copies runs of bytes out of a file, with one read for those that lie close together.
fn gather(mut file: File, runs: impl Iterator<Item = Run>, bytes: &mut [u8]) -> Result<()> {
    let mut runs = runs.peekable();
    let (mut near, mut window) = (Vec::new(), Vec::new());
    while let Some(first) = runs.next() {
        let mut end = first.from + first.length;
        near.clear();
        near.push(first);
        while let Some(next) = runs.next_if(|it| {
            it.from - end < PAGE_BYTES && it.from + it.length - first.from <= WINDOW_BYTES
        }) {
            end = next.from + next.length;
            near.push(next);
        }
        file.seek(SeekFrom::Start(first.from))?;
        if near.len() == 1 {
            file.read_exact(&mut bytes[first.to as usize..][..first.length as usize])?;
            continue;
        }
        window.resize((end - first.from) as usize, 0);
        file.read_exact(&mut window)?;
        for run in &near {
            let read = &window[(run.from - first.from) as usize..][..run.length as usize];
            bytes[run.to as usize..][..read.len()].copy_from_slice(read);
        }
    }
    Ok(())
}
