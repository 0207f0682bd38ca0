//! Which record comes at each turn of an epoch, and its text.

use anyhow::{Result, anyhow};
use xxhash_rust::xxh3::xxh3_64;

use crate::corpus::{Corpus, OpenFiles};
use crate::survey::Cut;
use crate::windows::{Record, Windows};
use crate::{origin, shuffle};

pub struct Order {
    corpus: Corpus,
    seed: Option<u64>,
    /// Unless each record is read by itself.
    windows: Option<Windows>,
    open: OpenFiles,
}

impl Order {
    pub fn new(corpus: Corpus, cut: Cut, seed: Option<u64>) -> Self {
        let windows = match cut {
            Cut::Seekable(_) => None,
            Cut::Windows(bytes) => Some(Windows::new(bytes, seed)),
        };
        Self { corpus, seed, windows, open: OpenFiles::new() }
    }

    /// So that a file that has been replaced since the last batch is noticed.
    pub fn close_files(&mut self) {
        self.open.clear();
    }

    pub fn records(&self) -> u32 {
        self.corpus.records
    }

    /// `None` if the order is the one that plain files in a folder would have.
    pub fn windows(&self) -> Option<origin::Windows> {
        let bytes = self.windows.as_ref()?.bytes;
        let blocks = self.corpus.blocks.iter().map(|it| &it.block);
        let text_bytes: u64 = blocks.clone().map(|block| block.text_bytes).sum();
        let cuts = blocks.flat_map(|block| [block.section as u32, block.records]);
        let blocks_hash = xxh3_64(&Vec::from_iter(cuts.flat_map(u32::to_le_bytes)));
        (self.seed.is_some() && text_bytes > bytes)
            .then_some(origin::Windows { bytes, blocks_hash })
    }

    /// The number of the record at `turn`, and what `convert` makes of its text. `wants` makes a
    /// test for the turns that this device has yet to give. An error names the file and the line.
    pub fn read<T, W: Fn(u32) -> bool>(
        &mut self,
        epoch: u32,
        turn: u32,
        wants: impl FnOnce() -> W,
        convert: impl FnOnce(&str) -> Result<T>,
    ) -> Result<(u32, T)> {
        let Self { corpus, seed, windows, open } = self;
        let Record { number, line, text } = match windows {
            Some(windows) => windows.record(corpus, epoch, turn, wants)?,
            None => {
                let shuffled = |seed| shuffle::record_at(turn, corpus.records, seed, epoch);
                let number = seed.map_or(turn, shuffled);
                let (line, text) = corpus.read(number, open)?;
                &Record { number, line, text }
            }
        };
        let converted = convert(text);
        Ok((*number, converted.map_err(|it| anyhow!("{}:{line}: {it}", corpus.name_of(*number)))?))
    }
}
