//! Checking and indexing one device's share of the files.

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::format::Kind;
use crate::listing::File;
use crate::records::Records;

/// Blocks grow with a large corpus, so that the index does not.
const MAX_BLOCKS: u64 = 1 << 20;
const MIN_BLOCK_BYTES: u64 = 4 << 10;

const BLOCKS_IN_A_WINDOW: u64 = 64;

/// How records will be read, which decides how files are cut into blocks.
#[derive(Clone, Copy, Serialize)]
pub enum Cut {
    /// One at a time, each by reading the block of about this many bytes that holds it.
    Seekable(u64),
    /// In windows of about this much text.
    Windows(u64),
}

/// Some of the files, each with its place in the listing.
#[derive(Serialize, Deserialize)]
pub struct Survey(pub Vec<(usize, Index)>);

#[derive(Serialize, Deserialize)]
pub struct Index {
    /// Of the records' text, so that line endings and blank lines have no bearing on it.
    pub hash: u64,
    pub blocks: Vec<Block>,
}

/// Consecutive records of one section.
#[derive(Serialize, Deserialize)]
pub struct Block {
    pub section: usize,
    pub records: u32,
    pub lines_before: u64,
    /// Where it lies, in a file of plain lines.
    pub start: u64,
    pub end: u64,
    pub text_bytes: u64,
    /// Of the records' bytes.
    pub hash: u64,
}

impl Cut {
    pub fn new(files: &[File], in_store: bool, window_bytes: u64) -> Self {
        if in_store || files.iter().any(|file| !matches!(file.kind, Kind::Lines(_, None))) {
            return Self::Windows(window_bytes);
        }
        let bytes: u64 = files.iter().map(|file| file.bytes).sum();
        Self::Seekable((bytes / MAX_BLOCKS).max(MIN_BLOCK_BYTES))
    }

    fn is_full(self, block: &Block) -> bool {
        match self {
            Self::Seekable(bytes) => block.end - block.start >= bytes,
            Self::Windows(bytes) => block.text_bytes > bytes / BLOCKS_IN_A_WINDOW,
        }
    }
}

impl Survey {
    /// Checks every line, so that a bad one stops all devices now, and not one device hours later.
    pub fn of(files: &[File], field: &str, cut: Cut, device: u32, devices: u32) -> Result<Self> {
        let own = files.iter().enumerate().skip(device as usize).step_by(devices as usize);
        own.map(|(nth, file)| Ok((nth, index(file, field, cut)?))).collect::<Result<_>>().map(Self)
    }
}

fn index(file: &File, field: &str, cut: Cut) -> Result<Index> {
    let (name, mut hash, mut blocks) = (&file.name, Xxh3Default::new(), Vec::new());
    let sections = Records::sections(file, field).map_err(|error| anyhow!("{name}: {error}"))?;
    for (section, records) in sections.enumerate() {
        let mut records = records.map_err(|error| anyhow!("{name}: {error}"))?;
        while let Some(block) = next_block(&mut records, section, field, cut, &mut hash)
            .map_err(|error| anyhow!("{name}:{}: {error}", records.number()))?
        {
            blocks.push(block);
        }
    }
    Ok(Index { hash: hash.digest(), blocks })
}

fn next_block(
    source: &mut Records,
    section: usize,
    field: &str,
    cut: Cut,
    file_hash: &mut Xxh3Default,
) -> Result<Option<Block>> {
    let (lines_before, start, mut hash) = (source.number(), source.offset(), Xxh3Default::new());
    let mut block =
        Block { section, records: 0, lines_before, start, end: start, text_bytes: 0, hash: 0 };
    while !cut.is_full(&block)
        && source.visit_next(Some(field), |bytes, text| {
            absorb(file_hash, text.as_bytes());
            absorb(&mut hash, bytes);
            // With what it takes to hold one, so that a window of empty records has an end too.
            block.text_bytes += text.len() as u64 + 64;
        })?
    {
        (block.records, block.end) = (block.records + 1, source.offset());
    }
    Ok((block.records > 0).then(|| Block { hash: hash.digest(), ..block }))
}

/// The length tells "a", "bc" from "ab", "c".
pub fn absorb(hash: &mut Xxh3Default, bytes: &[u8]) {
    hash.update(&(bytes.len() as u64).to_le_bytes());
    hash.update(bytes);
}
